"""The functions of a formula that remember the batch so far.

A value is taken to move in a straight line from one frame that has it to the next, and to have stood at its first
value since inoculation. Each function is solved exactly for that curve. So its result depends neither on how often the
plant is sampled, nor on how the frames are divided between calls.

Streams are (vessels, frames, 1). Each function updates `memory`, its (vessels, size) columns of the state, which are
NaN at the start of a batch. Times are in hours.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Bools, Floats, decaying_sum, forward_fill, previous_frame

# The time between two values counts as bridged if a frame in it had no value. Without frames, it counts if it is longer
# than both LONG_H and GAP_FACTOR times the interval before.
LONG_H, GAP_FACTOR = 1.0, 5.0
# An integral is uncertain while more than both LONG_H and this share of the batch's age were bridged.
MAX_BRIDGED_SHARE = 0.1


class Segments(NamedTuple):
    """The straight line that ends at each frame. A frame without a value has one of no length."""

    hours: Floats
    start: Floats
    change: Floats


def _remembered(stream: Floats, memory: Floats) -> Floats:
    """Return the stream at the frame before each one, and keep its last frame in `memory`."""
    before = previous_frame(stream, memory)
    memory[:] = stream[:, -1]
    return before


def _or_zero(values: Floats) -> Floats:
    return np.where(np.isnan(values), 0.0, values)


def _segments(memory: Floats, age: Floats, values: Floats) -> Segments:
    """This takes the first two columns of `memory`."""
    has_value = ~np.isnan(values)
    last_age, last_value = memory[:, 0:1], memory[:, 1:2]
    held_age, held = forward_fill(age, has_value, last_age), forward_fill(values, has_value, last_value)
    hours = _or_zero(held_age) - _or_zero(_remembered(held_age, last_age))
    change = _or_zero(held - _remembered(held, last_value))
    return Segments(hours, _or_zero(held) - change, change)


def _summed(increments: Floats, memory: Floats) -> Floats:
    sums = np.cumsum(increments, axis=1) + _or_zero(memory)[:, None]
    memory[:] = sums[:, -1]
    return sums


def _decayed(decay: Floats, increments: Floats, memory: Floats) -> tuple[Floats, Floats]:
    """Return a decaying sum at each frame, and at the frame before each."""
    memory[:] = _or_zero(memory)
    sums = decaying_sum(decay, increments, memory)
    return sums, _remembered(sums, memory)


def integral(memory: Floats, age: Floats, values: Floats, _: float) -> tuple[Floats, Bools | None]:
    """Return the integral since inoculation, and where too much of it was bridged."""
    hours, start, change = _segments(memory, age, values)
    interval = age - _or_zero(_remembered(age, memory[:, 2:3]))
    interval_before = _remembered(interval, memory[:, 3:4])
    # The first interval has none before it, and the second follows one of no length if a frame lies at age zero.
    is_gap = (interval > LONG_H) & np.where(interval_before == 0, False, ~(interval <= GAP_FACTOR * interval_before))
    bridged = _summed(np.where(is_gap | (hours > interval), hours, 0.0), memory[:, 4:5])
    doubtful = bridged > np.maximum(LONG_H, MAX_BRIDGED_SHARE * age)
    return _summed((start + change / 2) * hours, memory[:, 5:6]), doubtful


def average(memory: Floats, age: Floats, values: Floats, window_h: float) -> tuple[Floats, Bools | None]:
    """Return an exponential average that lags by half the window, as a plain mean over the window would."""
    hours, _, change = _segments(memory, age, values)
    decay = hours / (window_h / 2)
    share_left = np.divide(-np.expm1(-decay), decay, out=np.ones_like(decay), where=decay > 0)
    distance, _ = _decayed(decay, share_left * change, memory[:, 2:3])
    return values - distance, None


def rate(memory: Floats, age: Floats, values: Floats, window_h: float) -> tuple[Floats, Bools | None]:
    """Return the change per hour, through two exponential filters that together lag by half the window.

    That is the slope of a least-squares line with exponentially fading weights, so every frame helps against noise.
    """
    hours, _, change = _segments(memory, age, values)
    slope = np.divide(change, hours, out=np.zeros_like(change), where=hours > 0)
    decay = hours / (window_h / 4)
    gain, passed_on = -np.expm1(-decay), decay * np.exp(-decay)
    _, once_before = _decayed(decay, gain * slope, memory[:, 2:3])
    twice, _ = _decayed(decay, passed_on * once_before + (gain - passed_on) * slope, memory[:, 3:4])
    return twice, None


def initial(memory: Floats, age: Floats, values: Floats, _: float) -> tuple[Floats, Bools | None]:
    """Return the first value in the batch."""
    has_value = ~np.isnan(values)
    is_first = has_value & (np.cumsum(has_value, axis=1) == 1) & np.isnan(memory)[:, None]
    first = forward_fill(values, is_first, memory.copy())
    memory[:] = first[:, -1]
    return first, None


class HistoryFunction(NamedTuple):
    advance: Callable[[Floats, Floats, Floats, float], tuple[Floats, Bools | None]]
    state_size: int


HISTORY_FUNCTIONS = {
    "integral": HistoryFunction(integral, 6),
    "average": HistoryFunction(average, 3),
    "rate": HistoryFunction(rate, 4),
    "initial": HistoryFunction(initial, 1),
}
