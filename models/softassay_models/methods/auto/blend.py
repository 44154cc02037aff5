"""The three members as one predictor."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.methods.auto.forest import Forest
from softassay_models.methods.auto.smooth import Smooth

MEMBERS = ("smooth", "kinetic", "forest")


@dataclass(frozen=True)
class Blend:
    """X holds the history features, then the features that `Rates` adds."""

    centre: Floats
    scale: Floats
    limits: Floats
    """(2, history features): how far the standardised features may go."""
    level: float
    size: float
    """The smooth and kinetic members give (y - level) / size."""
    smooth: Smooth
    rates: Floats
    rates_bias: float
    forest: Forest
    rooted: bool
    """Whether the forest gives the square root of y."""
    floor: float
    ceiling: float
    weights: Floats

    def members(self, X: Floats) -> Floats:
        """(rows, members)"""
        Z = ((X[:, : len(self.centre)] - self.centre) * self.scale).clip(*self.limits)
        views = np.empty((len(X), len(MEMBERS)))
        views[:, 0] = self.level + self.size * self.smooth.predict(Z)
        views[:, 1] = self.level + self.size * (X[:, len(self.centre) :] @ self.rates + self.rates_bias)
        views[:, 2] = self.forest.predict(Z) ** (1 + self.rooted)
        return views.clip(self.floor, self.ceiling)

    def predict(self, X: Floats) -> Floats:
        return self.members(X) @ self.weights
