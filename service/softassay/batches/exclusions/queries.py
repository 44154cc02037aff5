"""Storing and finding exclusions."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, insert, select, update

from softassay.common import times
from softassay.common.errors import NotFound
from softassay.store.paging import ALL_ROWS, sliced
from softassay.store.tables import batches, exclusions

Kind = Literal["batch"]
"""What of its batch an exclusion covers."""
Status = Literal["valid", "void"]


@dataclass(frozen=True)
class StoredExclusion:
    id: int
    batch_id: str
    batch: str
    """The batch's name as it is now."""
    kind: Kind
    reason: str
    entered_at: int
    entered_by: str
    status: Status
    voided_at: int | None
    voided_by: str | None
    void_reason: str | None


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[StoredExclusion]:
    query = select(exclusions, batches.c.name.label("batch")).join(batches).where(*where).order_by(exclusions.c.id)
    return [StoredExclusion(**row._asdict()) for row in db.execute(sliced(query, rows))]


def list_exclusions(
    db: Connection, batch_id: str | None = None, status: Status | None = None, rows: slice = ALL_ROWS
) -> list[StoredExclusion]:
    """Return the exclusions that match each filter given, oldest first."""
    filters = {"batch_id": batch_id, "status": status}
    return _select(db, *(exclusions.c[name] == value for name, value in filters.items() if value), rows=rows)


def find(db: Connection, exclusion_id: int) -> StoredExclusion:
    if found := _select(db, exclusions.c.id == exclusion_id):
        return found[0]
    raise NotFound(f"there is no exclusion {exclusion_id}")


def add(db: Connection, batch_id: str, kind: Kind, reason: str, entered_at: int, who: str) -> StoredExclusion:
    statement = insert(exclusions).values(
        batch_id=batch_id, kind=kind, reason=reason, entered_at=entered_at, entered_by=who, status="valid"
    )
    return find(db, db.execute(statement.returning(exclusions.c.id)).scalar_one())


def mark_void(db: Connection, exclusion_id: int, who: str, reason: str) -> None:
    void = {"status": "void", "voided_at": times.now(), "voided_by": who, "void_reason": reason}
    db.execute(update(exclusions).where(exclusions.c.id == exclusion_id).values(void))


def move(db: Connection, from_batch_id: str, to_batch_id: str) -> None:
    db.execute(update(exclusions).where(exclusions.c.batch_id == from_batch_id).values(batch_id=to_batch_id))
