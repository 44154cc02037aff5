"""Routes for vessels as they are now, and for pushing readings to them."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, ConfigDict, Discriminator, Field, StrictStr, Tag
from pydantic_core import to_json

from softassay.api.dependencies import PlantDep, StoreDep, component, provided
from softassay.api.fields import MAX_ROWS, Body, Label, Number
from softassay.api.paging import Page, Paging
from softassay.auth.authentication import credential
from softassay.auth.permissions import Operator
from softassay.common import times
from softassay.sources import push
from softassay.sources.pushed_spectra import Channels, SpectrumWithAxis
from softassay.vessels.overview import Overview
from softassay.vessels.quick_json import QuickJsonRoute
from softassay.vessels.schemas import VesselNow
from softassay.vessels.stream import Streams

router = APIRouter(tags=["vessels"], route_class=QuickJsonRoute)
OverviewDep = Annotated[Overview, provided(Overview)]
# An impossible reading, such as 3.4e38, becomes a missing one. It does not refuse the other readings.
Reading = Annotated[float, Field(strict=True, allow_inf_nan=False)]
# A value is checked only as what its JSON type can mean, so that a refusal names one problem.
_FORMS = {str: "text", list: "spectrum", dict: "spectrum with axis"}
PushedValue = Annotated[
    Annotated[Reading, Tag("number")]
    | Annotated[StrictStr, Tag("text")]
    | Annotated[Channels, Tag("spectrum")]
    | Annotated[SpectrumWithAxis, Tag("spectrum with axis")],
    Discriminator(lambda given: _FORMS.get(type(given), "number")),
]


class PushedRow(BaseModel):
    """Readings at one time. Every other key is a tag or a condition. A tag left out keeps its value; null ends it.

    A probe takes its spectrum as a list, or with its own axis.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, PushedValue | None] = Field(init=False)

    time: datetime | None = Field(None, description="Now, if left out. Without an offset, the plant's time.")
    batch: Label | Annotated[str, Field(max_length=0)] | None = Field(None, description='Names the batch; "" ends it.')
    time_h: Number | None = Field(None, description="The batch's age, from which its inoculation follows.")
    recipe: Label | None = None
    uncertain: list[Label] = Field([], description="Tags whose values the source marks as uncertain.")


class Pushed(Body):
    rows: Annotated[list[PushedRow], Field(min_length=1, max_length=MAX_ROWS)]


class Receipt(BaseModel):
    accepted: int = Field(description="Rows that go into frames, including those that fill a gap.")
    late: int = Field(description="Rows whose frame is stored already, and stays as it is.")


@router.get("/vessels", response_model=Page[VesselNow])
async def list_vessels(overview: OverviewDep, paging: Paging) -> Response:
    page = paging.page(list((await overview.vessels()).values())[paging.rows])
    content = b'{"items":[%b],"next":%b}' % (b",".join(page.items), to_json(page.next))
    return Response(content, media_type="application/json")


@router.get("/vessels/{vessel}", response_model=VesselNow)
async def get_vessel(vessel: str, plant: PlantDep, overview: OverviewDep) -> Response:
    plant.vessel(vessel)
    return Response((await overview.vessels([vessel]))[vessel], media_type="application/json")


@router.post("/vessels/{vessel}/readings", status_code=202)
async def push_readings(vessel: str, body: Pushed, plant: PlantDep, store: StoreDep, _: Operator) -> Receipt:
    """Take in readings. They are on disk before the answer is sent."""
    now = times.now()

    def pack() -> push.PackedRows:
        rows, row_values = [], push.RowValues(plant, vessel)
        for row in body.rows:
            values, conditions = row_values.split(row.model_extra or {})
            signals = push.batch_signals(row.batch, row.time_h, row.recipe) | conditions
            rows.append(push.Row(plant.timestamp(row.time) or now, values, row.uncertain, signals))
        return push.pack(plant, vessel, rows)

    packed = await asyncio.to_thread(pack)
    late = await store.push(vessel, packed.push)
    return Receipt(accepted=len(body.rows) - late, late=late)


async def _admitted(request: Request) -> AsyncIterator[Streams]:
    streams = component(request, Streams)
    with streams.admit():
        yield streams


@router.get("/stream", response_class=EventSourceResponse)
async def stream(request: Request, streams: Annotated[Streams, Depends(_admitted)]) -> AsyncIterable[ServerSentEvent]:
    """Send two JSON events a second. The first holds everything.

    `vessels`: those that changed, as in `/vessels`. `alarms`: all open ones, or null if unchanged. `revision`: rises
    when a person changes anything. `role`: the caller's present role. `problems`: why the service is not ready.
    `new_plant`: a changed plant.toml was applied, and this event holds everything again. `plant_notice`: how
    plant.toml stands to what is running, or null if it is the same.
    """
    secret, _ = credential(dict(request.headers.raw))
    async for json in streams.events(secret):
        yield ServerSentEvent(raw_data=json)
