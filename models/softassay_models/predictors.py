"""Fitted regressions as plain arrays: what a model file holds and the service runs."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from softassay_models.arrays import Floats, spread_of
from softassay_models.kernels import Kernel, Pairs

# Rows times centres in one piece of a kernel matrix: small enough to stay in the processor's cache.
PIECE = 1 << 16


@dataclass(frozen=True)
class Projection:
    """z = (x - centre) matrix: selects, mixes and scales a regression's inputs."""

    centre: Floats
    matrix: Floats

    @classmethod
    def standardising(cls, X: Floats, weights: Floats | float = 1.0) -> "Projection":
        return cls(X.mean(axis=0), np.diag(weights / spread_of(X)))

    def __call__(self, X: Floats) -> Floats:
        return (X - self.centre) @ self.matrix


@dataclass(frozen=True)
class KernelExpansion:
    """f(x) = Σ αᵢ k(z, centreᵢ) + bias, where z is x projected."""

    projection: Projection
    kernel: Kernel
    centres: Floats
    alpha: Floats
    bias: float
    kind: Literal["expansion"] = "expansion"

    def predict(self, X: Floats) -> Floats:
        Z = self.projection(X)
        rows = max(16, PIECE // len(self.alpha))
        pieces = [self.kernel(Pairs(Z[at : at + rows], self.centres)) @ self.alpha for at in range(0, len(Z), rows)]
        return np.concatenate(pieces) + self.bias


Predictor = Annotated[KernelExpansion, Field()]
