"""Reducing a table to fewer rows that draw the same picture."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Floats, Ints


def thin(time: Ints, table: Floats, starts: Ints) -> tuple[Ints, Floats]:
    """Reduce each run of rows that begins at one of `starts` to two rows that hold every column's extremes.

    They stand at the run's first and last time, in the order of its trend. The result can be thinned again.
    """
    ends = np.append(starts[1:], len(time)) - 1
    first, last = table[starts], table[ends]
    low, high = np.fmin.reduceat(table, starts), np.fmax.reduceat(table, starts)
    falling, long = last < first, (ends - starts > 1)[:, None]
    pairs = np.where(long, np.where(falling, high, low), first), np.where(long, np.where(falling, low, high), last)
    kept = np.column_stack([np.ones(len(starts), bool), ends > starts])
    return np.column_stack([time[starts], time[ends]])[kept], np.stack(pairs, axis=1)[kept]


def run_starts(time: Ints, even: Ints, resumed: list[int]) -> Ints:
    """Return the rows `even` and the first row after each gap, so that no run of `thin` spans a gap."""
    starts = np.union1d(even, np.searchsorted(time, resumed))
    return starts[starts < len(time)]


def thinned_channels(axis: Floats, curves: Sequence[Floats], points: int) -> tuple[Floats, Floats]:
    """Reduce curves over one axis to at most `points` channels, and return that axis and (curves, channels)."""
    if len(axis) <= points:
        return axis, np.array(curves)
    starts = np.linspace(0, len(axis), points // 2, endpoint=False).astype(np.intp)
    channels, table = thin(np.arange(len(axis)), np.column_stack(curves), starts)
    return axis[channels], table.T
