"""Kernel fuzzy c-means, with fuzziness 2."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats, evenly
from softassay_models.solvers.kernels import RBF, Centres, Pairs

MAX_ROWS = 4000
MAX_ROUNDS = 100


def _memberships(K: Floats) -> Floats:
    """Return the memberships u ∝ 1 / (1 - k), from the kernel values K (rows, clusters)."""
    closeness = 1 / np.maximum(1 - K, 1e-12)
    shares: Floats = closeness / closeness.sum(axis=1, keepdims=True)
    return shares


@dataclass(frozen=True)
class Clusters:
    """Overlapping clusters, given by their centres (clusters, inputs)."""

    kernel: RBF
    centres: Floats

    @classmethod
    def fit(cls, X: Floats, count: int, row_weights: Floats, seed: int | None) -> "Clusters":
        """Find `count` centres v that minimise Σ row_weight u² (1 - k(x, v)), where u are the memberships.

        Each round moves a centre to the mean of the rows, weighted by row_weight u² k. The kernel is bounded, so an
        outlier hardly moves a centre.
        """
        rows = evenly(len(X), MAX_ROWS)
        X, row_weights = X[rows], row_weights[rows]
        median_distance2 = np.median(Pairs(X, np.median(X, axis=0)[None]).distance2)
        kernel = RBF(float(np.sqrt(median_distance2)) if median_distance2 > 1e-12 else 1.0)
        centres = X[np.random.default_rng(seed).choice(len(X), min(count, len(X)), replace=False)]
        for _ in range(MAX_ROUNDS):
            K = kernel(Pairs(X, centres))
            weights = row_weights[:, None] * _memberships(K) ** 2 * K + 1e-300
            before, centres = centres, weights.T @ X / weights.sum(axis=0)[:, None]
            if np.abs(centres - before).max() < 1e-4:
                break
        return cls(kernel, centres)

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.centres)

    def similarity(self, X: Floats) -> Floats:
        """Return the kernel's value (rows, clusters) between each row and each centre."""
        return self.kernel(Pairs(X, self._centres))

    def memberships(self, X: Floats) -> Floats:
        """Return the memberships (rows, clusters). Each row sums to 1."""
        return _memberships(self.similarity(X))

    def shares(self, X: Floats) -> Floats:
        """Return each local model's weight in the blend: the squared memberships, scaled to sum to 1."""
        if len(self.centres) == 1:
            return np.ones((len(X), 1))
        squares = self.memberships(X) ** 2
        shares: Floats = squares / squares.sum(axis=1, keepdims=True)
        return shares
