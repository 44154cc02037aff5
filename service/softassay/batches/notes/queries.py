"""What people write down about a batch."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.common import times
from softassay.config.plant import Plant
from softassay.store.tables import notes


def add(db: Connection, plant: Plant, batch: batches.StoredBatch, text: str, who: str) -> None:
    """A note on a running batch is about the present; on an ended one, about its end."""
    time = batch.ended_at if batch.ended_at is not None else batches.vessel_now(db, plant, batch.vessel or "")
    db.execute(insert(notes).values(batch_id=batch.id, time=time, text=text, entered_at=times.now(), entered_by=who))
    audit.record(db, who, "note added", f"batch {batch.name}", new={"text": text})


def listed(db: Connection, batch_id: str) -> Sequence[Row[Any]]:
    return db.execute(select(notes).where(notes.c.batch_id == batch_id).order_by(notes.c.id)).all()
