"""Turning a server's timestamps into process time. A tick is one published value of the server's CurrentTime."""

import time
from datetime import datetime

from asyncua import ua

from softassay.common import times
from softassay.common.errors import UserError
from softassay.live.clock_watch import CURE
from softassay.sources.opcua.session import CURRENT_TIME, Session

# If a tick is off by more than this, beyond the delay that the server's intervals explain, the skew is measured again.
TOLERANCE = 5 * times.SECOND
MIN_SKEW = times.SECOND
SLOWEST_ANSWER_S, REMEASURE_S, TRIES = 1.0, 60.0, 5
EARLIEST = 631_152_000_000
"""The start of 1990. An earlier timestamp counts as missing."""
STATE = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_State))


def state_problem(state: ua.DataValue) -> str | None:
    """Say what is wrong if the server reports a state other than Running."""
    shown = state.to_python()
    if not isinstance(shown, int) or shown == ua.ServerState.Running:
        return None
    name = next((each.name for each in ua.ServerState if each == shown), shown)
    return f"the server's state is {name}, and its values count only while it is Running"


class ServerClock:
    """The process time of one source.

    The skew is the server's clock minus this computer's. It is subtracted from every timestamp, unless the server's
    clock is trusted.
    """

    def __init__(self, trusted: bool) -> None:
        self.trusted = trusted
        self.skew = 0
        self.now = 0
        """The watermark. It never goes back."""
        self.tick_delay = 0
        """How old a tick can be on arrival: the server's intervals for sampling its clock and for publishing."""
        self._measure_at = 0.0
        self._local_offset: int | None = None
        """This computer's clock minus the monotonic clock. It changes only when the computer's clock is set."""

    async def join(self, session: Session, settled: int) -> None:
        """Set the clock at the start of a session. Frames up to the time `settled` exist already."""
        self._local_offset, self.now = None, 0
        await self.measure(session)
        self.check_not_before(settled)
        self.now = max(self.now, settled)

    def check_not_before(self, settled: int) -> None:
        """Raise UserError if the process time is earlier than frames that exist."""
        if self.now < settled - TOLERANCE:
            whose = "the server's" if self.trusted else "this computer's"
            raise UserError(
                f"{whose} clock has gone back; there are frames until {times.show(settled)} already. {CURE}"
            )

    @property
    def needs_measuring(self) -> bool:
        return time.monotonic() >= self._measure_at

    async def measure(self, session: Session) -> None:
        """Measure the skew by reading CurrentTime. A tick will not do, because it may have waited in a queue.

        Raises UserError if the server is not running.
        """
        for _ in range(TRIES):
            began = time.monotonic()
            current_time, state = await session.read([CURRENT_TIME, STATE])
            if (took := time.monotonic() - began) < SLOWEST_ANSWER_S:
                break
        if problem := state_problem(state):
            raise UserError(problem)
        if not isinstance(shown := current_time.to_python(), datetime):
            raise UserError("the server does not report its current time")
        self._check_local_clock()
        server, self._measure_at = times.from_aware(shown), time.monotonic() + REMEASURE_S
        skew = server - times.now() + round(took * times.SECOND / 2)
        if not self.trusted and abs(skew - self.skew) > MIN_SKEW + took * times.SECOND:
            self.skew = skew if abs(skew) > MIN_SKEW else 0
        self.now = self.now or server - self.skew

    def _check_local_clock(self) -> None:
        before, self._local_offset = self._local_offset, times.now() - round(time.monotonic() * times.SECOND)
        if not self.trusted and before is not None and abs(self._local_offset - before) > TOLERANCE:
            # The session ends, so the jump becomes a gap and not a stretch of held values.
            raise UserError(f"this computer's clock was moved by {(self._local_offset - before) / times.SECOND:+.0f} s")

    def tick(self, current_time: datetime) -> bool:
        """Advance the watermark. If the tick is implausible, return False and have the skew measured again."""
        shown = times.from_aware(current_time) - self.skew
        is_timely = self.trusted or -TOLERANCE <= times.now() - shown <= TOLERANCE + self.tick_delay
        if shown < self.now - TOLERANCE or not is_timely:
            self._measure_at = 0.0
            return False
        self.now = max(shown, self.now)
        return True

    def latest(self, sent: datetime | None = None) -> int:
        """Return the latest process time at which an answer that has just come was sent.

        `sent` is what the server says of that. It counts if it is plausible, since the answer may have waited for us.
        """
        if self.trusted:
            return self.now
        received, claimed = max(times.now(), self.now), self._process_time(sent)
        return claimed if claimed is not None and self.now <= claimed <= received + TOLERANCE else received

    def timestamps(self, value: ua.DataValue) -> tuple[int | None, int | None]:
        """Return a value's source and server timestamps without the skew. One that is missing is None."""
        return self._process_time(value.SourceTimestamp), self._process_time(value.ServerTimestamp)

    def _process_time(self, moment: datetime | None) -> int | None:
        time = 0 if moment is None else times.from_aware(moment)
        return time - self.skew if time >= EARLIEST else None
