"""Sliding windows, measured in hours: the causal features that a regression is given.

A tag is taken to move in a straight line between two frames, and to have had its first value before the first frame. So
features depend on elapsed time, not on how often the plant was sampled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats, decaying_sum, has_any, previous_frame


@dataclass(frozen=True)
class History:
    """The definition of the features that summarise a batch's past.

    The first column is the age, if `age` is set. Blocks of `tags` columns follow: the latest values, the running
    integrals, one block for each exponential average, and one for each lag.
    """

    tags: int
    integrals: bool = False
    averages_h: tuple[float, ...] = ()
    """Time constants of exponential averages."""
    lags: int = 0
    """Lag j, from 0, is the mean over the `lag_h` hours that ended j lag_h ago."""
    lag_h: float = 1.0
    age: bool = True

    @cached_property
    def blocks(self) -> int:
        """The number of blocks of `tags` columns."""
        return 1 + self.integrals + len(self.averages_h) + self.lags

    @property
    def memory_h(self) -> float:
        """How long a frame goes on affecting the features. An average keeps 5 % of it after three time constants."""
        return np.inf if self.integrals else max(3 * max(self.averages_h, default=0), self.lags * self.lag_h)

    @property
    def state_size(self) -> int:
        if self.blocks == 1:
            return 0
        return self.tags * (2 + len(self.averages_h) + (self.lags + 1 if self.lags else 0))

    def advance(self, state: Floats, age: Floats, before: Floats, values: Floats, latest: Floats) -> Floats:
        """Return the features (vessels, frames, columns) of the next frames, and update `state`.

        `age` and `before` are (vessels, frames); `before` is the age of the frame before, and NaN for a batch's first
        frame. `values` and `latest` are (vessels, frames, tags): the windows use `values`, and the first block is
        `latest`.
        """
        columns = [age[..., None], latest] if self.age else [latest]
        if self.blocks == 1:
            return np.concatenate(columns, axis=2) if self.age else latest
        count = len(self.averages_h)
        memory = state.reshape(len(state), -1, self.tags, copy=True)
        # Each block of the state has one column for each tag.
        last, integral = memory[:, 0], memory[:, 1]
        averages, knots = memory[:, 2 : 2 + count], memory[:, 2 + count :]
        if has_any(starting := np.isnan(before[:, 0])):
            first = values[starting, :1]
            last[starting], integral[starting], averages[starting] = first[:, 0], 0, first
            knots[starting] = first * self.lag_h * np.arange(1 - knots.shape[1], 1)[:, None]
            before = np.nan_to_num(before)
        elapsed = (age - before)[..., None]
        mean = (values + previous_frame(values, last)) / 2
        running = integral[:, None] + (mean * elapsed).cumsum(axis=1)
        if self.integrals:
            columns.append(running)
        if count:
            decay = (elapsed / np.array(self.averages_h))[..., None]
            smooth = decaying_sum(decay, -np.expm1(-decay) * mean[:, :, None], averages)
            averages[:] = smooth[:, -1]
            columns.append(smooth.reshape(*age.shape, -1))
        if self.lags:
            streams = zip(knots, age, before[:, 0], running, integral, strict=True)
            columns.append(np.array([self._lagged(*stream) for stream in streams]))
        last[:], integral[:] = values[:, -1], running[:, -1]
        state[:] = memory.reshape(len(state), -1)
        return np.concatenate(columns, axis=2)

    def _lagged(self, knots: Floats, age: Floats, before: float, running: Floats, integral: Floats) -> Floats:
        """Return one vessel's lags (frames, lags * tags), and update `knots`.

        A mean over a window is the difference of the running integral at its two ends, divided by its length. `knots`
        (lags + 1, tags) holds that integral at the latest multiples of `lag_h`, and it is interpolated between them.
        `running` (frames, tags) is the integral at each new frame, and `integral` (tags,) at the frame before them.
        """
        steps = np.concatenate([[before], age]) / self.lag_h
        whole = np.floor(steps).astype(np.intp)
        # Each frame needs the lags + 1 knots up to itself: old ones are remembered, new ones lie between two frames.
        wanted, where = np.unique(whole[1:, None] - np.arange(self.lags + 1), return_inverse=True)
        old, new = wanted[wanted <= whole[0]], wanted[wanted > whole[0]]
        after = np.searchsorted(steps, new)
        share = ((new - steps[after - 1]) / (steps[after] - steps[after - 1]))[:, None]
        integrals = np.vstack([integral, running])
        new_knots = integrals[after - 1] * (1 - share) + integrals[after] * share
        recent = np.vstack([knots[old - whole[0] - 1], new_knots])[where]
        knots[:] = recent[-1, ::-1]
        fraction = (steps - whole)[1:, None, None]
        past = recent[:, 1:] * (1 - fraction) + recent[:, :-1] * fraction
        means: Floats = -np.diff(past, axis=1, prepend=running[:, None]) / self.lag_h
        return means.reshape(len(age), -1)
