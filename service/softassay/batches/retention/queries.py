"""Deleting a vessel's oldest frames and spectra, with all that was made from them."""

from sqlalchemy import Connection, delete, select

from softassay.batches.spectra.queries import delete_some_spectra
from softassay.store.tables import estimates, fills, frames, gaps, sensors, tiles

FRAMES_PER_TRANSACTION = 5000


def delete_oldest_frames(db: Connection, vessel_id: int, before: int) -> int:
    """Delete some of the vessel's spectra or frames from before a time. Return how many were deleted."""
    if deleted := delete_some_spectra(db, vessel_id, before):
        return deleted
    old = select(frames.c.time).where(frames.c.vessel_id == vessel_id, frames.c.time < before)
    if not (stamps := db.scalars(old.order_by(frames.c.time).limit(FRAMES_PER_TRANSACTION)).all()):
        return 0
    on_vessel = select(sensors.c.id).where(sensors.c.vessel_id == vessel_id)
    db.execute(delete(estimates).where(estimates.c.sensor_id.in_(on_vessel), estimates.c.time <= stamps[-1]))
    for time in (frames.c.time, tiles.c.first, gaps.c.until, fills.c.last):
        db.execute(delete(time.table).where(time.table.c.vessel_id == vessel_id, time <= stamps[-1]))
    return len(stamps)
