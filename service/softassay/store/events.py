"""What people do, as it reaches the engine."""

from typing import Any

from sqlalchemy import Connection, insert

from softassay.common import times
from softassay.store.tables import events


def event(vessel_id: int, kind: str, subject: object, who: str, **details: Any) -> dict[str, Any]:
    row = {"vessel_id": vessel_id, "kind": kind, "subject": str(subject), "details": details}
    return row | {"created_at": times.now(), "created_by": who}


def record(db: Connection, vessel_id: int, kind: str, subject: object, who: str, **details: Any) -> None:
    """Tell the vessel's engine, in the transaction that makes the change."""
    db.execute(insert(events), event(vessel_id, kind, subject, who, **details))
