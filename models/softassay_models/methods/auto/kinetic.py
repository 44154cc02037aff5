"""The kinetic member: a concentration as the integral of a rate that depends on the state of the batch.

The rate is a weighted sum of fixed random functions of the history features. Integration is linear, so the pipeline
integrates the functions, and the weights are a Bayesian linear regression on those integrals.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, Ints, recur, spread_of
from softassay_models.methods.auto.evidence import most_probable, weights_of

FUNCTIONS, FEATURES_EACH = 256, 3
# How fast what was formed is lost again, by dilution or decay, in units of one over a batch's length.
LOSSES = np.array([0.0, 2.0, 8.0])
BLOCKS = len(LOSSES) + 1
EVALUATIONS = 10
# Variances: each block's weights, then a batch's own drift and offset, and assay noise.
TYPICAL = np.array([*[20.0] * BLOCKS, 0.1, 0.01, 0.005])


@dataclass(frozen=True)
class Rates:
    """Adds BLOCKS blocks of features: the functions integrated with each loss, and as they are now."""

    centre: Floats
    scale: Floats
    mixing: Floats
    shift: Floats
    length_h: float

    @classmethod
    def draw(cls, features: Floats, usable: Ints, age: bool, length_h: float, seed: int) -> "Rates":
        """From a sample of frames' features, of which the functions take the columns `usable`."""
        rng = np.random.default_rng(seed)
        mixing = np.zeros((features.shape[1], FUNCTIONS))
        shape = (len(usable), FUNCTIONS)
        mixing[usable] = (
            rng.normal(size=shape) * (rng.random(shape) < FEATURES_EACH / len(usable)) / np.sqrt(FEATURES_EACH)
        )
        mixing[0] += 0.3 * age * rng.normal(size=FUNCTIONS)
        return cls(features.mean(axis=0), 1 / spread_of(features), mixing, rng.normal(size=FUNCTIONS), length_h)

    @property
    def state_size(self) -> int:
        return len(LOSSES) * (len(self.shift) + 1)

    def advance(self, state: Floats, elapsed_h: Floats, features: Floats) -> Floats:
        standard = ((features - self.centre) * self.scale).clip(-3, 3)
        now = np.full((*elapsed_h.shape, 1, len(self.shift) + 1), 0.3)
        now[..., 0, :-1] = np.tanh(standard @ self.mixing + self.shift) / np.sqrt(len(self.shift))
        elapsed = (elapsed_h / self.length_h)[..., None, None]
        lost = elapsed * LOSSES[:, None]
        # The exact integral of a steady rate over the step, scaled so that the blocks are of like size.
        gain = (
            elapsed
            * np.divide(-np.expm1(-lost), lost, out=np.ones_like(lost), where=lost > 0)
            * (1 + LOSSES[:, None] / 2)
        )
        integrals = recur(lost, gain * now, np.nan_to_num(state).reshape(len(state), len(LOSSES), -1))
        state[:] = integrals[:, -1].reshape(len(state), -1)
        return np.concatenate([integrals, 0.2 * now], axis=2).reshape(*elapsed_h.shape, -1)


def fit_kinetic(R: Floats, y: Floats, batch: Ints, progress: Floats) -> tuple[Floats, float]:
    """Weights and bias for the features R that `Rates` adds. A batch's residual is a random walk."""
    blocks, mates = np.split(R, BLOCKS, axis=1), batch[:, None] == batch
    parts = np.array(
        [*(block @ block.T for block in blocks), mates * np.minimum.outer(progress, progress), mates, np.eye(len(y))]
    )

    def covariance(u: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        sizes = TYPICAL * np.exp(2 * u)
        return np.tensordot(sizes, parts, 1) + 1, lambda W: sizes * np.tensordot(parts, W, 2)

    u = most_probable(covariance, y, len(TYPICAL), EVALUATIONS)
    alpha, sizes = weights_of(covariance(u)[0], y), TYPICAL * np.exp(2 * u)
    return np.concatenate([size * (alpha @ block) for size, block in zip(sizes, blocks, strict=False)]), float(
        alpha.sum()
    )
