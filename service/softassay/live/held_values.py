"""One tag's value between its readings."""

import math
from dataclasses import dataclass, field
from typing import Any

from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.config.vessels import Tag
from softassay.preparation.ranges import SMALLEST_EXCLUDED, Range
from softassay.preparation.totalisers import Totaliser
from softassay_models.data.estimates import Quality

GOOD, UNCERTAIN, BAD = (int(quality) for quality in Quality)
NEVER = -(2**62)


@dataclass(slots=True)
class HeldValue:
    """One tag's value, which holds until it changes, goes bad or its link dies."""

    tag: Tag
    value: float = math.nan
    status: int = BAD
    stamp: int = NEVER
    range: Range = field(init=False)
    low: float = field(init=False)
    high: float = field(init=False)
    """The range admits every reading between `low` and `high`, which is quick to test."""
    kind: str = field(init=False)
    totaliser: Totaliser = field(init=False)
    area: float = 0.0
    span: int = 0
    summed_to: int = NEVER
    worst: int = GOOD

    def __post_init__(self) -> None:
        self.range, self.totaliser = Range(*self.tag.range or ()), Totaliser(self.tag.rollover)
        self.low, self.high = max(self.range.low, -SMALLEST_EXCLUDED), min(self.range.high, SMALLEST_EXCLUDED)
        self.kind = self.tag.kind

    def set(self, at: int, value: float | None, status: int, opened: int) -> None:
        """Take a reading at the time `at`, in the frame that began at `opened`. An impossible one is missing."""
        if self.kind == "rate":
            self._sum_to(max(at, opened), opened)
        if value is None or status == BAD or not (self.low < value < self.high or self.range.admits(value)):
            self.value, self.status = math.nan, BAD
        elif self.kind == "total":
            self.value = self.totaliser.unwrap(value)
            self.status = BAD if math.isnan(self.value) else status
        else:
            self.value, self.status = value, status

    def _sum_to(self, at: int, opened: int) -> None:
        """Add the held value, up to the time `at`, to a rate's time-weighted mean."""
        if self.status != BAD and (span := at - max(self.summed_to, opened)) > 0:
            self.area += self.value * span
            self.span += span
            self.worst = max(self.worst, self.status)
        self.summed_to = at

    def close(self, opened: int, end: int) -> tuple[float, int]:
        """The tag's value and status for the frame from `opened` to `end`."""
        if self.kind == "level":
            return self.value, self.status
        if self.kind == "total":
            total, uncertain = self.totaliser.close_frame(self.value)
            if math.isnan(total):
                return total, BAD
            return total, UNCERTAIN if uncertain else self.status
        self._sum_to(end, opened)
        mean = self.area / self.span if self.span and self.status != BAD else self.value
        status = max(self.worst, self.status)
        self.area, self.span, self.worst = 0.0, 0, GOOD
        return mean, status

    def save_state(self) -> list[Any]:
        """Return what `load_state` needs to go on from the last frame, as JSON values."""
        value = None if self.status == BAD else self.value
        saved = [self.tag.unit, value, self.status, self.stamp]
        if self.kind == "total":
            # JSON has no NaN and no infinity, so those are saved as text.
            saved += [number if math.isfinite(number) else str(number) for number in self.totaliser.save()]
        return saved

    def load_state(self, saved: list[Any]) -> None:
        """Go on from what `save_state` gave, even if the tag's unit, kind or range has changed since.

        A tag whose old unit cannot be converted starts without a value.
        """
        unit, value, status, stamp, *counts = saved
        try:
            scale, offset = linear(unit, self.tag.unit)
        except UserError:
            return
        # Earlier releases saved two counts for every tag, of which the first was None unless it was a totaliser.
        if counts and counts[0] is not None:
            numbers = [float(each) for each in counts]
            self.totaliser.load(numbers, scale)
            # The saved value was the total. The reading behind it is the last count.
            value = numbers[0]
        self.stamp = stamp
        self.set(NEVER, None if value is None else value * scale + offset, status, NEVER)
