"""Fits one analyte: its regression, and then what its errors on left-out batches show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Floats, Ints, evenly, rmse
from softassay_models.data.batch import Batch, assay_spacing_h
from softassay_models.data.card import WITHOUT_SPECTRA, BatchError, Validation
from softassay_models.data.folds import assign_folds
from softassay_models.methods.analyte_model import AnalyteModel, Anchor, covariates_of
from softassay_models.methods.auto.blend import Blend
from softassay_models.methods.registry import Method
from softassay_models.methods.simple import age_curve, left_out_age_curve
from softassay_models.methods.table import TrainingTable, floor_of
from softassay_models.spectral.calibrating import Calibrated
from softassay_models.spectral.fusion_fitting import AnalyteFusion, fit_fusion
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.residual_fitting import fit_residuals
from softassay_models.uncertainty.residuals import VALUE, ResidualProcess

# In a run with very many assays, the error drifts over about this many of them, not over the whole run.
ASSAYS_PER_DRIFT = 60
# The number of assays that the card keeps for each analyte, each with its estimate.
POINTS_KEPT = 100
# An initial value holds the curve for one of these shares of a batch's length.
ANCHOR_SHARES = (0.01, 0.03, 0.1)
# With this many independent groups of batches, an estimate takes at least half of the pull that their errors suggest.
# The rest shrinks with this power of the share of the error that the pull leaves.
GROUPS_FOR_PULL, PULL_POWER = 10, 6


class FittedAnalyte(NamedTuple):
    model: AnalyteModel
    validation: Validation
    errors: Floats
    """(samples,): the left-out errors in standard deviations; NaN where the analyte was not measured."""
    fusion: AnalyteFusion | None


def _age_curve_rmse(table: TrainingTable) -> float | None:
    """Return the RMSE of the age curve on left-out batches, or None if there is only one group of them."""
    return rmse(left_out_age_curve(table) - table.y) if len(np.unique(table.group)) > 1 else None


def _errors_by_batch(errors: Floats, numbers: Ints, batches: Sequence[Batch]) -> tuple[BatchError, ...]:
    """Sum up the errors of each batch. `numbers` has the place of each error's batch in `batches`."""
    by_number = {number: errors[numbers == number] for number in np.unique(numbers).tolist()}
    return tuple(
        BatchError(batches[number].name, len(own), rmse(own), float(own.mean())) for number, own in by_number.items()
    )


def _trusted_pull(process: ResidualProcess, covariates: Floats, y: Floats, groups: int) -> Floats:
    """Return the part of the pull towards the members that counts even before a batch's first assay.

    A few batches can favour a member by chance. So they are believed only as far as the pull cuts their error.
    """
    error_left = min(rmse(y - covariates[:, VALUE] - process.mean(covariates)) / process.error, 1)
    doubt = GROUPS_FOR_PULL / (groups + GROUPS_FOR_PULL) * error_left**PULL_POWER
    trusted: Floats = np.array(process.pull) * (1 - doubt)
    return trusted


def fit_analyte(
    table: TrainingTable, batches: Sequence[Batch], name: str, method: Method, seed: int, calibrated: Calibrated | None
) -> FittedAnalyte:
    """Fit the analyte called `name`."""
    samples, y, floor = table.samples, table.y, floor_of(table.y)
    fit, curve = method.fit(table, seed), age_curve(table, np.arange(len(y)))
    predictor, balance_columns = fit.predictor, table.left_out_balance_columns

    def covariates_with(anchor: Anchor | None) -> Floats:
        members = (
            anchor.applied(fit.left_out, samples.numbers[table.rows], balance_columns, table.age_h)
            if anchor
            else fit.left_out
        )
        return covariates_of(predictor, members, table.age_h, balance_columns, curve, floor)

    anchor = None
    if table.initial is not None:
        anchors = [Anchor(table.initial, share * samples.length_h) for share in ANCHOR_SHARES]
        anchor = min(anchors, key=lambda each: rmse(y - covariates_with(each)[:, VALUE]))
    # One long run is validated in blocks, and each block then stands for a batch.
    runs = table.batch if len(np.unique(table.batch)) > 1 else assign_folds(None, len(y))
    groups = len(np.unique(table.group if np.ptp(table.group) else runs))
    drift_h = min(samples.length_h, ASSAYS_PER_DRIFT * assay_spacing_h(batches)) or samples.length_h
    settings, anchored = fit.settings, anchor is not None
    if isinstance(predictor, Blend):
        unmoved = covariates_with(anchor)
        process = fit_residuals(unmoved, y, runs, groups, drift_h, anchored)
        predictor = predictor.moved_towards(_trusted_pull(process, unmoved, y, groups))
        settings = predictor.mean_weights | settings
    covariates = covariates_with(anchor)
    fusion, rows = None, np.ones(len(y), bool)
    if calibrated:
        by_tags = covariates[:, VALUE] - y
        fusion, rows = fit_fusion(
            calibrated, batches, table.analyte, covariates, y, table.batch, curve, samples.length_h
        )
        covariates[:, VALUE] = np.maximum(covariates[:, VALUE], floor)
        settings = settings | calibrated.settings(table.analyte)
        settings |= {"spectra's share": fusion.share, WITHOUT_SPECTRA: rmse(by_tags[rows])}
    covariates, y = covariates[rows], y[rows]
    residuals = fit_residuals(covariates, y, runs[rows], groups, drift_h, anchored)
    signed = floor_of(np.concatenate([batch.assays[:, table.analyte] for batch in batches])) < 0
    forecaster = Forecaster.fit(batches, table.analyte, name, None if signed else 0.0)
    no_loss = np.zeros(samples.pipeline.history.tags)
    model = AnalyteModel(predictor, curve, residuals, forecaster, floor < 0, signed, no_loss, anchor)
    points = np.column_stack([y, covariates[:, VALUE]])[evenly(len(y), POINTS_KEPT)].tolist()
    left_out_errors = covariates[:, VALUE] - y
    by_batch = _errors_by_batch(left_out_errors, table.batch[rows], batches)
    validation = Validation(len(y), rmse(left_out_errors), settings, _age_curve_rmse(table), points, by_batch)
    errors = np.full(len(samples.Y), np.nan)
    errors[table.rows[rows]] = -left_out_errors / np.sqrt(residuals.variance(covariates))
    return FittedAnalyte(model, validation, errors, fusion)
