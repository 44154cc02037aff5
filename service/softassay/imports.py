"""Past batches from files into the store."""

import uuid
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, insert

from softassay import audit, batches, uploads
from softassay.errors import Conflict, UserError
from softassay.importer.datasets import Dataset
from softassay.importer.mapping import Mapping
from softassay.plant import Plant
from softassay.store import tables
from softassay.store.frames import Frames, Layout, Slot, last_layout, read_frames
from softassay.times import HOUR
from softassay.trends.tiles import tile_all
from softassay_models.batch import Batch
from softassay_models.estimates import Quality


def import_dataset(
    db: Connection, plant: Plant, dataset: Dataset, who: str, recipe: str | None = None
) -> tuple[int, uploads.Receipt]:
    """Returns how many batches were new, and what became of the assays. The same files again change nothing."""
    inputs = dataset.inputs(None, {})
    layout = Layout(tuple(Slot(variable.name, variable.unit, "level") for variable in inputs))
    layout.store(db)
    added = 0
    for batch in dataset.batches(inputs):
        if import_batch(db, replace(batch, recipe=batch.recipe or recipe), layout, dataset.starts.get(batch.name)):
            added += 1
            audit.record(db, who, "batch imported", f"batch {batch.name}", new={"rows": len(batch.time_h)})
    if dataset.additions:
        uploads.enter_additions(db, plant, dataset.additions, who)
    if not dataset.assays:
        return added, uploads.Receipt()
    # The rows are placed already, so no sample is traced again.
    placed = [replace(table, analyser=False) for table in dataset.lab_tables]
    return added, uploads.enter_assays(db, plant, placed, Mapping(), who).check()


def import_batch(db: Connection, batch: Batch, layout: Layout, start: int | None) -> bool:
    if not len(batch.time_h):
        raise UserError(f"batch {batch.name} has no row at or after inoculation")
    time, rows = np.unique((start or 0) + np.round(batch.time_h * HOUR).astype(np.int64), return_index=True)
    statuses = np.where(np.isnan(batch.values), Quality.BAD, False if batch.doubtful is None else batch.doubtful)
    frames = Frames(time, batch.values[rows], statuses[rows])
    if known := batches.listed(db, tables.batches.c.name == batch.name):
        if known[0].vessel is None and _same(db, known[0], frames, layout):
            return False
        raise Conflict(f"there is already a batch {batch.name!r} with other readings; rename this one in the files")
    batches.check_new_name(db, batch.name)
    carrier = db.execute(insert(tables.vessels).values(name=None).returning(tables.vessels.c.id)).scalar_one()
    row = {"name": batch.name, "recipe": batch.recipe, "vessel_id": carrier, "dated": start is not None}
    period = {"opened_at": start or 0, "started_at": start or 0, "ended_at": int(time[-1]), "start_known": True}
    db.execute(insert(tables.batches).values(id=uuid.uuid4().hex, **row, **period))
    db.execute(insert(tables.frames), frames.rows(carrier, layout))
    tile_all(db, carrier)
    return True


def _same(db: Connection, known: batches.StoredBatch, frames: Frames, layout: Layout) -> bool:
    if last_layout(db, known.vessel_id, known.last) != layout:
        return False
    stored = Frames.joined(list(read_frames(db, known.vessel_id, layout, known.opened_at, known.last)))
    return np.array_equal(stored.time, frames.time) and np.array_equal(stored.values, frames.values, equal_nan=True)
