"""A table's time columns as one timestamp and one age."""

import re
from collections import Counter
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import polars as pl

from softassay.common.errors import UserError
from softassay.common.times import HOUR
from softassay.common.wording import counted
from softassay.config.mapping import Mapping, key_of
from softassay.importer.findings import Findings
from softassay.importer.grids import LINE
from softassay.importer.headers import Column
from softassay.importer.numbers import read_numbers
from softassay.importer.questions import Choice, Place, ask
from softassay.importer.roles import SAMPLING
from softassay.importer.timestamps import hours_in, kind_of, read_times

# As an age these would be thousands of years; they are a spreadsheet's days since 1899, or seconds since 1970.
SERIAL_DAYS, EPOCH_SECONDS = (25_569, 80_000), 1e8
MIDNIGHT = r"[ T]00:00(:00)?$"
UTC = ZoneInfo("UTC")


@dataclass
class Clock:
    """The timestamp and the age of each row, as far as the table gives them. An unreadable one is null."""

    time: pl.Series | None = None
    time_h: pl.Series | None = None
    columns: list[Column] = field(default_factory=list)
    """The columns that were used. The first is the one that places the rows."""
    dates_only: bool = False
    """Whether the timestamps lack a time of day, with no age to make up for it."""


@dataclass(frozen=True)
class ClockReader:
    """Reads the time columns of one table."""

    place: Place
    body: pl.DataFrame
    groupings: dict[str, str]
    mapping: Mapping
    findings: Findings
    utc: bool = False
    """Whether the file's format has its timestamps in UTC."""

    def read(self, columns: list[Column], inoculation: Column | None) -> Clock:
        """Choose among the time columns, and read those that are chosen."""
        by_kind: dict[str | None, list[Column]] = {}
        for column in sorted(columns, key=_preference):
            by_kind.setdefault(self._kind(column), []).append(column)
        dated = next(iter(by_kind.get("stamp", []) + by_kind.get("date", [])), None)
        of_day = next(iter(by_kind.get("clock", [])), None)
        age = min(by_kind.get("number", []), key=lambda each: (not each.mapped, not _scale(each)), default=None)
        clock = Clock()
        if dated:
            self._read_timestamps(clock, dated, of_day)
        if age:
            self._read_ages(clock, age)
        elif of_day and not dated:
            cause = "it has times of day but there is no date; add a date column, or give ages"
            raise ask("column", self.place.at(column=of_day.name), cause, of_day.leaving_out())
        if inoculation and clock.time is not None and not clock.dates_only:
            self._count_from_inoculation(clock, clock.time, inoculation)
        if clock.dates_only:
            self.findings.assumptions.append(f"{clock.columns[0].heading} has no time of day, and is read as midnight")
        return clock

    def _kind(self, column: Column) -> str | None:
        """What most of a column's first cells hold. A workbook gives a time of day as one at the end of 1899."""
        cells = self.body[column.source].head(1000).drop_nulls().head(20)
        kinds = Counter("clock" if cell.startswith("1899-12-3") else kind_of(cell) for cell in cells)
        return max(filter(None, kinds), key=kinds.__getitem__, default=None)

    def _read_timestamps(self, clock: Clock, dated: Column, of_day: Column | None) -> None:
        cells, clock.columns = self.body[dated.source], [dated]
        if _lack_times_of_day(cells.head(100)) and _lack_times_of_day(cells):
            if of_day:
                days = cells.str.strip_chars().str.replace(MIDNIGHT, "").replace("", None).forward_fill()
                cells = days + " " + self.body[of_day.source].str.replace(r"^\s*(1899-12-3\d )?", "").replace("", None)
                clock.columns.append(of_day)
            else:
                clock.dates_only = True
        self.findings.decide("time", " and ".join(column.heading for column in clock.columns))
        clock.time = read_times(self.place.at(column=dated.name), cells, self._mapping_for(dated), self.findings)
        if not clock.dates_only and (bare := ~cells.str.contains(":", literal=True) & clock.time.is_not_null()).any():
            clock.time = self._checked_midnights(clock.time, bare, dated)

    def _checked_midnights(self, time: pl.Series, bare: pl.Series, column: Column) -> pl.Series:
        """Some programs write midnight as a bare date. One that is earlier than the row above has lost its time."""
        lost = bare & (time < time.set(bare, None).forward_fill()).fill_null(False)
        if len(lines := self.body[LINE].filter(bare & ~lost)):
            midnights = f"{counted(len(lines), 'date')} without a time of day (from line {lines[0]})"
            self.findings.assumptions.append(f"read as midnight in {column.heading}: {midnights}")
        return time.set(lost, None)

    def _mapping_for(self, column: Column) -> Mapping:
        """The mapping, with the time zone that the format or the column's heading gives."""
        zone = UTC if self.utc else _zone_in(column)
        return self.mapping.model_copy(update={"timezone": zone}) if zone else self.mapping

    def _read_ages(self, clock: Clock, column: Column) -> None:
        values, flags, unit = read_numbers(self.body[column.source], self.groupings.get(column.source), column.unit)
        if flags is not None:
            values = values.set(flags.is_not_null(), None)
        scale, lowest = hours_in(unit) if unit else _scale(column), values.min()
        timed = clock.time is not None and not clock.dates_only
        if timed and flags is not None:
            lines = self.body[LINE].filter(flags.is_not_null())
            self.findings.leave_out("unreadable", len(lines), lines, column.name)
        if scale is None:
            is_age = not unit and key_of(column.name) in ("t", "age")
            if timed and not is_age:
                return
            if unit or (clock.dates_only and not is_age):
                raise _unit_question(self.place, column, unit)
            if clock.time is None and isinstance(lowest, float) and lowest > SERIAL_DAYS[0]:
                clock.time, clock.columns = self._from_serial(column, values, lowest), [column]
                self.findings.decide("time", column.heading)
                return
            self.findings.assumptions.append(f"{column.name} has no unit and is read as hours")
        clock.time_h = values * (scale or 1.0)
        self.findings.decide("age", column.heading)
        if timed:
            clock.columns.append(column)
        else:  # A date alone never outranks an age.
            clock.time, clock.columns, clock.dates_only = None, [column], False
            self.findings.withdraw("time", "dates", "timezone")

    def _from_serial(self, column: Column, values: pl.Series, lowest: float) -> pl.Series:
        """Timestamps from seconds or milliseconds since 1970, or from a spreadsheet's days since 1899."""
        if lowest > EPOCH_SECONDS:
            return (values * (1 if lowest > 1000 * EPOCH_SECONDS else 1000)).round().cast(pl.Int64, strict=False)
        if lowest > SERIAL_DAYS[1]:
            raise _unit_question(self.place, column, None)
        local = ((values - SERIAL_DAYS[0]) * 86_400).round().clip(upper_bound=2**34).cast(pl.Int64) * 1000
        cells = local.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S")
        return read_times(self.place.at(column=column.name), cells, self._mapping_for(column), self.findings)

    def _count_from_inoculation(self, clock: Clock, time: pl.Series, column: Column) -> None:
        """Take ages from a column of the time since inoculation, which DASware writes as a date from 1899-12-30 on."""
        written = self.body[column.source].str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="ms", strict=False)
        since = written.dt.epoch("ms") + SERIAL_DAYS[0] * 24 * HOUR
        starts = (time - since).filter((since > 0) & (written.dt.year() < 1902)).drop_nulls()
        if len(starts):
            clock.time_h = (time - starts[0]) / HOUR
            clock.columns.append(column)
            self.findings.withdraw("age")
            self.findings.decide("age", column.heading)


def _preference(column: Column) -> tuple[bool, ...]:
    """A mapped column comes first, then a sampling time, one that names its zone, and one with our own name."""
    key = key_of(column.name)
    own_name = key in ("time", "timeh", "timestamp")
    return not column.mapped, not re.search(SAMPLING, key), not _zone_in(column), not own_name


def _zone_in(column: Column) -> ZoneInfo | None:
    """The zone in a heading such as "Time UTC" or "Time (GMT+1)"."""
    match = re.search(r"(?i)(?:utc|gmt)(?: ?([-+]) ?(0?\d|1[0-2])(?::?00)?)?(?! ?[-+:\d])", column.heading)
    if not match or not match[1]:
        return UTC if match else None
    # These zones have the opposite sign in their names.
    return ZoneInfo(f"Etc/GMT{'-' if match[1] == '+' else '+'}{int(match[2])}")


def _lack_times_of_day(cells: pl.Series) -> bool:
    return not cells.str.strip_chars().str.replace(MIDNIGHT, "").str.contains(r"\d:\d").any()


def _scale(column: Column) -> float | None:
    """The hours in one unit of an age column, by its unit or else its name."""
    named = re.search(r"(hours?|days?|minutes?)$|(?:time|point|age)(hrs?|h|d|min|s|sec)$", key_of(column.name))
    unit = column.unit or (named and (named[1] or named[2]))
    return hours_in(unit) if unit else None


def _unit_question(place: Place, column: Column, unit: str | None) -> UserError:
    cause = f"the age is in {unit!r}; expected h, d, min or s" if unit else "these may be ages, but they have no unit"
    units = {"h": "hours", "d": "days", "min": "minutes", "s": "seconds"}
    choices = [Choice(f"They are ages in {word}", column.taking(f"age [{symbol}]")) for symbol, word in units.items()]
    return ask("unit", place.at(column=column.name), cause, *choices, column.leaving_out())
