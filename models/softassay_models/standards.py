"""A model from calibration standards alone. It has seen no batch, so it assumes how errors run within one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softassay_models.data.arrays import Floats, evenly, rmse
from softassay_models.data.balanced import Balanced
from softassay_models.data.batch import Batch
from softassay_models.data.card import Card, Validation, Variable
from softassay_models.data.curves import AgeCurves
from softassay_models.data.spectra import Standards
from softassay_models.errors import DataError
from softassay_models.features.conditions import ConditionColumns
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.screening import Screen
from softassay_models.features.windows import History
from softassay_models.methods.analyte_fitting import POINTS_KEPT
from softassay_models.methods.analyte_model import AnalyteModel, covariates_of
from softassay_models.methods.table import floor_of
from softassay_models.model import Model, SpectralStage
from softassay_models.spectral.calibrating import calibrate
from softassay_models.spectral.calibration import ESTIMATES
from softassay_models.spectral.fusion_fitting import ASSUMED_LIMITS_H, ASSUMED_SMOOTHING_H, AnalyteFusion, joined
from softassay_models.spectral.member_fitting import MIN_SPECTRA
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.residual_fitting import prior_process
from softassay_models.uncertainty.residuals import ROUGH_RATIO, TOWARDS_CURVE
from softassay_models.uncertainty.support import Support

ASSUMED_LENGTH_H = 48.0
# The error is taken to wander, so that the latest assay counts most, and the slope to be right within a twentieth.
ASSUMED_ROUGH_RATIO, ASSUMED_SLOPE_SD = 2.0, 0.05
# Without a spectrum nothing is known: the variance is taken to be this many times that of the standards.
IGNORANCE = 1e3


def _analyte_model(y: Floats, estimates: Floats) -> AnalyteModel:
    """Return the model of an analyte from the standards' concentrations and their left-out estimates."""
    # Each standard stands for a past batch that stayed at its concentration.
    floor, batches = floor_of(y), [_level_batch(value) for value in y]
    curve = AgeCurves.fit([(batch.assay_time_h, batch.assays) for batch in batches])
    no_balance = Balanced.absent(len(y), 1).columns[:, 0]
    covariates = covariates_of(None, estimates[:, None], np.zeros(len(y)), no_balance, curve, floor)
    residuals = prior_process(covariates, y, ASSUMED_LENGTH_H, anchored=False)
    sizes = residuals.sizes.copy()
    sizes[[ROUGH_RATIO, TOWARDS_CURVE]] = ASSUMED_ROUGH_RATIO, ASSUMED_SLOPE_SD
    residuals = replace(residuals, sizes=sizes)
    past = Forecaster.fit(batches, 0, "", None if floor < 0 else 0.0)
    return AnalyteModel(None, curve, residuals, past, floor < 0, floor < 0, np.zeros(0))


def _level_batch(value: float) -> Batch:
    ends_h = np.array([0, ASSUMED_LENGTH_H])
    return Batch("", ends_h, np.empty((2, 0)), ends_h, np.full((2, 1), value))


def model_from_standards(
    standards: Standards,
    analytes: Sequence[Variable],
    method: str,
    spectral_range: tuple[float, float] | None,
    seed: int,
) -> Model:
    """Calibrate on the standards. The model takes no tags."""
    calibrated = calibrate([], standards, len(analytes), spectral_range)
    models, fusions, validation = [], [], {}
    for index, analyte in enumerate(analytes):
        y, estimates = standards.assays[:, index], calibrated.of_standards[:, ESTIMATES + index]
        y, estimates = (each[~np.isnan(y + estimates)] for each in (y, estimates))
        if not (settings := calibrated.settings(index)):
            raise DataError(
                f"{len(y)} standards give {analyte.name}, and a calibration needs at least {MIN_SPECTRA} that are "
                "not all alike; add standards, or leave that analyte out"
            )
        models.append(_analyte_model(y, estimates))
        error, unknown = rmse(estimates - y), IGNORANCE * float(y.var())
        fusions.append(AnalyteFusion(1, unknown, unknown, error**2 or 1.0, ASSUMED_SMOOTHING_H, np.inf))
        points = np.column_stack([y, estimates])[evenly(len(y), POINTS_KEPT)].tolist()
        validation[analyte.name] = Validation(len(y), error, settings, None, points)
    card = Card(method, (), tuple(analytes), (), (), validation, seed, False, {}, spectra=calibrated.description)
    screen = replace(Screen.fit([_level_batch(0)]), continuous=True, gap_h=ASSUMED_LIMITS_H[1])
    return Model(
        card=card,
        pipeline=Pipeline(screen, History(0, age=False)),
        analyte_models=tuple(models),
        conditions=ConditionColumns(),
        condition_losses=None,
        balance=None,
        directions=None,
        support=Support.fit(standards.assays, [], ASSUMED_LENGTH_H),
        correlations=None,
        spectral=SpectralStage(calibrated.calibration, joined(fusions, np.array(ASSUMED_LIMITS_H), has_tags=False)),
    )
