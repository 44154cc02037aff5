"""Tidy files: a header, then one row for each batch and time."""

import csv
import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

import polars as pl

from softassay import times
from softassay.errors import UserError
from softassay.plant import LOG_COLUMNS, RESERVED

MISSING = ["", "na", "n/a", "nan", "null", "#n/a", "#div/0!"]
FLAGS = {"1": 1, "yes": 1, "true": 1, "x": 1, "0": 0, "no": 0, "false": 0}
TEXT_COLUMNS = ("batch", "vessel", "recipe", "uncertain")
LINE = "\0line"


@dataclass(frozen=True)
class Sheet:
    """`rows` has every standard column, null where the file has none, then the value columns as numbers."""

    name: str
    rows: pl.DataFrame
    units: dict[str, str | None]
    """By value column."""

    def standing(self) -> "Sheet":
        """Without the rows that an export marks as withdrawn."""
        return Sheet(self.name, self.rows.filter(pl.col("withdrawn_h").is_null()), self.units)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def read_sheet(name: str, content: bytes, zone: tzinfo) -> Sheet:
    cells = _cells(name, content)
    units: dict[str, str | None] = {}
    columns: dict[str, pl.Series] = {LINE: cells[LINE][1:]}
    for column in cells.drop(LINE).iter_columns():
        heading, values = column[0] or "", column[1:]
        if not heading:
            if values.is_not_null().any():
                raise UserError(
                    f"{name}: a column has values but no name; name it, or remove any title above the header"
                )
            continue
        match = re.fullmatch(r"(.+?)\s*\[(.+)\]", heading)
        label, unit = (match[1], match[2]) if match else (heading, None)
        label = label.casefold() if label.casefold() in RESERVED else label
        if label.casefold() in map(str.casefold, columns):
            raise UserError(f"{name}: there are two columns named {label}; rename one")
        if label in TEXT_COLUMNS:
            columns[label] = values
        elif label == "after_feed":
            columns[label] = _flags(name, label, values, columns[LINE])
        elif label == "time":
            columns[label] = _times(name, values, columns[LINE], zone)
        else:
            columns[label] = _numbers(name, label, values, columns[LINE])
            units |= {} if label in RESERVED else {label: unit}
    if not {"time", "time_h"} & columns.keys():
        raise UserError(f"{name} has no time_h or time column; its columns are {', '.join(list(columns)[1:])}")
    kinds = (
        dict.fromkeys(TEXT_COLUMNS, pl.String())
        | {"time": pl.Int64()}
        | dict.fromkeys(("time_h", *LOG_COLUMNS), pl.Float64())
    )
    rows = pl.DataFrame(columns).with_columns(
        pl.lit(None, kind).alias(key) for key, kind in kinds.items() if key not in columns
    )
    if len(untimed := rows.filter(pl.col("time").is_null() & pl.col("time_h").is_null())):
        raise UserError(f"{name}, line {untimed[LINE][0]}: the row has no time")
    if "after_feed" in columns:
        later = pl.col("after_feed") * times.AFTER_FEED
        rows = rows.with_columns(pl.col("time") + later, pl.col("time_h") + later / times.HOUR).drop("after_feed")
    return Sheet(name, rows, units)


def _cells(name: str, content: bytes) -> pl.DataFrame:
    try:
        header = content.decode("utf-8-sig").lstrip().partition("\n")[0]
        separator = csv.Sniffer().sniff(header, ",;\t").delimiter
        cells = pl.read_csv(content, has_header=False, infer_schema=False, separator=separator)
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8 text; save it as CSV UTF-8") from None
    except (csv.Error, pl.exceptions.PolarsError):
        raise UserError(
            f"{name} is not a table with a header in its first line and as many fields in each row"
        ) from None
    cells = cells.select(pl.all().str.strip_chars().replace("", None)).with_row_index(LINE, 1)
    cells = cells.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    return cells


def _numbers(name: str, label: str, cells: pl.Series, lines: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    wrong = (numbers.is_null() & ~cells.str.to_lowercase().is_in(MISSING)) | (numbers.abs() > 1e30)
    if wrong.any():
        row = wrong.arg_true()[0]
        raise UserError(f"{name}, line {lines[row]}, column {label}: {cells[row]!r} is not a number such as 1.25")
    return numbers


def _flags(name: str, label: str, cells: pl.Series, lines: pl.Series) -> pl.Series:
    flags = cells.str.to_lowercase().fill_null("0").replace_strict(FLAGS, default=None, return_dtype=pl.Int64)
    if flags.has_nulls():
        row = flags.is_null().arg_true()[0]
        raise UserError(f"{name}, line {lines[row]}, column {label}: {cells[row]!r} is neither yes nor no")
    return flags


def _times(name: str, cells: pl.Series, lines: pl.Series, zone: tzinfo) -> pl.Series:
    stamps = []
    for cell, line in zip(cells, lines, strict=True):
        try:
            stamps.append(cell and times.from_typed(datetime.fromisoformat(cell), zone))
        except UserError as error:
            raise UserError(f"{name}, line {line}: {error}") from None
        except ValueError:
            raise UserError(
                f"{name}, line {line}, column time: {cell!r} is not a time such as 2026-03-14 09:30"
            ) from None
    return pl.Series(stamps, dtype=pl.Int64)
