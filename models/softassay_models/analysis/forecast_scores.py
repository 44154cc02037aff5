"""Scoring forecasts on left-out batches, beside the age curve and the last slope."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np

from softassay_models import parallel
from softassay_models.analysis.evaluation import Estimator
from softassay_models.analysis.forecasts import forecast_from, recent_estimates
from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Quality
from softassay_models.data.ledger import INSTANT_H
from softassay_models.model import Model

# A batch is forecast from this many ages, evenly spread over its length.
STARTS = 10
# The ends of the ranges of horizons, as shares of a batch's usual length.
HORIZON_SHARES = (0.1, 0.25, 0.5)


class LeftOutBatch(NamedTuple):
    """A batch with a model and an age curve that were trained without it. Its columns are the model's inputs."""

    batch: Batch
    model: Model
    age_curve: Estimator


class Outcome(NamedTuple):
    """One forecast beside one later assay. The errors are those of the forecast and of the two baselines."""

    analyte: int
    horizon_h: float
    error: float
    age_curve_error: float
    last_slope_error: float
    covered: bool
    good: bool


@dataclass(frozen=True)
class ForecastScore:
    """The errors of one analyte's forecasts against the assays that were sampled `from_h` to `to_h` hours later."""

    from_h: float
    to_h: float
    pairs: int
    """The number of pairs of a forecast and an assay."""
    rmse: float
    age_curve_rmse: float
    """That of the mean of past batches at the assay's age."""
    last_slope_rmse: float
    """That of the estimate, carried on at its present rate."""
    coverage: float
    not_good: float
    """The share of the forecasts that were not good at the assay's age."""


def _outcomes_of(left_out: LeftOutBatch, lab_delay_h: float | None) -> Iterator[Outcome]:
    batch, model, age_curve = left_out
    ledger, by_age = batch.ledger(lab_delay_h), age_curve(batch, batch.assay_time_h, None).value
    starts_h = batch.time_h[0] + np.ptp(batch.time_h) * (np.arange(STARTS) + 0.5) / STARTS
    for by_analyte in recent_estimates(model, batch, starts_h, ledger):
        for analyte, recent in enumerate(by_analyte):
            now_h = float(recent.time_h[-1])
            band = forecast_from(model, analyte, recent, ledger.conditions_at(now_h))
            if not len(band.time_h):
                continue
            floor = -np.inf if model.analyte_models[analyte].signed else 0.0
            within = (now_h < batch.assay_time_h) & (batch.assay_time_h <= band.time_h[-1] + INSTANT_H)
            for row in np.flatnonzero(within & np.isfinite(batch.assays[:, analyte])):
                age_h, assay = batch.assay_time_h[row], batch.assays[row, analyte]
                value, lower, upper = (np.interp(age_h, band.time_h, y) for y in (band.value, band.lower, band.upper))
                carried_on = max(band.value[0] + (recent.rate or 0.0) * (age_h - now_h), floor)
                yield Outcome(
                    analyte=analyte,
                    horizon_h=age_h - now_h,
                    error=value - assay,
                    age_curve_error=by_age[row, analyte] - assay,
                    last_slope_error=carried_on - assay,
                    covered=lower <= assay <= upper,
                    good=band.quality(age_h)[0] is Quality.GOOD,
                )


def forecast_outcomes(left_out: Iterable[LeftOutBatch], lab_delay_h: float | None) -> list[Outcome]:
    """Forecast each batch from several ages, and set each forecast beside the later assays that it reaches.

    A forecast knows the assays that were reported by its start, if there is a lab delay. A bad estimate gives no
    forecast and no last slope, so it is not scored.
    """

    def outcomes(fold: list[LeftOutBatch]) -> list[Outcome]:
        return [outcome for each in fold if len(each.batch.time_h) for outcome in _outcomes_of(each, lab_delay_h)]

    folds = [list(fold) for _, fold in groupby(left_out, lambda each: id(each.model))]
    return list(chain.from_iterable(parallel.each(outcomes, folds)))


def score_forecasts(outcomes: Iterable[Outcome], from_h: float, to_h: float) -> ForecastScore | None:
    """Score the outcomes of one analyte whose horizons lie in a range. Return None if there are none."""
    if not (within := [each for each in outcomes if from_h < each.horizon_h <= to_h]):
        return None
    return ForecastScore(
        from_h=from_h,
        to_h=to_h,
        pairs=len(within),
        rmse=rmse(np.array([each.error for each in within])),
        age_curve_rmse=rmse(np.array([each.age_curve_error for each in within])),
        last_slope_rmse=rmse(np.array([each.last_slope_error for each in within])),
        coverage=float(np.mean([each.covered for each in within])),
        not_good=float(np.mean([not each.good for each in within])),
    )


def scores_by_horizon(outcomes: Iterable[Outcome], analyte: int, length_h: float) -> list[ForecastScore]:
    """Return an analyte's score for each range of horizons that has an assay. `length_h` is a batch's usual length."""
    own = [each for each in outcomes if each.analyte == analyte]
    edges_h = [0.0, *(float(f"{share * length_h:.2g}") for share in HORIZON_SHARES)]
    return [score for from_h, to_h in pairwise(edges_h) if (score := score_forecasts(own, from_h, to_h))]
