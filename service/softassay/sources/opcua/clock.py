"""A server's timestamps as process time."""

import time
from datetime import datetime

from asyncua import ua

from softassay.common import times
from softassay.common.errors import UserError
from softassay.sources.opcua.session import CURRENT_TIME, Session

# A tick reaches us up to two publishing intervals late. One that is further off than this has the skew measured again.
TOLERANCE = 5 * times.SECOND
SMALLEST_SKEW = times.SECOND
SLOWEST_ANSWER_S, REMEASURE_S, TRIES = 1.0, 60.0, 5
EARLIEST = 631_152_000_000
"""1990. An earlier timestamp stands for none."""


class ServerClock:
    """Unless the server's clock is trusted, its skew against ours is taken out of every timestamp."""

    def __init__(self, trusted: bool) -> None:
        self.trusted = trusted
        self.skew = 0
        self.now = 0
        """The watermark. It never goes back."""
        self._due = 0.0
        self._ours: int | None = None
        """Our clock less the monotonic one, which changes only when ours is set."""

    async def join(self, session: Session, settled: int) -> None:
        """Start a session. Frames up to the time `settled` exist already."""
        self._ours, self.now = None, 0
        await self.measure(session)
        if self.now < settled - TOLERANCE:
            whose = "the server's" if self.trusted else "this computer's"
            raise UserError(f"{whose} clock has gone back; there are frames until {times.show(settled)} already")
        self.now = max(self.now, settled)

    @property
    def needs_measuring(self) -> bool:
        return time.monotonic() >= self._due

    async def measure(self, session: Session) -> None:
        """By a read, whose age is known. A tick may have waited in a queue."""
        for _ in range(TRIES):
            began = time.monotonic()
            shown = (await session.read([CURRENT_TIME]))[0].to_python()
            if (took := time.monotonic() - began) < SLOWEST_ANSWER_S:
                break
        if not isinstance(shown, datetime):
            raise UserError("the server does not tell its time")
        self._check_ours()
        server, self._due = times.from_aware(shown), time.monotonic() + REMEASURE_S
        skew = server - times.now() + round(took * times.SECOND / 2)
        if not self.trusted and abs(skew - self.skew) > SMALLEST_SKEW + took * times.SECOND:
            self.skew = skew if abs(skew) > SMALLEST_SKEW else 0
        self.now = self.now or server - self.skew

    def _check_ours(self) -> None:
        before, self._ours = self._ours, times.now() - round(time.monotonic() * times.SECOND)
        if not self.trusted and before is not None and abs(self._ours - before) > TOLERANCE:
            # The session ends, and so the leap becomes a gap and not a stretch of held values.
            raise UserError(f"this computer's clock was moved by {(self._ours - before) / times.SECOND:+.0f} s")

    def tick(self, current_time: datetime) -> bool:
        """Whether the tick could be believed."""
        shown = times.from_aware(current_time) - self.skew
        if shown < self.now - TOLERANCE or not (self.trusted or abs(shown - times.now()) <= TOLERANCE):
            self._due = 0.0
            return False
        self.now = max(shown, self.now)
        return True

    def stamp(self, value: ua.DataValue) -> int | None:
        """When a value took effect: by its source, else by the server. None if neither time is plausible."""
        for moment in (value.SourceTimestamp, value.ServerTimestamp):
            time = 0 if moment is None else times.from_aware(moment)
            if time >= EARLIEST and (time - self.skew <= self.now + TOLERANCE or self.trusted):
                return time - self.skew
        return None
