"""Kernel fuzzy c-means, with fuzziness 2."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats, evenly
from softassay_models.solvers.kernels import RBF, Centres, Pairs

MAX_ROWS = 4000
MAX_ROUNDS = 100


def _memberships(K: Floats) -> Floats:
    closeness = 1 / np.maximum(1 - K, 1e-12)
    shares: Floats = closeness / closeness.sum(axis=1, keepdims=True)
    return shares


@dataclass(frozen=True)
class Clusters:
    kernel: RBF
    centres: Floats

    @classmethod
    def fit(cls, X: Floats, count: int, trust: Floats, seed: int | None) -> "Clusters":
        """Minimises Σ trust u² (1 - k(x, v)). The kernel is bounded, so an outlier hardly moves a centre."""
        rows = evenly(len(X), MAX_ROWS)
        X, trust = X[rows], trust[rows]
        reach = np.median(Pairs(X, np.median(X, axis=0)[None]).distance2)
        kernel = RBF(float(np.sqrt(reach)) if reach > 1e-12 else 1.0)
        centres = X[np.random.default_rng(seed).choice(len(X), min(count, len(X)), replace=False)]
        for _ in range(MAX_ROUNDS):
            K = kernel(Pairs(X, centres))
            pull = trust[:, None] * _memberships(K) ** 2 * K + 1e-300
            before, centres = centres, pull.T @ X / pull.sum(axis=0)[:, None]
            if np.abs(centres - before).max() < 1e-4:
                break
        return cls(kernel, centres)

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.centres)

    def similarity(self, X: Floats) -> Floats:
        return self.kernel(Pairs(X, self._centres))

    def memberships(self, X: Floats) -> Floats:
        """(n, clusters); each row sums to 1."""
        return _memberships(self.similarity(X))

    def shares(self, X: Floats) -> Floats:
        """Squared memberships, scaled to sum to 1: each local model's say in the blend."""
        if len(self.centres) == 1:
            return np.ones((len(X), 1))
        squares = self.memberships(X) ** 2
        shares: Floats = squares / squares.sum(axis=1, keepdims=True)
        return shares
