"""What people do, as it reaches the engine."""

from typing import Any

from sqlalchemy import Connection, insert

from softassay import times
from softassay.store.tables import events

_INSERT = insert(events)


def record(db: Connection, vessel_id: int, kind: str, subject: object, who: str, **details: Any) -> None:
    """Tell the vessel's engine, in the transaction that makes the change."""
    row = {"vessel_id": vessel_id, "kind": kind, "subject": str(subject), "details": details}
    db.execute(_INSERT, row | {"created_at": times.now(), "created_by": who})
