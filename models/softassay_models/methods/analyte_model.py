"""The part of a model that belongs to one analyte."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.curves import AgeCurves
from softassay_models.methods.auto.blend import Blend
from softassay_models.solvers.predictors import Predictor
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.residuals import AGE, FROM_CURVE, MEMBERS, VALUE, Residuals


def views_of(predictor: Predictor, members: Floats, age_h: Floats, curve: AgeCurves, floor: float) -> Floats:
    """The members' estimates (rows, members) as the residual process sees them."""
    if not isinstance(predictor, Blend):
        views = np.empty((len(age_h), MEMBERS))
        views[:, VALUE] = np.maximum(members[:, 0], floor)
    else:
        views = np.empty((len(age_h), MEMBERS + members.shape[1]))
        views[:, VALUE] = members @ predictor.weights
        views[:, MEMBERS:] = members - views[:, VALUE, None]
    views[:, AGE], views[:, FROM_CURVE] = age_h, views[:, VALUE] - np.interp(age_h, curve.grid, curve.mean[:, 0])
    return views


@dataclass(frozen=True)
class Head:
    """Its regression, curve and residuals are of the concentration without additions."""

    predictor: Predictor
    curve: AgeCurves
    residuals: Residuals
    forecaster: Forecaster
    unfed_signed: bool
    signed: bool
    """Whether the analyte can be negative, as no concentration can."""
    loss: Floats
    """The error that the loss of each tag adds."""

    def views(self, features: Floats, age_h: Floats) -> Floats:
        predictor = self.predictor
        members = predictor.members(features) if isinstance(predictor, Blend) else predictor.predict(features)[:, None]
        return views_of(predictor, members, age_h, self.curve, -np.inf if self.unfed_signed else 0.0)
