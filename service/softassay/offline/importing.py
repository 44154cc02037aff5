"""Importing past batches from files into the store."""

import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.batches.conditions import entry as condition_entry
from softassay.batches.editing import check_new_name
from softassay.batches.exclusions import entry as exclusion_entry
from softassay.batches.frames import without_probes
from softassay.batches.spectra.reading import probe_layout
from softassay.common.errors import Conflict, UserError
from softassay.common.times import HOUR
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.datasets import Dataset
from softassay.importer.exclusions import mapped_exclusions
from softassay.importer.exports.dataset import ExportedDataset
from softassay.importer.sheets import Sheet
from softassay.importer.tables import Table
from softassay.lab.uploads import entry as uploads
from softassay.lab.uploads.answers import Answers
from softassay.lab.uploads.receipt import Receipt
from softassay.offline.spectra_import import UNNAMED_PROBE, ImportedSpectra, count_spectra, probe_for_import
from softassay.offline.staging import transfer
from softassay.offline.staging.queries import add_vessel, claim
from softassay.offline.uploading import ProfiledFile
from softassay.preparation.conditions import ConditionRecord
from softassay.preparation.stored_conditions import checked_for_plant
from softassay.preparation.totalisers import BatchTotals, Rollovers
from softassay.store.database import Database
from softassay.store.frames import Frames, Layout, LayoutTag, last_layout, read_frames
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Quality
from softassay_models.data.exclusions import Exclusion


@dataclass(frozen=True)
class Staged:
    """A new batch whose frames are stored, but which is not visible yet."""

    batch: Batch
    start: int | None
    vessel_id: int

    @cached_property
    def spectrum_count(self) -> int:
        return count_spectra(self.batch)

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
            ended_at=start + round(self.batch.time_h.max() * HOUR),
            start_known=True,
            dated=self.start is not None,
        )
        batches.add(db, stored)
        counts = {"rows": len(self.batch.time_h)}
        if self.spectrum_count:
            counts["spectra"] = self.spectrum_count
        audit.record(db, who, "batch imported", f"batch {name}", new=counts, batch_id=stored.id)
        return stored


@dataclass(frozen=True)
class Imported:
    """What an import stored, or would store."""

    new_batches: list[str]
    conditions: int
    additions: int
    exclusions: int
    assays: Receipt
    notes: list[str]
    probe: str | None
    spectra: int
    """How many the new batches have."""

    @property
    def batches(self) -> int:
        return len(self.new_batches)


@dataclass(frozen=True)
class PreparedImport:
    """A dataset in the form in which it is stored. Making it takes no database, so a worker process can do that."""

    batches: list[Batch]
    """With raw values."""
    layout: Layout
    starts: dict[str, int]
    rollovers: Rollovers
    conditions: dict[str, list[ConditionRecord]]
    additions: Sheet | None
    exclusions: Sequence[Exclusion]
    lab_tables: Sequence[Table]
    profiled: Sequence[ProfiledFile]
    answers: Answers
    """For the lab files that have no profile."""
    probe: str | None
    """The name under which the batches' spectra are stored, if they have any."""

    @classmethod
    def of(
        cls,
        plant: Plant,
        dataset: Dataset,
        recipe: str | None,
        profiled: Sequence[ProfiledFile],
        answers: Answers,
        probe: str | None = None,
    ) -> "PreparedImport":
        if dataset.standard_tables:
            raise UserError("calibration standards belong to no batch, and cannot be imported; train a model on them")
        conditions = conditions_for_plant(plant, dataset)
        # Conditions and additions are stored as the files give them, and not as a model would take them.
        readings = replace(dataset, conditions={}, additions=None)
        inputs = readings.inputs(None, {})
        tags = (LayoutTag(each.name, each.unit, "total" if each.totaliser else "level") for each in inputs)
        # The store holds totalisers as it does for a live source, unwrapped but not zeroed, so they are read raw here.
        raw = readings.batches([replace(each, totaliser=None) for each in inputs], conditions=())
        exported = dataset.exclusions_to_store() if isinstance(dataset, ExportedDataset) else []
        if any(batch.spectra for batch in raw):
            named = probe or (dataset.probe if isinstance(dataset, ExportedDataset) else None)
            probe = probe_for_import(plant, named, [each.name for each in inputs])
        elif probe:
            raise UserError(f"the files have no spectra to store for the probe {probe}")
        if late := sum(len(batch.spectra.time_h) - count_spectra(batch) for batch in raw if batch.spectra):
            dataset.note(f"left out, because they are after their batch's last reading: {late} of the spectra")
        return cls(
            batches=[replace(batch, recipe=batch.recipe or recipe) for batch in raw],
            layout=Layout(tuple(tags)),
            starts=dataset.starts,
            rollovers=dataset.rollovers([replace(each, totaliser=True) for each in inputs]),
            conditions=conditions,
            additions=dataset.additions,
            exclusions=[*exported, *mapped_exclusions(dataset)],
            lab_tables=dataset.lab_tables,
            profiled=profiled,
            answers=answers,
            probe=probe,
        )

    def staged(self, database: Database) -> AbstractContextManager[list[Staged]]:
        return staging(database, self.batches, self.layout, self.starts, self.rollovers, self.probe or UNNAMED_PROBE)

    def new_batches(self, db: Connection) -> list[Batch]:
        return _new_batches(db, self.batches, self.layout, self.starts, self.rollovers)

    def store(self, db: Connection, plant: Plant, new: Sequence[Staged], who: str) -> Imported:
        """Publish the staged batches with all that belongs to them. An error undoes the transaction."""
        imported = self._enter(db, plant, new, who)
        imported.assays.check()
        return imported

    def preview(self, db: Connection, plant: Plant, new: Sequence[Batch], who: str) -> Imported:
        """Do what `store` does, though without the frames, and then roll it back."""
        with db.begin_nested() as attempt:
            staged = [Staged(batch, self.starts.get(batch.name), add_vessel(db)) for batch in new]
            imported = self._enter(db, plant, staged, who)
            attempt.rollback()
        return imported

    def _enter(self, db: Connection, plant: Plant, new: Sequence[Staged], who: str) -> Imported:
        for each in new:
            condition_entry.follow_recipe(db, plant, each.publish(db, who), who)
        outcomes = [
            condition_entry.enter_from_file(db, batches.find(db, name), records, who)
            for name, records in self.conditions.items()
        ]
        additions = uploads.enter_additions(db, plant, self.additions, who) if self.additions else Receipt()
        receipt = self._enter_assays(db, plant, who)
        exclusions, exclusion_notes = exclusion_entry.enter_from_file(db, self.exclusions, who)
        return Imported(
            new_batches=[each.batch.name for each in new],
            conditions=sum(outcome.stored for outcome in outcomes),
            additions=additions.outcomes["added"],
            exclusions=exclusions,
            assays=receipt,
            notes=[*receipt.notes, *(note for outcome in outcomes for note in outcome.notes), *exclusion_notes],
            probe=self.probe,
            spectra=sum(each.spectrum_count for each in new),
        )

    def _enter_assays(self, db: Connection, plant: Plant, who: str) -> Receipt:
        """Enter the tables of each profile together, and those without one together."""
        groups: dict[str | None, tuple[Answers, list[Table]]] = {}
        for table in self.lab_tables:
            file = next((each for each in self.profiled if table.name in each.table_names), None)
            profile, answers = (file.profile, file.answers) if file else (None, self.answers)
            # Each row has its batch and time by now. Its id may since have been used again for a logged sample.
            rows = table.rows.with_columns(sample=pl.lit(None, pl.String))
            placed = replace(table, rows=rows, analyser=False, controls=None)
            groups.setdefault(profile, (answers, []))[1].append(placed)
        whole = Receipt(notes=[f"read with the profile {profile}" for profile in groups if profile])
        for answers, own in groups.values():
            whole.extend(uploads.enter_assays(db, plant, own, Mapping(), who, answers=answers))
        return whole


def import_dataset(
    database: Database,
    plant: Plant,
    dataset: Dataset,
    who: str,
    recipe: str | None = None,
    profiled: Sequence[ProfiledFile] = (),
    probe: str | None = None,
) -> Imported:
    """Store the dataset. Importing the same files again changes nothing."""
    prepared = PreparedImport.of(plant, dataset, recipe, profiled, Answers(), probe)
    with prepared.staged(database) as new, database.writing() as db:
        return prepared.store(db, plant, new, who)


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
    probe: str = UNNAMED_PROBE,
) -> Iterator[list[Staged]]:
    """Store the frames and spectra of the new batches among `given`, whose values are raw.

    What has not been published on leaving is deleted again.
    """
    with database.reading() as db:
        new = _new_batches(db, given, layout, starts, rollovers)
    staged: list[Staged] = []
    try:
        for batch in new:
            frames, own_layout = _frames(batch, start := starts.get(batch.name), layout, rollovers), layout
            if spectra := ImportedSpectra.of(batch, start or 0):
                frames, own_layout = spectra.held_in(frames), Layout(layout.tags + probe_layout(probe).tags)
            staged.append(Staged(batch, start, vessel_id := transfer.new_vessel(database, own_layout)))
            transfer.fill(database, vessel_id, frames, own_layout)
            if spectra:
                transfer.fill_spectra(database, vessel_id, probe, spectra)
        yield staged
    finally:
        with suppress(OperationalError):  # A later import clears up.
            transfer.discard(database, [each.vessel_id for each in staged])


def _frames(batch: Batch, start: int | None, layout: Layout, rollovers: Rollovers | None) -> Frames:
    """The batch's raw values as frames, with the layout's totalisers unwrapped.

    `rollovers` lacks the columns that are counted already, as those of an export are.
    """
    raw = dict.fromkeys(range(len(layout.tags))) if rollovers is None else rollovers
    totals = BatchTotals({column: raw[column] for column in layout.totals.tolist() if column in raw})
    time, rows = np.unique((start or 0) + np.round(batch.time_h * HOUR).astype(np.int64), return_index=True)
    values = totals.unwrap(batch.values)
    uncertain = totals.with_uncertain(np.zeros(values.shape, bool) if batch.doubtful is None else batch.doubtful)
    return Frames(time, values[rows], np.where(np.isnan(values), Quality.BAD, uncertain)[rows])


def _new_batches(
    db: Connection, given: Sequence[Batch], layout: Layout, starts: dict[str, int], rollovers: Rollovers | None
) -> list[Batch]:
    return [batch for batch in given if _is_new(db, batch, layout, starts.get(batch.name), rollovers)]


def _is_new(db: Connection, batch: Batch, layout: Layout, start: int | None, rollovers: Rollovers | None) -> bool:
    """Whether the batch is not stored yet. Another batch with its name is an error."""
    if not len(batch.time_h):
        raise UserError(f"batch {batch.name} has no row at or after inoculation")
    if known := batches.with_name(db, batch.name):
        # The batch keeps the kinds of tags that it was imported with, even if these files now suggest others.
        stored = without_probes(last_layout(db, known.vessel_id, known.last))
        same_tags = [(tag.name, tag.unit) for tag in stored.tags] == [(tag.name, tag.unit) for tag in layout.tags]
        if (
            known.vessel is None
            and same_tags
            and _has_same_frames(db, known, _frames(batch, start, stored, rollovers), stored)
        ):
            spectra = ImportedSpectra.of(batch, start or 0)
            if spectra is None or spectra.are_stored(db, known):
                return False
            raise Conflict(
                f"there is already a batch {batch.name!r} without these spectra; discard that one, and import it again"
            )
        raise Conflict(
            f"there is already a batch {batch.name!r} with other readings; "
            "discard that one, or rename this one in the files"
        )
    check_new_name(db, batch.name)
    return True


def _has_same_frames(db: Connection, known: batches.StoredBatch, frames: Frames, layout: Layout) -> bool:
    stored = Frames.joined(list(read_frames(db, known.vessel_id, layout, known.opened_at, known.last)))
    return np.array_equal(stored.time, frames.time) and np.array_equal(stored.values, frames.values, equal_nan=True)
