"""The three members as one predictor."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.methods.auto.forest import Forest
from softassay_models.methods.auto.smooth import SmoothRegression

MEMBERS = ("smooth", "kinetic", "forest")


@dataclass(frozen=True)
class Blend:
    """The predictor of `auto`: a weighted mean of a smooth, a kinetic and a forest member.

    Its input X holds the history features, and then the features that `RateFeatures` adds.
    """

    centre: Floats
    scale: Floats
    limits: Floats
    """(2, history features): how far the standardised features may go."""
    target_mean: float
    target_sd: float
    """The smooth and kinetic members give (y - target_mean) / target_sd."""
    smooth: SmoothRegression
    rate_weights: Floats
    rate_bias: float
    forest: Forest
    square_root: bool
    """Whether the forest gives the square root of y."""
    floor: float
    ceiling: float
    weights: Floats
    """(members,), with a sum of 1."""

    def members(self, X: Floats) -> Floats:
        """Return each member's estimate (rows, members), clipped to the range from `floor` to `ceiling`."""
        history, rates = X[:, : len(self.centre)], X[:, len(self.centre) :]
        Z = ((history - self.centre) * self.scale).clip(*self.limits)
        estimates = np.empty((len(X), len(MEMBERS)))
        estimates[:, 0] = self.target_mean + self.target_sd * self.smooth.predict(Z)
        estimates[:, 1] = self.target_mean + self.target_sd * (rates @ self.rate_weights + self.rate_bias)
        forest = self.forest.predict(Z)
        estimates[:, 2] = forest**2 if self.square_root else forest
        return estimates.clip(self.floor, self.ceiling)

    def predict(self, X: Floats) -> Floats:
        return self.members(X) @ self.weights
