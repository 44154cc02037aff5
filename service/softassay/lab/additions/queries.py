"""Finding and storing additions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Text, cast, func, select, update

from softassay.store import events
from softassay.store.inserting import insert_records
from softassay.store.tables import additions

Status = Literal["valid", "replaced", "void"]


@dataclass(kw_only=True)
class StoredAddition:
    id: int = 0
    batch_id: str
    time: int
    by_age: bool
    """It was placed by its age, which it keeps when the inoculation is corrected."""
    volume: float
    """In litres, and negative for a withdrawal."""
    broth_volume: float | None
    """The litres of broth before the addition, if they were stated. `volumes` derives the others."""
    concentrations: dict[str, list[Any]]
    """The value and unit of each analyte in what was added."""
    note: str | None
    status: Status = "valid"
    entered_at: int
    entered_by: str
    original_id: int | None = None
    """The first row that this one corrects or restores. It keeps that row's place among those of the same time."""
    reason: str | None = None
    """Why it was voided or replaced."""


def of_batch(db: Connection, batch_id: str) -> list[StoredAddition]:
    """Return the batch's additions in the order of time, voided and replaced ones included."""
    order = additions.c.time, func.coalesce(additions.c.original_id, additions.c.id), additions.c.id
    query = select(additions).where(additions.c.batch_id == batch_id).order_by(*order)
    return [StoredAddition(**row._asdict()) for row in db.execute(query)]


def events_of_batch(db: Connection, batch_id: str) -> list[events.Event]:
    subjects = select(cast(additions.c.id, Text)).where(additions.c.batch_id == batch_id)
    return events.about(db, ("addition", "addition voided"), subjects)


def add_all(db: Connection, new: Sequence[StoredAddition]) -> list[int]:
    return insert_records(db, additions, new)


def set_status(db: Connection, addition_id: int, status: Status, reason: str) -> None:
    db.execute(update(additions).where(additions.c.id == addition_id).values(status=status, reason=reason))
