"""Baselines: what a plant can do without a soft sensor. Each public function is a `Trainer` for evaluation."""

from collections.abc import Callable, Sequence

import numpy as np

from softassay_models.analysis.evaluation import Estimator
from softassay_models.data.arrays import Floats, rmse
from softassay_models.data.batch import Batch, value_extent
from softassay_models.data.curves import AgeCurves
from softassay_models.data.estimates import Estimates
from softassay_models.data.folds import assign_folds, group_numbers
from softassay_models.errors import DataError
from softassay_models.features.conditions import ConditionColumns, describe_conditions
from softassay_models.features.impossible import ReadingLimits, without_impossible_readings
from softassay_models.solvers.pls import tuned_pls
from softassay_models.spectral.axis import binned, common_axis, resampled
from softassay_models.spectral.calibration import held_spectra
from softassay_models.spectral.pretreatment import Pretreatment
from softassay_models.uncertainty.residuals import Z90

# A spectrum enters PLS as this many values.
SPECTRUM_POINTS = 200


def _with_interval(value: Floats, half_width: Floats | float) -> Estimates:
    estimates = Estimates.good(value)
    estimates.lower, estimates.upper = value - half_width, value + half_width
    return estimates


def _check_assayed(batches: Sequence[Batch]) -> None:
    if np.isnan(np.concatenate([batch.assays for batch in batches])).all(axis=0).any():
        raise DataError("an analyte was assayed in one batch only, so nothing is left to train on without it")


def age_curve(batches: Sequence[Batch]) -> Estimator:
    """Estimate by the mean of past batches at the same age, with an interval from their spread."""
    _check_assayed(batches)
    curves = AgeCurves.fit([(batch.assay_time_h, batch.assays) for batch in batches])

    def estimate(_batch: Batch, at_h: Floats, _lab_delay_h: float | None) -> Estimates:
        sd = np.array([np.interp(at_h, curves.grid, column) for column in curves.sd.T]).T
        return _with_interval(curves.at(np.maximum(at_h, 0)), Z90 * sd)

    return estimate


def _spectrum_columns(batches: Sequence[Batch]) -> Callable[[Batch, Floats], Floats]:
    """Return a function that gives a batch's last spectrum by some ages, as a first derivative with SNV, or NaN."""
    if not (axes := [batch.spectra.axis for batch in batches if batch.spectra]):
        return lambda _, at_h: np.empty((len(at_h), 0))
    axis = common_axis(axes, None)
    width = -(-len(axis) // SPECTRUM_POINTS)
    treat = Pretreatment(0, -(-len(axis) // width), derivative=1, window=5, normalised=True)

    def columns(batch: Batch, at_h: Floats) -> Floats:
        found = np.full((len(at_h), len(axis)), np.nan)
        if spectra := batch.spectra:
            held = held_spectra(spectra, at_h)
            found[held >= 0] = resampled(spectra.axis, spectra.intensities[held[held >= 0]], axis)
        treated = np.full((len(at_h), treat.stop), np.nan)
        if (known := ~np.isnan(found[:, 0])).any():
            treated[known] = treat(binned(found[known], width))
        return treated

    return columns


def pls(batches: Sequence[Batch]) -> Estimator:
    """Estimate by partial least squares on age, the latest values, the conditions and any spectrum.

    Left-out batches choose the number of components.
    """
    _check_assayed(batches)
    batches = without_impossible_readings(batches)
    readings = np.ma.masked_invalid(np.vstack([batch.values for batch in batches]))
    means = readings.mean(axis=0).filled(0)
    limits = ReadingLimits(np.nan_to_num(value_extent(batches)), mean_h=1.0)
    spectrum_at = _spectrum_columns(batches)
    spectra = np.ma.masked_invalid(np.vstack([spectrum_at(batch, batch.assay_time_h) for batch in batches]))
    usual_spectrum = spectra.mean(axis=0).filled(0)
    past_conditions = [batch.conditions for batch in batches]
    conditions = ConditionColumns.fit(describe_conditions(past_conditions, {}), past_conditions)

    def rows(batch: Batch, at_h: Floats) -> Floats:
        latest = np.vstack([batch.values, means])[batch.frame_at(at_h)]
        missing = np.isnan(latest) | limits.impossible(latest, np.array(limits.mean_h))
        condition_columns = np.tile(conditions.encode(batch.conditions), (len(at_h), 1))
        spectrum = np.where(np.isnan(spectrum := spectrum_at(batch, at_h)), usual_spectrum, spectrum)
        return np.column_stack([at_h, np.where(missing, means, latest), condition_columns, spectrum])

    X = np.vstack([rows(batch, batch.assay_time_h) for batch in batches])
    Y = np.vstack([batch.assays for batch in batches])
    groups = np.repeat(group_numbers(batches), [len(batch.assays) for batch in batches])
    regressions, errors = [], []
    for y in Y.T:
        known = ~np.isnan(y)
        regression, left_out, _ = tuned_pls(X[known], y[known], assign_folds(groups[known], int(known.sum()), 4))
        regressions.append(regression)
        errors.append(rmse(left_out - y[known]))
    floors = np.where(np.nanmin(Y, axis=0) < 0, -np.inf, 0)

    def estimate(batch: Batch, at_h: Floats, _lab_delay_h: float | None) -> Estimates:
        inputs = rows(batch, at_h)
        value = np.column_stack([regression.predict(inputs) for regression in regressions])
        return _with_interval(np.maximum(value, floors), Z90 * np.array(errors))

    return estimate
