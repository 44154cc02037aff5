"""The points from which a rate is computed: a fixed number of past frames, spread over its window."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, previous_frame
from softassay_models.features.signals import opens_step

# The first frame in each of this many steps of a window is kept. So a rate hardly depends on how often frames come.
STEPS = 8
KEPT = STEPS + 1


def _weights(age: Floats, start: Floats) -> Floats:
    """Return the weights (frames, points - 1) with which the changes between points add up to a slope per hour.

    They follow a parabola from `start` to the last point, as those of a least-squares line do.
    """
    span = np.maximum(age[:, -1] - start, 1e-9)
    position = ((age - start[:, None]) / span[:, None]).clip(0, 1)
    weights: Floats = np.diff(position**2 * (3 - 2 * position), axis=1) / np.maximum(np.diff(age, axis=1), 1e-9)
    return weights


@dataclass(frozen=True)
class Window:
    """For each of some frames, the points before it. The frame itself is the last point."""

    age: Floats
    """(frames, points)"""
    weights: Floats
    recent_weights: Floats
    """Both are (frames, points - 1): for the slope over the whole window, and over its later half."""
    is_filled: Bools
    """(frames,): whether there are enough points for a rate."""

    @classmethod
    def over(cls, age: Floats, usable: Bools, window_h: float, gap_h: float) -> "Window":
        """Lay a window over points (frames, points). It reaches back neither past an unusable one nor past a gap."""
        joined = usable[:, 1:] & usable[:, :-1] & (np.diff(age, axis=1) <= max(gap_h, 2 * window_h / STEPS))
        intervals = np.logical_and.accumulate(joined[:, ::-1], axis=1).sum(axis=1)
        now, earliest = age[:, -1], age[np.arange(len(age)), -1 - intervals]
        age = np.fmax(age, earliest[:, None])
        # However rare the frames are, a window holds two intervals between them.
        start = np.maximum(np.minimum(now - window_h, age[:, -3]), earliest)
        is_filled = (intervals >= 2) & (now - start >= window_h / 2 - 1e-9)
        return cls(age, _weights(age, start), _weights(age, (start + now) / 2), is_filled)


class KeptFrames:
    """The last frames that opened a step, each as a row that begins with its age."""

    def __init__(self, window_h: float, columns: int) -> None:
        self.step_h = window_h / STEPS
        self.rows = np.full((KEPT, columns), np.nan)
        self.last_h = np.full(1, np.nan)
        """The age of the last frame."""

    def before(self, age: Floats) -> Floats:
        """Return the age of the frame before each of the next frames."""
        before: Floats = previous_frame(age[None], self.last_h)[0]
        return before

    def keeps(self, age: Floats) -> Bools:
        """Return which of the next frames will be kept."""
        # An age in hours may lie a rounding error short of the multiple of a step that it stands for.
        return opens_step(age + 1e-9, self.before(age) + 1e-9, self.step_h)

    def advance(self, rows: Floats) -> Floats:
        """Take in the rows of the next frames, and return the points (frames, KEPT + 1, columns) of each."""
        keeps = self.keeps(rows[:, 0])
        kept = np.concatenate([self.rows, rows[keeps]])
        kept_before: Ints = np.cumsum(keeps) - keeps
        self.rows, self.last_h = kept[-KEPT:].copy(), rows[-1, :1].copy()
        return np.concatenate([kept[kept_before[:, None] + np.arange(KEPT)], rows[:, None]], axis=1)
