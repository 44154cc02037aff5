"""Assays or additions on their way into the store.

A file has thousands, and its transaction keeps every other writer waiting. So they are checked against a copy of
their batches' rows in memory, and stored together.
"""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Literal, Self

from sqlalchemy import Column, Connection, insert, select

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.config.plant import Plant
from softassay.lab.batch_lookup import SAME_SAMPLE, BatchLookup
from softassay.store import events, tables

Outcome = Literal["added", "unchanged", "corrected"]
Entry = dict[str, Any]
"""A row. It has an id once it is stored."""


@dataclass
class Timeline:
    """One batch's entries, by their time and then in the order of entry."""

    time_of: "itemgetter[str]"
    entries: list[Entry] = field(default_factory=list)

    def until(self, time: int) -> int:
        """How many are at or before it."""
        return bisect_right(self.entries, time, key=self.time_of)

    def at(self, time: int) -> list[Entry]:
        last = bisect_left(self.entries, time + SAME_SAMPLE, key=self.time_of)
        return self.entries[self.until(time - SAME_SAMPLE) : last]


class Intake:
    """What was added is stored on leaving its `with` block."""

    def __init__(self, db: Connection, plant: Plant, who: str, kind: str, time: Column[int]) -> None:
        self.db, self.plant, self.who, self.placer = db, plant, who, BatchLookup(db, plant)
        self._kind, self._time, self._table = kind, time, time.table
        self._timelines: dict[str, Timeline] = {}
        self._new: list[tuple[StoredBatch, Entry]] = []
        self._trail: list[Entry] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self.store()

    def timeline(self, batch: StoredBatch) -> Timeline:
        if batch.id not in self._timelines:
            own = select(self._table).where(self._table.c.batch_id == batch.id).order_by(self._time, self._table.c.id)
            rows = [row._asdict() for row in self.db.execute(own)]
            self._timelines[batch.id] = Timeline(itemgetter(self._time.name), rows)
        return self._timelines[batch.id]

    def add(self, batch: StoredBatch, entry: Entry, action: str, subject: str, **change: Any) -> None:
        """`change` has the old and new values and the reason, for the audit trail."""
        entry |= {"batch_id": batch.id, "entered_at": times.now(), "entered_by": self.who}
        timeline = self.timeline(batch)
        insort(timeline.entries, entry, key=timeline.time_of)
        self._new.append((batch, entry))
        self._trail.append(audit.entry(self.who, action, subject, **change))

    def store(self) -> None:
        (new, trail), self._new, self._trail = (self._new, self._trail), [], []
        if not new:
            return
        in_order = insert(self._table).returning(self._table.c.id, sort_by_parameter_order=True)
        for (_, entry), key in zip(new, self.db.scalars(in_order, [entry for _, entry in new]).all(), strict=True):
            entry["id"] = key
        if news := [events.event(b.vessel_id, self._kind, entry["id"], self.who) for b, entry in new if b.vessel]:
            self.db.execute(insert(tables.events), news)
        self.db.execute(insert(tables.audit), trail)
