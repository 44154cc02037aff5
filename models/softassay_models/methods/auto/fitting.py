"""Training `auto`: three members that err in different ways, averaged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from softassay_models import progress
from softassay_models.data.arrays import Floats, Ints, column_sd, evenly
from softassay_models.data.batch import Batch, assay_spacing_h, usual_length_h
from softassay_models.data.folds import assign_folds, rows_by_fold
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.rates import RateFeatures
from softassay_models.features.windows import History
from softassay_models.methods.auto.blend import MEMBERS, Blend
from softassay_models.methods.auto.forest import fit_forest
from softassay_models.methods.auto.kinetic import fit_kinetic
from softassay_models.methods.auto.smooth import fit_smooth
from softassay_models.methods.table import MethodFit, TrainingTable

MAX_ROWS, FOLD_ROWS = 1600, 700
TREES, FOLD_TREES = 100, 30
FOLDS, FOLDS_OF_FEW = 5, 8
USUAL_WEIGHTS = np.array([0.3, 0.3, 0.4])
# With this many batches, left-out errors have as much say in the weights as the usual ones.
BATCHES_FOR_WEIGHTS = 16
# How far features and estimates may go beyond their training range, as a share of it.
FEATURE_MARGIN, TARGET_MARGIN = 0.5, 0.25


def history(batches: Sequence[Batch]) -> History:
    """Averages over a short, a middling and a long part of a batch, or of the time between assays if that is less."""
    short_h = max(min(usual_length_h(batches) / 150, assay_spacing_h(batches)), 1e-3)
    return History(batches[0].values.shape[1], True, (short_h, 5 * short_h, 25 * short_h))


def _labels(history: History) -> tuple[Ints, Ints]:
    """Each feature's tag and kind. Kind 0 is age, 1 the latest value."""
    tags = np.tile(np.arange(1, history.tags + 1), history.blocks)
    kinds = np.repeat(np.arange(1, history.blocks + 1), history.tags)
    return (np.r_[0, tags], np.r_[0, kinds]) if history.age else (tags, kinds)


def _used(history: History) -> Ints:
    """All features but the latest values, whose noise depends on the step."""
    return np.flatnonzero(_labels(history)[1] != 1)


def with_rates(pipeline: Pipeline, batches: Sequence[Batch], seed: int) -> Pipeline:
    some = [batches[index] for index in evenly(len(batches), 50).tolist()]
    sample = np.vstack([pipeline.features(batch, evenly(len(batch.time_h), 300)) for batch in some])
    rates = RateFeatures.draw(sample, _used(pipeline.history), pipeline.history.age, usual_length_h(batches), seed)
    return replace(pipeline, rates=rates)


def _fit_members(table: TrainingTable, rows: Ints, trees: int, seed: int) -> Blend:
    rates = table.pipeline.rates
    assert rates is not None
    X, R = np.split(table.X[rows], [len(rates.centre)], axis=1)
    y, batch, share = table.y[rows], table.batch[rows], table.age_h[rows] / rates.length_h
    tags, kinds = _labels(table.pipeline.history)
    # A tag that is steady whenever samples are drawn is not blown up: its scale is that of all its frames.
    centre, scale = X.mean(axis=0), np.minimum(1 / column_sd(X), rates.scale) * (kinds != 1)
    Z = (X - centre) * scale
    limits = np.array([Z.min(axis=0), Z.max(axis=0)]) + FEATURE_MARGIN * np.ptp(Z, axis=0) * np.array([[-1], [1]])
    level, size = float(y.mean()), float(y.std()) or 1.0
    standard, used = (y - level) / size, kinds != 1
    smooth = fit_smooth(Z[:, used], standard, batch, share, tags[used], kinds[used]).widened(used)
    weights, bias = fit_kinetic(R, standard, batch, share)
    rooted = not table.signed
    forest = fit_forest(Z, np.sqrt(np.maximum(y, 0)) if rooted else y, _used(table.pipeline.history), trees, seed)
    margin = TARGET_MARGIN * float(np.ptp(y))
    floor = float(y.min()) - margin if table.signed else 0.0
    return Blend(
        centre,
        scale,
        limits,
        level,
        size,
        smooth,
        weights,
        bias,
        forest,
        rooted,
        floor,
        float(y.max()) + margin,
        USUAL_WEIGHTS,
    )


def _weights(estimates: Floats, y: Floats, batches: int) -> Floats:
    errors = estimates - y[:, None]
    errors /= np.linalg.norm(errors @ USUAL_WEIGHTS) or 1.0
    pull = BATCHES_FOR_WEIGHTS / batches
    system = np.vstack([errors, pull * np.eye(len(MEMBERS)), np.full(len(MEMBERS), 100)])
    weights = nnls(system, np.r_[np.zeros(len(y)), pull * USUAL_WEIGHTS, 100])[0]
    return weights / float(weights.sum())


def fit(table: TrainingTable, seed: int) -> MethodFit:
    """Members are refitted whole for each fold, settings too, so that left-out errors flatter none of them."""
    count, everything = len(np.unique(table.batch)), np.arange(len(table.y))
    folds = rows_by_fold(assign_folds(table.batch, len(table.y), FOLDS if count > FOLDS_OF_FEW else FOLDS_OF_FEW))
    estimates = np.empty((len(table.y), len(MEMBERS)))
    for index, rows in enumerate(folds):
        with progress.part(index, len(folds) + 1):
            others = np.delete(everything, rows)
            estimates[rows] = _fit_members(table, others[evenly(len(others), FOLD_ROWS)], FOLD_TREES, seed).members(
                table.X[rows]
            )
    weights = _weights(estimates, table.y, count)
    blend = replace(_fit_members(table, evenly(len(table.y), MAX_ROWS), TREES, seed), weights=weights)
    return MethodFit(blend, estimates, {name: float(weight) for name, weight in zip(MEMBERS, weights, strict=True)})
