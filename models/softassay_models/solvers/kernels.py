"""The kernels, as functions of pairwise geometry that is computed once for all their parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats


def squared_norms(X: Floats) -> Floats:
    norms: Floats = np.vecdot(X, X)
    return norms


class Centres:
    """Rows Z (m, d), laid out so that one matrix product gives the squared distances to them."""

    def __init__(self, Z: Floats) -> None:
        self.Z = Z
        self.lifted = np.vstack([-2 * Z.T, squared_norms(Z), np.ones(len(Z))]).copy(order="C")


class Pairs:
    """Dot products and squared distances between the rows of X (n, d) and Z (m, d), each (n, m)."""

    __slots__ = ("X", "_distance2", "_dot", "centres", "once")

    def __init__(self, X: Floats, Z: Floats | Centres, once: bool = False) -> None:
        """`once`: for a single kernel's values that go straight into a sum, so that passes over them can be spared."""
        self.X, self.centres, self.once = X, Z if isinstance(Z, Centres) else Centres(Z), once
        self._dot: Floats | None = None
        self._distance2: Floats | None = None

    @property
    def mean_dot(self) -> Floats:
        """x·z / d, which stays near 1 however many standardised inputs there are."""
        if self._dot is None:
            self._dot = (self.X / self.X.shape[1]) @ self.centres.Z.T
        return self._dot

    @property
    def distance2(self) -> Floats:
        """Rounding can leave a zero slightly negative."""
        if self._distance2 is None:
            self._distance2 = self._lifted() @ self.centres.lifted
        return self._distance2

    def _lifted(self) -> Floats:
        lifted = np.empty((len(self.X), self.X.shape[1] + 2))
        lifted[:, :-2], lifted[:, -2], lifted[:, -1] = self.X, 1, squared_norms(self.X)
        return lifted

    def scaled_distance2(self, factor: float) -> Floats:
        """A new array."""
        return (self._lifted() * factor) @ self.centres.lifted if self.once else self.distance2 * factor


@dataclass(frozen=True)
class RBF:
    """exp(-‖x - z‖² / 2σ²)"""

    sigma: float
    name = "rbf"
    definite = True

    def __call__(self, pairs: Pairs) -> Floats:
        K = pairs.scaled_distance2(-0.5 / self.sigma**2)
        # Products of smaller entries are subnormal, which slows matrix arithmetic many times over.
        np.exp(K if pairs.once else np.maximum(K, -80, out=K), out=K)
        return K


@dataclass(frozen=True)
class RationalQuadratic:
    """1 / (1 + ‖x - z‖² / 2σ²)"""

    sigma: float
    name = "rational quadratic"
    definite = True

    def __call__(self, pairs: Pairs) -> Floats:
        return 2 * self.sigma**2 / (2 * self.sigma**2 + pairs.distance2)


@dataclass(frozen=True)
class Polynomial:
    """(x·z / d + 1)^degree"""

    degree: int = 2
    name = "polynomial"
    definite = True

    def __call__(self, pairs: Pairs) -> Floats:
        return (pairs.mean_dot + 1) ** self.degree


@dataclass(frozen=True)
class Sigmoid:
    """tanh(slope x·z / d). Its matrices can have negative eigenvalues."""

    slope: float = 0.25
    name = "sigmoid"
    definite = False

    def __call__(self, pairs: Pairs) -> Floats:
        K: Floats = np.tanh(self.slope * pairs.mean_dot)
        return K


@dataclass(frozen=True)
class Mixed:
    """ρ global + (1 - ρ) local"""

    rho: float
    global_part: Polynomial | Sigmoid
    local_part: RBF | RationalQuadratic
    name = "mixed"

    @cached_property
    def definite(self) -> bool:
        return self.global_part.definite

    def __call__(self, pairs: Pairs) -> Floats:
        return self.rho * self.global_part(pairs) + (1 - self.rho) * self.local_part(pairs)


Kernel = RBF | RationalQuadratic | Polynomial | Sigmoid | Mixed
