"""Sliding windows in hours: the causal features that a regression sees.

Between two frames a tag is taken to move in a straight line, and before the first frame to have stood at its first
value. So features depend on elapsed time, not on how often the plant was sampled.
"""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, decaying_sum, previous_frame


@dataclass(frozen=True)
class History:
    """Features are age (if `age`), then a block of `tags` columns for: latest values, integrals, averages, lags."""

    tags: int
    integrals: bool = False
    averages_h: tuple[float, ...] = ()
    """Time constants of exponential averages."""
    lags: int = 0
    """Lag j, from 0, is the mean over the `lag_h` hours that ended j lag_h ago."""
    lag_h: float = 1.0
    age: bool = True

    @property
    def blocks(self) -> int:
        return 1 + self.integrals + len(self.averages_h) + self.lags

    @property
    def state_size(self) -> int:
        if self.blocks == 1:
            return 0
        return self.tags * (2 + len(self.averages_h) + (self.lags + 1 if self.lags else 0))

    def advance(self, state: Floats, age: Floats, before: Floats, values: Floats, latest: Floats) -> Floats:
        """Features (vessels, frames, columns). `before` is each frame's forerunner's age, NaN for the first."""
        columns = [age[..., None], latest] if self.age else [latest]
        if self.blocks == 1:
            return np.concatenate(columns, axis=2)
        count = len(self.averages_h)
        memory = state.reshape(len(state), -1, self.tags, copy=True)
        last, integral, averages, knots = memory[:, 0], memory[:, 1], memory[:, 2 : 2 + count], memory[:, 2 + count :]
        if (fresh := np.isnan(before[:, 0])).any():
            first = values[fresh, :1]
            last[fresh], integral[fresh], averages[fresh] = first[:, 0], 0, first
            knots[fresh] = first * self.lag_h * np.arange(1 - knots.shape[1], 1)[:, None]
            before = np.nan_to_num(before)
        elapsed = (age - before)[..., None]
        mean = (values + previous_frame(values, last)) / 2
        running = integral[:, None] + np.cumsum(mean * elapsed, axis=1)
        if self.integrals:
            columns.append(running)
        if count:
            lost = (elapsed / np.array(self.averages_h))[..., None]
            smooth = decaying_sum(lost, -np.expm1(-lost) * mean[:, :, None], averages)
            averages[:] = smooth[:, -1]
            columns.append(smooth.reshape(*age.shape, -1))
        if self.lags:
            streams = zip(knots, age, before[:, 0], running, integral, strict=True)
            columns.append(np.array([self._lagged(*stream) for stream in streams]))
        last[:], integral[:] = values[:, -1], running[:, -1]
        state[:] = memory.reshape(len(state), -1)
        return np.concatenate(columns, axis=2)

    def _lagged(self, knots: Floats, age: Floats, before: float, running: Floats, integral: Floats) -> Floats:
        """One vessel's lags (frames, lags tags). `knots` holds the integral at the last multiples of `lag_h`."""
        steps = np.concatenate([[before], age]) / self.lag_h
        whole = np.floor(steps).astype(np.intp)
        # Each frame needs the lags + 1 knots up to itself: old ones are remembered, new ones lie between two frames.
        wanted, where = np.unique(whole[1:, None] - np.arange(self.lags + 1), return_inverse=True)
        old, new = wanted[wanted <= whole[0]], wanted[wanted > whole[0]]
        after = np.searchsorted(steps, new)
        share = ((new - steps[after - 1]) / (steps[after] - steps[after - 1]))[:, None]
        integrals = np.vstack([integral, running])
        made = integrals[after - 1] * (1 - share) + integrals[after] * share
        recent = np.vstack([knots[old - whole[0] - 1], made])[where]
        knots[:] = recent[-1, ::-1]
        fraction = (steps - whole)[1:, None, None]
        past = recent[:, 1:] * (1 - fraction) + recent[:, :-1] * fraction
        means: Floats = -np.diff(past, axis=1, prepend=running[:, None]) / self.lag_h
        return means.reshape(len(age), -1)
