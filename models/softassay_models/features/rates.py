"""Rate features: random functions of the history features, integrated over the batch. The kinetic member uses them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from softassay_models import threads
from softassay_models.data.arrays import Floats, Ints, column_sd, decaying_sum, in_row_blocks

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
    readout: Floats | None = None
    """(functions + 1, BLOCKS, sums): weights on the features. With them, each block holds only their weighted sums.

    Integration is linear, so a trained model integrates one sum for each analyte instead of every function.
    """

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
    def _block_size(self) -> int:
        return len(self.shift) + 1 if self.readout is None else self.readout.shape[2]

    @property
    def columns(self) -> int:
        return BLOCKS * self._block_size

    @property
    def state_size(self) -> int:
        return len(LOSS_RATES) * self._block_size

    def summed(self, weights: Floats) -> tuple["RateFeatures", Floats]:
        """Return the stage that gives just the sums with `weights` (sums, columns), and the weights on its columns."""
        readout = weights.reshape(len(weights), BLOCKS, -1).T.copy()
        return replace(self, readout=readout), np.tile(np.eye(len(weights)), BLOCKS)

    def advance(self, state: Floats, elapsed_h: Floats, features: Floats) -> Floats:
        """Return the rate features (vessels, frames, columns) of the next frames. Updates `state`."""

        def rates(rows: Floats) -> Floats:
            return self._rates(self.standardised(rows) @ self.mixing)

        return self._integrals(state, elapsed_h, self._at_each_frame(rates, features))

    def standardised(self, features: Floats) -> Floats:
        """Return z for history features (..., features)."""
        return np.minimum(np.maximum((features - self.centre) * self.scale, -3), 3)

    def _rates(self, mixed: Floats) -> Floats:
        """Return the functions and a constant (rows, functions + 1), or their weighted sums for each block in turn."""
        functions = len(self.shift)
        # tanh(x) = 1 - 2 / (exp(2x) + 1), which NumPy computes in half the time.
        denominator = mixed + self.shift
        denominator *= 2
        np.exp(denominator, out=denominator)
        denominator += 1
        size, rates = functions**-0.5, np.empty((len(mixed), functions + 1))
        np.subtract(size, np.divide(2 * size, denominator, out=denominator), out=rates[:, :-1])
        rates[:, -1] = 0.3
        return rates if self.readout is None else rates @ self.readout.reshape(functions + 1, -1)

    def integrate(self, state: Floats, elapsed_h: Floats, mixed: Floats) -> Floats:
        """Do the work of `advance`, given z · mixing (vessels, frames, functions)."""
        return self._integrals(state, elapsed_h, self._at_each_frame(self._rates, mixed))

    def _at_each_frame(self, rates: Callable[[Floats], Floats], stream: Floats) -> Floats:
        """Return the rates as (vessels, frames, 1, block size), or with a row for each block."""
        in_blocks = partial(in_row_blocks, rates, width=len(self.shift))
        found = threads.by_rows(in_blocks, stream.reshape(-1, stream.shape[2]))
        return found.reshape(*stream.shape[:2], -1, self._block_size)

    def _integrals(self, state: Floats, elapsed_h: Floats, rates: Floats) -> Floats:
        elapsed = (elapsed_h / self.length_h)[..., None, None]
        decay = elapsed * LOSS_RATES[:, None]
        # A constant rate over the step adds elapsed (1 - exp(-decay)) / decay. The last factor gives the blocks a
        # similar size.
        remaining_share = np.divide(-np.expm1(-decay), decay, out=np.ones(decay.shape), where=decay > 0)
        gain = elapsed * remaining_share * (1 + LOSS_RATES[:, None] / 2)
        before = np.where(np.isnan(state), 0, state).reshape(len(state), len(LOSS_RATES), -1)
        integrals = decaying_sum(decay, gain * rates[:, :, : len(LOSS_RATES)], before)
        state[:] = integrals[:, -1].reshape(len(state), -1)
        return np.concatenate([integrals, 0.2 * rates[:, :, -1:]], axis=2).reshape(*elapsed_h.shape, -1)
