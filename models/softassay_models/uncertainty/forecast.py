"""Where a batch is heading, from where past batches went that stood as it stands now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtrit

from softassay_models.data.arrays import Floats, evenly
from softassay_models.uncertainty.residuals import COVERAGE, Z90

POINTS, MAX_BATCHES = 101, 100
# The belief that a batch keeps its distance from the others counts as this many batches.
PRIOR_BATCHES = 3


@dataclass(frozen=True)
class Band:
    """A 90 % band over age."""

    time_h: Floats
    value: Floats
    lower: Floats
    upper: Floats

    def columns(self) -> dict[str, Floats]:
        """Return the band as a table, by column name."""
        return {"time_h": self.time_h, "value": self.value, "lower": self.lower, "upper": self.upper}

    def converted(self, scale: float, offset: float) -> Self:
        """Return the band in another unit, in which a value is `value * scale + offset`."""
        value, lower, upper = (curve * scale + offset for curve in (self.value, self.lower, self.upper))
        return replace(self, value=value, lower=lower, upper=upper)


@dataclass(frozen=True)
class ForecastBand(Band):
    """The band of one batch, from its present age to the usual end of a batch."""

    start_value: float
    """Where batches start, on average."""

    def converted(self, scale: float, offset: float) -> Self:
        return replace(super().converted(scale, offset), start_value=self.start_value * scale + offset)

    def reaches(self, target: float) -> tuple[float | None, float | None, float | None]:
        """The earliest, expected and latest age at which it crosses `target`; None if not by its end.

        All three are the present age if it has come past the target from where batches start, and is to stay there.
        """
        if ((self.value - target) * (self.start_value - target) < 0).all():
            return (float(self.time_h[0]),) * 3
        sign = 1 if target >= self.value[0] else -1

        def crossing(curve: Floats) -> float | None:
            short = sign * (target - curve)
            if (short > 0).all():
                return None
            at = int(np.argmax(short <= 0))
            return float(np.interp(0, -short[at - 1 : at + 1], self.time_h[at - 1 : at + 1]) if at else self.time_h[0])

        first, expected, last = map(crossing, (self.upper, self.value, self.lower)[::sign])
        return first, expected, last


@dataclass(frozen=True)
class Forecaster:
    end_h: float
    """A batch's usual length."""
    curves: Floats
    """(batches, POINTS): past batches' assays, joined by straight lines, from 0 to `end_h`."""
    floor: float | None

    @classmethod
    def fit(cls, series: Sequence[tuple[Floats, Floats]], end_h: float, floor: float | None) -> "Forecaster":
        grid = np.linspace(0, end_h, POINTS)
        known = [(ages[ok], values[ok]) for ages, values in series if (ok := ~np.isnan(values)).any()]
        # A batch that ended early would pass for one that stalled.
        lasting = [each for each in known if each[0][-1] >= 0.85 * end_h] or known
        return cls(
            end_h,
            np.array([np.interp(grid, *lasting[index]) for index in evenly(len(lasting), MAX_BATCHES).tolist()]),
            floor,
        )

    @cached_property
    def _start_value(self) -> float:
        return float(self.reference().value[0])

    def _at(self, time_h: Floats) -> Floats:
        return np.array([np.interp(time_h, np.linspace(0, self.end_h, POINTS), curve) for curve in self.curves])

    def _band(self, time_h: Floats, value: Floats, departures: Floats, own_half: Floats | float) -> Band:
        count = len(self.curves)
        # One batch shows no spread at all; a fifth of the value stands in.
        variance = np.square(departures).sum(axis=0) / (count - 1) if count > 1 else np.square(0.2 * value / Z90)
        factor = stdtrit(count - 1, (1 + COVERAGE) / 2) * np.sqrt(1 + 1 / count) if count > 1 else Z90
        half, floor = np.hypot(factor * np.sqrt(variance), own_half), -np.inf if self.floor is None else self.floor
        return Band(time_h, *(np.maximum(edge, floor) for edge in (value, value - half, value + half)))

    def reference(self) -> Band:
        """Where a new batch is expected before anything is known about it."""
        mean = self.curves.mean(axis=0)
        return self._band(np.linspace(0, self.end_h, POINTS), mean, self.curves - mean, 0.0)

    def forecast(self, age_h: float, value: float, half_width: float) -> ForecastBand:
        """From an estimate and half its interval to the usual end of a batch."""
        time_h = np.linspace(age_h, self.end_h, POINTS) if age_h < self.end_h else np.array([age_h])
        past = self._at(time_h)
        mean = past.mean(axis=0)
        departures = past - mean
        now = departures[:, 0]
        prior = PRIOR_BATCHES * (np.mean(now**2) + (half_width / Z90) ** 2) + 1e-300
        carried = (now @ departures + prior) / (now @ now + prior)
        expected = mean + carried * (value - mean[0])
        band = self._band(time_h, expected, departures - np.outer(now, carried), carried * half_width)
        return ForecastBand(band.time_h, band.value, band.lower, band.upper, self._start_value)
