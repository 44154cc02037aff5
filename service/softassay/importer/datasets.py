"""Online and assay files joined into batches on one clock."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path

import numpy as np
import polars as pl

from softassay.errors import UserError
from softassay.importer.feeds import additions_by_batch
from softassay.importer.tidy import LINE, Sheet, read_bytes, read_sheet
from softassay.plant import LOG_COLUMNS
from softassay.times import HOUR
from softassay.units import linear
from softassay_models.arrays import Floats
from softassay_models.batch import Batch
from softassay_models.card import Variable


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts B2 before B10."""
    return [(int(digits or -1), rest) for digits, rest in re.findall(r"(\d*)(\D*)", name)]


def spelled(wanted: str, names: Iterable[str], what: str) -> str:
    """The one of `names` that `wanted` means, in any letter case."""
    names = list(names)
    for name in names:
        if name.casefold() == wanted.casefold():
            return name
    raise UserError(f"{what} have no column {wanted!r}; they have {', '.join(names) or 'none'}")


def merge(sheets: Sequence[Sheet], default_batch: str | None = None) -> Sheet:
    """Several files as one, in the first one's spellings and units."""
    units: dict[str, str | None] = {}
    parts = []
    for sheet in sheets:
        rows = sheet.rows
        for name, unit in sheet.units.items():
            known = next((key for key in units if key.casefold() == name.casefold()), name)
            if (first := units.get(known)) and unit:
                scale, offset = linear(unit, first)
                rows = rows.with_columns(pl.col(name) * scale + offset)
            units[known] = first or unit
            rows = rows.rename({name: known})
        if rows["batch"].is_null().all():
            rows = rows.with_columns(batch=pl.lit(default_batch or Path(sheet.name).stem))
        elif rows["batch"].has_nulls():
            raise UserError(
                f"{sheet.name}, line {rows.filter(pl.col('batch').is_null())[LINE][0]}: the row has no batch"
            )
        parts.append(rows)
    return Sheet(", ".join(sheet.name for sheet in sheets), pl.concat(parts, how="diagonal"), units)


@dataclass(frozen=True)
class Dataset:
    """Every row of its sheets has a batch and an age."""

    online: Sheet
    assays: Sheet | None
    additions: Sheet | None
    starts: dict[str, int]
    """Each inoculation time that the files give."""

    @classmethod
    def read(
        cls, online: Sequence[Path], assays: Sequence[Path] = (), additions: Sequence[Path] = (), zone: tzinfo = UTC
    ) -> "Dataset":
        readings = merge([read_sheet(str(path), read_bytes(path), zone) for path in online])
        # Age zero is where the file's own ages put it, or else at the batch's first row.
        start = (pl.col("time") - (pl.col("time_h") * HOUR).round().cast(pl.Int64)).drop_nulls().first()
        found = readings.rows.group_by("batch").agg(start.fill_null(pl.col("time").min())).drop_nulls()
        if not len(readings.rows):
            raise UserError(f"{readings.name} has no rows of data")
        dataset = cls(readings, None, None, dict(found.iter_rows()))
        results, feeds = (dataset.read_beside(paths, zone) if paths else None for paths in (assays, additions))
        return cls(dataset.aged(readings), results, feeds, dataset.starts)

    def read_beside(self, paths: Sequence[Path], zone: tzinfo = UTC) -> Sheet:
        """Files whose rows belong to the online files' batches."""
        names = self.names
        sheet = merge(
            [read_sheet(str(path), read_bytes(path), zone) for path in paths], names[0] if len(names) == 1 else None
        )
        folded = {name.casefold(): name for name in names}
        spelling = {name: folded.get(name.casefold(), name) for name in set(sheet.rows["batch"]) - set(names)}
        return self.aged(Sheet(sheet.name, sheet.rows.with_columns(pl.col("batch").replace(spelling)), sheet.units))

    def aged(self, sheet: Sheet) -> Sheet:
        start = pl.col("batch").replace_strict(self.starts, default=None, return_dtype=pl.Int64)
        # polars divides by a constant through its reciprocal, which turns 3 h into 3.0000000000000004 h.
        age = sheet.rows.select(pl.col("time") - start).to_series().to_numpy() / HOUR
        rows = sheet.rows.with_columns(time_h=pl.lit(pl.Series(age, nan_to_null=True)).fill_null(pl.col("time_h")))
        if len(lost := rows.filter(pl.col("time_h").is_null())):
            raise UserError(
                f"{sheet.name}, line {lost[LINE][0]}: the online files give no timestamps for batch "
                f"{lost['batch'][0]}, so this time has no age; use time_h in both or time in both"
            )
        return Sheet(sheet.name, rows, sheet.units)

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
    have = {name.casefold() for name in sheet.units}
    if absent := [each.name for each in analytes if each.name.casefold() not in have]:
        if len(absent) == len(analytes):
            spelled(absent[0], sheet.units, "the assay files")
        blank = sheet.rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
        sheet = Sheet(sheet.name, blank, sheet.units | dict.fromkeys(absent))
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
        unit = sheet.units[name]
        try:
            scale, offset = linear(unit, variable.unit)
        except UserError as error:
            raise UserError(f"{sheet.name}, column {name}: {error}") from None
        columns.append((pl.col(name) * scale + offset).alias(str(index)))
    return columns
