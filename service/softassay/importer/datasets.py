"""Files of readings, assays, additions and conditions, joined into batches on one clock."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from softassay.common.batch_names import name_key
from softassay.common.errors import UserError
from softassay.common.units import converted
from softassay.common.wording import counted, first_few
from softassay.config.mapping import Mapping as FileMapping
from softassay.config.mapping import key_of
from softassay.formulas.inputs import Calculation
from softassay.importer.additions import VOLUMES, additions_by_batch
from softassay.importer.conditions import read_conditions
from softassay.importer.folders import (
    assign_batches,
    assign_online_batches,
    list_files,
    listed_starts,
    other_batch_names,
    read_paths,
    starts_in,
)
from softassay.importer.grids import LINE
from softassay.importer.readings import MAX_LISTED, Readings, doubtful_cells
from softassay.importer.repeats import note_on_repeated_times
from softassay.importer.results import assay_records
from softassay.importer.samples import unknown_sample, with_sample_origins
from softassay.importer.sheets import Sheet, as_sheet, merged, with_common_names
from softassay.importer.spectra.placing import placed
from softassay.importer.spectra.reading import read_spectra
from softassay.importer.spectra.standards import standards_of
from softassay.importer.spectra.wide import StandardsTable
from softassay.importer.starts import batch_starts, with_ages
from softassay.importer.tables import Table
from softassay.preparation.assembly import Analytes, AssayRecord, make_batch
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.conditions import ConditionRecord, with_unit
from softassay.preparation.inputs import InputColumns
from softassay.preparation.names import find_name, look_up, require_name
from softassay.preparation.totalisers import BatchTotals
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.conditions import Condition
from softassay_models.data.ledger import Addition, Assay, Ledger, condition_entries
from softassay_models.data.raw_inputs import raw_tags
from softassay_models.data.spectra import Spectra, Standards

ONLINE_FILES, ASSAY_FILES = "the online files", "the assay files"


@dataclass(frozen=True)
class Dataset:
    """The batches in some files. Every row of its sheets has a batch and an age."""

    online: Sheet
    starts: dict[str, int]
    """Each inoculation time that the files give."""
    mapping: FileMapping
    notes: list[str]
    """What was assumed or left out. `inputs` and `batches` add to it."""
    assays: Sheet | None = None
    additions: Sheet | None = None
    lab_tables: Sequence[Table] = ()
    """The assay files as they were read, with every replicate and flag."""
    conditions: Mapping[str, Sequence[ConditionRecord]] = field(default_factory=dict)
    """By batch, as the files give them. An export has withdrawn ones too."""
    other_batch_names: dict[str, str] = field(default_factory=dict)
    """The batch for each name that only some of its files call it."""
    spectra: Mapping[str, Spectra] = field(default_factory=dict)
    """By batch. One that has no online rows has a row without tags in `online` for each spectrum."""
    standard_tables: Sequence[StandardsTable] = ()

    @classmethod
    def read(
        cls,
        online: Sequence[Path],
        assays: Sequence[Path] = (),
        additions: Sequence[Path] = (),
        mapping: FileMapping | None = None,
        conditions: Sequence[Path] = (),
        own_mappings: dict[Path, FileMapping] | None = None,
        metadata: Sequence[Path] | None = None,
        spectra: Sequence[Path] = (),
        standards: Sequence[Path] = (),
    ) -> "Dataset":
        """Read the files. Each path is a file or a folder. An online or assay file in `own_mappings` is read with that.

        `metadata` names the tables of the batches' starts. Without it, they are looked for beside the batches' folders.
        """
        mapping, lab_files, own = mapping or FileMapping(), list_files(assays, lab=True), own_mappings or {}
        others = {file.resolve() for file in (*lab_files, *additions, *conditions, *spectra, *standards)}
        files = [file for file in list_files(online, lab=False) if file in online or file.resolve() not in others]
        found = read_paths(files, mapping, are_logs=True, own_mappings=own)
        lab_found = _read_lab(lab_files, mapping, own)
        tables = assign_online_batches(found)
        if online and not any(len(table.rows) for table in tables):
            raise UserError(f"{', '.join(map(str, online))} has no rows of data")
        for table in tables:
            if (untimed := _first_untimed(table)) is not None:
                raise UserError(f"{table.name}, line {untimed[LINE]}: the row has no time; readings need a time column")
        other_names = other_batch_names(found, tables, lab_found)
        spectra_files = read_spectra(spectra, standards, mapping, [*files, *lab_files, *additions, *conditions])
        lab_batches = {name for _, table in lab_found for name in table.rows["batch"].unique().drop_nulls()}
        probe = placed(spectra_files, mapping, _periods_of(tables) if tables else None, lab_batches, other_names)
        tables = _with_spectra_as_frames(tables, probe.table)
        periods = _periods_of(tables)
        lab = with_common_names([assign_batches(path, table, periods, other_names) for path, table in lab_found])
        tables = with_common_names(tables)
        if metadata is None:
            listed = listed_starts([*files, *spectra_files.paths], mapping)
        else:
            listed = starts_in(metadata, periods["batch"].to_list(), mapping)
        starts, start_notes = batch_starts(tables, [*lab, probe.table], listed, mapping)
        notes = [note for table in (*tables, *lab) for note in table.notes] + start_notes
        notes += [
            f"{name} is taken for batch {batch}, whose files are in one folder" for name, batch in other_names.items()
        ]
        notes += [
            note
            for table in tables
            if table.units != {} and (note := note_on_repeated_times(table.name, table.rows, table.units))
        ]
        sheet = _one_sheet(tables, starts, mapping, holding=True)
        dataset = cls(sheet, starts, mapping, notes, lab_tables=lab, other_batch_names=other_names)
        by_batch, spectra_notes = probe.by_batch(starts)
        notes += [*spectra_files.notes, *probe.notes, *spectra_notes]
        if spectra_files.paths and (lacking := [name for name in dataset.names if name not in by_batch]):
            notes.append(f"there are no spectra of batch {first_few(lacking, MAX_LISTED)}")
        records, condition_notes = read_conditions(conditions, files, dataset.names, mapping)
        notes += condition_notes
        return replace(
            dataset,
            conditions=records,
            spectra=by_batch,
            standard_tables=spectra_files.standards,
            additions=dataset.read_beside(additions) if additions else None,
            assays=_one_sheet(lab, starts, mapping, holding=False) if lab else None,
        )

    def read_beside(self, paths: Sequence[Path]) -> Sheet:
        """Read further files, whose rows belong to the batches of the online files."""
        periods, found = _periods(self.online.rows), _read_lab(paths, self.mapping, {})
        tables = [assign_batches(path, table, periods, self.other_batch_names) for path, table in found]
        for note in (note for table in tables for note in table.notes):
            self.note(note)
        return _one_sheet(tables, self.starts, self.mapping, holding=False)

    @property
    def names(self) -> list[str]:
        """The batches that have online data, with B2 before B10."""
        return sorted(self.online.rows["batch"].unique(), key=_natural_order)

    def find_batch(self, given: str) -> str:
        """Return the files' spelling of a batch's name. Raises UserError if they have no such batch."""
        names = self.names
        if (name := given if given in names else {name_key(each): each for each in names}.get(name_key(given))) is None:
            raise UserError(f"the files have no batch {given!r}; they have {first_few(names, 30)}")
        return name

    @property
    def column_names(self) -> list[str]:
        """The names of the tags, analytes and conditions."""
        conditions = {record.name for own in self.conditions.values() for record in own}
        return [*self.online.units, *self._analyte_units, *sorted(conditions)]

    def with_condition_units(self, units: Mapping[str, str]) -> "Dataset":
        """The dataset with these units for the conditions whose files give none."""
        conditions = {name: [with_unit(each, units) for each in own] for name, own in self.conditions.items()}
        return replace(self, conditions=conditions)

    def without_online_data(self) -> str:
        """Some of the batches that have assays or additions but no online data."""
        named = {name for sheet in (self.assays, self.additions) if sheet for name in sheet.rows["batch"]}
        return ", ".join(sorted(named - set(self.names))[:MAX_LISTED])

    def inputs(
        self, names: Sequence[str] | None, units: Mapping[str, str], without: Sequence[str] = ()
    ) -> list[Variable]:
        """The named tags, or all that have a value and are not in `without`. Each says whether it is a totaliser.

        `units` gives the units that the files do not.
        """
        if names is None:
            unwanted = {find_name(name, self.online.units) for name in without}
            names = [name for name in self.online.units if name not in unwanted and self.online.rows[name].count()]
        variables = _variables(self.online.units, names, units, ONLINE_FILES)
        totalisers = self.readings.totalisers([variable.name for variable in variables])
        roles = self.mapping.roles
        return [replace(each, totaliser=each.name in totalisers, role=look_up(each.name, roles)) for each in variables]

    def analytes(self, names: Sequence[str] | None, units: Mapping[str, str]) -> list[Variable]:
        """The named analytes, or all of them. `units` gives the units that the files do not."""
        if self.assays is None and not self.standard_tables:
            return []
        where = f"{ASSAY_FILES} and standards" if self.assays else "the standards"
        known = self._analyte_units
        return _variables(
            known, list(known) if names is None else names, units, where if self.standard_tables else ASSAY_FILES
        )

    @property
    def _analyte_units(self) -> dict[str, str | None]:
        """The analytes of the assays and then of the standards, each with the first unit that they give it."""
        known = dict(self.assays.units) if self.assays else {}
        for table in self.standard_tables:
            for name, unit in table.sheet.units.items():
                common = find_name(name, known) or name
                known[common] = known.get(common) or unit
        return known

    def standards(self, analytes: Sequence[Variable]) -> Standards | None:
        """The calibration standards, with their concentrations in the analytes' order and units."""
        if not self.standard_tables:
            return None
        standards, notes = standards_of(self.standard_tables, analytes, self.mapping.molar_masses)
        for note in notes:
            self.note(note)
        return standards

    def condition_binding(
        self, analytes: Sequence[Variable], conditions: Sequence[Condition] | None = None
    ) -> ConditionBinding:
        """Bind the files' conditions to those of a trained model or, without any, to a model that is to be trained."""
        if conditions is not None:
            return ConditionBinding(conditions, analytes, self.mapping.molar_masses)
        records = [record for own in self.conditions.values() for record in own]
        return ConditionBinding.for_training(records, analytes, self.mapping.molar_masses)

    def batches(
        self,
        inputs: Sequence[Variable],
        analytes: Sequence[Variable] = (),
        with_history: bool = False,
        conditions: Sequence[Condition] | None = None,
    ) -> list[Batch]:
        """The batches in the order of `names`, with columns in the variables' order and units.

        Rows before inoculation are left out, and impossible readings are missing. An input that says it is a totaliser
        is counted from inoculation. Withdrawn assays, additions and conditions are kept only with `with_history`.
        `conditions` are those on a trained model's card. Without them, the batches have all that the files give.
        An input with a formula is calculated from the raw tags and the conditions as they stand.
        """
        raw = self._raw_batches(raw_tags(inputs), analytes, with_history, conditions)
        if not any(each.formula for each in inputs):
            return raw
        calculation = Calculation(inputs, self.condition_binding(analytes, conditions).conditions)
        batches, failures = [], dict[str, list[str]]()
        for each in raw:
            batch, codes = calculation.of_batch(each, each.conditions)
            batches.append(batch)
            for frames, reason in calculation.failures(codes):
                failures.setdefault(reason, []).append(f"{counted(int(frames.sum()), 'row')} of {batch.name}")
        for reason, places in failures.items():
            self.note(f"{reason}: {first_few(places, 3)}")
        return batches

    def _raw_batches(
        self,
        inputs: Sequence[Variable],
        analytes: Sequence[Variable],
        with_history: bool,
        conditions: Sequence[Condition] | None,
    ) -> list[Batch]:
        wanted = Analytes(analytes, self.mapping.molar_masses)
        tags = [require_name(variable.name, self.online.units, ONLINE_FILES) for variable in inputs]
        for tag in tags:
            if tag in self.online.problems:
                raise UserError(self.online.problems[tag])
        used = {tag: self.online.units[tag] for tag in tags}
        columns, rollovers = InputColumns.of(used, inputs, self.online.name), self.rollovers(inputs)
        assays, additions = self._assays(wanted, with_history), self._additions(wanted, with_history)
        binding = self.condition_binding(analytes, conditions)
        for note in binding.notes({name: self.conditions.get(name, ()) for name in self.names}):
            self.note(note)
        batches, by_batch = [], self.readings.by_batch
        for (name, rows), readings in zip(by_batch.items(), self.readings.values(list(used)), strict=True):
            totals = BatchTotals(rollovers)
            values = totals.count(columns.take(readings))
            entries = binding.entries(self.conditions.get(name, ()))
            ledger = Ledger(assays.get(name, ()), additions.get(name, ()), entries)
            if not with_history:
                ledger = replace(ledger, conditions=condition_entries(ledger.standing_conditions))
            recipe = next(iter(rows["recipe"].drop_nulls()), None)
            ages, doubtful = rows["time_h"].to_numpy(), totals.with_uncertain(doubtful_cells(rows["uncertain"], tags))
            batch = make_batch(name, ages, values, ledger, len(analytes), recipe, doubtful)
            batches.append(replace(batch, spectra=self.spectra.get(name)))
        return batches

    def rollovers(self, inputs: Sequence[Variable]) -> dict[int, float | None]:
        """For the index of each totaliser among `inputs`, its rollover in the input's unit, if the mapping has one."""
        rollovers: dict[int, float | None] = {}
        for index, variable in enumerate(inputs):
            if variable.totaliser:
                given = look_up(variable.name, self.mapping.rollovers)
                count, unit = given if isinstance(given, tuple) else (given, look_up(variable.name, self.online.units))
                rollovers[index] = None if count is None else converted(count, unit, variable.unit)
        return rollovers

    @cached_property
    def readings(self) -> Readings:
        """The online rows by batch, from inoculation on."""
        return Readings(self.online, self.names, self.mapping, self.note)

    def note(self, note: str) -> None:
        """Add to `notes`."""
        if note not in self.notes:
            self.notes.append(note)

    def assay_records(self, analytes: Sequence[Variable], with_withdrawn: bool = False) -> dict[str, list[AssayRecord]]:
        """Each batch's results as the lab reported them. The files need to have only one of the analytes."""
        if self.assays is None or not analytes:
            return {}
        present = [name for each in analytes if (name := find_name(each.name, self.assays.units))]
        if not present and not self.standard_tables:
            require_name(analytes[0].name, self.assays.units, ASSAY_FILES)
        tables = [replace(table, rows=with_ages(table.name, table.rows, self.starts)) for table in self.lab_tables]
        return assay_records(tables, self.assays.units, present, with_withdrawn)

    def _assays(self, wanted: Analytes, with_withdrawn: bool) -> dict[str, list[Assay]]:
        """Each batch's usable results."""
        if self.assays is None:
            return {}
        assays, disagreeing = {}, []
        for batch, records in self.assay_records(wanted.variables, with_withdrawn).items():
            try:
                assays[batch], undecided = wanted.assays(records)
            except UserError as error:
                raise UserError(f"{self.assays.name}, {error}") from None
            disagreeing += [f"{each.analyte} at {each.time_h:g} h of batch {batch}" for each in undecided]
        if disagreeing:
            more = f" and {len(disagreeing) - MAX_LISTED} more" if len(disagreeing) > MAX_LISTED else ""
            self.note(
                "left out, because their replicates disagree or were measured in different ways: "
                f"{', '.join(disagreeing[:MAX_LISTED])}{more}. Keep only the right value of each in the file"
            )
        return assays

    def _additions(self, wanted: Analytes, with_withdrawn: bool) -> dict[str, list[Addition]]:
        if self.additions is None:
            return {}
        known = [*(each.name for each in wanted.variables), *(self.assays.units if self.assays else ())]
        unknown = [name for name in self.additions.units if key_of(name) not in VOLUMES and not find_name(name, known)]
        if unknown and wanted.variables:
            self.note(f"{self.additions.name}: left out, because no analyte has this name: {', '.join(unknown)}")
        if early := (self.additions.rows["time_h"] < 0).sum():
            self.note(f"{self.additions.name}: left out, because they are before the inoculation: {early} of its rows")
        sheet = self.additions if with_withdrawn else self.additions.without_withdrawn()
        return additions_by_batch(sheet, wanted, self.conditions)


def _periods(rows: pl.DataFrame) -> pl.DataFrame:
    """Each batch with its vessel and its first and last time."""
    time = pl.col("time")
    return rows.group_by("batch", maintain_order=True).agg(pl.col("vessel").first(), first=time.min(), last=time.max())


def _periods_of(tables: Sequence[Table]) -> pl.DataFrame:
    return _periods(pl.concat(table.rows.select("batch", "vessel", "time") for table in tables))


def _with_spectra_as_frames(online: list[Table], spectra: Table) -> list[Table]:
    """Add a table without tags, which has a row for each spectrum of a batch that has no online rows."""
    names = [name for table in online for name in table.rows["batch"].unique()]
    rows = spectra.rows.filter(~pl.col("batch").is_in(names))
    return [*online, replace(spectra, rows=rows)] if len(rows) or not online else online


def _first_untimed(table: Table) -> dict[str, Any] | None:
    untimed = table.rows.filter(pl.col("time").is_null() & pl.col("time_h").is_null())
    return untimed.row(0, named=True) if len(untimed) else None


def _read_lab(paths: Sequence[Path], mapping: FileMapping, own: dict[Path, FileMapping]) -> list[tuple[Path, Table]]:
    """The tables of assays, additions or times, each row with the time or age of its sample."""
    tables = read_paths(paths, mapping, own_mappings=own)
    found = [(path, with_sample_origins(table, own.get(path, mapping))) for path, table in tables]
    for _, table in found:
        if (untimed := _first_untimed(table)) is not None:
            raise UserError(f"{table.name}, line {untimed[LINE]}: {unknown_sample(untimed['sample'])}")
    return found


def _one_sheet(tables: Sequence[Table], starts: dict[str, int], mapping: FileMapping, holding: bool) -> Sheet:
    sheets = [as_sheet(table, holding) for table in tables]
    aged = [sheet.with_rows(with_ages(sheet.name, sheet.rows, starts)) for sheet in sheets]
    return merged(aged, holding, mapping.molar_masses)


def _natural_order(name: str) -> list[tuple[int, str]]:
    return [(int(digits or -1), rest) for digits, rest in re.findall(r"(\d*)(\D*)", name)]


def _variables(
    known: Mapping[str, str | None], names: Sequence[str], units: Mapping[str, str], where: str
) -> list[Variable]:
    columns = dict.fromkeys(require_name(name, known, where) for name in names)
    return [Variable(name, known[name] or look_up(name, units)) for name in columns]
