"""Finding and storing additions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Text, cast, select, update

from softassay.store import events
from softassay.store.inserting import insert_records
from softassay.store.tables import additions


@dataclass(kw_only=True)
class StoredAddition:
    id: int = 0
    batch_id: str
    time: int
    by_age: bool
    """It was placed by its age, which it keeps when the inoculation is corrected."""
    volume: float
    """In litres, and negative for a withdrawal."""
    broth_volume: float
    """The litres of broth before the addition."""
    concentrations: dict[str, list[Any]]
    """The value and unit of each analyte in what was added."""
    note: str | None
    status: Literal["valid", "void"] = "valid"
    entered_at: int
    entered_by: str


def of_batch(db: Connection, batch_id: str) -> list[StoredAddition]:
    """Return the batch's additions in the order of time, voided ones included."""
    query = select(additions).where(additions.c.batch_id == batch_id).order_by(additions.c.time, additions.c.id)
    return [StoredAddition(**row._asdict()) for row in db.execute(query)]


def events_of_batch(db: Connection, batch_id: str) -> list[events.Event]:
    subjects = select(cast(additions.c.id, Text)).where(additions.c.batch_id == batch_id)
    return events.about(db, ("addition", "addition voided"), subjects)


def add_all(db: Connection, new: Sequence[StoredAddition]) -> list[int]:
    return insert_records(db, additions, new)


def mark_void(db: Connection, addition_id: int) -> None:
    db.execute(update(additions).where(additions.c.id == addition_id).values(status="void"))
