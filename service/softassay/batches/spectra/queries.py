"""What the store holds of a batch's spectra. They are its vessel's, from its inoculation to its end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, delete, exists, func, select

from softassay.batches.queries import StoredBatch
from softassay.store import spectra as stored
from softassay.store.frames import Layout
from softassay.store.spectra import PAGE_SPECTRA, Spectrum
from softassay.store.tables import frames, spectra
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.estimates import Quality


def probes_with_spectra(db: Connection, batch: StoredBatch) -> list[str]:
    """Return the probes of which the batch has spectra."""
    if batch.started_at is None:
        return []
    found, own = [], spectra.c.vessel_id == batch.vessel_id
    # Stepping from name to name reads a few rows of the key, where DISTINCT would read all that the vessel has.
    probe = db.scalar(select(func.min(spectra.c.probe)).where(own))
    while probe is not None:
        in_batch = exists().where(own, spectra.c.probe == probe, spectra.c.time.between(batch.first, batch.last))
        if db.scalar(select(in_batch)):
            found.append(probe)
        probe = db.scalar(select(func.min(spectra.c.probe)).where(own, spectra.c.probe > probe))
    return found


def spectrum_times(db: Connection, batch: StoredBatch, probe: str) -> Ints:
    if batch.started_at is None:
        return np.empty(0, np.int64)
    return np.array(stored.spectrum_times(db, batch.vessel_id, probe, batch.first, batch.last), np.int64)


def spectra_at(db: Connection, batch: StoredBatch, probe: str, time: Ints) -> Iterator[Spectrum]:
    return stored.spectra_at(db, batch.vessel_id, probe, time.tolist())


def usual_axis(db: Connection, batch: StoredBatch, probe: str) -> Floats:
    """Return the axis that most of the batch's spectra from a probe have. There must be one."""
    own = spectra.c.vessel_id == batch.vessel_id, spectra.c.probe == probe
    newest = func.max(spectra.c.time)
    query = select(newest).where(*own, spectra.c.time.between(batch.first, batch.last)).group_by(spectra.c.axis_id)
    time = db.execute(query.order_by(func.count().desc(), newest.desc()).limit(1)).scalar_one()
    return next(stored.spectra_at(db, batch.vessel_id, probe, [time])).axis


class LastFrame(NamedTuple):
    time: int
    has_spectrum: bool


def last_frame(db: Connection, batch: StoredBatch, probe: str) -> LastFrame | None:
    """Return the time of the batch's last frame, and whether the probe had a valid reading in it."""
    query = select(frames.c.time, frames.c.layout_id, frames.c.statuses)
    query = query.where(frames.c.vessel_id == batch.vessel_id, frames.c.time.between(batch.first, batch.last))
    if (row := db.execute(query.order_by(frames.c.time.desc()).limit(1)).first()) is None:
        return None
    column = Layout.load(db, row.layout_id).probes.get(probe)
    return LastFrame(row.time, column is not None and row.statuses[column] != Quality.BAD)


def delete_some_spectra(db: Connection, vessel_id: int, before: int) -> int:
    """Delete a page of the vessel's spectra from before a time. Return how many were deleted."""
    old = spectra.c.vessel_id == vessel_id, spectra.c.time < before
    page = select(spectra.c.time).where(*old).limit(PAGE_SPECTRA).correlate(None)
    return db.execute(delete(spectra).where(*old, spectra.c.time.in_(page))).rowcount
