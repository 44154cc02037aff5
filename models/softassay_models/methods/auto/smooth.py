"""The smooth member: a Gaussian process, linear plus Matérn, with a scale for each feature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, evenly, in_row_blocks
from softassay_models.methods.auto.evidence import dual_weights, maximise_evidence
from softassay_models.solvers.kernels import Centres, Pairs

TUNING_ROWS, EVALUATIONS = 700, 25
# How far, in log units, a scale is expected to stray with its tag, with its kind of feature, and on its own.
TAG_SD, KIND_SD, OWN_SD = 1.0, 0.5, 1.2
# Beyond this, rounding in the distances would leave the kernel matrix indefinite.
LARGEST_LOG_SCALE = 3.0
# Signal, a batch's own departure, the share of a batch's length that it lasts, and assay noise.
TYPICAL = np.array([0.7, 0.15, 0.3, 0.05])


def _matern(distance2: Floats) -> tuple[Floats, Floats]:
    """The Matérn 3/2 kernel, and its derivative by the squared distance."""
    r = np.sqrt(3 * np.maximum(distance2, 0))
    decay = np.exp(-np.minimum(r, 80))
    return (1 + r) * decay, -1.5 * decay


@dataclass(frozen=True)
class SmoothRegression:
    scales: Floats
    centres: Floats
    alpha: Floats
    slopes: Floats
    bias: float

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.centres)

    def widened(self, used: Bools) -> "SmoothRegression":
        """The same regression on more columns, of which it takes those `used`."""
        spread = np.eye(len(used))[used]
        return SmoothRegression(
            self.scales @ spread, self.centres @ spread, self.alpha, self.slopes @ spread, self.bias
        )

    def predict(self, Z: Floats) -> Floats:
        def bends(part: Floats) -> Floats:
            return _matern(Pairs(part * self.scales, self._centres).distance2)[0] @ self.alpha

        return in_row_blocks(bends, Z, len(self.alpha)) + Z @ self.slopes + self.bias


class _Prior:
    """Rows of one batch share a slowly changing residual. Without it they would pass for independent evidence."""

    def __init__(self, Z: Floats, batch: Ints, progress: Floats, tags: Ints, kinds: Ints) -> None:
        self.Z, columns = Z, Z.shape[1]
        self.same_batch = np.nonzero(batch[:, None] == batch)
        self.apart = np.abs(progress[self.same_batch[0]] - progress[self.same_batch[1]])
        by_tag, by_kind = (np.eye(labels.max() + 1)[labels] for labels in (tags, kinds))
        self.spread = np.hstack([np.ones((columns, 1)), TAG_SD * by_tag, KIND_SD * by_kind, OWN_SD * np.eye(columns)])
        # Age, the one feature of kind 0, starts with a larger scale.
        self.usual = np.where(kinds == 0, 0.3, -0.7) - np.log(columns) / 2
        self.size = 2 * self.spread.shape[1] + len(TYPICAL)

    def settings(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        strayed = u[: -len(TYPICAL)].reshape(2, -1) @ self.spread.T
        bending, straight = np.exp(np.minimum(self.usual + strayed, LARGEST_LOG_SCALE))
        return bending, straight, TYPICAL * np.exp(u[-len(TYPICAL) :])

    def __call__(self, u: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        bending, straight, (signal, own, lasting, noise) = self.settings(u)
        A, B = self.Z * bending, self.Z * straight
        bends, steepness = _matern(Pairs(A, A).distance2)
        shared = own**2 * np.exp(-self.apart / lasting)
        K = signal**2 * bends + B @ B.T + 1
        K[self.same_batch] += shared
        K.flat[:: len(K) + 1] += noise**2

        def slope(W: Floats) -> Floats:
            V, within = signal**2 * W * steepness, W[self.same_batch] * shared
            by_bending = 2 * (V.sum(axis=1) @ A**2 - (A * (V @ A)).sum(axis=0))
            sizes = [
                signal**2 * np.vdot(W, bends),
                within.sum(),
                within @ self.apart / lasting / 2,
                noise**2 * W.trace(),
            ]
            return np.concatenate([by_bending @ self.spread, (B * (W @ B)).sum(axis=0) @ self.spread, sizes])

        return K, slope


def fit_smooth(Z: Floats, y: Floats, batch: Ints, progress: Floats, tags: Ints, kinds: Ints) -> SmoothRegression:
    """`progress` is each row's age as a share of a batch's length; `tags` and `kinds` label Z's columns."""
    few = evenly(len(y), TUNING_ROWS)
    search_solver = _Prior(Z[few], batch[few], progress[few], tags, kinds)
    u = maximise_evidence(search_solver, y[few], search_solver.size, EVALUATIONS)
    alpha = dual_weights(_Prior(Z, batch, progress, tags, kinds)(u)[0], y)
    bending, straight, (signal, *_) = search_solver.settings(u)
    return SmoothRegression(bending, Z * bending, signal**2 * alpha, straight**2 * (alpha @ Z), float(alpha.sum()))
