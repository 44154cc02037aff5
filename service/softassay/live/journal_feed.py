"""Feeding pushed readings from the journal to the vessels' framers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from msgspec import msgpack
from sqlalchemy import Connection

from softassay.common import times
from softassay.config.sources import PushSource
from softassay.live.held_values import BAD, GOOD, UNCERTAIN
from softassay.live.queries import journal
from softassay.live.queries.journal import JournalEntry
from softassay.live.state import VesselState
from softassay.live.status import PlantStatus

ENTRIES_PER_READ = 20
# A signal that closes all frames up to its time, as the end of a replayed file does.
END_OF_FILE = "end of file"


@dataclass(frozen=True)
class JournalPage:
    entries: list[JournalEntry] = field(default_factory=list)
    vessels_with_more: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class JournalRequest:
    """Which entries the feed wants next. It is a snapshot, so that a thread can read them."""

    vessel_ids: list[int]
    busy_vessel_ids: set[int]
    delivered_entry_ids: set[int]

    def read(self, db: Connection) -> JournalPage:
        """Read the next entries from each vessel in turn, so that one vessel's backlog holds up no other."""
        waiting = journal.vessels_by_entry(db, self.vessel_ids) if self.vessel_ids else {}
        new = {entry: vessel for entry, vessel in waiting.items() if entry not in self.delivered_entry_ids}
        if not new:
            return JournalPage()
        turns: dict[int, Iterator[int]] = defaultdict(count)
        queue = sorted(
            (next(turns[vessel]), entry) for entry, vessel in new.items() if vessel not in self.busy_vessel_ids
        )
        chosen = {entry for _, entry in queue[:ENTRIES_PER_READ]}
        with_more = {vessel for entry, vessel in new.items() if entry not in chosen}
        return JournalPage(journal.read_entries(db, chosen), with_more)


@dataclass
class _PushedVessel:
    state: VesselState
    source: PushSource
    newest: int | None
    """The time of its newest reading, which is a push source's process time."""
    watermark: int = 0

    def receive(
        self, time: int, values: dict[str, float | None], uncertain: list[str], signals: dict[str, Any]
    ) -> None:
        framer = self.state.framer
        if self.newest is not None and time - self.newest > max(self.source.timeout, 2 * framer.step):
            end_of_last_frame = self.newest + -self.newest % framer.step
            framer.lose_link(end_of_last_frame)
        self.newest = max(time, self.newest or time)
        self.watermark = max(self.watermark, self.newest - self.source.grace)
        for index, name in enumerate(self.state.layout.names):
            if name in values:
                status = BAD if values[name] is None else UNCERTAIN if name in uncertain else GOOD
                framer.pending.append((time, index, values[name], status, time))
        framer.pending += [(time, name, value, GOOD, time) for name, value in signals.items() if name != END_OF_FILE]
        if END_OF_FILE in signals:
            self.watermark = max(self.watermark, time + 1)

    @property
    def fresh_for_s(self) -> float:
        """How long its newest reading keeps the link alive. Old readings, such as a backlog, do not."""
        age = 0 if self.source.trust_clock else max(0, times.now() - (self.newest or 0))
        return max(0, self.source.timeout - age) / times.SECOND


class JournalFeed:
    """Hands journal entries to the vessels that it follows, and keeps their watermarks."""

    def __init__(self, status: PlantStatus, on_failure: Callable[[VesselState, str, Exception], None]) -> None:
        self._status, self._on_failure = status, on_failure
        self._vessels: dict[int, _PushedVessel] = {}

    def follow(self, state: VesselState, source: PushSource) -> None:
        self._vessels[state.id] = _PushedVessel(state, source, state.framer.last_frame)

    def unfollow(self, state: VesselState) -> None:
        del self._vessels[state.id]

    def request(self, busy: Collection[str]) -> JournalRequest:
        """Say which entries to read next. The `busy` vessels have enough readings for now."""
        states = [vessel.state for vessel in self._vessels.values()]
        delivered = {entry for state in states for entry in state.journal}
        return JournalRequest(list(self._vessels), {state.id for state in states if state.name in busy}, delivered)

    def deliver(self, entries: Sequence[JournalEntry]) -> None:
        for entry in entries:
            if (vessel := self._vessels.get(entry.vessel_id)) is None:
                continue
            try:
                self._deliver(vessel, entry)
            except Exception as error:
                self._on_failure(vessel.state, f"its journal entry {entry.id} cannot be read", error)

    def _deliver(self, vessel: _PushedVessel, entry: JournalEntry) -> None:
        vessel.state.journal[entry.id] = entry.newest
        rows = msgpack.decode(entry.readings)
        for row in rows:
            vessel.receive(*row)
        *_, last_signals = rows[-1]
        alive_s = 0 if END_OF_FILE in last_signals else vessel.fresh_for_s
        self._status.set_link([vessel.state.name], alive_s, f"no reading has been pushed for {alive_s:g} s")

    def watermarks(self) -> list[tuple[VesselState, int]]:
        return [(vessel.state, vessel.watermark) for vessel in self._vessels.values()]
