"""Vessels as they are now, and readings pushed to them."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from softassay import times
from softassay.api.common import MOST_ROWS, Body, Estimate, Label, Number, Page, Paging
from softassay.api.context import Context, Ctx, Operator
from softassay.live.board import Posting
from softassay.live.writer import estimate_rows
from softassay.sources import push
from softassay_models.estimates import QUALITY_NAMES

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


class VesselNow(BaseModel):
    name: str
    source: str
    problem: str | None = Field(description="Why no data is arriving; null while it is.")
    time: datetime | None = Field(description="The last frame.")
    batch: RunningBatch | None
    estimates: list[LiveEstimate] = Field(description="From the live sensors, between inoculation and harvest.")


def _estimates(posting: Posting, problem: str | None) -> list[LiveEstimate]:
    latest = {
        (row["sensor_id"], row["analyte"]): row | {"time_h": row["age_h"], "quality": QUALITY_NAMES[row["quality"]]}
        for made in ([] if problem else posting.latest)
        for row in estimate_rows(made, slice(-1, None))
    }
    nothing: dict[str, Any] = dict.fromkeys(("time_h", "value", "lower", "upper"))
    nothing |= {"quality": "bad", "reason": problem or "waiting for the next frame"}
    return [
        LiveEstimate.model_validate(
            latest.get((sensor.id, analyte), nothing)
            | {"analyte": analyte, "unit": unit, "sensor": sensor.id, "model": sensor.name, "version": sensor.version}
        )
        for sensor in posting.sensors
        if sensor.live
        for analyte, unit in sensor.analytes.items()
    ]


def _vessel(context: Context, name: str) -> VesselNow:
    source = context.plant.vessel(name).source
    posting = context.board[name]
    batch, problem, time = posting.batch, posting.link_problem, posting.time
    shown = VesselNow(name=name, source=source, problem=problem, time=context.shown(time), batch=None, estimates=[])
    if batch and not batch.over_at((time or 0) + 1):
        running = time is not None and batch.running_at(time)
        age_h = ((time or 0) - (batch.started_at or 0)) / times.HOUR if running else None
        start = context.shown(batch.started_at)
        shown.batch = RunningBatch(id=batch.id, name=batch.name, recipe=batch.recipe, start=start, time_h=age_h)
        shown.estimates = _estimates(posting, problem) if running else []
    return shown


@router.get("/vessels")
async def list_vessels(context: Ctx, paging: Paging) -> Page[VesselNow]:
    names = list(context.plant.vessels)[paging.cursor :][: paging.limit + 1]
    return paging.page([_vessel(context, name) for name in names])


@router.get("/vessels/{vessel}")
async def get_vessel(vessel: str, context: Ctx) -> VesselNow:
    return _vessel(context, vessel)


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
    rows: Annotated[list[PushedRow], Field(min_length=1, max_length=MOST_ROWS)]


class Receipt(BaseModel):
    accepted: int
    late: int = Field(description="Rows whose frame had closed. They affect only later frames.")


@router.post("/vessels/{vessel}/readings", status_code=202)
async def push_readings(vessel: str, body: Pushed, context: Ctx, _: Operator) -> Receipt:
    """The rows are on disk before the answer is sent."""
    now = times.now()

    def rows() -> list[push.Row]:
        return [
            push.Row(
                context.typed(row.time) or now,
                row.model_extra or {},
                row.uncertain,
                push.batch_signals(row.batch, row.time_h, row.recipe),
            )
            for row in body.rows
        ]

    late = await context.change(lambda db: push.push(db, context.plant, vessel, rows()))
    return Receipt(accepted=len(body.rows), late=late)
