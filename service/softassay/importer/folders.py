"""Reading files and folders, and finding the batch of each row: by a column, the sheet, folder, vessel or file."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping, key_of
from softassay.importer.grids import LINE, MAX_BYTES, read_grids
from softassay.importer.headers import split_header
from softassay.importer.tables import Table, read_tables
from softassay.importer.timestamps import read_times

SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls"}
LAB_FILE = re.compile(r"offline|assay|(^|[^a-z])lab|sample|hplc|analy[sz]|离线|化验", re.IGNORECASE)
METADATA_FILE = re.compile(r"meta|batches|starts|overview", re.IGNORECASE)
START_COLUMN = r"(batch)?start(time|date)?|inoculat(ion|ed)(time)?|接种时间"


def read_bytes(path: Path) -> bytes:
    """The content of a file. Of one that is too large, only enough is read to show that."""
    try:
        with path.open("rb") as file:
            return file.read() if path.stat().st_size <= MAX_BYTES else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _files_in(folder: Path) -> list[Path]:
    return sorted(
        each for each in folder.iterdir() if each.suffix.lower() in SUFFIXES and not each.name.startswith((".", "~"))
    )


def list_files(paths: Sequence[Path], lab: bool | None) -> list[Path]:
    """The files that the paths stand for. A folder stands for its files, or for those of its folders.

    Of a folder, `lab` takes the lab's files if True, the others if False, and all if None.
    """
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file for folder in sorted(path.iterdir()) if folder.is_dir() for file in _files_in(folder)
        ] or _files_in(path)
        if not (own := [file for file in inside if lab is None or bool(LAB_FILE.search(file.stem)) == lab]):
            kind = "named like offline, assay, lab or sample" if lab else "of readings"
            raise UserError(f"{path} has no file {kind}; name the files themselves")
        found += own
    return found


def _names_in(table: Table) -> set[str]:
    return set(map(key_of, table.rows["name"].unique().drop_nulls() if table.units is None else table.units))


def _with_batch(table: Table, batch: pl.Expr) -> Table:
    if 0 < table.rows["batch"].null_count() < len(table.rows):
        line = table.rows.filter(pl.col("batch").is_null())[LINE][0]
        raise UserError(f"{table.name}, line {line}: the row has no batch; fill the column in for every row")
    return replace(table, rows=table.rows.with_columns(batch=batch))


def read_paths(paths: Sequence[Path], mapping: Mapping) -> list[tuple[Path, Table]]:
    """Each table in the files, with its path."""
    return [(path, table) for path in paths for table in read_tables(str(path), read_bytes(path), mapping)]


def assign_online_batches(found: Sequence[tuple[Path, Table]]) -> list[Table]:
    """Give each online row its batch. Files of one folder with different tags are one batch, named after it."""
    stems = Counter(path.stem.casefold() for path in {path for path, _ in found})
    tables = []
    for path, table in found:
        beside = [other for place, other in found if place.parent == path.parent and place != path]
        together = [other for other in beside if 2 * len(_names_in(other) & _names_in(table)) < len(_names_in(table))]
        folder = path.resolve().parent.name
        if table.rows["batch"].n_unique() == 1 and any(other.rows["batch"].is_null().all() for other in together):
            batch = pl.coalesce("vessel", pl.lit(folder)) if table.rows["vessel"].n_unique() > 1 else pl.lit(folder)
        else:
            own = folder if together or stems[path.stem.casefold()] > 1 else path.stem
            several = (
                len({vessel for place, other in found if place == path for vessel in other.rows["vessel"].unique()}) > 1
            )
            vessel = (pl.col("vessel") if len(stems) == 1 else f"{own} " + pl.col("vessel")) if several else None
            batch = pl.coalesce("batch", pl.lit(table.sheet, pl.String), vessel, pl.lit(own))
        tables.append(_with_batch(table, batch))
    return tables


def assign_batches(path: Path, table: Table, online: pl.DataFrame) -> Table:
    """Give each row of assays, additions or times its batch.

    `online` has a row for each batch of the online files: batch, vessel, and its first and last time.
    """
    names = {name.casefold(): name for name in online["batch"]}
    places = (table.sheet or "", path.stem, path.resolve().parent.name)
    named = next(
        (names[place.casefold()] for place in places if place.casefold() in names),
        online["batch"][0] if len(names) == 1 else None,
    )
    if len(table.rows) and table.rows["batch"].is_null().all() and named is None:
        by_time = [
            pl.when(
                pl.col("time").is_between(first, last)
                & (pl.col("vessel").is_null() | pl.col("vessel").eq_missing(vessel))
            ).then(pl.lit(batch))
            for batch, vessel, first, last in online.drop_nulls("first").rows()
        ]
        fits = table.rows.select(pl.concat_list(by_time or [pl.lit(None, pl.String)]).list.drop_nulls()).to_series()
        if (unplaced := fits.list.len() != 1).any():
            line = table.rows[LINE].filter(unplaced)[0]
            raise UserError(f"{table.name}, line {line}: no one batch ran at this time; add a batch or vessel column")
        return _with_batch(table, pl.lit(fits.list.first()))
    spelling = {
        name: names.get(name.casefold(), name) for name in set(table.rows["batch"].drop_nulls()) - set(names.values())
    }
    return _with_batch(table, pl.col("batch").replace(spelling).fill_null(pl.lit(named, pl.String)))


def metadata_files(paths: Sequence[Path]) -> list[Path]:
    """The files that lie beside the folders of `paths` and are named like a table of batches."""
    parents = sorted({path.resolve().parent.parent for path in paths})
    return [file for parent in parents for file in _files_in(parent) if METADATA_FILE.search(file.stem)]


def listed_starts(paths: Sequence[Path], mapping: Mapping) -> dict[str, tuple[int, Path]]:
    """Inoculation times from a table of batch and start that lies beside the batches' folders."""
    starts: dict[str, tuple[int, Path]] = {}
    folders = {path.resolve().parent for path in paths}
    for file in metadata_files(paths):
        with suppress(UserError, StopIteration):  # It is some other file.
            columns, body = split_header(
                str(file), read_grids(str(file), read_bytes(file), mapping)[0].cells, mapping, need="batch"
            )
            batch = next(each for each in columns if each.role == "batch")
            start = next(each for each in columns if re.fullmatch(START_COLUMN, key_of(each.name)))
            body = body.filter(pl.col(batch.source).is_in([folder.name for folder in folders]))
            stamps = read_times(str(file), body[start.source], mapping)
            starts |= {name: (stamp, file) for name, stamp in zip(body[batch.source], stamps, strict=True) if stamp}
    return starts
