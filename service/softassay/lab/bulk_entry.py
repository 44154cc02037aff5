"""Entering many assays or additions in one transaction.

A file has thousands of them. So they are checked against a copy of their batches' rows in memory, and stored together.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right, insort
from operator import attrgetter
from typing import ClassVar, Generic, Literal, Protocol, Self, TypeVar

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch, state_of_running
from softassay.config.plant import Plant
from softassay.lab.batch_lookup import SAME_SAMPLE, BatchLookup, Origin
from softassay.lab.units import AnalyteUnits
from softassay.store import events

Outcome = Literal["added", "unchanged", "corrected"]
_time_of = attrgetter("time")


def is_by_age(origin: Origin, batch: StoredBatch) -> bool:
    """Say whether the origin's age places it, and not its timestamp."""
    return origin.time is None or not batch.dated


def basis_of_checks(db: Connection) -> object:
    """Return something that changes with all that an entry is checked against: what people and signals have done."""
    return events.revision(db), state_of_running(db)


class Timed(Protocol):
    """A sample, an assay or an addition."""

    @property
    def time(self) -> int: ...


class Record(Timed, Protocol):
    """An assay or an addition."""

    id: int
    """Zero until it is stored."""


T = TypeVar("T", bound=Timed)
R = TypeVar("R", bound=Record)


class Timeline(Generic[T]):
    """One batch's records, ordered by their time and then by the order in which they were entered."""

    def __init__(self, records: list[T]) -> None:
        self.records = records

    def count_until(self, time: int) -> int:
        return bisect_right(self.records, time, key=_time_of)

    def between(self, first: int, last: int) -> list[T]:
        return self.records[bisect_left(self.records, first, key=_time_of) : self.count_until(last)]

    def at(self, time: int) -> list[T]:
        """Return the records that are so close to `time` that they mean the same moment."""
        return self.between(time - SAME_SAMPLE + 1, time + SAME_SAMPLE - 1)

    def insert(self, record: T) -> None:
        insort(self.records, record, key=_time_of)


class BulkEntry(ABC, Generic[R]):
    """Collects new records, and stores them with their events and audit entries on leaving its `with` block."""

    event_kind: ClassVar[events.Kind]

    def __init__(self, db: Connection, plant: Plant, who: str) -> None:
        self.db, self.plant, self.who = db, plant, who
        self.lookup, self.units = BatchLookup(db, plant), AnalyteUnits(db)
        self._timelines: dict[str, Timeline[R]] = {}
        self._unstored: list[tuple[StoredBatch, R, audit.Change]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self.store()

    @abstractmethod
    def _load(self, batch: StoredBatch) -> list[R]:
        """Read the batch's stored records, in the order of a Timeline."""

    @abstractmethod
    def _insert(self, records: list[R]) -> list[int]:
        """Store records, and return their ids in the same order."""

    def timeline(self, batch: StoredBatch) -> Timeline[R]:
        if batch.id not in self._timelines:
            self._timelines[batch.id] = Timeline(self._load(batch))
        return self._timelines[batch.id]

    def add(self, batch: StoredBatch, record: R, change: audit.Change) -> None:
        batch.refuse_if_discarded()
        self.timeline(batch).insert(record)
        self._unstored.append((batch, record, change))

    def store(self) -> None:
        new, self._unstored = self._unstored, []
        if not new:
            return
        records = [record for _, record, _ in new]
        for record, key in zip(records, self._insert(records), strict=True):
            record.id = key
        # An imported batch has no engine to tell.
        subjects = [(batch.vessel_id, record.id) for batch, record, _ in new if batch.vessel]
        events.record_many(self.db, self.event_kind, subjects, self.who)
        changes = [self._linked(change._replace(batch_id=batch.id), record) for batch, record, change in new]
        audit.record_many(self.db, self.who, changes)

    def _linked(self, change: audit.Change, record: R) -> audit.Change:
        """Return the audit entry of a record that now has its id."""
        return change
