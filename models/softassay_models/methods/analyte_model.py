"""The part of a model that belongs to one analyte."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.curves import AgeCurves
from softassay_models.methods.auto.blend import Blend
from softassay_models.solvers.predictors import KernelExpansion, Mixture
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.residuals import AGE, CURVE_DEPARTURE, MEMBERS, VALUE, ResidualProcess

Predictor = KernelExpansion | Mixture | Blend


def covariates_of(predictor: Predictor, members: Floats, age_h: Floats, curve: AgeCurves, floor: float) -> Floats:
    """The members' estimates (rows, members) as the residual process sees them."""
    if not isinstance(predictor, Blend):
        covariates = np.empty((len(age_h), MEMBERS))
        covariates[:, VALUE] = np.maximum(members[:, 0], floor)
    else:
        covariates = np.empty((len(age_h), MEMBERS + members.shape[1]))
        covariates[:, VALUE] = members @ predictor.weights
        covariates[:, MEMBERS:] = members - covariates[:, VALUE, None]
    covariates[:, AGE], covariates[:, CURVE_DEPARTURE] = (
        age_h,
        covariates[:, VALUE] - np.interp(age_h, curve.grid, curve.mean[:, 0]),
    )
    return covariates


@dataclass(frozen=True)
class AnalyteModel:
    """Its regression, curve and residuals are of the concentration without additions."""

    predictor: Predictor
    curve: AgeCurves
    residuals: ResidualProcess
    forecaster: Forecaster
    signed_without_additions: bool
    signed: bool
    """Whether the analyte can be negative, as no concentration can."""
    tag_loss_sd: Floats
    """The error that the loss of each tag adds."""

    def covariates(self, features: Floats, age_h: Floats) -> Floats:
        predictor = self.predictor
        members = predictor.members(features) if isinstance(predictor, Blend) else predictor.predict(features)[:, None]
        return covariates_of(predictor, members, age_h, self.curve, -np.inf if self.signed_without_additions else 0.0)
