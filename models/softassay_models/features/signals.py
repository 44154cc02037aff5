"""Cumulative signals, such as the feed, the base or the oxygen taken up so far. The mass balance is built on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, forward_fill, has_any, previous_frame

# What must not depend on how often the plant is read is recorded this many times in a batch of usual length.
STEPS = 200


def opens_step(age: Floats, before: Floats, step_h: float) -> Bools:
    """Return which frames are the first at or after a multiple of `step_h`. `before` is NaN for a first frame."""
    opens: Bools = age // step_h != before // step_h
    return opens


@dataclass(frozen=True)
class BrothVolume:
    """Follows the volume tag, and tells withdrawals from evaporation and noise.

    A withdrawal takes broth out without changing any concentration. It is a fall of more than `least_fall` within one
    step of age. A single reading that stands out is a glitch, unless frames are as far apart as the steps.
    """

    column: int
    """The volume's place among the tags of `CumulativeSignals`."""
    step_h: float
    least_fall: float
    """In natural logarithms, which for small falls are shares of the volume."""
    smallest: float
    """A lower reading counts as this."""

    STATE_SIZE = 6

    def advance(self, state: Floats, age: Floats, before: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return the share of the broth that was never withdrawn, and the dilution since the start, less 1.

        Both are (vessels, frames, 1). `state` holds the logarithms of the volume at the first frame, at the start of
        the present step and at the last two frames; the sum of the withdrawals before the step; and whether the last
        frame opened a step.
        """
        volume = np.log(np.maximum(values[..., self.column, None], self.smallest))
        if has_any(starting := np.isnan(before[:, 0])):
            state[starting, :4], state[starting, 4:] = volume[starting, 0], 0
        first, step_start, last, last_but_one, earlier_falls, opened = (state[:, at, None] for at in range(6))
        opens = opens_step(age, before, self.step_h)[..., None]
        # The volume at a step's start is settled one frame later, when it shows whether the reading was a glitch.
        previous = previous_frame(volume, last)
        usual = previous_frame(previous, last_but_one)
        was_glitch = ~opens & (np.abs(previous - usual) > self.least_fall) & (np.abs(volume - usual) <= self.least_fall)
        follows_opening = previous_frame(opens.astype(float), opened) > 0
        at_step = forward_fill(np.where(was_glitch, volume, previous), follows_opening, step_start)
        falls = self._withdrawal(previous_frame(at_step, step_start) - at_step)
        completed = earlier_falls[:, None] + np.cumsum(falls, axis=1)
        withdrawn = completed + self._withdrawal(at_step - volume)
        state[:, 1:] = np.concatenate([each[:, -1] for each in (at_step, volume, previous, completed, opens)], axis=1)
        return np.exp(-withdrawn), np.expm1(volume - first[:, None] + withdrawn)

    def _withdrawal(self, fall: Floats) -> Floats:
        return fall * (fall > self.least_fall)


@dataclass(frozen=True)
class CumulativeSignals:
    """The stage that adds up the signals. With x the values of `tags`, each signal grows at the rate

        d(x · counts)/dt + (x · slopes + offset) Π (x / sizes) ^ powers

    The first term takes a totaliser, and the second integrates a rate. The product lets a rate depend on the stirrer
    and the air flow. After a withdrawal, what is formed goes into less broth, so it counts for more.

    The features are the signals, and then the dilution that the volume tag shows, less 1.
    """

    tags: Ints
    """The tags that some signal uses."""
    counts: Floats
    slopes: Floats
    powers: Floats
    """All three are (tags used, signals)."""
    offsets: Floats
    sizes: Floats
    volume: BrothVolume | None

    @property
    def columns(self) -> int:
        return len(self.offsets) + 1

    @property
    def state_size(self) -> int:
        return 3 * len(self.offsets) + BrothVolume.STATE_SIZE

    @cached_property
    def _has_products(self) -> bool:
        return bool(self.powers.any())

    def advance(self, state: Floats, age: Floats, before: Floats, values: Floats) -> Floats:
        """Return the features (vessels, frames, columns) of the next frames, and update `state`.

        `values` is (vessels, frames, tags used). `before` is the age of the frame before, and NaN for a first frame.
        """
        count = len(self.offsets)
        last_rates, last_counts, totals = (state[:, part * count : (part + 1) * count] for part in range(3))
        rates, counts = values @ self.slopes + self.offsets, values @ self.counts
        if self._has_products:
            rates *= np.exp(np.log(np.maximum(values / self.sizes, 1e-6)) @ self.powers)
        if has_any(starting := np.isnan(before[:, 0])):
            last_rates[starting], last_counts[starting], totals[starting] = rates[starting, 0], 0, 0
        half_elapsed = (age - np.fmax(before, 0))[..., None] / 2
        growth = (
            (rates + previous_frame(rates, last_rates)) * half_elapsed + counts - previous_frame(counts, last_counts)
        )
        features = np.zeros((*age.shape, count + 1))
        if self.volume:
            kept, features[..., count:] = self.volume.advance(state[:, 3 * count :], age, before, values)
            growth /= kept
        features[..., :count] = totals[:, None] + np.cumsum(growth, axis=1)
        last_rates[:], last_counts[:], totals[:] = rates[:, -1], counts[:, -1], features[:, -1, :count]
        return features
