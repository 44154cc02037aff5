"""Training of `auto`, a weighted mean of members that err in different ways."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softassay_models import parallel
from softassay_models.data.arrays import Floats, Ints, column_sd, evenly
from softassay_models.data.batch import Batch, assay_spacing_h, reading_interval_h, usual_length_h
from softassay_models.data.folds import assign_folds
from softassay_models.features.continuous import is_continuous
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.rates import RateFeatures
from softassay_models.features.windows import History
from softassay_models.methods.auto.blend import BalanceLink, Blend
from softassay_models.methods.auto.forest import fit_forest
from softassay_models.methods.auto.kinetic import fit_kinetic
from softassay_models.methods.auto.shortlist import shortlisted
from softassay_models.methods.auto.smooth import fit_smooth
from softassay_models.methods.table import MethodFit, TrainingTable, floor_of

MAX_ROWS, FOLD_ROWS = 1600, 700
# The sample of frames that scales the rate features holds about this many numbers at most.
SAMPLE_CELLS = 10_000_000
TREES, FOLD_TREES = 50, 20
LATEST_KIND = 1
# The weights of the members in order of size. One member that goes far astray moves nothing.
RANK_WEIGHTS = np.array([0, 0.25, 0.5, 0.25, 0])
# How far features and estimates may go beyond their training range, as a share of it.
FEATURE_MARGIN, TARGET_MARGIN = 0.5, 0.25


def history(batches: Sequence[Batch]) -> History:
    """Return the history of `auto`: integrals, and exponential averages over a short, a medium and a long time."""
    spacing_h = assay_spacing_h(batches)
    if is_continuous(batches):  # The length of such a run says nothing of how fast it changes.
        spacing_h = max(spacing_h / 8, reading_interval_h(batches))
    short_h = max(min(usual_length_h(batches) / 150, spacing_h), 1e-3)
    return History(batches[0].values.shape[1], integrals=True, averages_h=(short_h, 5 * short_h, 25 * short_h))


def _feature_labels(history: History, conditions: int = 0, balance: int = 0) -> tuple[Ints, Ints]:
    """Return the tag and the kind of each condition, history feature and feature of the balance.

    A history feature's kind is the number of its block, counted from 1; age has 0 for both. Each condition and each
    feature of the balance counts as a tag of its own.
    """
    age = np.zeros(int(history.age), np.intp)
    tags = np.r_[age, np.tile(np.arange(1, history.tags + 1), history.blocks)]
    kinds = np.r_[age, np.repeat(np.arange(1, history.blocks + 1), history.tags)]
    others = history.tags + 1 + np.arange(conditions + balance)
    other_kinds = (history.blocks + 1, history.blocks + 2)
    tags = np.r_[others[:conditions], tags, others[conditions:]]
    return tags, np.pad(kinds, (conditions, balance), constant_values=other_kinds)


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


def _with_midpoints(rows: Floats, batch: Ints) -> Floats:
    """Append the mean of each two neighbouring rows of a batch. Trees would otherwise jump from sample to sample."""
    return np.concatenate([rows, ((rows[1:] + rows[:-1]) / 2)[np.diff(batch) == 0]])


def _fit_members(table: TrainingTable, rows: Ints, balance: Floats, trees: int, seed: int) -> Blend:
    """Fit the members to some of the samples. `balance` has a row for every sample."""
    samples, balance = table.samples, balance[rows]
    history, rates, conditions = samples.pipeline.history, samples.pipeline.rates, len(samples.conditions.typical)
    assert rates is not None
    X, R, _ = np.split(samples.X[rows], np.cumsum([conditions + len(rates.centre), rates.columns]), axis=1)
    X = np.hstack([X, balance])
    y, batch = samples.Y[rows, table.analyte], samples.batch[rows]
    relative_age = samples.age_h[rows] / rates.length_h
    tags, kinds = _feature_labels(history, conditions, balance.shape[1])
    used = kinds != LATEST_KIND
    # A tag may be nearly constant at the sampling times, so it is never scaled up more than over all its frames.
    largest_scale = np.pad(rates.scale, (conditions, balance.shape[1]), constant_values=np.inf)
    centre, scale = X.mean(axis=0), np.minimum(1 / column_sd(X), largest_scale) * used
    Z = (X - centre) * scale
    feature_margin = FEATURE_MARGIN * np.ptp(Z, axis=0)
    limits = np.array([Z.min(axis=0) - feature_margin, Z.max(axis=0) + feature_margin])
    target_mean, target_sd = float(y.mean()), float(y.std()) or 1.0
    standard = (y - target_mean) / target_sd
    has_balance = bool(balance.shape[1])
    own = balance[:, table.analyte] if has_balance else np.zeros(len(y))
    of_tags = used & (tags >= 1) & (tags <= history.tags)
    used = (used & ~of_tags) | shortlisted(Z, of_tags, [y, y - own], relative_age)
    smooth = fit_smooth(Z[:, used], standard, batch, relative_age, tags[used], kinds[used]).widened(used)
    rate_weights, slope, bias = fit_kinetic(R, own / target_sd, standard, batch, relative_age, history.integrals)
    margin, signed = TARGET_MARGIN * float(np.ptp(y)), np.isinf(floor_of(table.y))
    targets = [y if signed else np.sqrt(np.maximum(y, 0)), *([y - own] if has_balance else [])]
    # Only a balance that starts from a known value is trusted to lead the trees beyond their range.
    own_range = None if table.initial is None else np.array([own.min(), own.max()])
    oldest_h = max(float(samples.age_h[rows].max()), 1e-3)
    rank_weights = RANK_WEIGHTS if has_balance else RANK_WEIGHTS[1:-1]
    return Blend(
        centre=centre,
        scale=scale,
        limits=limits,
        target_mean=target_mean,
        target_sd=target_sd,
        smooth=smooth,
        rate_weights=rate_weights,
        rate_bias=bias,
        forest=fit_forest(
            _with_midpoints(Z, batch),
            [_with_midpoints(each, batch) for each in targets],
            np.flatnonzero(used),
            trees,
            seed,
        ),
        square_root=not signed,
        floor=float(y.min()) - margin if signed else 0.0,
        ceiling=float(y.max()) + margin,
        weights=np.zeros(len(rank_weights)),
        rank_weights=rank_weights,
        balance=BalanceLink(table.analyte, slope, own_range, oldest_h) if has_balance else None,
    )


def fit(table: TrainingTable, seed: int) -> MethodFit[Blend]:
    """Fit the members, and estimate each assay without its batch.

    For each fold the members are fitted anew, settings and balance included, so that no left-out errors are too small.
    """
    samples, rows = table.samples, table.rows
    folds = samples.folds[rows]
    if len(np.unique(folds)) < 2:  # The analyte was measured in one fold only.
        folds = assign_folds(None, len(rows))

    def fit_without(fold: int | None) -> Blend:
        if fold is None:
            return _fit_members(table, rows[evenly(len(rows), MAX_ROWS)], table.balances[-1].features, TREES, seed)
        others = rows[folds != fold]
        return _fit_members(table, others[evenly(len(others), FOLD_ROWS)], balance_without(fold), FOLD_TREES, seed)

    def balance_without(fold: int) -> Floats:
        return table.balances[int(samples.folds[rows[folds == fold][0]])].features

    held_out = np.unique(folds).tolist()
    blend, *without_folds = parallel.each(fit_without, [None, *held_out])
    estimates = np.empty((len(rows), len(blend.weights)))
    for fold, fitted in zip(held_out, without_folds, strict=True):
        left = rows[folds == fold]
        estimates[folds == fold] = fitted.members(samples.X[left], balance_without(fold)[left], samples.age_h[left])
    return MethodFit(blend, estimates, {})
