"""Scoring methods on batches that they have not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from softassay_models import parallel
from softassay_models.data.arrays import Bools, Floats, part_of, rmse
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.folds import BLOCKS, assign_folds, group_numbers
from softassay_models.errors import DataError
from softassay_models.uncertainty.residuals import COVERAGE

Estimator = Callable[[Batch, Floats, float | None], Estimates]
"""Gives a batch's estimates (ages, analytes) at some ages. With a lab delay, it may use the assays known by each."""
Trainer = Callable[[Sequence[Batch]], Estimator]

# Up to MAX_LEAVE_ONE_OUT batches or groups, each is left out in turn; more of them are divided into FOLDS folds.
MAX_LEAVE_ONE_OUT, FOLDS = 15, 5


@dataclass(frozen=True)
class Score:
    """The errors of one analyte's estimates against its assays."""

    assays: int
    rmse: float
    mae: float
    r2: float | None
    coverage: float
    """The share of the assays that lie inside their 90 % interval."""
    interval_score: float
    """The interval's width plus 20 times the distance by which it misses (Gneiting and Raftery, 2007)."""
    not_good: float
    """The share of the assays whose estimate is uncertain or bad."""
    rmse_good: float | None
    rmse_not_good: float | None
    coverage_good: float | None
    """These three are over the assays whose estimate is good, or is not. They are None where there is no such assay."""


def score(truth: Floats, estimates: Estimates) -> Score:
    """Score one analyte's estimates. An estimate without a value counts as 0, and as not covering its assay."""
    measured = ~np.isnan(truth)
    y, estimated = truth[measured], estimates[measured]
    errors, lower, upper = (
        np.nan_to_num(estimated.value) - y,
        np.nan_to_num(estimated.lower),
        np.nan_to_num(estimated.upper),
    )
    miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    covered, good = (estimated.lower <= y) & (y <= estimated.upper), estimated.quality == Quality.GOOD
    return Score(
        assays=len(y),
        rmse=rmse(errors),
        mae=float(np.abs(errors).mean()),
        r2=float(1 - np.mean(errors**2) / y.var()) if y.var() else None,
        coverage=float(covered.mean()),
        interval_score=float(np.mean(upper - lower + 2 / (1 - COVERAGE) * miss)),
        not_good=float(np.mean(~good)),
        rmse_good=rmse(errors[good]) if good.any() else None,
        rmse_not_good=None if good.all() else rmse(errors[~good]),
        coverage_good=float(covered[good].mean()) if good.any() else None,
    )


def with_samples(batch: Batch, keep: Bools) -> Batch:
    """Return the batch with only the samples that `keep` marks."""
    log_h = part_of(batch.log_h, keep)
    return replace(batch, assay_time_h=batch.assay_time_h[keep], assays=batch.assays[keep], log_h=log_h)


def split(batches: Sequence[Batch]) -> list[tuple[list[Batch], list[Batch]]]:
    """Return the training and test batches of each fold.

    The batches of a group stay together. One long run is cut into contiguous blocks of assays.
    """
    if len(batches) == 1:
        if (samples := len(batches[0].assays)) < BLOCKS:
            raise DataError(f"one batch with {samples} samples is too little to evaluate on; add batches")
        blocks = assign_folds(None, samples)
        return [
            ([with_samples(batches[0], blocks != block)], [with_samples(batches[0], blocks == block)])
            for block in range(BLOCKS)
        ]
    groups = group_numbers(batches)
    folds = groups if groups.max() < MAX_LEAVE_ONE_OUT else groups % FOLDS
    return [
        (list(compress(batches, folds != fold)), list(compress(batches, folds == fold))) for fold in np.unique(folds)
    ]


def fit_folds(batches: Sequence[Batch], trainer: Trainer) -> list[tuple[Batch, Estimator]]:
    """Return each batch with an estimator that was trained without it."""
    folds = split(batches)
    estimators = parallel.each(lambda fold: trainer(fold[0]), folds)
    return [(batch, estimator) for (_, tests), estimator in zip(folds, estimators, strict=True) for batch in tests]


def estimate_at_assays(
    fitted: Sequence[tuple[Batch, Estimator]], lab_delay_h: float | None = None
) -> list[tuple[Batch, Estimates]]:
    """Return each batch with its estimates at its sampling times."""
    return [(batch, estimator(batch, batch.assay_time_h, lab_delay_h)) for batch, estimator in fitted]


def pooled(results: Sequence[tuple[Batch, Estimates]]) -> list[Score]:
    """Return each analyte's score over all batches together."""
    truth = np.concatenate([batch.assays for batch, _ in results])
    estimates = Estimates.joined([estimated for _, estimated in results])
    return [score(truth[:, analyte], estimates[:, analyte]) for analyte in range(truth.shape[1])]
