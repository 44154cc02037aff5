"""How often a vessel's readings usually come, and so how long a silence is still normal."""

from dataclasses import dataclass

from softassay.common.times import MINUTE, SECOND

# It holds until a rhythm is known. Only pushes that are regularly slow get a longer one.
DEFAULT_TIMEOUT = 15 * MINUTE
# A silence shorter than this may be the network's, however fast the pushes are.
MIN_TIMEOUT = 20 * SECOND
# A timeout is this many usual pauses, so that one missed push is no outage.
MARGIN = 3
# Requests that follow each other faster than this count as one push.
SAME_PUSH = SECOND // 2
PAUSES_KEPT, PAUSES_TO_SHORTEN = 100, 8
# An interval is regular if at least TIMES_FOR_REGULAR of the RECENT ones were as long.
RECENT, TIMES_FOR_REGULAR = 12, 3


def _regular(intervals: list[int]) -> int:
    recent = sorted(intervals[-RECENT:])
    return recent[-TIMES_FOR_REGULAR] if len(recent) >= TIMES_FOR_REGULAR else 0


@dataclass(frozen=True)
class Rhythm:
    """What has been learnt from a vessel's live pushes."""

    arrived_at: int
    """When the last push arrived, on our clock."""
    pauses: list[int]
    """The times between the arrivals of the last pushes, oldest first."""
    spacings: list[int]
    """For each recent push, the time from the newest earlier reading to its own first one."""

    def after_push(self, arrived_at: int, spacing: int) -> "Rhythm":
        pause = arrived_at - self.arrived_at
        if pause < 0:  # Our clock was set back.
            return Rhythm(arrived_at, self.pauses, self.spacings)
        if pause < SAME_PUSH:
            return self
        return Rhythm(arrived_at, [*self.pauses, pause][-PAUSES_KEPT:], [*self.spacings, spacing][-RECENT:])

    @property
    def timeout(self) -> int:
        """How long after a push the vessel counts as silent.

        The second longest pause counts as usual. So the pauses between bursts do, and a single outage does not.
        """
        usual = DEFAULT_TIMEOUT
        if len(self.pauses) >= PAUSES_TO_SHORTEN:
            usual = min(DEFAULT_TIMEOUT, MARGIN * sorted(self.pauses)[-2])
        return max(MIN_TIMEOUT, usual, MARGIN * _regular(self.pauses))

    @property
    def longest_hold(self) -> int:
        """How far apart two readings may be without a gap in the frames between them."""
        return max(DEFAULT_TIMEOUT, MARGIN * _regular(self.spacings))


def longest_hold(configured: int | None, rhythm: Rhythm | None) -> int:
    """Return how long a pushed value holds. A timeout in plant.toml outranks what was learnt."""
    return configured or (rhythm.longest_hold if rhythm else DEFAULT_TIMEOUT)
