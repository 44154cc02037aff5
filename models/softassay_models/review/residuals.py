"""Estimates for left-out batches from a quick model, and the assays and batches that they miss by far.

The model is the mean of extremely randomised trees and a kernel ridge regression, on the history features of `auto`.
It is not tuned, and so takes a small part of a training's time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge

from softassay_models.data.arrays import Floats, Ints, column_sd, evenly, rmse
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.folds import assign_folds, rows_by_fold
from softassay_models.data.ledger import mass_balance
from softassay_models.data.wording import ShownTag
from softassay_models.errors import DataError
from softassay_models.features.conditions import ConditionColumns, describe_conditions
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.screening import Screen
from softassay_models.methods.auto.fitting import history
from softassay_models.methods.registry import WITHOUT_TAGS
from softassay_models.methods.table import FOLDS, SampleFrames, Samples, TrainingTable, floor_of
from softassay_models.review.findings import Finding, hours
from softassay_models.training import Options, make_pipeline

MAX_ROWS, TREES = 600, 16
# The kernel's gamma times the number of features, and the ridge, for standardised features.
GAMMA, RIDGE = 0.1, 0.03
# An assay is an outlier if its residual less its neighbours' is this many times the usual, and its residual half that.
OUTLIER_FACTOR = 5.0
# What is usual is this quantile, among the LEVEL_ROWS assays whose estimates are nearest.
USUAL_QUANTILE, LEVEL_ROWS = 0.8, 40
# No residual counts that is less than this share of the analyte's range.
MIN_SHARE = 0.1
# A batch stands out if its RMSE is this many times that of three quarters of the batches.
BATCH_FACTOR, MIN_BATCHES = 3.0, 4


def _fit_and_estimate(X: Floats, y: Floats, X_new: Floats, seed: int) -> Floats:
    trees = ExtraTreesRegressor(TREES, min_samples_leaf=2, max_features="sqrt", random_state=seed).fit(X, y)
    mean, scale = X.mean(axis=0), column_sd(X)
    Z, Z_new = (X - mean) / scale, (np.clip(X_new, X.min(axis=0), X.max(axis=0)) - mean) / scale
    ridge = KernelRidge(alpha=RIDGE, kernel="rbf", gamma=GAMMA / X.shape[1]).fit(Z, y - y.mean())
    estimates: Floats = (trees.predict(X_new) + y.mean() + ridge.predict(Z_new)) / 2
    return estimates


def _cross_validated(table: TrainingTable, seed: int) -> Floats:
    """Return an estimate for each row, made without its group of batches or, in a lone run, its block of time."""
    X, y, groups = table.data
    estimates = np.empty(len(y))
    for rows in rows_by_fold(assign_folds(groups, len(y), FOLDS)):
        others = np.delete(np.arange(len(y)), rows)
        others = others[evenly(len(others), MAX_ROWS)]
        estimates[rows] = _fit_and_estimate(X[others], y[others], X[rows], seed)
    return np.maximum(estimates, floor_of(y))


def left_out_estimates(
    batches: Sequence[Batch], analytes: Sequence[Variable], screen: Screen, options: Options
) -> tuple[list[Floats], list[str]]:
    """Return each batch's estimates (samples, analytes), and why an analyte cannot be trained, if one cannot.

    An estimate is NaN where there is no assay to learn from.
    """
    known = [batch.conditions for batch in batches]
    conditions = ConditionColumns.fit(describe_conditions(known, options.condition_units), known)
    # Without tags, the quick model has the age and the conditions alone.
    if batches[0].values.size:
        pipeline = make_pipeline(screen, history(batches), options)
    else:
        pipeline = Pipeline(screen, replace(WITHOUT_TAGS.history(batches), age=True))
    samples = Samples.of(pipeline, batches, conditions)
    table_estimates, problems = np.full(samples.Y.shape, np.nan), []
    for column, analyte in enumerate(analytes):
        try:
            (table,) = replace(samples, Y=samples.Y[:, [column]]).tables([analyte])
        except DataError as error:
            problems.append(f"Training would be refused: {error}")
        else:
            table_estimates[table.rows, column] = _cross_validated(table, options.seed)
    by_batch = []
    for number, batch in enumerate(batches):
        estimates = np.full(batch.assays.shape, np.nan)
        estimates[SampleFrames.of(batch, screen).usable] = table_estimates[samples.batch == number]
        # The table has the effect of additions taken out.
        dilution, added = mass_balance(batch.additions, batch.assay_time_h, len(analytes))
        by_batch.append(dilution * estimates + added)
    return by_batch, problems


def _usual_size(errors: Floats, levels: Floats) -> Floats:
    """Return, for each error, the usual size of the errors at about its level."""
    order, sizes = np.argsort(levels), np.empty(len(errors))
    for rows in np.array_split(order, max(len(order) // LEVEL_ROWS, 1)):
        sizes[rows] = np.quantile(np.abs(errors[rows]), USUAL_QUANTILE)
    return sizes


def _spikes(values: Floats, by_batch: Sequence[Ints]) -> Floats:
    """Return each value less the mean of its neighbours in its batch."""
    spikes = np.zeros(len(values))
    for rows in by_batch:
        padded = np.pad(values[rows], 1, "reflect")
        spikes[rows] = values[rows] - (padded[:-2] + padded[2:]) / 2
    return spikes


def _large_residuals_of(
    batches: Sequence[Batch], estimates: Sequence[Floats], analyte: Variable, column: int
) -> Iterator[Finding]:
    estimate, assay = np.vstack(estimates)[:, column], np.concatenate([batch.assays[:, column] for batch in batches])
    if np.isnan(estimate).all():
        return
    age_h = np.concatenate([batch.assay_time_h for batch in batches])
    owner = np.repeat(np.arange(len(batches)), list(map(len, estimates)))
    used = ~np.isnan(estimate)
    estimate, assay, age_h, owner = estimate[used], assay[used], age_h[used], owner[used]
    errors, by_batch, shown = estimate - assay, rows_by_fold(owner), ShownTag(analyte.name, analyte.unit)
    smallest, names = MIN_SHARE * np.ptp(assay), (analyte.name,)

    # All three are positive for an outlier. If the assay does not stand out itself, it was the estimate that jumped.
    side = np.sign(errors)
    sizes, error_spikes, assay_spikes = (
        side * errors,
        side * _spikes(errors, by_batch),
        -side * _spikes(assay, by_batch),
    )
    is_outlier = (np.minimum(sizes, error_spikes) > smallest) & (assay_spikes > error_spikes / 2)
    is_outlier &= error_spikes > OUTLIER_FACTOR * _usual_size(error_spikes, estimate)
    is_outlier &= sizes > OUTLIER_FACTOR / 2 * _usual_size(errors, estimate)
    for row in np.flatnonzero(is_outlier).tolist():
        at_h = float(age_h[row])
        text = (
            f"{analyte.name} is {shown.amount(assay[row])} at {hours(at_h)}, "
            f"where the readings suggest {shown.amount(float(f'{estimate[row]:.3g}'))}"
        )
        yield Finding(
            kind="residual", batch=batches[owner[row]].name, analytes=names, from_h=at_h, to_h=at_h, text=text
        )

    if len(by_batch) < MIN_BATCHES:
        return
    batch_errors = np.array([rmse(np.where(is_outlier[rows], 0, errors[rows])) for rows in by_batch])
    usual = float(np.quantile(batch_errors, 0.75, method="lower"))
    for rows, error in zip(by_batch, batch_errors.tolist(), strict=True):
        if error > max(BATCH_FACTOR * usual, smallest):
            amounts = [shown.amount(float(f"{each:.2g}")) for each in (error, usual)]
            text = (
                f"The readings do not explain its {analyte.name}: "
                f"the error is {amounts[0]}, and under {amounts[1]} in most batches"
            )
            yield Finding(kind="residual", batch=batches[owner[rows[0]]].name, analytes=names, text=text)


def large_residuals(
    batches: Sequence[Batch], estimates: Sequence[Floats], analytes: Sequence[Variable]
) -> Iterator[Finding]:
    """Find the single assays, and the whole batches, that the estimates miss by far more than they do the others."""
    for column, analyte in enumerate(analytes):
        yield from _large_residuals_of(batches, estimates, analyte, column)
