"""The part of a model that belongs to one analyte."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.curves import AgeCurves
from softassay_models.methods.auto.blend import Blend
from softassay_models.solvers.predictors import KernelExpansion, Mixture
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.residuals import AGE, CURVE_DEPARTURE, MEMBERS, VALUE, ResidualProcess

# A fitted regression of any method.
Predictor = KernelExpansion | Mixture | Blend


def covariates_of(predictor: Predictor, members: Floats, age_h: Floats, curve: AgeCurves, floor: float) -> Floats:
    """Return the covariates (rows, columns) of the residual process, from the members' estimates (rows, members).

    A predictor that is not a blend counts as one member. `uncertainty.residuals` names the columns.
    """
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
    """One analyte's regression, intervals and forecasts.

    The regression, the age curve and the residual process describe the concentration as it would be without additions.
    """

    predictor: Predictor
    curve: AgeCurves
    residuals: ResidualProcess
    forecaster: Forecaster
    signed_without_additions: bool
    """Whether the value without additions can be negative, as that of a substrate that is fed and consumed."""
    signed: bool
    """Whether the analyte itself can be negative, which a concentration cannot."""
    tag_loss_sd: Floats
    """(tags,): the standard deviation of the error that the loss of each tag adds."""

    def covariates(self, features: Floats, age_h: Floats) -> Floats:
        """Run the regression on features (rows, features), and return the covariates of its estimates."""
        predictor = self.predictor
        members = predictor.members(features) if isinstance(predictor, Blend) else predictor.predict(features)[:, None]
        return covariates_of(predictor, members, age_h, self.curve, -np.inf if self.signed_without_additions else 0.0)
