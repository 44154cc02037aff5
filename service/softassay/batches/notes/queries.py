"""Storing and listing notes."""

from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from softassay.audit import queries as audit
from softassay.batches.clock import vessel_now
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.config.plant import Plant
from softassay.store.tables import notes


@dataclass(frozen=True)
class StoredNote:
    time: int
    text: str
    entered_at: int
    entered_by: str


def add(db: Connection, plant: Plant, batch: StoredBatch, text: str, who: str) -> None:
    """Store a note. On a running batch it is dated now, and on an ended one at the batch's end."""
    time = batch.ended_at if batch.ended_at is not None else vessel_now(db, plant, batch.vessel or "")
    db.execute(insert(notes).values(batch_id=batch.id, time=time, text=text, entered_at=times.now(), entered_by=who))
    audit.record(db, who, "note added", f"batch {batch.name}", new={"text": text})


def of_batch(db: Connection, batch_id: str) -> list[StoredNote]:
    query = select(notes.c.time, notes.c.text, notes.c.entered_at, notes.c.entered_by)
    return [StoredNote(*row) for row in db.execute(query.where(notes.c.batch_id == batch_id).order_by(notes.c.id))]
