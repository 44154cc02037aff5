"""Deleting old frames and estimates, where plant.toml asks for it. Assays, batches and the audit trail always stay."""

import asyncio
from collections.abc import Iterator

from sqlalchemy import Connection, delete, func, select

from softassay.audit import queries as audit
from softassay.batches.queries import FOREVER
from softassay.common import times
from softassay.store.database import Database
from softassay.store.tables import batches, estimates, fills, frames, gaps, sensors, tiles, vessels

FRAMES_A_TURN = 5000
PAUSE_S, ROUND_S = 0.1, 3600


def _first_kept(db: Connection, vessel_id: int, limit: int) -> int:
    """A batch goes whole, and only once its end is old enough."""
    kept = batches.c.vessel_id == vessel_id, func.coalesce(batches.c.ended_at, FOREVER) >= limit
    opened: int | None = db.scalar(select(func.min(batches.c.opened_at)).where(*kept))
    return limit if opened is None else min(limit, opened)


def _delete_some(db: Connection, vessel_id: int, limit: int) -> int:
    old = select(frames.c.time).where(
        frames.c.vessel_id == vessel_id, frames.c.time < _first_kept(db, vessel_id, limit)
    )
    if not (stamps := db.scalars(old.order_by(frames.c.time).limit(FRAMES_A_TURN)).all()):
        return 0
    own = select(sensors.c.id).where(sensors.c.vessel_id == vessel_id)
    db.execute(delete(estimates).where(estimates.c.sensor_id.in_(own), estimates.c.time <= stamps[-1]))
    for time in (frames.c.time, tiles.c.first, gaps.c.until, fills.c.last):
        db.execute(delete(time.table).where(time.table.c.vessel_id == vessel_id, time <= stamps[-1]))
    return len(stamps)


def sweep(database: Database, keep: int) -> Iterator[int]:
    """One short transaction at each step. Imported batches were loaded to be trained on, and stay."""
    with database.reading() as db:
        named = db.execute(select(vessels).where(vessels.c.name.is_not(None), vessels.c.last_frame.is_not(None))).all()
    for vessel in named:
        # By the vessel's own last frame too, so that a clock that leaps ahead on a stopped plant deletes nothing.
        limit, first = min(times.now(), vessel.last_frame) - keep, True
        while True:
            with database.writing() as db:
                if (count := _delete_some(db, vessel.id, limit)) and first:
                    before = times.show(_first_kept(db, vessel.id, limit))
                    audit.record(db, "retention (service)", "frames deleted", vessel.name, new={"before": before})
            yield count
            if not count:
                break
            first = False


async def enforce(database: Database, keep: int) -> None:
    while True:
        turns = sweep(database, keep)
        while await asyncio.to_thread(next, turns, None) is not None:  # noqa: ASYNC110
            await asyncio.sleep(PAUSE_S)
        await asyncio.sleep(ROUND_S)
