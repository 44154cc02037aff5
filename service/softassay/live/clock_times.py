"""Names the moments of a live batch by the plant's clock, for the reasons of its estimates."""

from datetime import tzinfo
from typing import NamedTuple

from softassay.common.times import HOUR, to_datetime


class BatchClock(NamedTuple):
    """Turns the ages of one batch into clock times."""

    started_at: int
    zone: tzinfo

    def moment(self, then_h: float, now_h: float) -> str:
        """Return the time at the age `then_h`, as "14:02", with its date if that is not the date at the age `now_h`.

        It does not read the wall clock, so a replay gives the text that was stored.
        """
        then, now = (to_datetime(self.started_at + round(age * HOUR), self.zone) for age in (then_h, now_h))
        return f"{then:%H:%M}" if then.date() == now.date() else f"{then:%Y-%m-%d %H:%M}"
