"""A model's forecasts for a batch. They start from its recent estimates, and use its conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.conditions import Conditions
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import Ledger
from softassay_models.model import Model
from softassay_models.sensor_model import SensorModel
from softassay_models.uncertainty.bands import Doubt, ForecastBand

RECENT_ESTIMATES = 5
NO_FORECAST = "a formula does not know how batches go on; that takes a model trained on past batches"
NO_PAST_BATCHES = "standards do not show how batches go on; that takes a model trained on past batches"


def recent_ages(model: Model, age_h: float) -> Floats:
    """Return the ages, up to `age_h`, whose estimates show a batch's present rate."""
    window_h = model.analyte_models[0].forecaster.rate_window_h
    return np.linspace(age_h - window_h, age_h, RECENT_ESTIMATES)


@dataclass(frozen=True)
class RecentEstimates:
    """One analyte's estimates at the last frame by each of `recent_ages`. A forecast starts from the last of them."""

    time_h: Floats
    """The frames' ages, oldest first."""
    estimates: Estimates

    @cached_property
    def rate(self) -> float | None:
        """The change per hour. None if most of the estimates are missing, as they are early in a batch.

        It is the median of the steps between the estimates, so that the jump from an addition or a lab result is not
        taken for a rate.
        """
        valued = np.isfinite(self.estimates.value)
        ages, first = np.unique(self.time_h[valued], return_index=True)
        if valued.sum() < RECENT_ESTIMATES - 1 or len(ages) < 2:
            return None
        return float(np.median(np.diff(self.estimates.value[valued][first]) / np.diff(ages)))


def recent_estimates(model: Model, batch: Batch, at_h: Floats, ledger: Ledger) -> list[list[RecentEstimates]]:
    """Return, for each age and each analyte, what a forecast starts from. Each age needs a frame at or before it."""
    wanted_h = np.array([recent_ages(model, age_h) for age_h in batch.time_h[batch.frame_at(at_h)].tolist()])
    frames = batch.frame_at(wanted_h)  # (ages, RECENT_ESTIMATES)
    needed = np.unique(frames[frames >= 0])
    estimates = model.predict(batch, batch.time_h[needed], ledger)
    return [
        [
            RecentEstimates(batch.time_h[own], estimates[np.searchsorted(needed, own), analyte])
            for analyte in range(len(model.analyte_models))
        ]
        for own in (row[row >= 0] for row in frames)
    ]


def _condition_offsets(model: Model, past: Sequence[Conditions], conditions: Conditions) -> Floats | None:
    if not past:
        return None
    return np.array([model.conditions.encode(each) for each in past]) - model.conditions.encode(conditions)


def forecast_from(model: Model, analyte: int, recent: RecentEstimates, conditions: Conditions) -> ForecastBand:
    """Forecast the analyte with that index. The forecast's quality is at best that of the estimate it starts from."""
    if not model.card.batches:
        return ForecastBand.bad(NO_PAST_BATCHES)
    now, age_h = recent.estimates[-1], float(recent.time_h[-1])
    if now.quality == Quality.BAD:
        return ForecastBand.bad(str(now.reason))
    forecaster = model.analyte_models[analyte].forecaster
    half_width = float(np.maximum(now.upper - now.value, now.value - now.lower))
    offsets = _condition_offsets(model, forecaster.conditions, conditions)
    band = forecaster.forecast(age_h, float(now.value), half_width, recent.rate, offsets)
    if now.quality == Quality.GOOD:
        return band
    return replace(band, doubts=(Doubt(age_h, Quality.UNCERTAIN, str(now.reason)), *band.doubts))


def forecast_batch(model: SensorModel, batch: Batch, ledger: Ledger | None = None) -> list[ForecastBand]:
    """Forecast each analyte from a batch's last frame. The ledger is as for `Model.predict`."""
    if not isinstance(model, Model):
        return [ForecastBand.bad(NO_FORECAST)] * len(model.card.analytes)
    if not len(batch.time_h):
        return [ForecastBand.bad("the batch has no reading")] * len(model.analyte_models)
    ledger = ledger or batch.ledger()
    conditions = ledger.conditions_at(float(batch.time_h[-1]))
    (by_analyte,) = recent_estimates(model, batch, batch.time_h[-1:], ledger)
    return [forecast_from(model, analyte, recent, conditions) for analyte, recent in enumerate(by_analyte)]
