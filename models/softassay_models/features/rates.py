"""Rate features: random functions of the history features, integrated over the batch. The kinetic member uses them."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, Ints, column_sd, decaying_sum

FUNCTIONS, FEATURES_PER_FUNCTION = 256, 2
# How fast what was formed is lost again, by dilution or decay, in units of one over a batch's length.
LOSS_RATES = np.array([0.0, 2.0, 8.0])
BLOCKS = len(LOSS_RATES) + 1


@dataclass(frozen=True)
class RateFeatures:
    """Fixed random rates of formation, and the concentrations that they would build up.

    With z the standardised history features, and time s in units of a batch's length:

        rateⱼ = tanh(z · mixingⱼ + shiftⱼ)        dcⱼ/ds = rateⱼ - loss rate · cⱼ

    The features are BLOCKS blocks: the c for each of LOSS_RATES, and then the rates themselves.
    """

    centre: Floats
    scale: Floats
    """With `centre`, (features,): z = (features - centre) * scale."""
    mixing: Floats
    """(features, functions), mostly zeros."""
    shift: Floats
    length_h: float
    """A batch's usual length."""

    @classmethod
    def draw(cls, features: Floats, usable: Ints, age: bool, length_h: float, seed: int) -> "RateFeatures":
        """Draw the functions. `features` is a sample of frames, of which the functions use the columns `usable`."""
        rng = np.random.default_rng(seed)
        mixing = np.zeros((features.shape[1], FUNCTIONS))
        shape = (len(usable), FUNCTIONS)
        weights = rng.normal(size=shape)
        connected = rng.random(shape) < FEATURES_PER_FUNCTION / len(usable)
        mixing[usable] = weights * connected / np.sqrt(FEATURES_PER_FUNCTION)
        # Where age is a feature it is the first, and every function depends on it a little.
        mixing[0] += 0.3 * age * rng.normal(size=FUNCTIONS)
        return cls(features.mean(axis=0), 1 / column_sd(features), mixing, rng.normal(size=FUNCTIONS), length_h)

    @property
    def columns(self) -> int:
        return BLOCKS * (len(self.shift) + 1)

    @property
    def state_size(self) -> int:
        return len(LOSS_RATES) * (len(self.shift) + 1)

    def advance(self, state: Floats, elapsed_h: Floats, features: Floats) -> Floats:
        """Return the rate features (vessels, frames, columns) of the next frames. Updates `state`."""
        return self.integrate(state, elapsed_h, self.standardised(features) @ self.mixing)

    def standardised(self, features: Floats) -> Floats:
        """Return z for history features (..., features)."""
        return ((features - self.centre) * self.scale).clip(-3, 3)

    def integrate(self, state: Floats, elapsed_h: Floats, mixed: Floats) -> Floats:
        """Do the work of `advance`, given z · mixing (vessels, frames, functions)."""
        # (vessels, frames, 1, functions + 1); the last function is a constant.
        rates = np.full((*elapsed_h.shape, 1, len(self.shift) + 1), 0.3)
        rates[..., 0, :-1] = np.tanh(mixed + self.shift) / np.sqrt(len(self.shift))
        elapsed = (elapsed_h / self.length_h)[..., None, None]
        decay = elapsed * LOSS_RATES[:, None]
        # A constant rate over the step adds elapsed (1 - exp(-decay)) / decay. The last factor gives the blocks a
        # similar size.
        remaining_share = np.divide(-np.expm1(-decay), decay, out=np.ones_like(decay), where=decay > 0)
        gain = elapsed * remaining_share * (1 + LOSS_RATES[:, None] / 2)
        integrals = decaying_sum(decay, gain * rates, np.nan_to_num(state).reshape(len(state), len(LOSS_RATES), -1))
        state[:] = integrals[:, -1].reshape(len(state), -1)
        return np.concatenate([integrals, 0.2 * rates], axis=2).reshape(*elapsed_h.shape, -1)
