"""The kernels, as functions of pairwise geometry that is computed once for all their parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from softassay_models.arrays import Floats


def squared_norms(X: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", X, X)
    return norms


class Pairs:
    """Dot products and squared distances between the rows of X (n, d) and Z (m, d), each (n, m)."""

    def __init__(self, X: Floats, Z: Floats) -> None:
        self.X, self.Z = X, Z

    @cached_property
    def dot(self) -> Floats:
        return self.X @ self.Z.T

    @cached_property
    def distance2(self) -> Floats:
        distance2 = (-2 * self.X) @ self.Z.T
        distance2 += squared_norms(self.X)[:, None]
        distance2 += squared_norms(self.Z)
        return np.maximum(distance2, 0, out=distance2)


@dataclass(frozen=True)
class RBF:
    """exp(-‖x - z‖² / 2σ²)"""

    sigma: float
    kind: Literal["rbf"] = "rbf"
    definite = True

    def __call__(self, pairs: Pairs) -> Floats:
        K = pairs.distance2 * (-0.5 / self.sigma**2)
        # Products of smaller entries are subnormal, which slows matrix arithmetic many times over.
        np.exp(np.maximum(K, -80, out=K), out=K)
        return K


Kernel = Annotated[RBF, Field()]
