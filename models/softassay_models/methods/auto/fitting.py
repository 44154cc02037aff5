"""Training of `auto`, a weighted mean of three members that err in different ways."""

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
# The sample of frames that scales the rate features holds about this many numbers at most.
SAMPLE_CELLS = 10_000_000
TREES, FOLD_TREES = 100, 30
# Up to FEW_BATCHES batches, each is a fold of its own; more batches are divided into FOLDS folds.
FOLDS, FEW_BATCHES = 5, 8
AGE_KIND, LATEST_KIND = 0, 1
PRIOR_WEIGHTS = np.array([0.3, 0.3, 0.4])
# With this many batches, the left-out errors count as much as the prior weights.
BATCHES_FOR_WEIGHTS = 16
# How far features and estimates may go beyond their training range, as a share of it.
FEATURE_MARGIN, TARGET_MARGIN = 0.5, 0.25


def history(batches: Sequence[Batch]) -> History:
    """Return the history of `auto`: integrals, and exponential averages over a short, a medium and a long time."""
    short_h = max(min(usual_length_h(batches) / 150, assay_spacing_h(batches)), 1e-3)
    return History(batches[0].values.shape[1], integrals=True, averages_h=(short_h, 5 * short_h, 25 * short_h))


def _feature_labels(history: History) -> tuple[Ints, Ints]:
    """Return each feature's tag and kind. The kind is the number of its block, counted from 1; age has 0 for both."""
    tags = np.tile(np.arange(1, history.tags + 1), history.blocks)
    kinds = np.repeat(np.arange(1, history.blocks + 1), history.tags)
    return (np.r_[0, tags], np.r_[AGE_KIND, kinds]) if history.age else (tags, kinds)


def _used_columns(history: History) -> Ints:
    """Return the indices of all features but the latest values, whose noise depends on the reading interval."""
    return np.flatnonzero(_feature_labels(history)[1] != LATEST_KIND)


def with_rates(pipeline: Pipeline, batches: Sequence[Batch], seed: int) -> Pipeline:
    """Return the pipeline with rate features, which are scaled on a sample of the batches' frames."""
    some = [batches[index] for index in evenly(len(batches), 50).tolist()]
    columns = pipeline.history.blocks * pipeline.history.tags
    frames = min(300, max(SAMPLE_CELLS // (columns * len(some)), 10))
    sample = np.vstack([pipeline.features(batch, evenly(len(batch.time_h), frames)) for batch in some])
    rates = RateFeatures.draw(
        sample, _used_columns(pipeline.history), pipeline.history.age, usual_length_h(batches), seed
    )
    return replace(pipeline, rates=rates)


def _fit_members(table: TrainingTable, rows: Ints, trees: int, seed: int) -> Blend:
    """Fit the three members to some rows of the table, and blend them with the prior weights."""
    rates = table.pipeline.rates
    assert rates is not None
    X, R = np.split(table.X[rows], [table.condition_columns + len(rates.centre)], axis=1)
    y, batch, relative_age = table.y[rows], table.batch[rows], table.age_h[rows] / rates.length_h
    tags, kinds = _feature_labels(table.pipeline.history)
    conditions = table.condition_columns
    tags, kinds = np.r_[np.full(conditions, tags.max() + 1), tags], np.r_[np.full(conditions, kinds.max() + 1), kinds]
    # A tag may be nearly constant at the sampling times, so it is never scaled up more than over all its frames.
    centre, scale = (
        X.mean(axis=0),
        np.minimum(1 / column_sd(X), np.r_[np.full(conditions, np.inf), rates.scale]) * (kinds != LATEST_KIND),
    )
    Z = (X - centre) * scale
    feature_margin = FEATURE_MARGIN * np.ptp(Z, axis=0)
    limits = np.array([Z.min(axis=0) - feature_margin, Z.max(axis=0) + feature_margin])
    target_mean, target_sd = float(y.mean()), float(y.std()) or 1.0
    standard, used = (y - target_mean) / target_sd, kinds != LATEST_KIND
    smooth = fit_smooth(Z[:, used], standard, batch, relative_age, tags[used], kinds[used]).widened(used)
    weights, bias = fit_kinetic(R, standard, batch, relative_age)
    square_root = not table.signed
    forest = fit_forest(Z, np.sqrt(np.maximum(y, 0)) if square_root else y, np.flatnonzero(used), trees, seed)
    margin = TARGET_MARGIN * float(np.ptp(y))
    floor = float(y.min()) - margin if table.signed else 0.0
    return Blend(
        centre=centre,
        scale=scale,
        limits=limits,
        target_mean=target_mean,
        target_sd=target_sd,
        smooth=smooth,
        rate_weights=weights,
        rate_bias=bias,
        forest=forest,
        square_root=square_root,
        floor=floor,
        ceiling=float(y.max()) + margin,
        weights=PRIOR_WEIGHTS,
    )


def _blend_weights(estimates: Floats, y: Floats, batches: int) -> Floats:
    """Return the members' weights w ≥ 0, from their left-out estimates (rows, members).

    With E the members' errors, it minimises ‖E w‖² + prior_weight² ‖w - PRIOR_WEIGHTS‖². A last equation with a large
    factor holds the sum of w at 1.
    """
    errors = estimates - y[:, None]
    errors /= np.linalg.norm(errors @ PRIOR_WEIGHTS) or 1.0
    prior_weight = BATCHES_FOR_WEIGHTS / batches
    system = np.vstack([errors, prior_weight * np.eye(len(MEMBERS)), np.full(len(MEMBERS), 100)])
    weights = nnls(system, np.r_[np.zeros(len(y)), prior_weight * PRIOR_WEIGHTS, 100])[0]
    return weights / float(weights.sum())


def fit(table: TrainingTable, seed: int) -> MethodFit[Blend]:
    """Fit the members, and weigh them by their errors on left-out batches.

    For each fold the members are fitted anew, settings included, so that no member's left-out errors are too small.
    """
    count, everything = len(np.unique(table.batch)), np.arange(len(table.y))
    folds = rows_by_fold(assign_folds(table.batch, len(table.y), FOLDS if count > FEW_BATCHES else FEW_BATCHES))
    estimates = np.empty((len(table.y), len(MEMBERS)))
    for index, rows in enumerate(folds):
        with progress.part(index, len(folds) + 1):
            others = np.delete(everything, rows)
            without_fold = _fit_members(table, others[evenly(len(others), FOLD_ROWS)], FOLD_TREES, seed)
            estimates[rows] = without_fold.members(table.X[rows])
    weights = _blend_weights(estimates, table.y, count)
    blend = replace(_fit_members(table, evenly(len(table.y), MAX_ROWS), TREES, seed), weights=weights)
    return MethodFit(blend, estimates, {name: float(weight) for name, weight in zip(MEMBERS, weights, strict=True)})
