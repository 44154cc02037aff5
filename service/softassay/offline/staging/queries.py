"""Staging vessels: the nameless vessel rows that hold the frames of imported batches."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from softassay.batches.spectra.queries import delete_some_spectra
from softassay.common import times
from softassay.common.errors import Conflict
from softassay.store.frames import PAGE_FRAMES, Frames, Layout, insert_frames
from softassay.store.tables import frames, tiles, vessels

ABANDONED_AFTER = 24 * times.HOUR
# The `staged_at` of a staging vessel that is being deleted.
BEING_DELETED = 0


def add_vessel(db: Connection) -> int:
    vessel_id: int = db.execute(insert(vessels).values(staged_at=times.now()).returning(vessels.c.id)).scalar_one()
    return vessel_id


def add_frames(db: Connection, vessel_id: int, new: Frames, layout: Layout) -> None:
    insert_frames(db, [(vessel_id, layout, new)])


def claim(db: Connection, vessel_id: int) -> None:
    """Keep a staging vessel for good. Call it in the transaction that gives the vessel its batch."""
    staged = update(vessels).where(vessels.c.id == vessel_id, vessels.c.staged_at > BEING_DELETED)
    if not db.execute(staged.values(staged_at=None)).rowcount:
        raise Conflict("this import took over a day, and another one has deleted its frames; run it again")


def mark_for_deletion(db: Connection, vessel_ids: Sequence[int]) -> Sequence[int]:
    """Mark those of the vessels that were not claimed, and any that a killed import left. Return their ids."""
    unwanted = vessels.c.id.in_(vessel_ids) | (vessels.c.staged_at < times.now() - ABANDONED_AFTER)
    mark = update(vessels).where(vessels.c.staged_at.is_not(None), unwanted).values(staged_at=BEING_DELETED)
    return db.scalars(mark.returning(vessels.c.id)).all()


def delete_part(db: Connection, vessel_id: int) -> bool:
    """Delete a page of the vessel's spectra or frames or, once it has none, the vessel. Return whether it is gone."""
    if delete_some_spectra(db, vessel_id, times.FOREVER):
        return False
    page = select(frames.c.time).where(frames.c.vessel_id == vessel_id).limit(PAGE_FRAMES).correlate(None)
    if db.execute(delete(frames).where(frames.c.vessel_id == vessel_id, frames.c.time.in_(page))).rowcount:
        return False
    db.execute(delete(tiles).where(tiles.c.vessel_id == vessel_id))
    db.execute(delete(vessels).where(vessels.c.id == vessel_id))
    return True
