"""Routes for forecasts and explanations."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from softassay.api.dependencies import PlantDep, StoreDep, provided
from softassay.api.fields import Label, OptionalId, QualityName
from softassay.batches import queries as batches
from softassay.sensors.estimates.forecasts import EstimateWithModel
from softassay.sensors.models.cache import ModelCache
from softassay_models.data.estimates import QUALITY_NAMES
from softassay_models.uncertainty import forecast

router = APIRouter(tags=["batches"])
Age = Annotated[float | None, Query(ge=0, le=1e6, description="Use the estimate at this age. Default: the latest.")]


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

    @classmethod
    def of(cls, band: forecast.Band) -> "Band":
        return cls(**{name: array.tolist() for name, array in band.columns().items()})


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


async def _find_estimate(
    batch: Label,
    analyte: Label,
    plant: PlantDep,
    store: StoreDep,
    models: Annotated[ModelCache, provided(ModelCache)],
    time_h: Age = None,
    sensor: OptionalId = None,
) -> EstimateWithModel:
    analyte = plant.analyte(analyte)
    return await store.read(
        lambda db: EstimateWithModel.find(db, plant, models, batches.find(db, batch), analyte, time_h, sensor)
    )


RequestedEstimate = Annotated[EstimateWithModel, Depends(_find_estimate)]


def _basis(found: EstimateWithModel) -> dict[str, object]:
    estimate = found.estimate
    return estimate._asdict() | {
        "unit": found.unit,
        "sensor": estimate.sensor_id,
        "time_h": estimate.age_h,
        "quality": QUALITY_NAMES[estimate.quality],
    }


@router.get("/batches/{batch:path}/forecast")
async def get_forecast(
    found: RequestedEstimate, target: Annotated[float | None, Query(allow_inf_nan=False)] = None
) -> Forecast:
    """Say where the batch is heading, and when it reaches `target`."""
    ahead = found.forecast()
    arrival = None if target is None else dict(zip(Arrival.model_fields, ahead.reaches(target), strict=True))
    bands = {"forecast": Band.of(ahead), "reference": Band.of(found.reference())}
    return Forecast.model_validate(_basis(found) | bands | {"target": arrival})


@router.get("/batches/{batch:path}/explanation")
async def get_explanation(found: RequestedEstimate, store: StoreDep) -> Explanation:
    """Say which tags moved an estimate."""
    parts = {"contributions": await store.read(found.contributions), "lab_correction": found.lab_correction}
    return Explanation.model_validate(_basis(found) | parts)
