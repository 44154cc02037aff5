"""Importing past batches from files into the store."""

import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.batches.conditions import entry as condition_entry
from softassay.batches.editing import check_new_name
from softassay.common.errors import Conflict, UserError
from softassay.common.times import HOUR
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.datasets import Dataset
from softassay.importer.tables import Table
from softassay.lab.uploads import entry as uploads
from softassay.lab.uploads.answers import Answers
from softassay.lab.uploads.receipt import Receipt
from softassay.offline.staging import transfer
from softassay.offline.staging.queries import claim
from softassay.offline.uploading import ProfiledFile
from softassay.preparation.conditions import ConditionRecord
from softassay.preparation.stored_conditions import checked_for_plant
from softassay.preparation.totalisers import BatchTotals, Rollovers
from softassay.store.database import Database
from softassay.store.frames import Frames, Layout, LayoutTag, last_layout, read_frames
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Quality


@dataclass(frozen=True)
class Staged:
    """A new batch whose frames are stored, but which is not visible yet."""

    batch: Batch
    start: int | None
    end: int
    vessel_id: int

    def publish(self, db: Connection, who: str) -> batches.StoredBatch:
        """Make the batch visible."""
        name, start = check_new_name(db, self.batch.name), self.start or 0
        claim(db, self.vessel_id)
        stored = batches.StoredBatch(
            id=uuid.uuid4().hex,
            name=name,
            label=None,
            vessel_id=self.vessel_id,
            vessel=None,
            recipe=self.batch.recipe,
            opened_at=start,
            started_at=start,
            ended_at=self.end,
            start_known=True,
            dated=self.start is not None,
        )
        batches.add(db, stored)
        audit.record(
            db, who, "batch imported", f"batch {name}", new={"rows": len(self.batch.time_h)}, batch_id=stored.id
        )
        return stored


@dataclass(frozen=True)
class Imported:
    """What an import stored."""

    batches: int
    conditions: int
    assays: Receipt
    notes: list[str]


def import_dataset(
    database: Database,
    plant: Plant,
    dataset: Dataset,
    who: str,
    recipe: str | None = None,
    profiled: Sequence[ProfiledFile] = (),
) -> Imported:
    """Store the dataset. Importing the same files again changes nothing."""
    conditions = conditions_for_plant(plant, dataset)
    inputs, receipt = dataset.inputs(None, {}), Receipt()
    layout = Layout(tuple(LayoutTag(each.name, each.unit, "total" if each.totaliser else "level") for each in inputs))
    # The store holds totalisers as it does for a live source, unwrapped but not zeroed, so they are read raw here.
    raw = dataset.batches([replace(each, totaliser=None) for each in inputs], conditions=())
    given = [replace(batch, recipe=batch.recipe or recipe) for batch in raw]
    rollovers = dataset.rollovers([replace(each, totaliser=True) for each in inputs])
    with staging(database, given, layout, dataset.starts, rollovers) as new, database.writing() as db:
        for each in new:
            condition_entry.follow_recipe(db, plant, each.publish(db, who), who)
        outcomes = [
            condition_entry.enter_from_file(db, batches.find(db, name), records, who)
            for name, records in conditions.items()
        ]
        if dataset.additions:
            uploads.enter_additions(db, plant, dataset.additions, who)
        if dataset.assays:
            receipt = _enter_assays(db, plant, dataset.lab_tables, profiled, who)
    notes = [*receipt.notes, *(note for outcome in outcomes for note in outcome.notes)]
    return Imported(len(new), sum(outcome.stored for outcome in outcomes), receipt, notes)


def _enter_assays(
    db: Connection, plant: Plant, tables: Sequence[Table], profiled: Sequence[ProfiledFile], who: str
) -> Receipt:
    """Enter the tables of each profile together, and those without one together."""
    groups: dict[str | None, tuple[Answers, list[Table]]] = {}
    for table in tables:
        file = next((each for each in profiled if table.name in each.table_names), None)
        profile, answers = (file.profile, file.answers) if file else (None, Answers())
        # Each row has its batch and time by now. Its id may since have been used again for a logged sample.
        rows = table.rows.with_columns(sample=pl.lit(None, pl.String))
        placed = replace(table, rows=rows, analyser=False, controls=None)
        groups.setdefault(profile, (answers, []))[1].append(placed)
    whole = Receipt(notes=[f"read with the profile {profile}" for profile in groups if profile])
    for answers, own in groups.values():
        receipt = uploads.enter_assays(db, plant, own, Mapping(), who, answers=answers).check()
        whole.lines += receipt.lines
        whole.notes += receipt.notes
    return whole


def conditions_for_plant(plant: Plant, dataset: Dataset) -> dict[str, list[ConditionRecord]]:
    """Return each batch's conditions as they stand in the files, checked against plant.toml."""
    return {
        name: [checked_for_plant(plant, record) for record in records if math.isinf(record.withdrawn_h)]
        for name, records in dataset.conditions.items()
    }


@contextmanager
def staging(
    database: Database,
    given: Sequence[Batch],
    layout: Layout,
    starts: dict[str, int],
    rollovers: Rollovers | None = None,
) -> Iterator[list[Staged]]:
    """Store the frames of the new batches among `given`, whose values are raw.

    What has not been published on leaving is deleted again.
    """
    with database.reading() as db:
        new = [batch for batch in given if _is_new(db, batch, layout, starts.get(batch.name), rollovers)]
    staged: list[Staged] = []
    try:
        for batch in new:
            frames = _frames(batch, start := starts.get(batch.name), layout, rollovers)
            staged.append(
                Staged(batch, start, int(frames.time[-1]), vessel_id := transfer.new_vessel(database, layout))
            )
            transfer.fill(database, vessel_id, frames, layout)
        yield staged
    finally:
        with suppress(OperationalError):  # A later import clears up.
            transfer.discard(database, [each.vessel_id for each in staged])


def _frames(batch: Batch, start: int | None, layout: Layout, rollovers: Rollovers | None) -> Frames:
    """The batch's raw values as frames, with the layout's totalisers unwrapped."""
    totals = BatchTotals({column: (rollovers or {}).get(column) for column in layout.totals.tolist()})
    time, rows = np.unique((start or 0) + np.round(batch.time_h * HOUR).astype(np.int64), return_index=True)
    values = totals.unwrap(batch.values)
    uncertain = totals.with_uncertain(np.zeros(values.shape, bool) if batch.doubtful is None else batch.doubtful)
    return Frames(time, values[rows], np.where(np.isnan(values), Quality.BAD, uncertain)[rows])


def _is_new(db: Connection, batch: Batch, layout: Layout, start: int | None, rollovers: Rollovers | None) -> bool:
    """Whether the batch is not stored yet. Another batch with its name is an error."""
    if not len(batch.time_h):
        raise UserError(f"batch {batch.name} has no row at or after inoculation")
    if known := batches.with_name(db, batch.name):
        # The batch keeps the kinds of tags that it was imported with, even if these files now suggest others.
        stored = last_layout(db, known.vessel_id, known.last)
        same_tags = [(tag.name, tag.unit) for tag in stored.tags] == [(tag.name, tag.unit) for tag in layout.tags]
        if (
            known.vessel is None
            and same_tags
            and _has_same_frames(db, known, _frames(batch, start, stored, rollovers), stored)
        ):
            return False
        raise Conflict(f"there is already a batch {batch.name!r} with other readings; rename this one in the files")
    check_new_name(db, batch.name)
    return True


def _has_same_frames(db: Connection, known: batches.StoredBatch, frames: Frames, layout: Layout) -> bool:
    stored = Frames.joined(list(read_frames(db, known.vessel_id, layout, known.opened_at, known.last)))
    return np.array_equal(stored.time, frames.time) and np.array_equal(stored.values, frames.values, equal_nan=True)
