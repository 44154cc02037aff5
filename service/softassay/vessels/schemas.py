"""A vessel's present state as the routes give it."""

from datetime import datetime

from pydantic import BaseModel, Field

from softassay.api.fields import Estimate
from softassay.lab.assays.latest import LatestAssay


class LiveEstimate(Estimate):
    sensor: int
    model: str
    version: int


class RunningBatch(BaseModel):
    id: str
    name: str = Field(description="As in /batches. It ends in (provisional) while the database cannot tell it.")
    recipe: str | None
    start: datetime | None = Field(description="Inoculation; null until then.")
    time_h: float | None


class VesselNow(BaseModel):
    name: str
    source: str
    problem: str | None = Field(description="Why no data is arriving; null while it is.")
    time: datetime | None = Field(description="The time of the last frame.")
    last_reading: datetime | None = Field(description="The newest reading's time; for a server, the last frame's.")
    batch: RunningBatch | None
    estimates: list[LiveEstimate] = Field(description="From the live sensors, between inoculation and harvest.")
    assays: list[LatestAssay] = Field(description="The batch's last assay of each analyte.")
