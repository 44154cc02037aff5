"""Storing, correcting and listing notes."""

from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection, insert, select

from softassay.audit import queries as audit
from softassay.batches.clock import vessel_now
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict, NotFound
from softassay.config.plant import Plant
from softassay.store.tables import note_changes, notes

Status = Literal["valid", "void"]


@dataclass(frozen=True)
class StoredNote:
    """A note as it stands after its changes."""

    id: int
    time: int
    text: str
    entered_at: int
    entered_by: str
    status: Status = "valid"
    changed_by: str | None = None
    reason: str | None = None
    """Who last changed it, and why."""


def add(db: Connection, plant: Plant, batch: StoredBatch, text: str, who: str) -> None:
    """Store a note. On a running batch it is dated now, and on an ended one at the batch's end."""
    time = batch.ended_at if batch.ended_at is not None else vessel_now(db, plant, batch.vessel or "")
    db.execute(insert(notes).values(batch_id=batch.id, time=time, text=text, entered_at=times.now(), entered_by=who))
    audit.record(db, who, "note added", f"batch {batch.name}", new={"text": text}, batch_id=batch.id)


def of_batch(db: Connection, batch_id: str) -> list[StoredNote]:
    own = notes.c.batch_id == batch_id
    query = select(notes.c.id, notes.c.time, notes.c.text, notes.c.entered_at, notes.c.entered_by).where(own)
    found = {row.id: StoredNote(*row) for row in db.execute(query.order_by(notes.c.id))}
    for row in db.execute(select(note_changes).join(notes).where(own).order_by(note_changes.c.id)):
        changed = {"text": row.text, "status": row.status, "changed_by": row.entered_by, "reason": row.reason}
        found[row.note_id] = replace(found[row.note_id], **changed)
    return list(found.values())


def correct(db: Connection, batch: StoredBatch, note_id: int, text: str, who: str, reason: str) -> None:
    """Give a note another text. The same text changes nothing."""
    note = _find(db, batch, note_id)
    if note.status == "void":
        raise Conflict("this note is void; restore it first")
    if text != note.text:
        _store(db, replace(note, text=text), who, reason)
        audit.record(
            db,
            who,
            "note corrected",
            f"batch {batch.name}",
            {"text": note.text},
            {"text": text},
            reason,
            batch_id=batch.id,
        )


def set_status(db: Connection, batch: StoredBatch, note_id: int, status: Status, who: str, reason: str) -> None:
    """Void a note, or restore it."""
    note = _find(db, batch, note_id)
    if note.status == status:
        raise Conflict(f"this note is already {status}")
    _store(db, replace(note, status=status), who, reason)
    old, new = ({"text": note.text, "status": each} for each in (note.status, status))
    action = "note voided" if status == "void" else "note restored"
    audit.record(db, who, action, f"batch {batch.name}", old, new, reason, batch_id=batch.id)


def _find(db: Connection, batch: StoredBatch, note_id: int) -> StoredNote:
    for note in of_batch(db, batch.id):
        if note.id == note_id:
            return note
    raise NotFound(f"batch {batch.name} has no note {note_id}")


def _store(db: Connection, note: StoredNote, who: str, reason: str) -> None:
    row = {"note_id": note.id, "text": note.text, "status": note.status, "reason": reason}
    db.execute(insert(note_changes).values(entered_at=times.now(), entered_by=who, **row))
