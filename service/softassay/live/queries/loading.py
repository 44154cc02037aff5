"""Reading back what the engine stored, to go on from there."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, or_, select

from softassay.live.lifecycle import LiveBatch
from softassay.live.queries import journal
from softassay.live.state import Checkpoint
from softassay.store.frames import first_frame
from softassay.store.tables import batches, checkpoints, gaps, vessels
from softassay.store.vessels import find_vessel

BATCH_COLUMNS = [batches.c[field.name] for field in fields(LiveBatch)]


@dataclass(frozen=True)
class SavedVessel:
    id: int
    last_frame: int | None
    memory: dict[str, Any] | None
    """The held values and batch signals after the last frame."""


def saved_vessel(db: Connection, name: str) -> SavedVessel:
    row = db.execute(select(vessels).where(vessels.c.name == name)).one()
    return SavedVessel(row.id, row.last_frame, json.loads(row.memory) if row.memory else None)


def newest_time(db: Connection, name: str) -> int | None:
    """Return the time of the vessel's last frame or journalled reading, whichever is later."""
    vessel = find_vessel(db, name)
    return max(filter(None, (vessel.last_frame, journal.newest_reading(db, vessel.id))), default=None)


def unbroken_since(db: Connection, vessel_id: int) -> int | None:
    """Return the time of the first frame after the vessel's last gap, or else of its first frame."""
    return db.scalar(select(func.max(gaps.c.until)).where(gaps.c.vessel_id == vessel_id)) or first_frame(db, vessel_id)


def of_vessel(vessel_id: int) -> ColumnElement[bool]:
    """The condition for the batches that the engine knows of: the vessel's, except those that are discarded."""
    return (batches.c.vessel_id == vessel_id) & batches.c.discarded_at.is_(None)


def batches_around(db: Connection, vessel_id: int, time: int) -> tuple[list[LiveBatch], list[LiveBatch]]:
    """Return the last two batches that had begun by `time`, newest first, and those still to come, oldest first."""
    query = select(*BATCH_COLUMNS).where(of_vessel(vessel_id))
    # A batch that the signals opened before the last frame was stored counts as begun.
    begun = or_(batches.c.opened_at <= time, batches.c.started_at.is_(None))
    past = db.execute(query.where(begun).order_by(batches.c.opened_at.desc()).limit(2)).all()
    upcoming = db.execute(query.where(~begun).order_by(batches.c.opened_at))
    return [LiveBatch(*row) for row in past], [LiveBatch(*row) for row in upcoming]


def last_discarded(db: Connection, vessel_id: int, time: int) -> LiveBatch | None:
    """Return the last discarded batch that had begun by `time`. One that was running ends where it was discarded."""
    discarded = batches.c.vessel_id == vessel_id, batches.c.discarded_at.is_not(None), batches.c.opened_at <= time
    end = func.coalesce(batches.c.ended_at, batches.c.discarded_at)
    if row := db.execute(select(end, *BATCH_COLUMNS).where(*discarded).order_by(end.desc()).limit(1)).first():
        return replace(LiveBatch(*row[1:]), ended_at=row[0])
    return None


def checkpoint(db: Connection, sensor_id: int, batch_id: str) -> Checkpoint | None:
    query = select(checkpoints).where(checkpoints.c.sensor_id == sensor_id, checkpoints.c.batch_id == batch_id)
    row = db.execute(query).first()
    return None if row is None else Checkpoint(**row._asdict())
