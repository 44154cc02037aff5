"""The geometry of a report's charts. They are plain SVG, which needs no script and prints sharply."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.uncertainty.bands import Band

LEFT, RIGHT, TOP, BOTTOM = 46, 10, 6, 20
# The distances between ticks that an axis aims at.
X_SPACING, Y_SPACING = 70, 38


def _tick_step(span: float, count: float) -> float:
    """Return a step of 1, 2 or 5 times a power of ten that divides a span into about `count` parts."""
    power = 10.0 ** math.floor(math.log10(span / count))
    return min((power * factor for factor in (1, 2, 5, 10)), key=lambda step: abs(math.log(span / count / step)))


def _ticks(low: float, high: float, count: float) -> list[float]:
    step = _tick_step(high - low, count)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


def _stretches(values: Floats) -> list[slice]:
    """Return the runs of rows that have a value."""
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


@dataclass(frozen=True)
class Chart:
    """Maps ages or channels from `start` to `end`, and values from `low` to `high`, onto a drawing."""

    width: int
    height: int
    end: float
    low: float
    high: float
    start: float = 0

    @classmethod
    def fitting(cls, width: int, height: int, end: float, curves: Iterable[Floats], start: float = 0) -> "Chart":
        values = np.concatenate([np.empty(0), *curves])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        is_flat = high - low <= 1e-5 * abs(high)
        margin = 0.05 * ((abs(high) or 1) if is_flat else high - low)
        return cls(width, height, end if end > start else start + 1, low - margin, high + margin, start)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The left, top, width and height of the area inside the axes."""
        return LEFT, TOP, self.width - LEFT - RIGHT, self.height - TOP - BOTTOM

    def x(self, place: float) -> float:
        return round(LEFT + (place - self.start) / (self.end - self.start) * self.box[2], 1)

    def y(self, value: float) -> float:
        return round(TOP + (self.high - value) / (self.high - self.low) * self.box[3], 1)

    def x_ticks(self) -> list[tuple[float, str]]:
        return [(self.x(age), f"{age:g}") for age in _ticks(self.start, self.end, self.box[2] / X_SPACING)]

    def y_ticks(self) -> list[tuple[float, str]]:
        count = max(self.box[3] / Y_SPACING, 3)
        return [(self.y(value), f"{value:.6g}") for value in _ticks(self.low, self.high, count)]

    def _points(self, time_h: Floats, values: Floats) -> str:
        pairs = zip(time_h.tolist(), values.tolist(), strict=True)
        return " ".join(f"{self.x(age):g},{self.y(value):g}" for age, value in pairs)

    def line(self, time_h: Floats, values: Floats) -> str:
        """Return the path of a curve, which is open where it has no value. The h0 makes a lone point a dot."""
        return "".join(f"M{self._points(time_h[rows], values[rows])}h0" for rows in _stretches(values))

    def area(self, band: Band) -> str:
        """Return the path around a band's interval."""
        return "".join(
            f"M{self._points(band.time_h[rows], band.lower[rows])} "
            f"{self._points(band.time_h[rows][::-1], band.upper[rows][::-1])}Z"
            for rows in _stretches(band.upper - band.lower)
        )


def cut_at(band: Band, end_h: float) -> Band:
    """Return a band up to an age, with a point at that age if it reaches so far."""
    time_h = np.unique(np.minimum(band.time_h, end_h))
    return Band(time_h, *(np.interp(time_h, band.time_h, curve) for curve in (band.value, band.lower, band.upper)))
