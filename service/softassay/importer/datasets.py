"""Online and assay files joined into batches on one clock."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from softassay.common import times
from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.config.mapping import Mapping as FileMapping
from softassay.config.mapping import ask, key_of
from softassay.config.plant import LOG_COLUMNS
from softassay.importer.feeds import additions_by_batch
from softassay.importer.folders import expand, listed_starts, name_beside, name_online, read_paths
from softassay.importer.grids import LINE
from softassay.importer.samples import traced, untraced
from softassay.importer.sheets import Sheet, merged, spelled, widened
from softassay.importer.tables import Table
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable

# Files may disagree on a batch's start by this much before it is worth a note.
SAME_START = 5 * times.MINUTE


def _spans(rows: pl.DataFrame) -> pl.DataFrame:
    time = pl.col("time")
    return rows.group_by("batch", maintain_order=True).agg(pl.col("vessel").first(), first=time.min(), last=time.max())


def _read_beside(paths: Sequence[Path], mapping: FileMapping, spans: pl.DataFrame) -> list[Table]:
    tables = []
    for path, table in read_paths(paths, mapping):
        table = traced(table, mapping)
        if len(lost := table.rows.filter(pl.col("time").is_null() & pl.col("time_h").is_null())):
            raise UserError(f"{table.name}, line {lost[LINE][0]}: {untraced(lost['sample'][0])}")
        tables.append(name_beside(path, table, spans))
    return tables


def _starts(
    online: Sequence[Table],
    lab: Sequence[Table],
    listed: dict[str, tuple[int, Path]],
    mapping: FileMapping,
    notes: list[str],
) -> dict[str, int]:
    """By the mapping, a list of starts, the lab's ages, the online files' ages, or else the batch's first row."""
    rows = pl.concat(table.rows.select("batch", "time") for table in online)
    starts: dict[str, int] = dict(rows.group_by("batch").agg(pl.col("time").min()).drop_nulls().rows())
    implied = (pl.col("time") - (pl.col("time_h") * times.HOUR).round().cast(pl.Int64)).drop_nulls().first()
    told: dict[str, list[int]] = {}
    for table in (*lab, *online):
        for batch, start in table.rows.group_by("batch").agg(implied).drop_nulls().rows():
            told.setdefault(batch, []).append(start)
    given = {name: times.from_typed(start, mapping.timezone) for name, start in mapping.starts.items()}
    for batch, own in sorted(told.items()):
        if batch not in {*given, *listed} and max(own) - min(own) > SAME_START:
            line = f'starts = {{ "{batch}" = {times.to_datetime(own[0], mapping.timezone):%Y-%m-%dT%H:%M:%S} }}'
            raise ask(
                f"the files of batch {batch} count their ages from different times, so its start is not known", line
            )
    notes += [
        f"batch starts are from {file}" for file in {file for name, (_, file) in listed.items() if name not in given}
    ]
    return (
        starts
        | {batch: own[0] for batch, own in told.items()}
        | {name: start for name, (start, _) in listed.items()}
        | given
    )


def _aged(tables: Sequence[Table], starts: dict[str, int], holding: bool) -> Sheet:
    sheets = []
    for sheet in (widened(table, holding) for table in tables):
        start = pl.col("batch").replace_strict(starts, default=None, return_dtype=pl.Int64)
        # polars divides by a constant through its reciprocal, which turns 3 h into 3.0000000000000004 h.
        age = sheet.rows.select(pl.col("time") - start).to_series().to_numpy() / times.HOUR
        rows = sheet.rows.with_columns(time_h=pl.lit(pl.Series(age, nan_to_null=True)).fill_null(pl.col("time_h")))
        if len(lost := rows.filter(pl.col("time_h").is_null())):
            problem = f"{sheet.name}, line {lost[LINE][0]}: the start of batch {lost['batch'][0]} is not known"
            raise ask(problem, f'starts = {{ "{lost["batch"][0]}" = 2026-03-14T09:30:00 }}')
        sheets.append(sheet.with_rows(rows))
    return merged(sheets, holding)


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts B2 before B10."""
    return [(int(digits or -1), rest) for digits, rest in re.findall(r"(\d*)(\D*)", name)]


@dataclass(frozen=True)
class Dataset:
    """Every row of its sheets has a batch and an age."""

    online: Sheet
    starts: dict[str, int]
    """Each inoculation time that the files give."""
    mapping: FileMapping
    notes: list[str]
    """What was assumed or left out."""
    assays: Sheet | None = None
    additions: Sheet | None = None
    lab_tables: Sequence[Table] = ()

    @classmethod
    def read(
        cls,
        online: Sequence[Path],
        assays: Sequence[Path] = (),
        additions: Sequence[Path] = (),
        mapping: FileMapping | None = None,
    ) -> "Dataset":
        """Each path is a file or a folder."""
        mapping, lab_files = mapping or FileMapping(), expand(assays, lab=True)
        files = [file for file in expand(online, lab=False) if file in online or file not in (*lab_files, *additions)]
        tables = name_online(read_paths(files, mapping))
        if not any(len(table.rows) for table in tables):
            raise UserError(f"{', '.join(map(str, online))} has no rows of data")
        spans = _spans(pl.concat(table.rows.select("batch", "vessel", "time") for table in tables))
        lab = _read_beside(lab_files, mapping, spans)
        notes = [note for table in (*tables, *lab) for note in table.notes]
        starts = _starts(tables, lab, listed_starts(files, mapping), mapping, notes)
        dataset = cls(_aged(tables, starts, holding=True), starts, mapping, notes, lab_tables=lab)
        feeds = dataset.read_beside(additions) if additions else None
        return replace(dataset, assays=_aged(lab, starts, holding=False) if lab else None, additions=feeds)

    def read_beside(self, paths: Sequence[Path]) -> Sheet:
        """Files whose rows belong to the online files' batches."""
        return _aged(_read_beside(paths, self.mapping, _spans(self.online.rows)), self.starts, holding=False)

    @property
    def names(self) -> list[str]:
        return sorted(self.online.rows["batch"].unique(), key=natural)

    def inputs(
        self, names: Sequence[str] | None, units: Mapping[str, str], without: Sequence[str] = ()
    ) -> list[Variable]:
        """The named tags, or all that have a value and are not `without`."""
        if names is None:
            unwanted = {name.casefold() for name in without}
            names = [
                n for n in self.online.units if n.casefold() not in unwanted and self.online.rows[n].is_not_null().any()
            ]
        return _variables(self.online, names, units, "the online files")

    def analytes(self, names: Sequence[str] | None, units: Mapping[str, str]) -> list[Variable]:
        if self.assays is None:
            return []
        return _variables(self.assays, list(self.assays.units) if names is None else names, units, "the assay files")

    def strays(self) -> str:
        """Some of the batches that have assays or additions but no online data."""
        named = {name for sheet in (self.assays, self.additions) if sheet for name in sheet.rows["batch"]}
        return ", ".join(sorted(named - set(self.names))[:10])

    def batches(
        self, inputs: Sequence[Variable], analytes: Sequence[Variable] = (), as_it_went: bool = False
    ) -> list[Batch]:
        """In natural order, with columns in the variables' order and units. Rows before inoculation are left out.

        Only `as_it_went` are withdrawn assays and additions kept.
        """
        tags = _columns(self.online, inputs, "the online files")
        flagged = pl.col("uncertain").str.to_lowercase().str.split(";")
        doubts = [flagged.list.contains(v.name.lower()).fill_null(False).alias(f"?{i}") for i, v in enumerate(inputs)]
        rows = self.online.rows.filter(pl.col("time_h") >= 0).select("batch", "time_h", "recipe", *tags, *doubts)
        if rows.select("batch", "time_h").is_duplicated().any():
            rows = rows.group_by("batch", "time_h").agg(pl.all().drop_nulls().last())
        online = rows.sort("time_h").partition_by("batch", as_dict=True)
        assays, additions = (
            sheet and (sheet if as_it_went else sheet.standing()) for sheet in (self.assays, self.additions)
        )
        samples = _samples(assays, analytes) if assays and analytes else {}
        feeds = additions_by_batch(additions, analytes) if additions else {}
        batches = []
        for name in self.names:
            frames, drawn = online.get((name,), rows.clear()), samples.get(name, np.empty((0, 4 + len(analytes))))
            values, doubtful = frames[:, 3 : 3 + len(inputs)].to_numpy(), frames[:, 3 + len(inputs) :].to_numpy()
            recipe = next(iter(frames["recipe"].drop_nulls()), None)
            ages = frames["time_h"].to_numpy()
            batches.append(
                Batch(
                    name, ages, values, drawn[:, 0], drawn[:, 4:], recipe, doubtful, feeds.get(name, ()), drawn[:, 1:4]
                )
            )
        return batches


def _samples(sheet: Sheet, analytes: Sequence[Variable]) -> dict[str, Floats]:
    """By batch: age, the three log columns, then the analytes. The files need have only one of these."""
    have = set(map(key_of, sheet.units))
    if absent := [each.name for each in analytes if key_of(each.name) not in have]:
        if len(absent) == len(analytes):
            spelled(absent[0], sheet.units, "the assay files")
        blank = sheet.rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
        sheet = Sheet(sheet.name, blank, sheet.units | dict.fromkeys(absent), sheet.problems)
    results = _columns(sheet, analytes, "the assay files")
    rows = sheet.rows.filter(pl.any_horizontal(each.is_not_null() for each in results)).sort(
        "time_h", maintain_order=True
    )
    parts = rows.select("batch", "time_h", *LOG_COLUMNS, *results).partition_by(
        "batch", as_dict=True, include_key=False
    )
    return {name: part.to_numpy() for (name,), part in parts.items()}


def _variables(sheet: Sheet, names: Sequence[str], units: Mapping[str, str], what: str) -> list[Variable]:
    given = {name.casefold(): unit for name, unit in units.items()}
    columns = dict.fromkeys(spelled(name, sheet.units, what) for name in names)
    return [Variable(name, sheet.units[name] or given.get(name.casefold())) for name in columns]


def _columns(sheet: Sheet, variables: Sequence[Variable], what: str) -> list[pl.Expr]:
    columns = []
    for index, variable in enumerate(variables):
        name = spelled(variable.name, sheet.units, what)
        if name in sheet.problems:
            raise UserError(sheet.problems[name])
        unit = sheet.units[name]
        try:
            scale, offset = linear(unit, variable.unit)
        except UserError as error:
            raise UserError(f"{sheet.name}, column {name}: {error}") from None
        columns.append((pl.nth(sheet.rows.get_column_index(name)) * scale + offset).alias(str(index)))
    return columns
