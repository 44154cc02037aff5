"""Stored batches, and starting, ending and correcting them by hand."""

import uuid
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from softassay.audit import queries as audit
from softassay.common import times
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.config.plant import Plant
from softassay.store import events
from softassay.store.tables import batches, vessels

FOREVER = 2**62
# How far a person's watch may be ahead of the plant's clock.
CLOCK_SLACK = 5 * times.MINUTE


@dataclass(frozen=True)
class StoredBatch:
    id: str
    name: str
    label: str | None
    vessel_id: int
    vessel: str | None
    """None for an imported batch."""
    recipe: str | None
    opened_at: int
    started_at: int | None
    ended_at: int | None
    start_known: bool
    dated: bool

    @property
    def last(self) -> int:
        return FOREVER if self.ended_at is None else self.ended_at

    def age_h(self, time: int) -> float:
        return (time - (self.started_at or 0)) / times.HOUR


def listed(db: Connection, *where: ColumnElement[bool], limit: int | None = None, offset: int = 0) -> list[StoredBatch]:
    """Newest first."""
    query = select(batches, vessels.c.name.label("vessel")).join(vessels).where(*where)
    rows = db.execute(query.order_by(batches.c.opened_at.desc(), batches.c.name).limit(limit).offset(offset))
    return [StoredBatch(**row._asdict()) for row in rows]


def find(db: Connection, name: str) -> StoredBatch:
    found = listed(db, batches.c.name == name) or listed(db, func.lower(batches.c.name) == name.lower(), limit=2)
    if len(found) != 1:
        raise NotFound(f"there is no batch {name!r}")
    return found[0]


def vessel_now(db: Connection, plant: Plant, vessel: str) -> int:
    """The present on the vessel's clock, which is ours unless its source's is trusted."""
    if vessel in plant.vessels and plant.source_of(vessel).trust_clock:
        last_frame = db.scalar(select(vessels.c.last_frame).where(vessels.c.name == vessel))
        return times.now() if last_frame is None else int(last_frame)
    return times.now()


def refuse_future(plant: Plant, vessel: str | None, time: int) -> None:
    if vessel in plant.vessels and not plant.source_of(vessel).trust_clock and time > times.now() + CLOCK_SLACK:
        raise UserError(f"{times.show(time, plant.timezone)} is in the future; check the date and the time zone")


def check_new_name(db: Connection, name: str) -> None:
    if not name.strip() or len(name) > 200 or not name.isprintable():
        raise UserError(f"{name!r} cannot name a batch; use 1 to 200 printable characters")
    if listed(db, batches.c.name == name):
        raise Conflict(f"there is already a batch {name!r}")


def _check_period(db: Connection, plant: Plant, batch: StoredBatch) -> None:
    for time in (batch.started_at, batch.ended_at):
        if time is not None:
            refuse_future(plant, batch.vessel, time)
    if batch.last <= (batch.started_at or batch.opened_at):
        raise UserError("a batch must end after it starts")
    overlapping = (batches.c.opened_at <= batch.last) & (func.coalesce(batches.c.ended_at, FOREVER) >= batch.opened_at)
    if other := listed(db, batches.c.vessel_id == batch.vessel_id, batches.c.id != batch.id, overlapping, limit=1):
        cure = "end it first, or correct its start" if other[0].ended_at is None else "correct one of their times"
        raise Conflict(f"batch {other[0].name} is in {batch.vessel} at that time; {cure}")


def start(
    db: Connection, plant: Plant, name: str, vessel: str, who: str, at: int | None, end: int | None, recipe: str | None
) -> StoredBatch:
    at = vessel_now(db, plant, vessel) if at is None else at
    plant.vessel(vessel)
    check_new_name(db, name)
    vessel_id = db.execute(select(vessels.c.id).where(vessels.c.name == vessel)).scalar_one()
    batch = StoredBatch(uuid.uuid4().hex, name, None, vessel_id, vessel, recipe, at, at, end, True, True)
    _check_period(db, plant, batch)
    db.execute(insert(batches).values({column.name: getattr(batch, column.name) for column in batches.c}))
    events.record(db, vessel_id, "batch", batch.id, who)
    new = {"vessel": vessel, "started_at": at, "ended_at": end, "recipe": recipe}
    audit.record(db, who, "batch started", f"batch {name}", new=_readable(plant, new))
    return batch


def edit(db: Connection, plant: Plant, batch: StoredBatch, who: str, reason: str | None, **new: Any) -> StoredBatch:
    """Set `started_at`, `ended_at` or `recipe`. Changing what was already known needs a reason."""
    old = {key: getattr(batch, key) for key in new}
    settled = {key for key in new if old[key] not in (None, new[key]) and (key != "started_at" or batch.start_known)}
    if settled and not reason:
        raise UserError(f"batch {batch.name} already has that value set; give a reason for the correction")
    if batch.vessel is None and new.keys() - {"recipe"}:
        raise Conflict(f"batch {batch.name} was imported; its times come from its file")
    if "started_at" in new:
        new |= {"start_known": True, "opened_at": min(batch.opened_at, new["started_at"])}
    changed = StoredBatch(**vars(batch) | new)
    if changed != batch:
        _check_period(db, plant, changed)
        db.execute(update(batches).where(batches.c.id == batch.id).values(new))
        events.record(db, batch.vessel_id, "batch", batch.id, who)
        action = "batch ended" if old == {"ended_at": None} else "batch corrected"
        now = {key: new[key] for key in old}
        audit.record(db, who, action, f"batch {batch.name}", _readable(plant, old), _readable(plant, now), reason)
    return changed


def _readable(plant: Plant, values: dict[str, Any]) -> dict[str, Any]:
    return {
        key.removesuffix("_at"): value and times.show(value, plant.timezone) if key.endswith("_at") else value
        for key, value in values.items()
    }
