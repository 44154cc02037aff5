"""Vessels as they are now, and readings pushed to them."""

import asyncio
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from softassay.api.context import Context, Ctx, Operator
from softassay.api.fields import MAX_ROWS, Body, Estimate, Label, Number, Page, Paging
from softassay.common import times
from softassay.lab.assays.queries import Latest
from softassay.sources import push
from softassay_models.data.estimates import QUALITY_NAMES

router = APIRouter(tags=["vessels"])


class LiveEstimate(Estimate):
    sensor: int
    model: str
    version: int


class RunningBatch(BaseModel):
    id: str
    name: str
    recipe: str | None
    start: datetime | None = Field(description="Inoculation; null until then.")
    time_h: float | None


class LatestAssay(BaseModel):
    analyte: str
    time_h: float
    value: float
    unit: str
    bound: str | None
    held: bool


class VesselNow(BaseModel):
    name: str
    source: str
    problem: str | None = Field(description="Why no data is arriving; null while it is.")
    time: datetime | None = Field(description="The last frame.")
    batch: RunningBatch | None
    estimates: list[LiveEstimate] = Field(description="From the live sensors, between inoculation and harvest.")
    assays: list[LatestAssay] = Field(description="The batch's last of each analyte.")


def vessel_now(context: Context, name: str, assays: Latest) -> dict[str, Any]:
    """As VesselNow."""
    source, posting = context.plant.vessel(name).source, context.board[name]
    batch = posting.current
    estimates = [
        shown._asdict()
        | {"unit": shown.sensor.analytes[shown.analyte], "quality": QUALITY_NAMES[shown.quality]}
        | {"sensor": shown.sensor.id, "model": shown.sensor.name, "version": shown.sensor.version}
        for shown in posting.estimates()
    ]
    return {
        "name": name,
        "source": source,
        "problem": posting.link_problem,
        "time": context.shown(posting.time),
        "batch": batch
        and {"id": batch.id, "name": batch.name, "recipe": batch.recipe}
        | {"start": context.shown(batch.started_at), "time_h": posting.age_h},
        "estimates": estimates,
        "assays": assays.get(batch.id, ()) if batch else (),
    }


@router.get("/vessels", response_model=Page[VesselNow])
async def list_vessels(request: Request, paging: Paging) -> Response:
    page = paging.page(list((await request.app.state.overview.vessels()).values())[paging.cursor :])
    content = b'{"items":[%b],"next":%b}' % (b",".join(page.items), to_json(page.next))
    return Response(content, media_type="application/json")


@router.get("/vessels/{vessel}", response_model=VesselNow)
async def get_vessel(vessel: str, context: Ctx) -> dict[str, Any]:
    return vessel_now(context, vessel, (await context.lab.get())[1])


class PushedRow(BaseModel):
    """Every other key is a tag. A tag that is left out keeps its value; null ends it."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number | None] = Field(init=False)

    time: datetime | None = Field(None, description="Now, if left out. Without an offset, the plant's time.")
    batch: Label | Annotated[str, Field(max_length=0)] | None = Field(None, description='Names the batch; "" ends it.')
    time_h: Number | None = Field(None, description="The batch's age, from which its inoculation follows.")
    recipe: Label | None = None
    uncertain: list[Label] = Field([], description="Tags whose values the source doubts.")


class Pushed(Body):
    rows: Annotated[list[PushedRow], Field(min_length=1, max_length=MAX_ROWS)]


class Receipt(BaseModel):
    accepted: int
    late: int = Field(description="Rows whose frame had closed. They affect only later frames.")


@router.post("/vessels/{vessel}/readings", status_code=202)
async def push_readings(vessel: str, body: Pushed, context: Ctx, _: Operator) -> Receipt:
    """The rows are on disk before the answer is sent."""
    now = times.now()

    def pack() -> push.Packed:
        rows = [
            push.Row(
                context.typed(row.time) or now,
                row.model_extra or {},
                row.uncertain,
                push.batch_signals(row.batch, row.time_h, row.recipe),
            )
            for row in body.rows
        ]
        return push.pack(context.plant, vessel, rows)

    late = await context.change((await asyncio.to_thread(pack)).push, pushed_to=[vessel])
    return Receipt(accepted=len(body.rows), late=late)
