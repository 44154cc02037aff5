"""Events: the record through which a person's change reaches the engine."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Select, func, select

from softassay.common import times
from softassay.store.late_lock import insert_rows
from softassay.store.tables import audit, events

Kind = Literal[
    "assay", "void", "accept", "addition", "addition voided", "condition", "batch", "sensor", "correction", "set aside"
]

# These change a batch's ledger, or which sensors run, but not what a sensor makes of the frames.
LEDGER_AND_SENSOR_KINDS: tuple[Kind, ...] = (
    "assay",
    "void",
    "accept",
    "addition",
    "addition voided",
    "sensor",
    "correction",
)


@dataclass(frozen=True)
class Event:
    kind: Kind
    subject: str
    """The id of the assay, addition, batch or sensor."""
    details: dict[str, Any]
    first_frame: int | None
    """The first frame that the event affected. None until the engine has made one."""


def record(db: Connection, vessel_id: int, kind: Kind, subject: object, who: str, **details: Any) -> None:
    """Tell the vessel's engine of a change, in the transaction that makes the change."""
    record_many(db, kind, [(vessel_id, subject)], who, **details)


def record_many(db: Connection, kind: Kind, subjects: Sequence[tuple[int, object]], who: str, **details: Any) -> None:
    """Record one event for each pair of a vessel's id and a subject."""
    shared = {"kind": kind, "details": details, "created_at": times.now(), "created_by": who}
    insert_rows(db, events, [shared | {"vessel_id": key, "subject": str(subject)} for key, subject in subjects])


def about(db: Connection, kinds: Collection[Kind], subjects: "Collection[str] | Select[Any]") -> list[Event]:
    """Return the events of these kinds about these subjects, oldest first."""
    query = select(events.c.kind, events.c.subject, events.c.details, events.c.first_frame)
    query = query.where(events.c.kind.in_(kinds), events.c.subject.in_(subjects)).order_by(events.c.id)
    return [Event(*row) for row in db.execute(query)]


def pending(db: Connection, vessel_id: int) -> list[int]:
    """Return the ids of the vessel's events that have not affected a frame yet, oldest first."""
    query = select(events.c.id).where(events.c.vessel_id == vessel_id, events.c.first_frame.is_(None))
    return list(db.scalars(query.order_by(events.c.id)))


def newest_pending(db: Connection) -> dict[int, int]:
    """Return, by vessel id, the id of the newest event that has not affected a frame yet."""
    query = select(events.c.vessel_id, func.max(events.c.id)).where(events.c.first_frame.is_(None))
    return {vessel_id: newest for vessel_id, newest in db.execute(query.group_by(events.c.vessel_id))}  # noqa: C416


def newest(db: Connection) -> int:
    """Return the id of the newest event. Writers of events take turns, so each later event has a higher one."""
    return db.scalar(select(func.max(events.c.id))) or 0


def pending_of_kind(db: Connection, vessel_id: int, kind: Kind) -> set[int]:
    own = events.c.vessel_id == vessel_id, events.c.kind == kind, events.c.first_frame.is_(None)
    return set(db.scalars(select(events.c.id).where(*own)))


def needs_whole_replay(db: Connection, vessel_id: int) -> bool:
    """Return whether an event waits that may change what the vessel's sensors have made of its frames."""
    own = events.c.vessel_id == vessel_id, events.c.kind.not_in(LEDGER_AND_SENSOR_KINDS), events.c.first_frame.is_(None)
    return db.scalar(select(events.c.id).where(*own).limit(1)) is not None


def counts(db: Connection) -> dict[int, tuple[int, int]]:
    """Return, by vessel id, how many events there are and how many of them have taken effect."""
    query = select(events.c.vessel_id, func.count(), func.count(events.c.first_frame)).group_by(events.c.vessel_id)
    return {vessel_id: (recorded, applied) for vessel_id, recorded, applied in db.execute(query)}


def revision(db: Connection) -> int:
    """Return a number that rises whenever a person changes anything: the id of the newest audit entry."""
    return db.scalar(select(func.max(audit.c.id))) or 0
