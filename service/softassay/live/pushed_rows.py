"""Pushed readings as the journal holds them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from softassay.live.framing import Reading
from softassay.live.held_values import BAD, GOOD, UNCERTAIN

# A signal that closes all frames up to its time, as the end of a replayed file does.
END_OF_FILE = "end of file"


class JournalRow(NamedTuple):
    """The readings of one vessel at one time. Its fields are stored in this order."""

    time: int
    values: dict[str, float | None]
    uncertain: list[str]
    signals: dict[str, Any]

    def readings(self, tags: Sequence[str]) -> list[Reading]:
        """Return the row as a framer of these tags takes it."""
        time, values, uncertain, signals = self
        found: list[Reading] = []
        for index, name in enumerate(tags):
            if name in values:
                status = BAD if values[name] is None else UNCERTAIN if name in uncertain else GOOD
                found.append((time, index, values[name], status, time))
        return found + [(time, name, value, GOOD, time) for name, value in signals.items() if name != END_OF_FILE]


class Backlog(NamedTuple):
    """Rows that are older than the vessel's present run of frames, and so may belong in a gap."""

    entries: dict[int, list[JournalRow]]
    """By the id of their journal entry, each in the order of time."""
    until: int
    """The first frame of the present run, which may not have closed yet."""
