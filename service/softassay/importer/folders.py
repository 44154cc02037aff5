"""Reading files and folders, and finding the batch of each row: by a column, the sheet, folder, vessel or file."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from softassay.common.batch_names import name_key
from softassay.common.errors import UserError
from softassay.config.mapping import Mapping, key_of
from softassay.importer.copies import without_copies
from softassay.importer.findings import Findings
from softassay.importer.grids import LINE, MAX_BYTES, read_grids
from softassay.importer.headers import split_header
from softassay.importer.questions import Place
from softassay.importer.tables import Table, read_tables
from softassay.importer.timestamps import read_times

SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".parquet"}
LAB_FILE = re.compile(r"offline|assay|(^|[^a-z])lab|sample|hplc|analy[sz]|离线|化验", re.IGNORECASE)
METADATA_FILE = re.compile(r"meta|batches|starts|overview", re.IGNORECASE)
_BATCH_AND_VESSEL = pl.col("batch") + " " + pl.col("vessel")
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


def _differ_in_tags(one: Table, other: Table) -> bool:
    """Whether two tables are from different instruments: most tags of the smaller one are not in the other."""
    own, theirs = _names_in(one), _names_in(other)
    return 2 * len(own & theirs) < min(len(own), len(theirs))


def _with_batch(table: Table, batch: pl.Expr) -> Table:
    if 0 < table.rows["batch"].null_count() < len(table.rows):
        line = table.rows.filter(pl.col("batch").is_null())[LINE][0]
        raise UserError(f"{table.name}, line {line}: the row has no batch; fill the column in for every row")
    return replace(table, rows=table.rows.with_columns(batch=batch))


def read_paths(
    paths: Sequence[Path], mapping: Mapping, are_logs: bool = False, own_mappings: dict[Path, Mapping] | None = None
) -> list[tuple[Path, Table]]:
    """Each table in the files, with its path. A table that is saved in two formats comes once.

    A file in `own_mappings` is read with its own instead of `mapping`.
    """
    found = []
    for path in {path.resolve(): path for path in paths}.values():
        tables = read_tables(str(path), read_bytes(path), (own_mappings or {}).get(path, mapping), are_logs)
        found += [(path, table) for table in tables]
    return without_copies(found)


def with_a_batch_for_each_vessel(table: Table) -> Table:
    """The table with a batch such as "E4 R1" for each vessel, where one name covers vessels that ran side by side."""
    rows = table.rows
    if not rows["batch"].count() or not rows["vessel"].count():
        return table
    clock = pl.col("time" if rows["time"].count() else "time_h")
    periods = rows.drop_nulls("vessel").group_by("batch", "vessel").agg(first=clock.min(), last=clock.max())
    first, last = pl.col("first"), pl.col("last")
    overlapping = periods.sort(first).filter(((first < last.shift()) | (first == first.shift())).over("batch"))
    is_shared = pl.col("batch").is_in(overlapping["batch"].to_list()) & pl.col("vessel").is_not_null()
    return replace(table, rows=rows.with_columns(batch=pl.when(is_shared).then(_BATCH_AND_VESSEL).otherwise("batch")))


def assign_online_batches(found: Sequence[tuple[Path, Table]]) -> list[Table]:
    """Give each online row its batch. Files of one folder with different tags are one batch, named after it."""
    stems = Counter(path.stem.casefold() for path in {path for path, _ in found})
    tables = []
    for path, table in found:
        beside = [other for place, other in found if place.parent == path.parent and place != path]
        together = [other for other in beside if _differ_in_tags(table, other)]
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
        tables.append(with_a_batch_for_each_vessel(_with_batch(table, batch)))
    return _with_common_spelling(tables)


def _with_common_spelling(tables: Sequence[Table]) -> list[Table]:
    """Give names that differ only in case or spaces the spelling that comes first, since they name one batch."""
    first_spellings: dict[str, str] = {}
    respelt = []
    for table in tables:
        names = table.rows["batch"].unique(maintain_order=True).drop_nulls()
        spellings = {name: first_spellings.setdefault(name_key(name), name) for name in names}
        if others := {name: first for name, first in spellings.items() if name != first}:
            notes = [f"{name!r} is taken for batch {first}" for name, first in others.items()]
            rows = table.rows.with_columns(pl.col("batch").replace(others))
            findings = replace(table.findings, assumptions=[*table.findings.assumptions, *notes])
            respelt.append(replace(table, rows=rows, findings=findings))
        else:
            respelt.append(table)
    return respelt


def other_batch_names(
    online: Sequence[tuple[Path, Table]], assigned: Sequence[Table], lab: Sequence[tuple[Path, Table]]
) -> dict[str, str]:
    """Where a folder's files are one batch but only some have a batch column: the batch, by the name in that column.

    `assigned` are the `online` tables with their batches.
    """
    batches: dict[Path, set[str]] = {}
    in_columns: dict[Path, set[str]] = {}
    for (path, _), table in zip(online, assigned, strict=True):
        batches.setdefault(path.resolve().parent, set()).update(table.rows["batch"].unique())
    for path, table in (*online, *lab):
        in_columns.setdefault(path.resolve().parent, set()).update(table.rows["batch"].unique().drop_nulls())
    pairs = [
        (min(in_columns[folder]), min(own))
        for folder, own in batches.items()
        if len(own) == len(in_columns[folder]) == 1
    ]
    taken = Counter([*(name for name, _ in pairs), *(batch for own in batches.values() for batch in own)])
    return {name: batch for name, batch in pairs if taken[name] == 1}


def assign_batches(path: Path, table: Table, online: pl.DataFrame, other_names: dict[str, str]) -> Table:
    """Give each row of assays, additions or times its batch.

    `online` has a row for each batch of the online files: batch, vessel, and its first and last time.
    """
    names = {name_key(name): name for name in online["batch"]}
    places = (table.sheet or "", path.stem, path.resolve().parent.name)
    named = next(
        (names[name_key(place)] for place in places if name_key(place) in names),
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
    by_vessel = pl.when(_BATCH_AND_VESSEL.is_in(list(names.values()))).then(_BATCH_AND_VESSEL)
    spelling = {
        name: names.get(name_key(name), other_names.get(name, name))
        for name in set(table.rows["batch"].drop_nulls()) - set(names.values())
    }
    return _with_batch(table, pl.coalesce(by_vessel, pl.col("batch").replace(spelling), pl.lit(named, pl.String)))


def metadata_files(paths: Sequence[Path]) -> list[Path]:
    """The files that lie beside the folders of `paths` and are named like a table of batches."""
    parents = sorted({path.resolve().parent.parent for path in paths})
    return [file for parent in parents for file in _files_in(parent) if METADATA_FILE.search(file.stem)]


def listed_starts(paths: Sequence[Path], mapping: Mapping) -> dict[str, tuple[int, Path]]:
    """Inoculation times from a table of batch and start that lies beside the batches' folders."""
    return starts_in(metadata_files(paths), {path.resolve().parent.name for path in paths}, mapping)


def starts_in(files: Sequence[Path], batches: Collection[str], mapping: Mapping) -> dict[str, tuple[int, Path]]:
    """The inoculation times of these batches, from those of the files that are tables of batch and start."""
    starts: dict[str, tuple[int, Path]] = {}
    for file in files:
        with suppress(UserError, StopIteration):  # It is some other file.
            columns, body = split_header(
                Place(str(file)), read_grids(str(file), read_bytes(file), mapping)[0].cells, mapping, ["batch"]
            )
            batch = next(each for each in columns if each.role == "batch")
            start = next(each for each in columns if re.fullmatch(START_COLUMN, key_of(each.name)))
            body = body.filter(pl.col(batch.source).is_in(list(batches)))
            stamps = read_times(Place(str(file)), body[start.source], mapping, Findings())
            starts |= {name: (stamp, file) for name, stamp in zip(body[batch.source], stamps, strict=True) if stamp}
    return starts
