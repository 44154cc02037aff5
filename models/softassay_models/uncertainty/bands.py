"""A value with its interval over batch age: the form of a forecast, and of the training batches' reference."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import Quality


class Doubt(NamedTuple):
    """A reason why a forecast is not good from some age on."""

    from_h: float
    quality: Quality
    reason: str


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
    """The forecast of one batch, from its present age on. A bad forecast has no points."""

    start_value: float
    """Where batches start, on average."""
    doubts: tuple[Doubt, ...] = ()

    @classmethod
    def bad(cls, reason: str) -> "ForecastBand":
        """Return a forecast without points, for a batch that has no estimate to start from."""
        empty = np.empty(0)
        return cls(empty, empty, empty, empty, start_value=np.nan, doubts=(Doubt(-np.inf, Quality.BAD, reason),))

    def quality(self, until_h: float = np.inf) -> tuple[Quality, str]:
        """Return the quality of the forecast up to an age, and the reason if it is not good."""
        doubts = [doubt for doubt in self.doubts if doubt.from_h <= until_h]
        worst = max((doubt.quality for doubt in doubts), default=Quality.GOOD)
        return worst, "; ".join(doubt.reason for doubt in doubts)

    def converted(self, scale: float, offset: float) -> Self:
        return replace(super().converted(scale, offset), start_value=self.start_value * scale + offset)

    def reaches(self, target: float) -> tuple[float | None, float | None, float | None]:
        """Return the earliest, expected and latest age at which the batch reaches `target`.

        An age is None if it lies beyond the band's end. All three are the present age if the batch has already passed
        the target, as seen from where batches start, and is expected to stay past it.
        """
        if not len(self.time_h):
            return None, None, None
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
