"""Feeding pushed readings from the journal to the vessels' framers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import count

from msgspec import msgpack
from sqlalchemy import Connection

from softassay.common import times
from softassay.config.sources import PushSource
from softassay.live.held_values import NEVER
from softassay.live.journal_units import convert_to_layout
from softassay.live.push_rhythm import DEFAULT_TIMEOUT, Rhythm, longest_hold
from softassay.live.pushed_rows import END_OF_FILE, Backlog, JournalRow
from softassay.live.queries import journal
from softassay.live.queries.journal import JournalEntry
from softassay.live.state import VesselState
from softassay.live.status import PlantStatus
from softassay.store.frames import frame_end

ENTRIES_PER_READ = 20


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


class _PushedVessel:
    """Sorts a vessel's rows into live ones, which go to its framer, and a backlog, which waits here."""

    def __init__(self, state: VesselState, source: PushSource) -> None:
        self.state, self.source, framer = state, source, state.framer
        self.newest = framer.last_frame
        """The time of its newest reading, which is a push source's process time."""
        self.watermark = 0
        self.backlog: dict[int, list[JournalRow]] = {}
        self.newest_by_entry: dict[int, int] = {}
        """For each entry that has rows in the backlog."""
        self._linked = framer.linked
        self._backlog_until = framer.last_frame or NEVER
        """Rows up to this time are from before the present run of frames."""
        if framer.linked and state.unbroken_since is not None:
            self._backlog_until = state.unbroken_since - framer.step
        self._last_before_outage: int | None = None

    def receive(self, entry: JournalEntry, rows: list[JournalRow]) -> None:
        if old := [row for row in rows if row.time <= self._backlog_until]:
            self.backlog[entry.id], self.newest_by_entry[entry.id] = old, entry.newest
        else:
            self.state.journal[entry.id] = entry.newest
        hold = max(longest_hold(self.source.timeout, entry.rhythm), 2 * self.state.framer.step)
        for row in rows[len(old) :]:
            self._receive_live(row, hold)

    def _receive_live(self, row: JournalRow, hold: int) -> None:
        framer, time = self.state.framer, row.time
        if self._linked and self.newest is not None and time - self.newest > hold:
            self._linked, self._last_before_outage = False, frame_end(self.newest, framer.step)
            framer.lose_link(self._last_before_outage)
        readings = row.readings(self.state.layout)
        if readings and not self._linked:
            self._linked, self._backlog_until = True, frame_end(time, framer.step) - framer.step
        if not self._linked:
            # An empty row ends no outage. It only closes the frames before it.
            self.watermark = max(self.watermark, (self._last_before_outage or 0) + 1)
            return
        self.newest = max(time, self.newest or time)
        self.watermark = max(self.watermark, time - self.source.grace)
        framer.pending += readings
        if END_OF_FILE in row.signals:
            self.watermark = max(self.watermark, time + 1)

    def ready_backlog(self) -> Backlog | None:
        """Return the backlog once all frames before the last outage have closed, so that the store shows the gaps."""
        framer = self.state.framer
        if not self.backlog or (framer.last_frame or NEVER) < (self._last_before_outage or NEVER):
            return None
        return Backlog(self.backlog, self._backlog_until + framer.step)

    def fresh_for_s(self, rhythm: Rhythm | None) -> float:
        """How long its newest reading keeps the link alive. Old readings, such as a backlog, do not."""
        if self.source.trust_clock:
            # Its readings' times are not on our clock, so only their arrival tells their age.
            age = max(0, times.now() - rhythm.arrived_at) if rhythm else 0
        else:
            age = max(0, times.now() - (self.newest or 0))
        if self.source.timeout or rhythm is None:
            left = (self.source.timeout or DEFAULT_TIMEOUT) - age
        else:
            # A program may send its readings late, so the rhythm counts from their arrival.
            left = min(rhythm.timeout - (times.now() - rhythm.arrived_at), max(rhythm.timeout, DEFAULT_TIMEOUT) - age)
        return max(0, left) / times.SECOND


class JournalFeed:
    """Hands journal entries to the vessels that it follows, and keeps their watermarks."""

    def __init__(
        self, status: PlantStatus, zone: tzinfo, on_failure: Callable[[VesselState, str, Exception], None]
    ) -> None:
        self._status, self.zone, self._on_failure = status, zone, on_failure
        self._vessels: dict[int, _PushedVessel] = {}

    def follow(self, state: VesselState, source: PushSource) -> None:
        self._vessels[state.id] = _PushedVessel(state, source)

    def unfollow(self, state: VesselState) -> None:
        del self._vessels[state.id]

    def newest_reading(self, state: VesselState) -> int | None:
        """Return the time of a vessel's newest reading, if it is a pushed one."""
        return vessel.newest if (vessel := self._vessels.get(state.id)) else None

    def request(self, busy: Collection[str]) -> JournalRequest:
        """Say which entries to read next. The `busy` vessels have enough readings for now."""
        states = [vessel.state for vessel in self._vessels.values()]
        delivered = {entry for each in self._vessels.values() for entry in (*each.state.journal, *each.backlog)}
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
        rows = msgpack.decode(entry.readings, type=list[JournalRow])
        convert_to_layout(rows, vessel.state.layout)
        # Rows that are older than others say nothing about the present, so they do not keep the link alive.
        is_news = rows[-1].time >= (vessel.newest or NEVER)
        vessel.receive(entry, rows)
        if is_news:
            alive_s = 0 if END_OF_FILE in rows[-1].signals else vessel.fresh_for_s(entry.rhythm)
            since = times.show(vessel.newest or rows[-1].time, self.zone)
            self._status.set_link([vessel.state.name], alive_s, f"no reading has come since {since}")

    def backlogs(self) -> list[tuple[VesselState, Backlog]]:
        return [(vessel.state, backlog) for vessel in self._vessels.values() if (backlog := vessel.ready_backlog())]

    def dismiss_backlog(self, state: VesselState) -> None:
        """Have the entries of a backlog that fills no gap removed with the vessel's next frames."""
        if (vessel := self._vessels.get(state.id)) and vessel.state is state:
            state.journal |= vessel.newest_by_entry
            vessel.backlog, vessel.newest_by_entry = {}, {}

    def watermarks(self) -> list[tuple[VesselState, int]]:
        return [(vessel.state, vessel.watermark) for vessel in self._vessels.values()]
