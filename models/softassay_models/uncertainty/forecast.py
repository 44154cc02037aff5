"""Forecasts of the rest of a batch, from how past batches went on from a similar value at the same age."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtrit

from softassay_models.data.arrays import Floats, evenly
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.uncertainty.residuals import COVERAGE, Z90

POINTS, MAX_BATCHES = 101, 100
# The prior assumption that a batch keeps its distance from the mean has the weight of this many batches.
PRIOR_BATCHES = 3


@dataclass(frozen=True)
class Band:
    """A value and its 90 % interval over age. All arrays are (points,)."""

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
        """Return the earliest, expected and latest age at which the batch reaches `target`.

        An age is None if it lies beyond the band's end. All three are the present age if the batch has already passed
        the target, as seen from where batches start, and is expected to stay past it.
        """
        if ((self.value - target) * (self.start_value - target) < 0).all():
            return (float(self.time_h[0]),) * 3
        sign = 1 if target >= self.value[0] else -1

        def crossing(curve: Floats) -> float | None:
            remaining = sign * (target - curve)
            if (remaining > 0).all():
                return None
            first = int(np.argmax(remaining <= 0))
            if first == 0:
                return float(self.time_h[0])
            around = slice(first - 1, first + 1)
            return float(np.interp(0, -remaining[around], self.time_h[around]))

        leading, trailing = (self.upper, self.lower) if sign > 0 else (self.lower, self.upper)
        return crossing(leading), crossing(self.value), crossing(trailing)


@dataclass(frozen=True)
class Forecaster:
    """Forecasts one analyte from the assays of past batches."""

    end_h: float
    """A batch's usual length."""
    curves: Floats
    """(batches, POINTS): past batches' assays, joined by straight lines, from 0 to `end_h`."""
    floor: float | None
    """The lowest possible value; None for an analyte that can be negative."""

    @classmethod
    def fit(cls, batches: Sequence[Batch], analyte: int, name: str, floor: float | None) -> "Forecaster":
        """Learn from past batches' assays of the analyte with the index `analyte` and the name `name`."""
        series, end_h = [(batch.assay_time_h, batch.assays[:, analyte]) for batch in batches], usual_length_h(batches)
        grid = np.linspace(0, end_h, POINTS)
        known = [(ages[ok], values[ok]) for ages, values in series if (ok := ~np.isnan(values)).any()]
        # A batch that ended early would look like one that stalled.
        complete = [each for each in known if each[0][-1] >= 0.85 * end_h] or known
        chosen = evenly(len(complete), MAX_BATCHES).tolist()
        return cls(end_h, np.array([np.interp(grid, *complete[index]) for index in chosen]), floor)

    @cached_property
    def _start_value(self) -> float:
        return float(self.reference().value[0])

    @cached_property
    def largest(self) -> float:
        """The largest size of a past assay."""
        return float(np.abs(self.curves).max())

    def curves_at(self, time_h: Floats) -> Floats:
        """Return the past batches' assays (batches, ages), interpolated at some ages."""
        return np.array([np.interp(time_h, np.linspace(0, self.end_h, POINTS), curve) for curve in self.curves])

    def mean_at(self, time_h: float) -> float:
        """Return the mean of the past batches' assays at an age."""
        return float(np.interp(time_h, np.linspace(0, self.end_h, POINTS), self.curves.mean(axis=0)))

    def _band(self, time_h: Floats, value: Floats, departures: Floats, estimate_half_width: Floats | float) -> Band:
        """Put Student's prediction interval around `value`, from past batches' `departures` (batches, points)."""
        count = len(self.curves)
        if count > 1:
            variance = np.square(departures).sum(axis=0) / (count - 1)
            factor = stdtrit(count - 1, (1 + COVERAGE) / 2) * np.sqrt(1 + 1 / count)
        else:
            # One batch shows no spread, so the half-width is taken to be a fifth of the value.
            variance, factor = np.square(0.2 * value / Z90), Z90
        half_width = np.hypot(factor * np.sqrt(variance), estimate_half_width)
        floor = -np.inf if self.floor is None else self.floor
        return Band(time_h, *(np.maximum(curve, floor) for curve in (value, value - half_width, value + half_width)))

    def reference(self) -> Band:
        """Return the band in which a new batch is expected, before anything is known about it."""
        mean = self.curves.mean(axis=0)
        return self._band(np.linspace(0, self.end_h, POINTS), mean, self.curves - mean, 0.0)

    def forecast(self, age_h: float, value: float, half_width: float) -> ForecastBand:
        """Forecast from an estimate, and the half-width of its interval, to the usual end of a batch.

        Past batches' departures from their mean at each later age, d(t), are regressed on their departures now, d(0).
        The slope is shrunk towards 1:

            slope(t) = (Σ d(0) d(t) + prior) / (Σ d(0)² + prior)
            forecast(t) = mean(t) + slope(t) (value - mean(0))
        """
        time_h = np.linspace(age_h, self.end_h, POINTS) if age_h < self.end_h else np.array([age_h])
        past = self.curves_at(time_h)
        mean = past.mean(axis=0)
        departures = past - mean
        now = departures[:, 0]
        prior = PRIOR_BATCHES * (np.mean(now**2) + (half_width / Z90) ** 2) + 1e-300
        slope = (now @ departures + prior) / (now @ now + prior)
        expected = mean + slope * (value - mean[0])
        band = self._band(time_h, expected, departures - np.outer(now, slope), slope * half_width)
        return ForecastBand(band.time_h, band.value, band.lower, band.upper, self._start_value)
