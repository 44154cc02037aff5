"""Tells readings that no process can have given, such as -9999 or 1e30, from readings that are only unusual."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.batch import Batch

# The numbers that instruments and controllers write for "no value": rows of nines, and the ends of integer types.
NINES = [9999.0, 9999.9, 9999.99, 99999.0, 999999.0, 9999999.0]
INTEGER_ENDS = [2.0**15 - 1, 2.0**15, 2.0**16 - 1, 2.0**31 - 1, 2.0**31, 2.0**32 - 1]
SENTINELS = np.array([-999.0, -999.9, -999.25, *np.outer([-1, 1], NINES + INTEGER_ENDS).ravel()])
# Nothing in a bioreactor is this large, in any unit. Controllers write such numbers, like 1e30, for "no value".
HUGE = 1e20
# How far a value may lie outside its tag's training range, as a share of that range, before it is clipped: as the
# latest value, and in the windows.
LATEST_MARGIN, WINDOW_MARGIN = 0.1, 50.0
# A tag's size is its largest absolute value in training. A reading is possible up to this many sizes from the range.
SIZE_MARGIN = 2.0
# A tag is never negative if it stayed above -NOISE_SHARE of its size. It then cannot read below -OFFSET_SHARE of it.
NOISE_SHARE, OFFSET_SHARE = 0.05, 0.5
# A tag can be a pump's if it has been below this share of its size. A pulse is at most MAX_PULSE sizes high.
PUMP_SHARE, MAX_PULSE = 0.5, 1000.0


@dataclass(frozen=True)
class ReadingLimits:
    """The limits of each tag's readings, which follow from its range in training."""

    extent: Floats
    """(2, tags): the lowest and the highest value in training."""
    mean_h: float
    """The longest time that a training value can have been a mean over. A pulse within it was that much higher."""

    def _widened(self, share: float) -> tuple[Floats, Floats]:
        margin = share * np.ptp(self.extent, axis=0) + 1e-3 * np.abs(self.extent[1])
        return self.extent[0] - margin, self.extent[1] + margin

    @cached_property
    def latest(self) -> tuple[Floats, Floats]:
        """The lowest and highest value (tags,) that a tag's latest value is clipped to."""
        return self._widened(LATEST_MARGIN)

    @cached_property
    def _size(self) -> Floats:
        size: Floats = np.abs(self.extent).max(axis=0)
        return size

    @cached_property
    def _can_pulse(self) -> Bools:
        low, high = self.extent
        can_pulse: Bools = (low < PUMP_SHARE * self._size) & (high > np.maximum(low, 0))
        return can_pulse

    @cached_property
    def _window(self) -> tuple[Floats, Floats]:
        low, high = self._widened(WINDOW_MARGIN)
        return low, np.where(self._can_pulse, HUGE, high)

    @cached_property
    def _possible(self) -> tuple[Floats, Floats]:
        """The lowest and highest reading (tags,) that is possible, apart from pulses."""
        low, high = self.extent
        margin = np.maximum(WINDOW_MARGIN * (high - low), SIZE_MARGIN * self._size)
        lowest = np.where(low >= -NOISE_SHARE * self._size, -OFFSET_SHARE * self._size, low - margin)
        # A tag that has always been zero has no scale to judge by.
        return np.where(self._size > 0, lowest, -HUGE), np.where(self._size > 0, high + margin, HUGE)

    def ordinary(self, values: Floats) -> Bools:
        """Return where `values` (..., tags) are so near the training range that they need no further check."""
        return (values >= self.latest[0]) & (values <= self.latest[1])

    def impossible(self, values: Floats, elapsed_h: Floats) -> Bools:
        """Return where `values` (..., tags) are impossible. `elapsed_h` (...) is the time that each frame covers."""
        lowest, highest = self._possible
        pulse = self.mean_h / np.maximum(elapsed_h, self.mean_h / MAX_PULSE)
        highest = np.maximum(highest, np.where(self._can_pulse, pulse[..., None] * self._size, -HUGE))
        return (values < lowest) | (values > highest) | (_is_sentinel(values) & ~self.ordinary(values))

    def clipped(self, values: Floats) -> Floats:
        """Return `values` (..., tags) as the windows take them. A pump's pulse is not clipped."""
        return np.minimum(np.maximum(values, self._window[0]), self._window[1])


def _is_sentinel(values: Floats) -> Bools:
    # Single precision, because that is how many controllers send 9999.9.
    return np.isin(values.clip(-HUGE, HUGE).astype(np.float32), SENTINELS.astype(np.float32))


def without_sentinels(values: Floats) -> Floats:
    """Return `values` with NaN for the readings that are impossible whatever the tag."""
    return np.where(_is_sentinel(values) | (np.abs(values) >= HUGE), np.nan, values)


def without_impossible_readings(batches: Sequence[Batch]) -> list[Batch]:
    """Return training batches with their impossible readings made missing.

    The limits come from a range that a few bad readings cannot stretch: the one that three quarters of the batches keep
    to, sentinels aside. If the batches are few, their quarters stand in for them.
    """
    lows, highs = [], []
    for batch in batches:
        values = without_sentinels(batch.values)
        for part in np.array_split(values, 1 if len(batches) >= 4 else min(4, len(values))):
            lows.append(np.fmin.reduce(part))
            highs.append(np.fmax.reduce(part))
    # A tag without any sound value gets the range from 0 to 0.
    ends = np.array([lows, highs])
    ends[:, :, np.isnan(ends).all(axis=(0, 1))] = 0
    usual = [
        np.nanquantile(ends[0], 0.25, axis=0, method="higher"),
        np.nanquantile(ends[1], 0.75, axis=0, method="lower"),
    ]
    limits = ReadingLimits(np.array(usual), mean_h=1.0)
    whole_step = np.array(limits.mean_h)
    return [
        replace(batch, values=np.where(limits.impossible(batch.values, whole_step), np.nan, batch.values))
        for batch in batches
    ]
