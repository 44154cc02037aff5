"""Following a totaliser's readings across resets and rollovers, and telling those from dropouts and spikes.

A fall to under half is taken for a reset at once, which holds the total where it was. If the count then leaps back, the
fall was a dropout and the reset is undone. A fall that only ends a spike is no reset in the first place.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from softassay.preparation.ranges import ANY_READING

# A totaliser that falls below this share of its last value was reset; a smaller fall is noise.
RESET_SHARE = 0.5
# A fall by more than this share of the rollover value is a rollover, and not a reset.
ROLLOVER_SHARE = 0.9
# Two counts that differ by less than this share are at the same level.
SAME_SHARE = 0.01
# A leap was a dose once the count has gone on by this share of it.
COUNTED_ON_SHARE = 0.1
# A leap or a fall that has lasted for no more than this many frames is brief.
BRIEF_FRAMES = 10
# A zero is no longer doubted after this many frames, so that a reset at harvest does not affect the next batch.
MAX_DOUBTED_FRAMES = 1000
# A reset is this many times as large as the falls that noise has lately caused.
NOISE_FACTOR = 25
# The share of the noise that is remembered after each change of the count.
NOISE_MEMORY = 0.95
# Noise falls again after at most this many rises, whereas a reset or the end of a spike is one fall alone.
MAX_RISES_IN_NOISE = 3
# A count that starts at zero may be noise until it has risen this many times more than it has fallen.
RISES_TO_SHOW_NOISE = 6
# Registers show these numbers in place of a count. A totaliser may pass through one, but does not leap to it.
FULL_SCALE_CODES = frozenset({9999, 99999, 999999, 2**15 - 1, -(2**15), 2**16 - 1, 2**31 - 1, -(2**31), 2**32 - 1})


def is_reset(previous: Any, count: Any) -> Any:
    """Whether the count fell as far as it does at a reset. It takes numbers or arrays."""
    return (previous > 0) & (count < RESET_SHARE * previous)


@dataclass(slots=True)
class Unwrapper:
    """Turns a totaliser's readings, in the order of time, into its total. Each field is a number, or NaN for none.

    A repeated reading changes nothing, so a source that sends only changes gives the same totals as a file.
    """

    AMOUNTS: ClassVar = (
        *("last_count", "carried", "leapt_from", "leapt_to", "fell_from", "carried_before_fall", "late_return_limit"),
        *("noise", "last_fall"),
    )
    """The fields that are in the tag's unit."""

    last_count: float = math.nan
    carried: float = 0.0
    """What it had counted before its resets."""
    leapt_from: float = math.nan
    """The count before it more than doubled in one step, while that may still prove to be a spike."""
    leapt_to: float = math.nan
    fell_from: float = math.nan
    """The count before the last reset, while that may still prove to be a dropout."""
    carried_before_fall: float = 0.0
    late_return_limit: float = 0.0
    """After a fall that was not brief, a count from this one up is a dose after a reset, and no return."""
    frames_since_event: float = 0
    """The frames that have closed since the last leap or reset."""
    noise: float = 0.0
    last_fall: float = 0.0
    rises_since_fall: float = 0
    rises_awaited: float = 0
    """The rises that are still needed to show the noise."""

    def unwrap(self, count: float, rollover: float | None, pace: float) -> float:
        """The total at one more reading, or NaN if it is no count. `pace` is the last frame's rise of the total."""
        if count != self.last_count:
            is_code = count in FULL_SCALE_CODES and not math.isclose(count, self.last_count, rel_tol=SAME_SHARE)
            if is_code or not ANY_READING.admits(count):
                return math.nan
            if count > self.last_count:
                self._rise(count)
            elif count < self.last_count:
                self._fall(count, rollover, counting=pace > NOISE_FACTOR * self.noise)
            elif count == 0:  # The first reading.
                self.rises_awaited = RISES_TO_SHOW_NOISE
            self.last_count = count
            self.noise *= NOISE_MEMORY
        return self.carried + count

    @property
    def may_be_dropout(self) -> bool:
        """Whether it fell while it was counting, not long ago, and has shown nothing above zero since."""
        fell_while_counting = self.fell_from > 0 and self.late_return_limit == math.inf
        return fell_while_counting and self.last_count <= 0 and self.frames_since_event <= MAX_DOUBTED_FRAMES

    @property
    def _event_is_brief(self) -> bool:
        return self.frames_since_event <= BRIEF_FRAMES

    def _rise(self, count: float) -> None:
        previous = self.last_count
        self.rises_since_fall += 1
        if self.rises_awaited:
            self.rises_awaited -= 1
        if self.fell_from > 0:
            if count >= (1 - SAME_SHARE) * self.fell_from and (self._event_is_brief or count < self.late_return_limit):
                previous, self.carried, self.fell_from = self.fell_from, self.carried_before_fall, math.nan
            elif count > SAME_SHARE * self.fell_from:
                self.fell_from = math.nan
        if is_reset(count, previous):
            if not self.leapt_from > 0:
                self.leapt_from = previous
            self.leapt_to = count
            if math.isnan(self.fell_from):
                self.frames_since_event = 0
        elif count - self.leapt_to > COUNTED_ON_SHARE * (self.leapt_to - self.leapt_from):
            self.leapt_from = self.leapt_to = math.nan

    def _fall(self, count: float, rollover: float | None, counting: bool) -> None:
        fall = self.last_count - count
        # A reset or a dropout gives exactly zero far more often than noise does.
        is_noise = count != 0 and (self.rises_awaited > 0 or fall < NOISE_FACTOR * self.noise)
        if is_reset(self.last_count, count):
            still_dropped = self.fell_from > 0 and self._event_is_brief
            if rollover and fall > ROLLOVER_SHARE * rollover and not self._ends_spike(count):
                self._reset(rollover, counting)
            elif not (is_noise or still_dropped or self._ends_spike(count)):
                self._reset(self.last_count, counting)
            self.leapt_from = self.leapt_to = math.nan
        if count != 0:
            self._learn_noise(count, fall)

    def _learn_noise(self, count: float, fall: float) -> None:
        if self.rises_since_fall <= MAX_RISES_IN_NOISE:
            self.noise = max(self.noise, min(fall, self.last_fall))
        if self.rises_awaited:
            # Only noise takes a count that has started at zero below zero.
            self.noise = max(self.noise, -count)
            self.rises_awaited = min(self.rises_awaited + 1, RISES_TO_SHOW_NOISE)
        self.last_fall, self.rises_since_fall = fall, 0

    def _ends_spike(self, count: float) -> bool:
        """Whether a fall to `count` returns to the level before the last leap. A late return to zero is a reset."""
        is_back = count >= (1 - SAME_SHARE) * self.leapt_from
        return is_back and (self._event_is_brief or self.leapt_from > 0)

    def _reset(self, lost: float, counting: bool) -> None:
        # A dropout that follows a spike returns to the level before the spike.
        after_spike = self.leapt_from > 0 and self._event_is_brief
        self.fell_from, self.carried_before_fall = self.leapt_from if after_spike else self.last_count, self.carried
        if counting:
            self.late_return_limit = math.inf
        elif math.isnan(self.leapt_from):
            self.late_return_limit = self.last_count / RESET_SHARE
        else:
            # The count was mostly one dose, and the same dose in the next batch would look like a return.
            self.late_return_limit = 0.0
        self.carried += lost
        self.frames_since_event = 0
