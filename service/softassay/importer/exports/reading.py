"""Reading an export back."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from softassay.common import times
from softassay.common.errors import UserError
from softassay.common.wording import counted, first_few
from softassay.config.formulas import CalculatedTag
from softassay.config.mapping import Mapping
from softassay.importer.exports import format as names
from softassay.importer.exports.dataset import ExportedBatch, ExportedDataset
from softassay.importer.exports.files import ExportFile
from softassay.importer.exports.format import heading
from softassay.importer.exports.spectra import ExportedSpectra
from softassay.importer.grids import LINE
from softassay.importer.sheets import Sheet, as_sheet
from softassay.importer.tables import STANDARD_COLUMNS, Table
from softassay.preparation.conditions import ConditionRecord, clean_condition
from softassay_models.data.card import ROLES
from softassay_models.data.exclusions import Exclusion, Kind


def export_among(paths: Sequence[Path]) -> ExportFile | None:
    """Return the export that the paths are, if any. An export is read whole and alone."""
    exports = [export for path in paths if (export := ExportFile.holding(path))]
    if not exports:
        return None
    if strangers := [str(path) for path in paths if not exports[0].holds(path)]:
        raise UserError(
            f"{exports[0].path} is an export, which has its own readings, assays, additions and conditions, and cannot "
            f"be joined with {first_few(strangers, 3)}; import all of them, and export the batches together"
        )
    return exports[0]


def read_export(file: ExportFile, mapping: Mapping) -> ExportedDataset:
    """Read the batches that have frames. The mapping's ranges do not apply, since the frames have been screened."""
    file.check_version()
    return _Reader(file, mapping).dataset()


@dataclass(frozen=True)
class _Reader:
    file: ExportFile
    mapping: Mapping

    @cached_property
    def variables(self) -> list[dict[str, Any]]:
        return self.file.table(names.VARIABLES, ["name", "unit", "kind", "role"], ["molar_mass"]).to_dicts()

    @cached_property
    def batches(self) -> dict[str, dict[str, Any]]:
        rows = self.file.table(names.BATCHES, ["batch", "start", "lacks", "were_totalisers", "not_for_training"])
        return {row["batch"]: row for row in rows.to_dicts()}

    @cached_property
    def starts(self) -> dict[str, int]:
        try:
            moments = {name: datetime.fromisoformat(row["start"]) for name, row in self.batches.items() if row["start"]}
            return {name: times.from_typed(moment, self.mapping.timezone) for name, moment in moments.items()}
        except ValueError as error:
            raise self.file.changed(names.BATCHES, f"a start is no time ({error})") from None

    def units(self, *kinds: str) -> dict[str, str | None]:
        return {each["name"]: each["unit"] for each in self.variables if each["kind"] in kinds}

    def dataset(self) -> ExportedDataset:
        tags = self.units("tag", "total")
        exported = self._online(tags)
        analytes = self.units("analyte")
        assays = self._lab_table(names.ASSAYS, analytes, exported, ["accepted_h"])
        additions = self._lab_table(names.ADDITIONS, {"volume": "L", "broth_volume": "L"} | analytes, exported)
        notes = []
        if without_frames := [name for name in self.batches if name not in exported]:
            notes.append(f"left out, because they have no frames: {first_few(without_frames)}")
        if unused := len(self.file.table(names.UNUSED_ASSAYS, ["batch"])):
            notes.append(f"left out, as {self.file.name_of(names.UNUSED_ASSAYS)} explains: {counted(unused, 'assay')}")
        spectra = ExportedSpectra.read(self.file, exported)
        if spectra.other_probes:
            others = ", ".join(spectra.other_probes)
            notes.append(f"left out, because only those of {spectra.probe} are read: the spectra of {others}")
        return ExportedDataset(
            online=Sheet(
                str(self.file.path), pl.concat([each.rows for each in exported.values()], rechunk=False), tags
            ),
            starts={name: start for name, start in self.starts.items() if name in exported},
            mapping=self._mapping(),
            notes=notes,
            assays=as_sheet(assays, holding=False),
            additions=as_sheet(additions, holding=False) if len(additions.rows) else None,
            lab_tables=[assays],
            conditions=self._conditions(exported),
            spectra=spectra.by_batch,
            probe=spectra.probe,
            exported=exported,
            tags=list(self.units("tag", "total", "calculated")),
            counted=list(self.units("total")),
            exclusions=[each for each in self._exclusions() if each.batch in exported],
        )

    def _mapping(self) -> Mapping:
        """Return the given mapping over the export's settings, though what was counted stays a totaliser."""
        own = Mapping(
            kinds=dict.fromkeys(self.units("tag"), "level"),
            formulas=self._formulas(),
            roles={each["name"]: each["role"] for each in self.variables if each["role"] in ROLES},
            molar_masses={each["name"]: each["molar_mass"] for each in self.variables if (each["molar_mass"] or 0) > 0},
        )
        totalisers = Mapping(kinds=dict.fromkeys(self.units("total"), "total"))
        return totalisers.over(self.mapping.over(own)).model_copy(update={"ranges": {}})

    def _formulas(self) -> dict[str, CalculatedTag]:
        """The calculated tags are calculated anew, so that a model carries their formulas."""
        formulas: dict[str, CalculatedTag] = {}
        for row in self.file.table(names.FORMULAS, names.FORMULA_COLUMNS).iter_rows(named=True):
            line, name = row.pop(LINE), row.pop("name")
            try:
                written = row | {"conditions": json.loads(row["conditions"] or "{}")}
                formulas |= Mapping.model_validate({"formulas": {name: written}}).formulas
            except ValueError:
                raise self.file.changed(names.FORMULAS, f"line {line} is no calculated tag") from None
        return formulas

    def _standard(self, table: str, rows: pl.DataFrame, units: dict[str, str | None]) -> pl.DataFrame:
        """Return the rows as the importer has them. Ages are whole milliseconds, as in the store."""
        if len(unplaced := rows.filter(pl.col("batch").is_null() | ~(pl.col("time_h").abs() < 1e6).fill_null(False))):
            raise self.file.changed(table, f"line {unplaced[LINE][0]} lacks its batch or its age")
        age = np.round(rows["time_h"].to_numpy() * times.HOUR).astype(np.int64)
        start = rows["batch"].replace_strict(self.starts, default=None, return_dtype=pl.Int64)
        cells = rows.to_dict() | {"time": start + pl.Series(age), "time_h": pl.Series(age / times.HOUR)}
        standard = [cells.get(name, pl.lit(None, kind)).alias(name) for name, kind in STANDARD_COLUMNS.items()]
        return pl.select(*standard, *(cells[heading(name, unit)].alias(name) for name, unit in units.items()))

    def _online(self, tags: dict[str, str | None]) -> dict[str, ExportedBatch]:
        parts: dict[str, list[pl.DataFrame]] = {name: [] for name in self.batches}
        numbers = ["time_h", *(heading(*tag) for tag in tags.items())]
        blank, readings = cache(_blank_column), 0
        for part in self.file.parts(names.ONLINE, ["batch", "recipe", "uncertain"], numbers):
            if (readings := readings + len(part) * len(tags)) > names.MAX_CELLS:
                raise UserError(f"{self.file.path} has more than {names.MAX_CELLS:,} readings; export fewer batches")
            if len(part):
                for (name,), rows in self._standard(names.ONLINE, part, tags).group_by("batch", maintain_order=True):
                    if name not in parts:
                        raise self.file.changed(names.BATCHES, f"it lacks batch {name}, which has frames")
                    # Empty columns would take as much memory as ten tags, so all of them are views of one.
                    size = 1 << len(rows).bit_length()
                    empty = (blank(each.dtype, size)[: len(rows)].alias(each.name) for each in rows if not each.count())
                    parts[name].append(rows.with_columns(empty))
        exported = {}
        for name, own in parts.items():
            if own:
                rows, about = pl.concat(own, rechunk=False), self.batches[name]
                if not (np.diff(rows["time_h"].to_numpy(), prepend=-1e-9) > 0).all():
                    raise self.file.changed(names.ONLINE, f"the ages of batch {name} do not rise from zero")
                lacks, were_totalisers = ((about[key] or "").split(";") for key in ("lacks", "were_totalisers"))
                exported[name] = ExportedBatch(rows, lacks, were_totalisers, about["not_for_training"])
        if not exported:
            raise UserError(f"{self.file.path} has no frames; export batches that have some")
        return exported

    def _lab_table(
        self, table: str, units: dict[str, str | None], batches: Collection[str], more: Sequence[str] = ()
    ) -> Table:
        headings = {name: heading(name, unit) for name, unit in units.items()}
        rows = self.file.table(table, ["batch"], ["time_h", *more, *headings.values()])
        rows = self._standard(table, rows, units) if len(rows) else _without_rows(units)
        # The results were placed by age or by the clock in the store. Here the age says where they belong.
        rows = rows.filter(pl.col("batch").is_in(list(batches))).with_columns(time=pl.lit(None, pl.Int64))
        present = {name: unit for name, unit in units.items() if rows[name].count() or table == names.ASSAYS}
        return Table(
            self.file.name_of(table), None, rows.select(*STANDARD_COLUMNS, *present), present, headings=headings
        )

    def _conditions(self, batches: Collection[str]) -> dict[str, list[ConditionRecord]]:
        columns = {
            heading(each["name"], each["unit"]): each
            for each in self.variables
            if each["kind"] in ("condition", "word")
        }
        words = [title for title, each in columns.items() if each["kind"] == "word"]
        table = self.file.table(names.CONDITIONS, ["batch", *words], [title for title in columns if title not in words])
        found: dict[str, list[ConditionRecord]] = {}
        for row in table.filter(pl.col("batch").is_in(list(batches))).iter_rows(named=True):
            for title in (title for title in columns if row[title] is not None):
                origin = f"{self.file.name_of(names.CONDITIONS)}, line {row[LINE]}, column {title}"
                try:
                    record = clean_condition(
                        columns[title]["name"], row[title], columns[title]["unit"], None, title in words
                    )
                except UserError as error:
                    raise UserError(f"{origin}: {error}") from None
                found.setdefault(row["batch"], []).append(replace(record, origin=origin))
        return found

    def _exclusions(self) -> list[Exclusion]:
        exclusions = []
        texts, numbers = ["batch", "kind", "reason", "name"], ["from_h", "to_h"]
        for row in self.file.table(names.EXCLUSIONS, texts, numbers).iter_rows(named=True):
            line = row.pop(LINE)
            needed = {"assay": ("reason", "name", *numbers), "tag": ("reason", "name")}.get(row["kind"], ("reason",))
            if row["kind"] not in get_args(Kind) or any(row[key] is None for key in needed):
                raise self.file.changed(names.EXCLUSIONS, f"line {line} is no exclusion")
            exclusions.append(Exclusion(**row))
        return exclusions


def _blank_column(kind: pl.DataType, rows: int) -> pl.Series:
    return pl.Series(dtype=kind).clear(rows)


def _without_rows(units: Collection[str]) -> pl.DataFrame:
    return pl.DataFrame(schema=STANDARD_COLUMNS | dict.fromkeys(units, pl.Float64()))
