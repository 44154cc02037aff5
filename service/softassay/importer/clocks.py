"""A table's time columns as one timestamp and one age."""

import re
from dataclasses import dataclass

import polars as pl

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping, key_of
from softassay.importer.grids import LINE
from softassay.importer.headers import NUMBER_OR_TIME, Column
from softassay.importer.numbers import read_numbers
from softassay.importer.timestamps import formats_of, read_times

HOURS_IN = {
    r"h|hrs?|hours?|std|小时|时": 1.0,
    r"d|days?|天": 24.0,
    r"min|mins|minutes?|分钟|分": 1 / 60,
    r"s|secs?|seconds?|秒": 1 / 3600,
}
# As an age these would be thousands of years; they are a spreadsheet's days since 1899, or seconds since 1970.
SERIAL_DAYS, EPOCH_SECONDS = (25_569, 80_000), 1e8


@dataclass(frozen=True)
class Clock:
    """The timestamp and the age of each row, as far as the table gives them."""

    time: pl.Series | None
    time_h: pl.Series | None
    source: str
    """The name of the column that was used."""
    note: str | None = None


def _kind(column: Column, body: pl.DataFrame) -> str | None:
    """What a time column holds: "stamp", "date", "clock" (a time of day), "number", or None."""
    cells = (" ".join(cell.split()) for cell in body[column.source].head(1000).str.normalize("NFKC").drop_nulls())
    example = next((cell for cell in cells if re.search(r"\d", cell)), None)
    if example is None:
        return None
    if formats := formats_of(example.replace(" UTC", "Z")):
        return "stamp" if all(formats) else "date" if formats[0] else "clock"
    return "number" if NUMBER_OR_TIME.match(example) else None


def _hours_in(unit: str) -> float | None:
    return next((hours for pattern, hours in HOURS_IN.items() if re.fullmatch(pattern, unit.casefold())), None)


def _age_scale(column: Column, unit_in_cells: str | None) -> float | None:
    """The hours in one unit of an age column, or None if nothing gives its unit."""
    named = re.search(r"(?:^|time|age)(hours?|hrs?|h|days?|d|minutes?|min|s)$", key_of(column.name))
    unit = column.unit or unit_in_cells or (named and named[1])
    if unit and (scale := _hours_in(unit)) is None:
        raise UserError(f"the age column {column.name} is in {unit!r}; expected h, d, min or s")
    return scale if unit else None


def read_clock(name: str, columns: list[Column], body: pl.DataFrame, mark: str, mapping: Mapping) -> Clock:
    """Read the time columns. A sampling time is preferred to any other, and then our own column names."""
    ranked = sorted(
        columns,
        key=lambda each: (
            not re.match("sampl|取样|采样", key_of(each.name)),
            key_of(each.name) not in ("time", "timeh", "timestamp"),
        ),
    )
    first: dict[str | None, Column] = {}
    for column in ranked:
        first.setdefault(_kind(column, body), column)
    time = age = note = None
    dated = first.get("stamp") or first.get("date")
    if dated:
        cells = body[dated.source]
        if "clock" in first and ("stamp" not in first or cells.str.contains(r" 00:00:00$").all()):
            days = cells.str.strip_chars().str.replace(r" 00:00:00$", "").fill_null(strategy="forward")
            cells = days + " " + body[first["clock"].source]
        elif (
            "stamp" in first
            and "date" not in first
            and (others := [c for c in ranked if c != dated and _kind(c, body) == "stamp"])
        ):
            cells = _date_with_clock(cells, body[others[0].source])
        time = read_times(f"{name}, column {dated.name}", cells, mapping)
        _check_all_read(name, dated, body, time, "a time such as 2026-03-14 09:30")
    if counted := first.get("number"):
        values, _, unit = read_numbers(body[counted.source], mark)
        scale, lowest = _age_scale(counted, unit), values.min()
        if scale is None and not dated and isinstance(lowest, float) and lowest > SERIAL_DAYS[0]:
            time = _from_serial(name, values, lowest, mapping)
        elif scale or not dated or key_of(counted.name) in ("t", "age"):
            age = values * (scale or 1.0)
            note = None if scale else f"{name}: {counted.name} has no unit and is read as hours"
        if not dated:
            _check_all_read(name, counted, body, values, "a number such as 1.25")
    elif not dated and "clock" in first:
        counted = first["clock"]
        raise UserError(
            f"{name}: {counted.name} has times of day but there is no date; add a date column, or give ages"
        )
    used = dated or counted
    if used is None and len(body):
        example = next(iter(body[ranked[0].source].drop_nulls()), "")
        raise UserError(
            f"{name}, column {ranked[0].name}: {example!r} is neither a time such as 2026-03-14 09:30 nor an age"
        )
    return Clock(time, age, used.name if used else "", note)


def _date_with_clock(first: pl.Series, second: pl.Series) -> pl.Series:
    """Join the two columns of a workbook, which gives a date as its midnight and a time of day as one in 1899."""
    for clock, date in ((first, second), (second, first)):
        if clock.str.starts_with("1899-12-3").all():
            return date.str.head(10) + clock.str.slice(10)
    return first


def _from_serial(name: str, values: pl.Series, lowest: float, mapping: Mapping) -> pl.Series:
    """Timestamps from seconds or milliseconds since 1970, or from a spreadsheet's days since 1899."""
    if lowest > EPOCH_SECONDS:
        return (values * (1 if lowest > 1000 * EPOCH_SECONDS else 1000)).round().cast(pl.Int64)
    if lowest > SERIAL_DAYS[1]:
        raise UserError(f"{name}: its times start at {lowest:g}, which is no age in hours; give the column's unit")
    local = ((values - SERIAL_DAYS[0]) * 86_400).round().cast(pl.Int64) * 1000
    return read_times(name, local.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S"), mapping)


def _check_all_read(name: str, column: Column, body: pl.DataFrame, read: pl.Series, expected: str) -> None:
    if read.has_nulls():
        cells = body[column.source].str.strip_chars()
        if (wrong := read.is_null() & (cells != "")).any():
            row = wrong.arg_true()[0]
            raise UserError(f"{name}, line {body[LINE][row]}, column {column.name}: {cells[row]!r} is not {expected}")
