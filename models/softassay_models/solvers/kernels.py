"""Kernels. Each is a function of `Pairs`, whose distances are computed once for all values of its parameters.

A kernel's `definite` says whether its matrices are always positive semi-definite.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats


def squared_norms(X: Floats) -> Floats:
    """Return ‖x‖² for each row x."""
    norms: Floats = np.vecdot(X, X)
    return norms


def augmented_rows(X: Floats) -> Floats:
    """Return [x, 1, ‖x‖²] for each row x. Its product with `Centres.augmented` is the squared distances."""
    augmented = np.empty((len(X), X.shape[1] + 2))
    augmented[:, :-2], augmented[:, -2], augmented[:, -1] = X, 1, np.vecdot(X, X)
    return augmented


class Centres:
    """Rows Z (m, d), laid out so that one matrix product gives the squared distances to them.

    ‖x - z‖² = [x, 1, ‖x‖²] · [-2z, ‖z‖², 1]
    """

    def __init__(self, Z: Floats) -> None:
        self.Z = Z
        self.augmented = np.vstack([-2 * Z.T, squared_norms(Z), np.ones(len(Z))]).copy(order="C")


class Pairs:
    """Dot products and squared distances between the rows of X (n, d) and Z (m, d), each (n, m)."""

    __slots__ = ("X", "_distance2", "_dot", "centres", "single_use")

    def __init__(self, X: Floats, Z: Floats | Centres, single_use: bool = False) -> None:
        """Set `single_use` if one kernel is evaluated and summed at once, which saves passes over the matrix."""
        self.X, self.centres, self.single_use = X, Z if isinstance(Z, Centres) else Centres(Z), single_use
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
        """‖x - z‖². Rounding can make a distance of zero slightly negative."""
        if self._distance2 is None:
            self._distance2 = augmented_rows(self.X) @ self.centres.augmented
        return self._distance2

    def scaled_distance2(self, factor: float) -> Floats:
        """Return factor ‖x - z‖² as a new array, which the caller may overwrite."""
        if self.single_use:
            scaled: Floats = (augmented_rows(self.X) * factor).dot(self.centres.augmented)
            return scaled
        return self.distance2 * factor


@dataclass(frozen=True)
class RBF:
    """The radial basis function kernel, exp(-‖x - z‖² / 2σ²)."""

    sigma: float
    name = "rbf"
    definite = True

    def __call__(self, pairs: Pairs) -> Floats:
        K = pairs.scaled_distance2(-0.5 / self.sigma**2)
        # Products of smaller entries are subnormal, which slows matrix arithmetic many times over.
        np.exp(K if pairs.single_use else np.maximum(K, -80, out=K), out=K)
        return K


@dataclass(frozen=True)
class RationalQuadratic:
    """The rational quadratic kernel, 1 / (1 + ‖x - z‖² / 2σ²)."""

    sigma: float
    name = "rational quadratic"
    definite = True

    def __call__(self, pairs: Pairs) -> Floats:
        return 2 * self.sigma**2 / (2 * self.sigma**2 + pairs.distance2)


@dataclass(frozen=True)
class Polynomial:
    """The polynomial kernel, (x·z / d + 1)^degree, for d inputs."""

    degree: int = 2
    name = "polynomial"
    definite = True

    def __call__(self, pairs: Pairs) -> Floats:
        return (pairs.mean_dot + 1) ** self.degree


@dataclass(frozen=True)
class Sigmoid:
    """The sigmoid kernel, tanh(slope x·z / d). Its matrices can have negative eigenvalues."""

    slope: float = 0.25
    name = "sigmoid"
    definite = False

    def __call__(self, pairs: Pairs) -> Floats:
        K: Floats = np.tanh(self.slope * pairs.mean_dot)
        return K


@dataclass(frozen=True)
class Mixed:
    """A mix of two kernels, ρ global + (1 - ρ) local."""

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
