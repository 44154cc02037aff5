"""Giving each spectrum its batch and age, on the same clock as readings and assays."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from softassay.common.batch_names import name_key
from softassay.common.errors import UserError
from softassay.common.wording import first_few
from softassay.config.mapping import Mapping as FileMapping
from softassay.importer.folders import with_a_batch_for_each_vessel
from softassay.importer.grids import LINE
from softassay.importer.spectra.channels import Block, on_one_axis
from softassay.importer.spectra.named import origin_of
from softassay.importer.spectra.reading import SpectraFiles
from softassay.importer.starts import with_ages
from softassay.importer.tables import STANDARD_COLUMNS, Table
from softassay_models.data.spectra import Spectra

# Beside the standard columns: where a spectrum's intensities are, and the names that may be its batch.
_COLUMNS = STANDARD_COLUMNS | {"block": pl.Int64(), "row": pl.Int64(), "prefix": pl.String(), "folder": pl.String()}


@dataclass(frozen=True)
class PlacedSpectra:
    """The spectra of some files, each with its batch and its time or age."""

    rows: pl.DataFrame
    blocks: list[Block]
    notes: list[str]

    @property
    def table(self) -> Table:
        """The batches and times as a table without tags."""
        name = first_few(list(dict.fromkeys(block.file for block in self.blocks)), 3) or "the standards"
        return Table(name, None, self.rows.select(*STANDARD_COLUMNS), {})

    def by_batch(self, starts: dict[str, int]) -> tuple[dict[str, Spectra], list[str]]:
        """Return each batch's spectra from inoculation on, with one for each age; and notes on the others."""
        aged = with_ages(self.table.name, self.rows, starts)
        running = aged.filter(pl.col("time_h") >= 0)
        rows = running.unique(["batch", "time_h"], keep="last", maintain_order=True)
        found, notes = {}, []
        if early := len(aged) - len(running):
            notes.append(f"left out, because they are before the inoculation: {early} of the spectra")
        if repeated := len(running) - len(rows):
            notes.append(f"left out, because a later one has the same batch and time: {repeated} of the spectra")
        for (batch,), own in rows.partition_by("batch", as_dict=True).items():
            parts = [
                replace(self.blocks[index], intensities=self.blocks[index].intensities[taken])
                for index, taken in own.group_by("block", maintain_order=True).agg("row").iter_rows()
            ]
            axis, intensities, axis_notes = on_one_axis(parts, f"the spectra of batch {batch}")
            notes += axis_notes
            if not own["time_h"].is_sorted():
                order = np.argsort(own["time_h"].to_numpy())
                own, intensities = own[order], intensities[order]
            known_h = own["known_h"].fill_null(own["time_h"]).to_numpy() if own["known_h"].count() else None
            found[str(batch)] = Spectra(axis, own["time_h"].to_numpy(), intensities, known_h)
        return found, notes


def placed(
    files: SpectraFiles,
    mapping: FileMapping,
    periods: pl.DataFrame | None = None,
    lab_batches: Collection[str] = (),
    other_names: Mapping[str, str] | None = None,
) -> PlacedSpectra:
    """Find each spectrum's batch. `periods` has the batch, vessel, and first and last time of the online files."""
    rows, blocks = _rows(files, mapping)
    known = {name_key(name): name for name in lab_batches}
    known |= {name_key(name): batch for name, batch in (other_names or {}).items()}
    known |= {} if periods is None else {name_key(name): name for name in periods["batch"]}
    unnamed = rows.filter(pl.col("batch").is_null())
    guesses = unnamed.select("prefix", "folder").unique()
    only_batch = next(iter(known.values())) if len(set(known.values())) == len(guesses) == 1 else None
    # Where one name is in several folders, as in B1/raman_2h.csv and B2/raman_2h.csv, the folders are the batches.
    by_folder = guesses["prefix"].is_duplicated().any() or guesses["folder"].n_unique() > guesses["prefix"].n_unique()
    runs = [] if periods is None else periods.drop_nulls("first").rows()

    @cache
    def known_batch(prefix: str, folder: str) -> str | None:
        within = [
            name for key, name in known.items() if re.search(rf"(^|[-_ ]){re.escape(key)}($|[-_ ])", name_key(prefix))
        ]
        return known.get(name_key(prefix)) or max(within, key=len, default=None) or known.get(name_key(folder))

    def batch_of(batch: str | None, vessel: str | None, time: int | None, prefix: str, folder: str) -> str:
        if batch:
            return known.get(name_key(f"{batch} {vessel}")) or known.setdefault(name_key(batch), batch)
        if name := known_batch(prefix, folder):
            return name
        running = [name for name, own, first, last in runs if time and first <= time <= last and vessel in (None, own)]
        if len(running) > 1:
            raise UserError(
                f"the spectra {prefix or folder} may belong to {first_few(running, 3)}, which ran at the same time; "
                "name their folder after the batch, or add a batch column"
            )
        guess = folder if by_folder or not prefix else prefix
        # A name with a number is that of another batch, where one such as "raman" only says what the file holds.
        return next(iter(running), None) or (only_batch if not re.search(r"\d", guess) else None) or guess

    names = [batch_of(*row) for row in rows.select("batch", "vessel", "time", "prefix", "folder").iter_rows()]
    batches = pl.Series("batch", names, pl.String)
    notes = []
    if found := batches.filter(rows["batch"].is_null()).unique(maintain_order=True).to_list():
        notes.append(f"spectra without a batch column are taken for batch {first_few(found, 10)}")
    return PlacedSpectra(rows.with_columns(batches), blocks, notes)


def _rows(files: SpectraFiles, mapping: FileMapping) -> tuple[pl.DataFrame, list[Block]]:
    """Return a row for each spectrum, with its batch only where a column or the mapping gives it."""
    blocks, parts, named = list[Block](), [pl.DataFrame(schema=_COLUMNS)], []
    for path, timed in files.timed:
        rows = with_a_batch_for_each_vessel(timed.table).rows
        if 0 < rows["batch"].null_count() < len(rows):
            line = rows.filter(pl.col("batch").is_null())[LINE][0]
            raise UserError(f"{timed.table.name}, line {line}: the spectrum has no batch; fill the column in")
        if rows["known_h"].count():  # An empty cell then says that no frame held the spectrum.
            rows = rows.with_columns(pl.col("known_h").fill_null(np.inf))
        prefix, folder = pl.lit(timed.table.sheet or path.stem), pl.lit(_folder(path))
        parts.append(rows.with_columns(block=len(blocks), row=pl.int_range(pl.len()), prefix=prefix, folder=folder))
        blocks.append(timed.block)
    for path, spectrum in files.named:
        origin = origin_of(spectrum, mapping)
        if origin.time is None and origin.time_h is None:
            raise UserError(
                f"{path}: the name {spectrum.name!r} does not tell when the spectrum was measured; use names such as "
                "B12_36.5h or B12_2026-03-14_09-30, or give a sample_pattern in a mapping"
            )
        place = {LINE: 1, "block": len(blocks), "row": 0, "prefix": origin.prefix, "folder": _folder(path)}
        labels = {"batch": mapping.batch or origin.batch, "vessel": mapping.vessel}
        named.append(place | labels | {"time": origin.time, "time_h": origin.time_h})
        blocks.append(spectrum.block)
    return pl.concat([*parts, pl.DataFrame(named, schema=_COLUMNS)], how="diagonal_relaxed"), blocks


def _folder(path: Path) -> str:
    """Return the name of the file's folder or, for one such as B12/raman, of the folder above."""
    folder = path.resolve().parent
    return (folder.parent if re.fullmatch(r"(?i)spectra|raman|[nm]ir|ftir|spc", folder.name) else folder).name
