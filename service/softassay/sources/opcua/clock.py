"""A server's timestamps as process time."""

from datetime import datetime

from asyncua import ua

from softassay import times

# The server's clock reaches us up to a sampling and a publishing interval late, so a smaller skew cannot be seen.
TOLERANCE = 5 * times.SECOND
EARLIEST_YEAR = 1990


class ServerClock:
    """Unless the server's clock is trusted, its skew against ours is taken out of every timestamp."""

    def __init__(self, trusted: bool, sampling: int) -> None:
        self.trusted, self.tolerance = trusted, TOLERANCE + 2 * sampling
        self.skew = 0
        self.now: int | None = None
        """The watermark. It never goes back."""

    def tick(self, current_time: datetime) -> None:
        server = times.from_aware(current_time)
        if not self.trusted and abs((skew := server - times.now()) - self.skew) > self.tolerance:
            self.skew = skew if abs(skew) > self.tolerance else 0
        self.now = max(server - self.skew, self.now or 0)

    def stamp(self, value: ua.DataValue, now: int) -> int:
        """When a value took effect: by its source, else by the server, else on receipt."""
        for moment in (value.SourceTimestamp, value.ServerTimestamp):
            if moment is not None and moment.year >= EARLIEST_YEAR:
                time = times.from_aware(moment) - self.skew
                if self.trusted or time <= now + self.tolerance:
                    return time
        return now
