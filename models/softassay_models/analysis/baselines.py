"""Baselines: what a plant can do without a soft sensor. Each public function is a `Trainer` for evaluation."""

from collections.abc import Sequence

import numpy as np
from sklearn.cross_decomposition import PLSRegression

from softassay_models.analysis.evaluation import Estimator
from softassay_models.data.arrays import Floats, Ints, column_sd, rmse
from softassay_models.data.batch import Batch
from softassay_models.data.curves import AgeCurves
from softassay_models.data.estimates import Estimates
from softassay_models.data.folds import assign_folds, group_numbers, rows_by_fold
from softassay_models.errors import DataError
from softassay_models.features.conditions import ConditionColumns, describe_conditions
from softassay_models.features.impossible import ReadingLimits, without_impossible_readings
from softassay_models.uncertainty.residuals import Z90

COMPONENTS = (1, 2, 3, 5, 7)


def _with_interval(value: Floats, half_width: Floats | float) -> Estimates:
    estimates = Estimates.good(value)
    estimates.lower, estimates.upper = value - half_width, value + half_width
    return estimates


def age_curve(batches: Sequence[Batch]) -> Estimator:
    """Estimate by the mean of past batches at the same age, with an interval from their spread."""
    if np.isnan(np.concatenate([batch.assays for batch in batches])).all(axis=0).any():
        raise DataError("an analyte was assayed in one batch only, so nothing is left to train on without it")
    curves = AgeCurves.fit([(batch.assay_time_h, batch.assays) for batch in batches])

    def estimate(_batch: Batch, at_h: Floats, _lab_delay_h: float | None) -> Estimates:
        sd = np.array([np.interp(at_h, curves.grid, column) for column in curves.sd.T]).T
        return _with_interval(curves.at(np.maximum(at_h, 0)), Z90 * sd)

    return estimate


def pls(batches: Sequence[Batch]) -> Estimator:
    """Estimate by partial least squares on age, the latest values and the conditions.

    Left-out batches choose the number of components.
    """
    batches = without_impossible_readings(batches)
    readings = np.ma.masked_invalid(np.vstack([batch.values for batch in batches]))
    means = readings.mean(axis=0).filled(0)
    limits = ReadingLimits(np.array([readings.min(axis=0).filled(0), readings.max(axis=0).filled(0)]), mean_h=1.0)
    past_conditions = [batch.conditions for batch in batches]
    conditions = ConditionColumns.fit(describe_conditions(past_conditions, {}), past_conditions)

    def rows(batch: Batch, at_h: Floats) -> Floats:
        latest = np.vstack([batch.values, means])[batch.frame_at(at_h)]
        missing = np.isnan(latest) | limits.impossible(latest, np.array(limits.mean_h))
        condition_columns = np.tile(conditions.encode(batch.conditions), (len(at_h), 1))
        return np.column_stack([at_h, np.where(missing, means, latest), condition_columns])

    X = np.vstack([rows(batch, batch.assay_time_h) for batch in batches])
    Y = np.vstack([batch.assays for batch in batches])
    groups = np.repeat(group_numbers(batches), [len(batch.assays) for batch in batches])
    fits = [_tuned_pls(X[known], y[known], groups[known]) for y in Y.T if (known := ~np.isnan(y)).any()]
    slopes, intercepts, errors = (np.array(column) for column in zip(*fits, strict=True))
    floors = np.where(np.nanmin(Y, axis=0) < 0, -np.inf, 0)
    return lambda batch, at_h, _: _with_interval(
        np.maximum(rows(batch, at_h) @ slopes.T + intercepts, floors), Z90 * errors
    )


def _tuned_pls(X: Floats, y: Floats, groups: Ints) -> tuple[Floats, float, float]:
    """Return the slopes, the intercept and the left-out RMSE for the best number of components."""

    def fit(X: Floats, y: Floats, components: int) -> tuple[Floats, float]:
        scale = column_sd(X)
        Z = (X - X.mean(axis=0)) / scale
        components = min(components, int(np.linalg.matrix_rank(Z)))
        if components == 0 or np.ptp(y) == 0:
            return np.zeros(X.shape[1]), float(y.mean())
        slopes = PLSRegression(components, scale=False).fit(Z, y).coef_[0] / scale
        return slopes, float(y.mean() - X.mean(axis=0) @ slopes)

    def error(components: int) -> float:
        residuals = []
        for left_out in rows_by_fold(assign_folds(groups, len(y), 4)):
            slopes, intercept = fit(np.delete(X, left_out, axis=0), np.delete(y, left_out), components)
            residuals.append(X[left_out] @ slopes + intercept - y[left_out])
        return rmse(np.concatenate(residuals))

    lowest, components = min((error(count), count) for count in COMPONENTS)
    return *fit(X, y, components), lowest
