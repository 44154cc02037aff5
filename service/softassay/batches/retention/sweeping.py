"""The background job that deletes what is older than `storage.keep`."""

import asyncio
from collections.abc import Iterator

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.batches.retention.queries import delete_oldest_frames
from softassay.common import times
from softassay.store.database import ROUTINE_IDLE_S, Database
from softassay.store.vessels import list_vessels

PAUSE_S, INTERVAL_S = 0.1, 3600


def _first_kept(db: Connection, vessel_id: int, limit: int) -> int:
    """Return the time from which frames stay. A batch is deleted whole, and only once its end is before `limit`."""
    opened_at = batches.first_opening(db, vessel_id, lasting_until=limit)
    return limit if opened_at is None else min(limit, opened_at)


def sweep(database: Database, keep: int) -> Iterator[int]:
    """Delete old frames, one short transaction at each step. Imported batches are there to be trained on, and stay."""
    with database.reading() as db:
        vessels = list_vessels(db)
    for vessel in vessels:
        if vessel.last_frame is None:
            continue
        # The vessel's own last frame counts too, so that a clock that leaps ahead on a stopped plant deletes nothing.
        limit, audited = min(times.now(), vessel.last_frame) - keep, False
        while True:
            with database.writing(ROUTINE_IDLE_S) as db:
                before = _first_kept(db, vessel.id, limit)
                deleted = delete_oldest_frames(db, vessel.id, before)
                if deleted and not audited:
                    audit.record(
                        db, "retention (service)", "frames deleted", vessel.name, new={"before": times.show(before)}
                    )
            yield deleted
            if not deleted:
                break
            audited = True


async def enforce_retention(database: Database, keep: int) -> None:
    while True:
        steps = sweep(database, keep)
        while await asyncio.to_thread(next, steps, None) is not None:  # noqa: ASYNC110
            await asyncio.sleep(PAUSE_S)
        await asyncio.sleep(INTERVAL_S)
