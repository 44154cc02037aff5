"""Noticing that a vessel has frames or readings in the future, because this computer's clock is or was wrong."""

from softassay.common import times
from softassay.common.errors import UserError
from softassay.config.plant import Plant

# How far a pushing program's clock may be ahead of ours.
MAX_AHEAD = 5 * times.MINUTE
# A time service makes smaller corrections than this all the time.
TOLERANCE = 5 * times.SECOND
CURE = "Put the clock right or, if it is right now, set those frames aside with POST /api/v1/frames/set-aside"


class ClockWentBack(UserError):
    """A vessel has frames or readings that are later than the clock."""


class ClockWatch:
    """Compares vessels' newest readings with the clock."""

    def __init__(self, plant: Plant) -> None:
        self._plant, self._latest = plant, times.now()

    def horizon(self) -> int:
        """Return the latest time that a reading can have.

        A small step back would hide within MAX_AHEAD, so nothing may be ahead until the clock has made up for it.
        """
        now = times.now()
        if TOLERANCE < self._latest - now < 2 * MAX_AHEAD:
            return now + TOLERANCE
        self._latest = now
        return now + MAX_AHEAD

    def error(self, vessel: str, newest: int | None, horizon: int) -> ClockWentBack | None:
        """Return what is wrong with a vessel whose newest frame or reading has the time `newest`, if anything is."""
        if newest is None or newest <= horizon or self._plant.source_of(vessel).trust_clock:
            return None
        until = times.show(newest, self._plant.timezone)
        return ClockWentBack(f"there are readings until {until}, which is in the future. {CURE}")
