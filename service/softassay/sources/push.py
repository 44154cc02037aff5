"""Pushed readings: checked, journalled before they are acknowledged, and fed to the engine from the journal."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from msgspec import msgpack
from sqlalchemy import Connection, insert, select

from softassay.common import times
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant, PushSource
from softassay.live.engine import VesselState
from softassay.live.framing import BAD, GOOD, UNCERTAIN
from softassay.live.lifecycle import AGE, ID, RECIPE
from softassay.store.tables import journal, vessels

FUTURE = 5 * times.MINUTE
ROWS_AN_ENTRY = 1000
ENTRIES_A_READ = 20
# A reading with no tag that closes all frames up to its time, as the end of a file does.
END = "end of file"


@dataclass(frozen=True)
class Row:
    time: int
    values: dict[str, float | None]
    """By tag. None ends a held value; a tag that is left out keeps it."""
    uncertain: Sequence[str] = ()
    signals: dict[str, float | str] = field(default_factory=dict)


def batch_signals(batch: str | None, time_h: float | None, recipe: str | None) -> dict[str, float | str]:
    return {name: value for name, value in ((ID, batch), (AGE, time_h), (RECIPE, recipe)) if value is not None}


def push_source(plant: Plant, vessel: str) -> PushSource:
    source = plant.source_of(vessel)
    if not isinstance(source, PushSource):
        raise Conflict(f'{vessel} takes its readings from OPC UA; use a vessel whose source has kind = "push"')
    return source


@dataclass(frozen=True)
class Packed:
    """A vessel's rows, made ready before the transaction so that it is short."""

    vessel: str
    times: list[int]
    entries: list[dict[str, object]]

    def push(self, db: Connection) -> int:
        """Journal them. Returns how many came after their frame had closed; those affect only later frames."""
        stored = db.execute(select(vessels.c.id, vessels.c.last_frame).where(vessels.c.name == self.vessel)).one()
        db.execute(insert(journal).values(vessel_id=stored.id), self.entries)
        return bisect_right(self.times, stored.last_frame or 0)


def pack(plant: Plant, vessel: str, rows: Sequence[Row]) -> Packed:
    source, tags = push_source(plant, vessel), plant.vessels[vessel].tags
    if unknown := {name for row in rows for name in (*row.values, *row.uncertain)} - tags.keys():
        raise UserError(f"{vessel} has no tag {', '.join(sorted(unknown))} (its tags: {', '.join(tags)})")
    rows = sorted(rows, key=lambda row: row.time)
    if not source.trust_clock and rows[-1].time > times.now() + FUTURE:
        raise UserError(
            f"{times.show(rows[-1].time, plant.timezone)} is in the future; check the clock and the time zone, "
            "or set trust_clock = true on a simulated source"
        )
    entries: list[dict[str, object]] = []
    for first in range(0, len(rows), ROWS_AN_ENTRY):
        part = rows[first : first + ROWS_AN_ENTRY]
        readings = [(row.time, row.values, row.uncertain, row.signals) for row in part]
        entries.append({"newest": part[-1].time, "readings": msgpack.encode(readings)})
    return Packed(vessel, [row.time for row in rows], entries)


Entry = tuple[int, int, int, bytes]


@dataclass(frozen=True)
class Share:
    entries: list[Entry]
    left: set[int]
    """The vessels that have further entries."""


@dataclass(frozen=True)
class Wanted:
    vessels: list[int]
    busy: set[int]
    taken: set[int]

    def read(self, db: Connection) -> Share:
        """The next entries, from each vessel in turn."""
        known = select(journal.c.id, journal.c.vessel_id).where(journal.c.vessel_id.in_(self.vessels))
        new = {key: vessel for key, vessel in db.execute(known.order_by(journal.c.id)) if key not in self.taken}
        if not new:
            return Share([], set())
        turns: dict[int, Iterator[int]] = defaultdict(count)
        queue = sorted((next(turns[vessel]), key) for key, vessel in new.items() if vessel not in self.busy)
        chosen = {key for _, key in queue[:ENTRIES_A_READ]}
        entries = db.execute(select(journal).where(journal.c.id.in_(chosen)).order_by(journal.c.id))
        return Share([tuple(row) for row in entries], {vessel for key, vessel in new.items() if key not in chosen})


@dataclass
class _Link:
    vessel: VesselState
    source: PushSource
    newest: int | None
    watermark: int = 0


class PushFeed:
    """A push source's process time is its newest timestamp."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._links: dict[int, _Link] = {}

    def follow(self, states: Mapping[str, VesselState]) -> None:
        """Feed those of these vessels that take pushes, and no others."""
        known = {link.vessel: link for link in self._links.values()}
        self._links = {
            state.id: known.get(state) or _Link(state, source, state.framer.last_frame)
            for name, state in states.items()
            if isinstance(source := self._plant.source_of(name), PushSource)
        }

    def wanted(self, behind: Collection[str]) -> Wanted:
        """Vessels that are `behind` have enough readings for now."""
        vessels = [link.vessel for link in self._links.values()]
        taken = {entry for vessel in vessels for entry in vessel.journal}
        return Wanted(list(self._links), {vessel.id for vessel in vessels if vessel.name in behind}, taken)

    def deliver(self, entries: Sequence[Entry]) -> Iterator[tuple[str, float]]:
        """Give the entries to their framers. Yields each vessel with a fresh reading, and for how long it is fresh."""
        for entry, vessel_id, newest, readings in entries:
            if (link := self._links.get(vessel_id)) is None:
                continue
            link.vessel.journal[entry] = newest
            for row in (rows := msgpack.decode(readings)):
                self._deliver_row(link, *row)
            # Readings that were old when they came, such as a backlog, do not make a vessel live.
            age = 0 if link.source.trust_clock else max(0, times.now() - (link.newest or 0))
            ended = END in rows[-1][3]
            yield link.vessel.name, 0 if ended else max(0, link.source.timeout - age) / times.SECOND

    def _deliver_row(
        self, link: _Link, time: int, values: dict[str, float | None], uncertain: list[str], signals: dict[str, Any]
    ) -> None:
        framer, names = link.vessel.framer, link.vessel.layout.names
        if link.newest is not None and time - link.newest > max(link.source.timeout, 2 * framer.step):
            framer.lose_link(link.newest + -link.newest % framer.step)
        link.newest = max(time, link.newest or time)
        link.watermark = max(link.watermark, link.newest - link.source.grace)
        for index, name in enumerate(names):
            if name in values:
                status = BAD if values[name] is None else UNCERTAIN if name in uncertain else GOOD
                framer.pending.append((time, index, values[name], status, time))
        framer.pending += [(time, name, value, GOOD, time) for name, value in signals.items() if name != END]
        if END in signals:
            link.watermark = max(link.watermark, time + 1)

    def watermarks(self) -> list[tuple[VesselState, int]]:
        return [(link.vessel, link.watermark) for link in self._links.values()]
