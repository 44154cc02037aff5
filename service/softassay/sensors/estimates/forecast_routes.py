"""Forecasts and explanations."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.context import Context, Ctx
from softassay.api.fields import Label, OptionalId, QualityName
from softassay.batches import queries as batches
from softassay.sensors.estimates.forecasts import Subject
from softassay_models.data.estimates import QUALITY_NAMES
from softassay_models.uncertainty import forecast

router = APIRouter(tags=["batches"])

Age = Annotated[float | None, Query(ge=0, le=1e6, description="Go by the estimate at this age. Default: the latest.")]


class Basis(BaseModel):
    """The estimate that the answer rests on."""

    analyte: str
    unit: str | None
    sensor: int
    time_h: float
    value: float
    quality: QualityName
    reason: str


class Band(BaseModel):
    time_h: list[float]
    value: list[float]
    lower: list[float]
    upper: list[float]


class Arrival(BaseModel):
    """Ages at which the target is reached: the present one if it has been, null if not by a batch's usual end."""

    earliest_h: float | None
    expected_h: float | None
    latest_h: float | None


class Forecast(Basis):
    forecast: Band = Field(description="To a batch's usual end, with a 90 % band.")
    reference: Band = Field(description="The training batches' mean, with a 90 % band for a new batch.")
    target: Arrival | None


class Explanation(Basis):
    contributions: dict[str, float] = Field(
        description="How much higher the estimate is than if the tag had run as usual."
    )
    lab_correction: float


def _subject(
    db: Connection, context: Context, batch: str, analyte: str, time_h: float | None, sensor: int | None
) -> Subject:
    return Subject.find(db, context.models, batches.find(db, batch), context.plant.analyte(analyte), time_h, sensor)


def _basis(subject: Subject) -> dict[str, object]:
    made = subject.estimate
    shown = {"unit": subject.sensor.unit_of(made.analyte), "sensor": made.sensor_id, "time_h": made.age_h}
    return made._asdict() | shown | {"quality": QUALITY_NAMES[made.quality]}


def _band(band: forecast.Band) -> Band:
    return Band(**{name: array.tolist() for name, array in band.columns().items()})


@router.get("/batches/{batch:path}/forecast")
async def get_forecast(
    batch: Label,
    analyte: Label,
    context: Ctx,
    target: Annotated[float | None, Query(allow_inf_nan=False)] = None,
    time_h: Age = None,
    sensor: OptionalId = None,
) -> Forecast:
    subject = await context.read(lambda db: _subject(db, context, batch, analyte, time_h, sensor))
    ahead, reference = subject.forecast(), subject.reference()
    arrival = None if target is None else dict(zip(Arrival.model_fields, ahead.reaches(target), strict=True))
    return Forecast.model_validate(
        _basis(subject) | {"forecast": _band(ahead), "reference": _band(reference), "target": arrival}
    )


@router.get("/batches/{batch:path}/explanation")
async def get_explanation(
    batch: Label, analyte: Label, context: Ctx, time_h: Age = None, sensor: OptionalId = None
) -> Explanation:
    """Which tags moved an estimate."""

    def read(db: Connection) -> Explanation:
        subject = _subject(db, context, batch, analyte, time_h, sensor)
        correction = subject.estimate.value - subject.estimate.uncorrected
        return Explanation.model_validate(
            _basis(subject) | {"contributions": subject.contributions(db), "lab_correction": correction}
        )

    return await context.read(read)
