"""Fitted regressions as plain arrays: what a model file holds and the service runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats, column_sd, in_row_blocks
from softassay_models.solvers.clusters import Clusters
from softassay_models.solvers.kernels import RBF, Centres, Kernel, Pairs


@dataclass(frozen=True)
class Projection:
    """A linear map z = (x - centre) matrix, which selects, mixes and scales a regression's inputs."""

    centre: Floats
    matrix: Floats
    limits: Floats | None = None
    """(2, inputs): the lowest and highest z."""

    @classmethod
    def standardising(cls, X: Floats, weights: Floats | float = 1.0) -> "Projection":
        """Return the projection that standardises the columns of X, and then multiplies them by `weights`."""
        return cls(X.mean(axis=0), np.diag(weights / column_sd(X)))

    def __call__(self, X: Floats) -> Floats:
        Z: Floats = (X - self.centre).dot(self.matrix)
        return Z if self.limits is None else np.minimum(np.maximum(Z, self.limits[0]), self.limits[1])


@dataclass(frozen=True)
class Linear:
    """A fitted linear regression."""

    slopes: Floats
    intercept: float

    def predict(self, X: Floats) -> Floats:
        return X @ self.slopes + self.intercept


@dataclass(frozen=True)
class KernelExpansion:
    """A fitted LSSVR: f(x) = Σ αᵢ k(z, centreᵢ) + bias, where z is the projection of x."""

    projection: Projection
    kernel: Kernel
    centres: Floats
    alpha: Floats
    bias: float

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.centres)

    def predict(self, X: Floats) -> Floats:
        return in_row_blocks(self._predict, self.projection(X), len(self.alpha))

    def _predict(self, Z: Floats) -> Floats:
        values: Floats = self.kernel(Pairs(Z, self._centres, single_use=True)).dot(self.alpha) + self.bias
        return values


@dataclass(frozen=True)
class Mixture:
    """Relevance vector machines on shared centres, blended by cluster membership."""

    projection: Projection
    kernel: RBF
    centres: Floats
    weights: Floats
    """(centres + 1, clusters); the last row is the constant."""
    covariances: Floats
    """(clusters, centres + 1, centres + 1): the posterior covariance of each machine's weights."""
    noise: Floats
    """(clusters,): each machine's noise variance."""
    clusters: Clusters

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.centres)

    def predict(self, X: Floats) -> Floats:
        return in_row_blocks(self._predict, self.projection(X), len(self.weights))

    def variance(self, X: Floats) -> Floats:
        """Return the variance (rows,) of a new observation.

        With φ the basis functions, it is Σ share (noise + φᵀ covariance φ + (machine's mean - blended mean)²) over the
        clusters.
        """
        return in_row_blocks(self._variance, self.projection(X), len(self.weights))

    def _predict(self, Z: Floats) -> Floats:
        means: Floats = self.kernel(Pairs(Z, self._centres)) @ self.weights[:-1] + self.weights[-1]
        return means[:, 0] if means.shape[1] == 1 else np.asarray(np.vecdot(means, self.clusters.shares(Z)))

    def _variance(self, Z: Floats) -> Floats:
        basis = np.column_stack([self.kernel(Pairs(Z, self._centres)), np.ones(len(Z))])
        variances = self.noise + np.maximum(np.vecdot(basis @ self.covariances, basis), 0).T
        departures = basis @ self.weights - self._predict(Z)[:, None]
        variance: Floats = np.vecdot(variances + departures**2, self.clusters.shares(Z))
        return variance
