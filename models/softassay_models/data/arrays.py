"""Array types and small array functions, among them the scans that advance many vessels and frames in one call.

A stream is an array shaped (vessels, frames, ...). A stage of the pipeline keeps what it must remember in a state
shaped (vessels, size), so its result does not depend on how the frames are divided between calls. In the scans,
`before` is (vessels, ...): the value at the frame before the first.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

MANY_COLUMNS = 256


def part_of(array: NDArray[Any] | None, index: Any) -> NDArray[Any] | None:
    """Index an array that may be absent."""
    return None if array is None else array[index]


def filled(shape: tuple[int, ...], value: float | str, dtype: type = float) -> NDArray[Any]:
    """Return `np.full(shape, value, dtype)`, in a third of its time for one frame."""
    array: NDArray[Any] = np.empty(shape, dtype)
    array.fill(value)
    return array


def has_any(flags: Bools) -> bool:
    """Return `flags.any()`, in a tenth of its time for one frame."""
    return 1 in flags.tobytes()


def previous_frame(stream: Floats, before: Floats) -> Floats:
    """Return, at each frame, the value of `stream` at the frame before."""
    if stream.shape[1] == 1:
        return before[:, None].copy()
    return np.concatenate([before[:, None], stream[:, :-1]], axis=1)


def forward_fill(stream: Floats, valid: Bools, before: Floats) -> Floats:
    """Return, at each frame, the latest entry of `stream` that was `valid`, or `before` until there is one."""
    if stream.shape[1] == 1:
        return np.where(valid, stream, before[:, None])
    if valid.all():
        return np.broadcast_to(stream, (*stream.shape[:2], before.shape[1]))
    latest = np.maximum.accumulate(np.where(valid, np.arange(valid.shape[1])[:, None], -1), axis=1)
    held = np.take_along_axis(stream, np.maximum(latest, 0), axis=1)
    return np.where(latest < 0, before[:, None], held)


def _accumulate(stream: Floats) -> None:
    """Turn `stream` into its running sum along the frames. `np.cumsum` goes column by column, and is slow on many."""
    if stream[:, 0].size < MANY_COLUMNS:
        np.cumsum(stream, axis=1, out=stream)
        return
    for before, frame in pairwise(stream.swapaxes(0, 1)):
        frame += before


def decaying_sum(decay: Floats, increment: Floats, before: Floats) -> Floats:
    """Solve y[t] = exp(-decay[t]) y[t-1] + increment[t] along the frames.

    With g[t] = exp(decay[0] + ... + decay[t]), the solution is y[t] = (before + Σₛ g[s] increment[s]) / g[t], s ≤ t.
    """
    if (frames := increment.shape[1]) == 1:
        return np.exp(-decay) * before[:, None] + increment
    total = np.cumsum(decay, axis=1)
    if total[:, -1].max() > 500:  # exp would overflow
        middle = frames // 2
        first = decaying_sum(decay[:, :middle], increment[:, :middle], before)
        second = decaying_sum(decay[:, middle:], increment[:, middle:], first[:, -1])
        return np.concatenate([first, second], axis=1)
    growth = np.exp(total)
    sums = increment * growth
    _accumulate(sums)
    sums += before[:, None]
    sums /= growth
    return sums


def in_row_blocks(work: Callable[[Floats], Floats], Z: Floats, width: int) -> Floats:
    """Apply `work` to a few rows of Z at a time, so that its (rows, width) matrices stay in the processor's cache."""
    rows = max(16, (1 << 16) // width)
    if len(Z) <= rows:
        return work(Z)
    return np.concatenate([work(Z[start : start + rows]) for start in range(0, len(Z), rows)])


def column_sd(X: Floats) -> Floats:
    """Return each column's standard deviation. A constant column's is infinite, so dividing by it gives zeros."""
    spread = X.std(axis=0)
    return np.where(spread > 1e-10 * np.abs(X).max(axis=0), spread, np.inf)


def evenly(count: int, limit: int) -> Ints:
    """Return at most `limit` indices, evenly spread over range(count)."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.intp)


def rmse(errors: Floats) -> float:
    """Return the root mean square of `errors`."""
    return float(np.sqrt(np.mean(np.square(errors))))
