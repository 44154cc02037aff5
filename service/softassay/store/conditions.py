"""The stored conditions of batches. The engine and the features both add rows, and neither changes one.

A condition may have several rows. The one that counts is the newest of those from the highest origin.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from sqlalchemy import Connection, delete, insert, select, update

from softassay.common import times
from softassay.config.mapping import key_of
from softassay.store.tables import audit, batches, conditions, events, vessels
from softassay_models.data.conditions import ConditionValue

Origin = Literal["recipe", "source", "file", "person"]
"""Where a value came from, in rising order of precedence."""
PRECEDENCE = {origin: rank for rank, origin in enumerate(get_args(Origin))}


@dataclass(frozen=True, kw_only=True)
class StoredCondition:
    """One value that was given for a condition of a batch."""

    id: int = 0
    batch_id: str
    name: str
    value: ConditionValue | None
    """None removes the condition."""
    unit: str | None = None
    origin: Origin
    entered_at: int = field(default_factory=times.now)
    entered_by: str
    reason: str | None = None
    first_frame: int | None = None
    """The first frame that it affected. None until the engine has made one."""

    @property
    def key(self) -> str:
        """The same for all spellings of the condition's name."""
        return key_of(self.name)

    @property
    def text(self) -> str | None:
        """The value with its unit, as a person reads it."""
        if self.value is None or isinstance(self.value, str):
            return self.value
        return f"{self.value:.12g} {self.unit or ''}".strip()


def deciding(rows: Iterable[StoredCondition]) -> dict[str, StoredCondition]:
    """Return the row that counts for each condition, by its key. `rows` are oldest first. Removals are included."""
    found: dict[str, StoredCondition] = {}
    for row in rows:
        if row.key not in found or PRECEDENCE[row.origin] >= PRECEDENCE[found[row.key].origin]:
            found[row.key] = row
    return found


def standing(rows: Iterable[StoredCondition]) -> list[StoredCondition]:
    """Return the rows that give the batch's conditions."""
    return [row for row in deciding(rows).values() if row.value is not None]


def known_at(rows: Iterable[StoredCondition], time: int) -> list[StoredCondition]:
    """Return the rows that had taken effect by the frame at `time`."""
    return [row for row in rows if row.first_frame is not None and row.first_frame <= time]


def of_batches(db: Connection, batch_ids: Collection[str]) -> dict[str, list[StoredCondition]]:
    """Return all rows of each batch, oldest first."""
    query = select(conditions, events.c.first_frame).outerjoin(events).where(conditions.c.batch_id.in_(batch_ids))
    found: dict[str, list[StoredCondition]] = {batch_id: [] for batch_id in batch_ids}
    for row in db.execute(query.order_by(conditions.c.id)):
        columns = row._asdict()
        number, word, _ = columns.pop("number"), columns.pop("word"), columns.pop("event_id")
        found[row.batch_id].append(StoredCondition(value=number if word is None else word, **columns))
    return found


def of_batch(db: Connection, batch_id: str) -> list[StoredCondition]:
    return of_batches(db, [batch_id])[batch_id]


def add(db: Connection, new: Sequence[StoredCondition]) -> None:
    """Store rows, each with its event and, if it changes the row that counts, its audit entry.

    A row without a `first_frame` takes effect once the engine has rebuilt the vessel.
    """
    for batch_id in dict.fromkeys(row.batch_id for row in new):
        query = select(batches.c.name, batches.c.vessel_id, vessels.c.name.label("vessel")).join(vessels)
        # A person may have merged the batch away a moment before the engine stores what it saw.
        if (batch := db.execute(query.where(batches.c.id == batch_id)).first()) is None:
            continue
        counting = deciding(of_batch(db, batch_id))
        for row in (each for each in new if each.batch_id == batch_id):
            _insert(db, row, event_id=_record_event(db, row, batch.vessel_id) if batch.vessel else None)
            old = counting.get(row.key)
            counting = deciding([*counting.values(), row])
            if counting[row.key] is row:
                _audit(db, batch.name, old, row)


def _record_event(db: Connection, row: StoredCondition, vessel_id: int) -> int:
    event = insert(events).values(
        vessel_id=vessel_id,
        kind="condition",
        subject=row.batch_id,
        details={},
        created_at=row.entered_at,
        created_by=row.entered_by,
        first_frame=row.first_frame,
    )
    event_id: int = db.execute(event.returning(events.c.id)).scalar_one()
    return event_id


def _insert(db: Connection, row: StoredCondition, event_id: int | None) -> None:
    columns = {name: value for name, value in vars(row).items() if name not in ("id", "value", "first_frame")}
    columns["word" if isinstance(row.value, str) else "number"] = row.value
    db.execute(insert(conditions).values(event_id=event_id, **columns))


def _audit(db: Connection, batch_name: str, old: StoredCondition | None, new: StoredCondition) -> None:
    if new.value is None:
        action = "condition removed"
    elif old is None or old.value is None:
        action = "condition entered"
    else:
        action = "condition corrected"
    before, after = (row and {"value": row.text, "from": row.origin} for row in (old, new))
    entry = {"action": action, "subject": f"{new.name} of batch {batch_name}", "old": before, "new": after}
    db.execute(
        insert(audit).values(time=new.entered_at, who=new.entered_by, reason=new.reason, batch_id=new.batch_id, **entry)
    )


def set_first_frames(db: Connection, rows: Iterable[StoredCondition]) -> None:
    """Record the `first_frame` of stored rows, where a backlog has made it earlier."""
    for row in rows:
        event_id = select(conditions.c.event_id).where(conditions.c.id == row.id).scalar_subquery()
        db.execute(update(events).where(events.c.id == event_id).values(first_frame=row.first_frame))


def remove_all(db: Connection, batch_id: str) -> None:
    """Delete the rows of a batch that is itself being deleted. The audit trail keeps their values."""
    db.execute(delete(conditions).where(conditions.c.batch_id == batch_id))
