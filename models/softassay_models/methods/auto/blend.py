"""The three members as one predictor."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.methods.auto.forest import Forest
from softassay_models.methods.auto.smooth import SmoothRegression

MEMBERS = ("smooth", "kinetic", "forest")


@dataclass(frozen=True)
class Blend:
    """X holds the history features, then the features that `RateFeatures` adds."""

    centre: Floats
    scale: Floats
    limits: Floats
    """(2, history features): how far the standardised features may go."""
    target_mean: float
    target_sd: float
    """The smooth and kinetic members give (y - level) / size."""
    smooth: SmoothRegression
    rate_weights: Floats
    rate_bias: float
    forest: Forest
    square_root: bool
    """Whether the forest gives the square root of y."""
    floor: float
    ceiling: float
    weights: Floats

    def members(self, X: Floats) -> Floats:
        """(rows, members)"""
        Z = ((X[:, : len(self.centre)] - self.centre) * self.scale).clip(*self.limits)
        estimates = np.empty((len(X), len(MEMBERS)))
        estimates[:, 0] = self.target_mean + self.target_sd * self.smooth.predict(Z)
        estimates[:, 1] = self.target_mean + self.target_sd * (
            X[:, len(self.centre) :] @ self.rate_weights + self.rate_bias
        )
        estimates[:, 2] = self.forest.predict(Z) ** (1 + self.square_root)
        return estimates.clip(self.floor, self.ceiling)

    def predict(self, X: Floats) -> Floats:
        return self.members(X) @ self.weights
