"""Array types, and the scans that let a stage advance many vessels and many frames in one call.

Streams are shaped (vessels, frames, ...). A stage keeps what it must remember in a (vessels, size) state, so the
result is the same however the frames are cut into calls.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def previous_frame(stream: Floats, before: Floats) -> Floats:
    """`stream` one frame late, with `before` in the first place."""
    if stream.shape[1] == 1:
        return before[:, None].copy()
    return np.concatenate([before[:, None], stream[:, :-1]], axis=1)


def forward_fill(stream: Floats, keep: Bools, before: Floats) -> Floats:
    """At each frame, the latest entry of `stream` where `keep` held; `before` until there is one."""
    if stream.shape[1] == 1:
        return np.where(keep, stream, before[:, None])
    if keep.all():
        return np.broadcast_to(stream, (*stream.shape[:2], before.shape[1]))
    latest = np.maximum.accumulate(np.where(keep, np.arange(keep.shape[1])[:, None], -1), axis=1)
    held = np.take_along_axis(stream, np.maximum(latest, 0), axis=1)
    return np.where(latest < 0, before[:, None], held)


def decaying_sum(lost: Floats, add: Floats, before: Floats) -> Floats:
    """y[t] = exp(-lost[t]) y[t-1] + add[t], as a cumulative sum."""
    if (frames := add.shape[1]) == 1:
        return np.exp(-lost) * before[:, None] + add
    total = np.cumsum(lost, axis=1)
    if total[:, -1].max() > 500:  # exp would overflow
        first = decaying_sum(lost[:, : frames // 2], add[:, : frames // 2], before)
        return np.concatenate(
            [first, decaying_sum(lost[:, frames // 2 :], add[:, frames // 2 :], first[:, -1])], axis=1
        )
    growth = np.exp(total)
    sums = np.cumsum(add * growth, axis=1)
    sums += before[:, None]
    sums /= growth
    return sums


def in_row_blocks(work: Callable[[Floats], Floats], Z: Floats, width: int) -> Floats:
    """`work` on a few rows at a time, so that its (rows, width) matrices stay in the processor's cache."""
    rows = max(16, (1 << 16) // width)
    return work(Z) if len(Z) <= rows else np.concatenate([work(Z[at : at + rows]) for at in range(0, len(Z), rows)])


def column_sd(X: Floats) -> Floats:
    """Each column's standard deviation; infinite for a constant column, so that dividing by it drops the column."""
    spread = X.std(axis=0)
    return np.where(spread > 1e-10 * np.abs(X).max(axis=0), spread, np.inf)


def evenly(count: int, most: int) -> Ints:
    """At most `most` indices, evenly spread over range(count)."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
