"""One tag's value between its readings."""

import math
from dataclasses import dataclass, field
from typing import Any

from softassay.config.vessels import Tag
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
    totaliser: Totaliser = field(init=False)
    area: float = 0.0
    span: int = 0
    summed_to: int = NEVER
    worst: int = GOOD

    def __post_init__(self) -> None:
        self.totaliser = Totaliser(self.tag.rollover)

    def set(self, at: int, value: float | None, status: int, opened: int) -> None:
        """Take a reading at the time `at`, in the frame that began at `opened`."""
        if self.tag.kind == "rate":
            self._sum_to(max(at, opened), opened)
        if value is None or status == BAD:
            self.value, self.status = math.nan, BAD
        else:
            self.value, self.status = self.totaliser.unwrap(value) if self.tag.kind == "total" else value, status

    def _sum_to(self, at: int, opened: int) -> None:
        """Add the held value, up to the time `at`, to a rate's time-weighted mean."""
        if self.status != BAD and (span := at - max(self.summed_to, opened)) > 0:
            self.area += self.value * span
            self.span += span
            self.worst = max(self.worst, self.status)
        self.summed_to = at

    def close(self, opened: int, end: int) -> tuple[float, int]:
        """The tag's value and status for the frame from `opened` to `end`."""
        if self.tag.kind != "rate":
            return self.value, self.status
        self._sum_to(end, opened)
        mean = self.area / self.span if self.span and self.status != BAD else self.value
        status = max(self.worst, self.status)
        self.area, self.span, self.worst = 0.0, 0, GOOD
        return mean, status

    def save_state(self) -> list[Any]:
        """Return what `load_state` needs to go on from the last frame, as JSON values."""
        value = None if self.status == BAD else self.value
        return [self.tag.unit, value, self.status, self.stamp, self.totaliser.last_count, self.totaliser.carried]

    def load_state(self, saved: list[Any]) -> None:
        """Go on from what `save_state` gave. A tag whose unit has changed starts without a value."""
        if saved[0] == self.tag.unit:
            _, value, self.status, self.stamp, self.totaliser.last_count, self.totaliser.carried = saved
            self.value = math.nan if value is None else value
