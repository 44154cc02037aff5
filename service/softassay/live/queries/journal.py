"""The journal: pushed readings, kept from their acknowledgement until their frames are stored."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from softassay.live.push_rhythm import Rhythm
from softassay.live.queries import rhythms
from softassay.store.tables import journal


class Chunk(NamedTuple):
    """Some rows of readings in MessagePack, and the time of the newest."""

    newest: int
    readings: bytes


class JournalEntry(NamedTuple):
    id: int
    vessel_id: int
    newest: int
    readings: bytes
    rhythm: Rhythm | None
    """That of its vessel, as it is when the entry is read."""


def append(db: Connection, vessel_id: int, chunks: Sequence[Chunk]) -> None:
    db.execute(insert(journal).values(vessel_id=vessel_id), [chunk._asdict() for chunk in chunks])


def remove(db: Connection, entry_ids: Collection[int], newest_by: int) -> None:
    """Remove those of the entries that have no reading after the time `newest_by`."""
    db.execute(delete(journal).where(journal.c.id.in_(entry_ids), journal.c.newest <= newest_by))


def remove_later(db: Connection, vessel_id: int, time: int) -> None:
    """Remove the vessel's entries that have a reading after a time."""
    db.execute(delete(journal).where(journal.c.vessel_id == vessel_id, journal.c.newest > time))


def vessels_by_entry(db: Connection, vessel_ids: Collection[int]) -> dict[int, int]:
    """Return the vessel id of each of these vessels' entries, oldest entry first."""
    query = select(journal.c.id, journal.c.vessel_id).where(journal.c.vessel_id.in_(vessel_ids)).order_by(journal.c.id)
    return {row.id: row.vessel_id for row in db.execute(query)}


def read_entries(db: Connection, entry_ids: Collection[int]) -> list[JournalEntry]:
    query = select(journal).where(journal.c.id.in_(entry_ids)).order_by(journal.c.id)
    rows = db.execute(query).all()
    by_vessel = rhythms.of_vessels(db, {row.vessel_id for row in rows})
    return [JournalEntry(**row._asdict(), rhythm=by_vessel.get(row.vessel_id)) for row in rows]


def newest_reading(db: Connection, vessel_id: int) -> int | None:
    newest: int | None = db.scalar(select(func.max(journal.c.newest)).where(journal.c.vessel_id == vessel_id))
    return newest
