"""What each totaliser had counted before its resets, over time.

Frames hold totals, and readings are raw counts. This is the difference between the two, which a backlog needs in order
to go on from the frame before its gap.
"""

from bisect import bisect_right
from copy import copy
from operator import itemgetter
from typing import Any

from softassay.live.held_values import NEVER, HeldValue

MAX_CHANGES = 32


class CarriedCounts:
    """The record of one totaliser: from each time on, the count that it carried, or None where that is not known."""

    def __init__(self, held: HeldValue) -> None:
        self._held = held
        self._changes: list[tuple[int, float | None]] = [(NEVER, 0.0)]

    @property
    def now(self) -> float:
        return self._held.totaliser.unwrapper.carried

    def at(self, time: int) -> float | None:
        return self._changes[bisect_right(self._changes, time, key=itemgetter(0)) - 1][1]

    def note(self, time: int) -> None:
        """Record what the totaliser carries at the frame that has just closed."""
        if (carried := self.now) != self._changes[-1][1]:
            self._changes.append((time, carried))
            if len(self._changes) > MAX_CHANGES:
                self._changes[:2] = [(NEVER, None)]

    def forget_after(self, time: int) -> None:
        self._changes = [change for change in self._changes if change[0] <= time]

    def continue_as(self, other: "CarriedCounts", since: int) -> None:
        """From the time `since` on, take the record of `other`."""
        self.forget_after(since - 1)
        if other.at(since) != self._changes[-1][1]:
            self._changes.append((since, other.at(since)))
        self._changes += [change for change in other._changes if change[0] > since]

    def insert(self, other: "CarriedCounts", since: int, until: int) -> None:
        """From the time `since` until just before `until`, take the record of `other`."""
        rest = copy(self)
        self.continue_as(other, since)
        self.continue_as(rest, until)

    def save_state(self) -> list[Any]:
        return [self._held.tag.unit, self._changes]

    def load_state(self, saved: list[Any] | None, last_frame: int) -> None:
        """Go on from what `save_state` gave. Without a record in the tag's present unit, the past is not known."""
        if saved and saved[0] == self._held.tag.unit:
            self._changes = [(time, carried) for time, carried in saved[1]]
        elif self.now:
            self._changes = [(NEVER, None), (last_frame, self.now)]
