"""What the importer understands, as one tidy table."""

import io
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from softassay.common.exports import FORMULA_START_PATTERN
from softassay.common.times import HOUR, from_typed
from softassay.config.mapping import Mapping
from softassay.importer.folders import list_files, listed_starts, read_paths
from softassay.importer.samples import with_sample_origins
from softassay.importer.tables import Table

COLUMNS = ("batch", "vessel", "sample", "time", "time_h", "name", "value", "unit", "flag")
TEXTS = ("batch", "vessel", "sample", "name", "unit")


def convert(paths: Sequence[Path], mapping: Mapping) -> tuple[pl.DataFrame, list[str]]:
    """A row for each value, with times on the plant's clock; and notes on what was assumed or left out."""
    files = list_files(paths, lab=None)
    starts = {name: start for name, (start, _) in listed_starts(files, mapping).items()}
    starts |= {name: from_typed(start, mapping.timezone) for name, start in mapping.starts.items()}
    parts, notes = [], []
    for path, table in read_paths(files, mapping):
        folder = path.resolve().parent.name
        table = (
            with_sample_origins(table, mapping.model_copy(update={"trust_analyser": True}))
            if mapping.sample_pattern
            else table
        )
        rows = _with_batch_names(table, folder if folder in starts else None, folder if path not in paths else None)
        if starts:
            age = (pl.col("time") - pl.col("batch").replace_strict(starts, default=None)) / HOUR
            rows = rows.with_columns(time_h=age.round(9).fill_null(pl.col("time_h")))
        parts.append(rows.select(COLUMNS))
        notes += table.notes
        if table.analyser:
            notes.append(f"{table.name}: the times are the analyser's own, not those of sampling")
    rows = pl.concat(parts)
    local = pl.col("time").cast(pl.Datetime("ms"))
    if mapping.timezone.key != "UTC":
        local = local.dt.replace_time_zone("UTC").dt.convert_time_zone(mapping.timezone.key)
    # Texts repeat, so looking at the distinct ones first is faster than replacing in every row.
    formula = f"^({FORMULA_START_PATTERN})"
    with_formulas = [name for name in TEXTS if rows[name].unique().str.contains(formula).any()]
    escaped = (pl.col(name).str.replace(formula, "'$1") for name in with_formulas)
    return rows.with_columns(local, *escaped), list(dict.fromkeys(notes))


def _with_batch_names(table: Table, listed: str | None, folder: str | None) -> pl.DataFrame:
    """The table in long form. A folder with a listed start names the batch; otherwise it only fills gaps."""
    batch = pl.lit(listed) if listed else pl.col("batch").fill_null(pl.lit(table.sheet or folder, pl.String))
    return table.long().with_columns(batch=batch)


def as_csv(rows: pl.DataFrame) -> bytes:
    """The rows as CSV. Times show their offset unless the zone is UTC, and fractions only if some time has one."""
    kind = rows.schema["time"]
    zoned = isinstance(kind, pl.Datetime) and kind.time_zone
    fractions = (rows["time"].dt.epoch("ms") % 1000 != 0).any()
    layout = "%Y-%m-%dT%H:%M:%S%.3f" if fractions else "%Y-%m-%dT%H:%M:%S"
    buffer = io.BytesIO()
    rows.write_csv(buffer, datetime_format=layout + ("%:z" if zoned else ""))
    return buffer.getvalue()
