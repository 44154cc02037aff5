"""The part of a model that belongs to one analyte."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.balanced import Balanced
from softassay_models.data.curves import AgeCurves
from softassay_models.methods.auto.blend import BALANCE, Blend
from softassay_models.solvers.predictors import KernelExpansion, Linear, Mixture
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.residuals import (
    ADDED_SD,
    AGE,
    CONVERTED,
    CURVE_DEPARTURE,
    MEMBERS,
    VALUE,
    ResidualProcess,
)

# A fitted regression of any method. A model without tags has none, and follows its age curve.
Predictor = KernelExpansion | Mixture | Linear | Blend | None
# An analyte is running out below this share of the highest point of its age curve.
RUN_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Anchor:
    """Makes a curve start from the batch's initial value, and lets go of it as the batch gets older."""

    number: int
    """The initial value's place among the conditions that are numbers."""
    fade_h: float

    def applied(self, members: Floats, numbers: Floats, balance_columns: Floats, age_h: Floats) -> Floats:
        """Pull the members' estimates (rows, members) towards the initial value, carried on by any mass balance."""
        start = numbers[:, self.number]
        if members.shape[1] > BALANCE:
            start = start + members[:, BALANCE] - balance_columns[:, 0]
        pull = np.exp(-np.square(age_h / self.fade_h))
        pulled: Floats = members + pull[:, None] * (start[:, None] - members)
        return pulled


def covariates_of(
    predictor: Predictor, members: Floats, age_h: Floats, balance_columns: Floats, curve: AgeCurves, floor: float
) -> Floats:
    """Return the covariates (rows, columns) of the residual process, from the members' estimates (rows, members).

    A predictor that is not a blend counts as one member. `uncertainty.residuals` names the columns.
    """
    is_blend = isinstance(predictor, Blend)
    covariates = np.empty((len(age_h), MEMBERS + is_blend * members.shape[1] - CONVERTED))
    value = np.maximum(predictor.combine(members) if isinstance(predictor, Blend) else members[:, 0], floor)
    covariates[:, AGE], covariates[:, VALUE] = age_h, value
    covariates[:, CURVE_DEPARTURE] = value - np.interp(age_h, curve.grid, curve.mean[:, 0])
    covariates[:, CONVERTED:ADDED_SD], covariates[:, ADDED_SD] = balance_columns[:, 1:], 0
    if is_blend:
        covariates[:, MEMBERS:CONVERTED] = members - value[:, None]
        if floor == 0:  # An error in the yields does not show in a substrate that has run out.
            covariates[:, CONVERTED] *= np.minimum(value / (RUN_OUT_SHARE * curve.highest), 1)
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
    anchor: Anchor | None = None

    def covariates(self, features: Floats, balanced: Balanced, analyte: int, numbers: Floats, age_h: Floats) -> Floats:
        """Run the regression, and return the covariates of its estimates. `analyte` is its own index."""
        predictor, balance_columns = self.predictor, balanced.columns[:, analyte]
        if isinstance(predictor, Blend):
            members = predictor.members(features, balanced.features, age_h)
        else:
            members = predictor.predict(features)[:, None] if predictor else self.curve.at(age_h)
        if self.anchor:
            members = self.anchor.applied(members, numbers, balance_columns, age_h)
        floor = -np.inf if self.signed_without_additions else 0.0
        return covariates_of(predictor, members, age_h, balance_columns, self.curve, floor)
