"""Rates."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, Ints, column_sd, decaying_sum

FUNCTIONS, FEATURES_EACH = 256, 3
# How fast what was formed is lost again, by dilution or decay, in units of one over a batch's length.
LOSSES = np.array([0.0, 2.0, 8.0])
BLOCKS = len(LOSSES) + 1


@dataclass(frozen=True)
class RateFeatures:
    """Adds BLOCKS blocks of features: the functions integrated with each loss, and as they are now."""

    centre: Floats
    scale: Floats
    mixing: Floats
    shift: Floats
    length_h: float

    @classmethod
    def draw(cls, features: Floats, usable: Ints, age: bool, length_h: float, seed: int) -> "RateFeatures":
        """From a sample of frames' features, of which the functions take the columns `usable`."""
        rng = np.random.default_rng(seed)
        mixing = np.zeros((features.shape[1], FUNCTIONS))
        shape = (len(usable), FUNCTIONS)
        mixing[usable] = (
            rng.normal(size=shape) * (rng.random(shape) < FEATURES_EACH / len(usable)) / np.sqrt(FEATURES_EACH)
        )
        mixing[0] += 0.3 * age * rng.normal(size=FUNCTIONS)
        return cls(features.mean(axis=0), 1 / column_sd(features), mixing, rng.normal(size=FUNCTIONS), length_h)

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
        integrals = decaying_sum(lost, gain * now, np.nan_to_num(state).reshape(len(state), len(LOSSES), -1))
        state[:] = integrals[:, -1].reshape(len(state), -1)
        return np.concatenate([integrals, 0.2 * now], axis=2).reshape(*elapsed_h.shape, -1)
