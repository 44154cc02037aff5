"""A batch's frames, estimates and comparison, and a model's warnings, as the routes give them."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from softassay.api.fields import Estimate, QualityName
from softassay.api.paging import Page

FILLED = "Made after an outage, from the source's history; it was never written back."
ModelWarnings = Annotated[
    list[str],
    Field(description="Reasons to doubt the model: it has one or two batches, or is no better than batch age alone."),
]


class Frame(BaseModel):
    time: datetime | None
    time_h: float
    values: dict[str, float | None]
    uncertain: list[str]
    filled: bool = Field(description=FILLED)


class FramePage(Page[Frame]):
    units: dict[str, str | None]


class PastEstimate(Estimate):
    time: datetime | None
    uncorrected: float | None
    sensor: int
    filled: bool = Field(description=FILLED)


class Compared(BaseModel):
    """An assay beside one sensor's estimate."""

    analyte: str
    time: datetime | None
    time_h: float
    assay: float
    unit: str
    estimate: float | None = Field(
        None, description="As it was shown at the sampling time, before the assay was known."
    )
    lower: float | None = None
    upper: float | None = None
    uncorrected: float | None = None
    error: float | None = Field(None, description="Estimate minus assay.")
    quality: QualityName | None = None
    live: bool | None = None
    sensor: int | None = None
    model: str | None = None
    version: int | None = None
    assay_id: int
    held: bool
    bound: str | None
