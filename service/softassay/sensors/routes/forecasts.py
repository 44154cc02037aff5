"""Routes for forecasts and explanations."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from softassay.api.dependencies import PlantDep, RuntimeDep, StoreDep, provided
from softassay.api.fields import Label, OptionalId, QualityName
from softassay.batches import queries as batches
from softassay.live.status import PlantStatus
from softassay.sensors.estimates.forecasts import EstimateWithModel
from softassay.sensors.models.cache import ModelCache
from softassay_models.data.estimates import QUALITY_NAMES, Quality
from softassay_models.uncertainty import bands

router = APIRouter(tags=["batches"])
Age = Annotated[float | None, Query(ge=0, le=1e6, description="Use the estimate at this age. Default: the latest.")]


class Basis(BaseModel):
    """The estimate that the answer rests on: the latest that has a value."""

    analyte: str
    unit: str | None
    sensor: int
    model: str
    version: int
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
    def of(cls, band: bands.Band) -> "Band":
        return cls(**{name: array.tolist() for name, array in band.columns().items()})


class ForecastBand(Band):
    quality: QualityName = Field(description="The worst of any of its points. A bad forecast has no points.")
    reason: str
    uncertain_from_h: float | None = Field(description="The age from which it is uncertain, if it is.")

    @classmethod
    def of_forecast(cls, band: bands.ForecastBand) -> "ForecastBand":
        quality, reason = band.quality()
        from_h = min(doubt.from_h for doubt in band.doubts) if quality is Quality.UNCERTAIN else None
        return cls(**vars(Band.of(band)), quality=QUALITY_NAMES[quality], reason=reason, uncertain_from_h=from_h)


class Arrival(BaseModel):
    """Ages at which the target is reached: the present one if it has been, null if not by the forecast's end.

    All are null while the forecast is bad.
    """

    earliest_h: float | None
    expected_h: float | None
    latest_h: float | None


class Forecast(Basis):
    forecast: ForecastBand = Field(
        description="With a 90 % band, to a batch's usual end, or a little further if that is near or past."
    )
    reference: Band = Field(
        description="The training batches' mean, with a 90 % band for a new batch. Empty for a formula."
    )
    target: Arrival | None


class Explanation(Basis):
    contributions: dict[str, float] = Field(
        description="How much higher the estimate is than if the tag had run as usual. Empty for a formula."
    )
    lab_correction: float
    uses_spectra: bool = Field(description="If so, the contributions are to the estimate from the tags alone.")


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


def _basis(found: EstimateWithModel, problem: str | None) -> dict[str, object]:
    """Describe the estimate. With a `problem`, it stands in for a present one that is missing, and so is not good."""
    estimate, age_h = found.estimate, found.batch.age_h(found.estimate.time)
    if problem:
        reason = f"this estimate is from {age_h:.1f} h, and there is none now: {problem}"
        estimate = estimate._replace(quality=Quality.UNCERTAIN, reason=reason)
    return estimate._asdict() | {
        "unit": found.unit,
        "sensor": estimate.sensor_id,
        "model": found.sensor.model,
        "version": found.sensor.version,
        "time_h": age_h,
        "quality": QUALITY_NAMES[estimate.quality],
    }


def _present_problem(status: PlantStatus, found: EstimateWithModel) -> str | None:
    """Return why a running batch has no estimate now, if it has none. A silent source leaves no trace in the store."""
    vessel = status.vessels.get(found.batch.vessel or "")
    if vessel is None or found.batch.ended_at is not None or found.batch.is_discarded:
        return None
    for estimate in vessel.estimates():
        is_ours = (estimate.sensor.id, estimate.analyte) == (found.sensor.id, found.estimate.analyte)
        if is_ours and estimate.quality == Quality.BAD:
            return estimate.reason
    return vessel.link_problem


@router.get("/batches/{batch:path}/forecast")
async def get_forecast(
    found: RequestedEstimate,
    runtime: RuntimeDep,
    time_h: Age = None,
    target: Annotated[float | None, Query(allow_inf_nan=False)] = None,
) -> Forecast:
    """Say where the batch is heading, and when it reaches `target`."""
    problem = _present_problem(runtime.status, found) if time_h is None else None
    ahead = bands.ForecastBand.bad(problem) if problem else found.forecast()
    arrival = None if target is None else dict(zip(Arrival.model_fields, ahead.reaches(target), strict=True))
    curves = {"forecast": ForecastBand.of_forecast(ahead), "reference": Band.of(found.reference())}
    return Forecast.model_validate(_basis(found, problem) | curves | {"target": arrival})


@router.get("/batches/{batch:path}/explanation")
async def get_explanation(
    found: RequestedEstimate, store: StoreDep, runtime: RuntimeDep, time_h: Age = None
) -> Explanation:
    """Say which tags moved an estimate."""
    problem = _present_problem(runtime.status, found) if time_h is None else None
    uses_spectra = found.model.card.spectra is not None
    parts = {"contributions": await store.read(found.contributions), "lab_correction": found.lab_correction}
    return Explanation.model_validate(_basis(found, problem) | parts | {"uses_spectra": uses_spectra})
