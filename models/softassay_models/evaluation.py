"""Scoring methods on batches that they have not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from softassay_models import progress
from softassay_models.arrays import Floats, rmse
from softassay_models.batch import Batch
from softassay_models.curves import AgeCurves
from softassay_models.errors import DataError
from softassay_models.estimates import Estimates
from softassay_models.folds import BLOCKS, assign_folds
from softassay_models.intervals import COVERAGE

Estimator = Callable[[Batch], Estimates]
"""Gives estimates (samples, analytes) at a batch's sampling times."""
Trainer = Callable[[Sequence[Batch]], Estimator]

ONE_FOLD_EACH, FOLDS = 15, 5
Z90 = 1.6448536269514722


@dataclass(frozen=True)
class Score:
    assays: int
    rmse: float
    mae: float
    r2: float | None
    coverage: float
    interval_score: float
    """The interval's width plus 20 times the distance by which it misses (Gneiting and Raftery, 2007)."""


def score(truth: Floats, estimates: Estimates) -> Score:
    """For one analyte. An estimate without a value counts as 0 and as uncovered."""
    measured = ~np.isnan(truth)
    y, made = truth[measured], estimates[measured]
    errors, lower, upper = np.nan_to_num(made.value) - y, np.nan_to_num(made.lower), np.nan_to_num(made.upper)
    miss = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return Score(
        assays=len(y),
        rmse=rmse(errors),
        mae=float(np.abs(errors).mean()),
        r2=float(1 - np.mean(errors**2) / y.var()) if y.var() else None,
        coverage=float(np.mean((made.lower <= y) & (y <= made.upper))),
        interval_score=float(np.mean(upper - lower + 2 / (1 - COVERAGE) * miss)),
    )


def _with_samples(batch: Batch, keep: np.ndarray) -> Batch:
    return replace(batch, assay_time_h=batch.assay_time_h[keep], assays=batch.assays[keep])


def split(batches: Sequence[Batch]) -> list[tuple[list[Batch], list[Batch]]]:
    """Training and test batches for each fold. One long run is cut into contiguous blocks of its assays."""
    if len(batches) == 1:
        if (samples := len(batches[0].assays)) < BLOCKS:
            raise DataError(f"one batch with {samples} samples is too little to evaluate on; add batches")
        blocks = assign_folds(None, samples)
        return [
            ([_with_samples(batches[0], blocks != block)], [_with_samples(batches[0], blocks == block)])
            for block in range(BLOCKS)
        ]
    folds = len(batches) if len(batches) <= ONE_FOLD_EACH else FOLDS
    return [
        ([batch for index, batch in enumerate(batches) if index % folds != fold], list(batches[fold::folds]))
        for fold in range(folds)
    ]


def cross_validate(batches: Sequence[Batch], trainer: Trainer) -> list[tuple[Batch, Estimates]]:
    """Each batch with its estimates from a model that was trained without it."""

    def run(fold: tuple[list[Batch], list[Batch]]) -> list[tuple[Batch, Estimates]]:
        estimator = trainer(fold[0])
        return [(batch, estimator(batch)) for batch in fold[1]]

    return [result for results in progress.each(run, split(batches)) for result in results]


def pooled(results: Sequence[tuple[Batch, Estimates]]) -> list[Score]:
    """Each analyte's score over all batches."""
    truth = np.concatenate([batch.assays for batch, _ in results])
    estimates = Estimates.joined([made for _, made in results])
    return [score(truth[:, analyte], estimates[:, analyte]) for analyte in range(truth.shape[1])]


def age_curve(batches: Sequence[Batch]) -> Estimator:
    """The baseline that every sensor must beat: the mean of past batches at the same age, with their band."""
    if np.isnan(np.concatenate([batch.assays for batch in batches])).all(axis=0).any():
        raise DataError("an analyte was assayed in one batch only, so nothing is left to train on without it")
    curves = AgeCurves.fit([(batch.assay_time_h, batch.assays) for batch in batches])

    def estimate(batch: Batch) -> Estimates:
        made = Estimates.blank(batch.assays.shape)
        made.value = made.uncorrected = curves.at(batch.assay_time_h)
        half = Z90 * curves.read(curves.sd, batch.assay_time_h[:, None])
        made.lower, made.upper = made.value - half, made.value + half
        return made

    return estimate
