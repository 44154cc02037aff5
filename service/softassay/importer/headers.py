"""Finding a grid's header, and what each column is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import polars as pl

from softassay.common.errors import UserError
from softassay.common.units import is_known
from softassay.common.units.parsing import normalised
from softassay.config.mapping import Mapping
from softassay.importer.numbers import read_numbers
from softassay.importer.questions import Choice, Place, ask
from softassay.importer.roles import LABEL_ROLES, LONG_ROLES, gives_way, role_of
from softassay.importer.timestamps import hours_in, kind_of
from softassay.preparation.names import look_up, split_unit

HEAD_ROWS = 60
# How a number begins: with an optional bound and sign, then a digit or a decimal mark and a digit.
NUMBER_START = r"[<>]?\s*[-+]?\s*[.,]?\d"
# A cell that holds a number or a time, and the start of a number with its unit.
NUMBER_OR_TIME = re.compile(rf"{NUMBER_START}[\d.,:/\-+ eETZ]*([AaPp]\.? ?[Mm]\.?)?")
NUMBER_BEFORE_UNIT = re.compile(rf"{NUMBER_START}[\d.,]* ")
WITH_VESSEL = re.compile(r"((?:bioreactor|reactor|vessel|unit|ferment[eo]r) ?(\d+))\s*[-.:]\s*(.+)", re.IGNORECASE)
QUALIFIERS = {"value", "pv", "setpoint", "sp", "output", "out", "mode"}


@dataclass(frozen=True)
class Column:
    """A column of a file, as its heading describes it. One without a role holds a tag or an analyte."""

    source: str
    """Its name in the grid."""
    heading: str
    """What the file calls it."""
    name: str
    unit: str | None = None
    role: str | None = None
    vessel: str | None = None
    mapped: bool = False
    """Whether its name is from the mapping."""
    unit_is_fixed: bool = False
    """Whether the mapping replaces whatever unit the file gives."""

    @property
    def may_hold_units(self) -> bool:
        return role_of(self.name) == "unit"

    @property
    def may_hold_values(self) -> bool:
        """Whether it is named like the column of values of a long table."""
        return role_of(self.name) == "value"

    def taking(self, role: str) -> dict[str, dict[str, str]]:
        """The keys of a mapping that give it a role."""
        return {"columns": {self.heading: role}}

    def leaving_out(self) -> Choice:
        return Choice(f"Leave out {self.heading}", self.taking(""))


@dataclass(frozen=True)
class Header:
    """The named columns of a table."""

    columns: list[Column]

    @cached_property
    def roles(self) -> dict[str, Column]:
        """The column for each role. Of several, one that the mapping names outranks the others."""
        ranked = sorted(self.columns, key=lambda each: (not each.mapped, gives_way(each.name)))
        return {column.role: column for column in reversed(ranked) if column.role}

    @property
    def times(self) -> list[Column]:
        return [column for column in self.columns if column.role == "time"]

    @property
    def is_long(self) -> bool:
        return "value" in self.roles

    @property
    def measures(self) -> list[Column]:
        """The columns that may hold values."""
        return [self.roles["value"]] if self.is_long else [column for column in self.columns if column.role is None]


def column_of(source: str, heading: str, mapping: Mapping) -> Column:
    """Split a heading into name, unit and vessel, and apply the mapping."""
    column = Column(source, heading, *split_unit(heading))
    if match := WITH_VESSEL.fullmatch(column.name):
        # A controller numbers each channel after its vessel too, as in "Unit 2.pH2.PV".
        name = re.sub(rf" ?{match[2]}(?=\.|$)", "", match[3], count=1) if f"{match[1]}." in heading else match[3]
        column = replace(column, name=name, vessel=match[1])
    return renamed(column, mapping)


def renamed(column: Column, mapping: Mapping) -> Column:
    """The column with the name and unit that the mapping gives it."""
    mapped = (look_up(theirs, mapping.columns) for theirs in (column.heading, column.name))
    ours = next((each for each in mapped if each is not None), None)
    name, fixed = (column.name if ours is None else ours), None
    if ours and ours.endswith("]"):
        name, fixed = split_unit(ours)
    given = (look_up(each, mapping.units) for each in (name, column.name, column.heading))
    unit = fixed or column.unit or next(filter(None, given), None)
    role = role_of(name)
    # "Reactor °C" and "t [°C]" are tags. One that is spelled like a standard column keeps its unit in its name.
    is_quantity = unit and is_known(unit) and not unit.isdigit() and not ours
    if is_quantity and (role in LABEL_ROLES or (name.casefold() in ("t", "ts") and not hours_in(unit or ""))):
        name, role = f"{name} ({unit})" if name in LABEL_ROLES else name, None
    # polars would take "*" and "^...$" for patterns of columns.
    return replace(column, name=name.lstrip("^*"), unit=unit, role=role, mapped=bool(ours), unit_is_fixed=bool(fixed))


def head_of(cells: pl.DataFrame) -> list[list[str]]:
    """The first rows of a grid, without their line numbers."""
    return [[normalised(cell or "") for cell in row[1:]] for row in cells.head(HEAD_ROWS).rows()]


def header_candidates(head: list[list[str]]) -> list[int]:
    """The indices of the rows that are wide enough for a header, and hold words."""
    widest = max((sum(map(bool, row)) for row in head), default=0)
    return [
        index
        for index, row in enumerate(head)
        if (filled := sum(map(bool, row))) >= max(2, 0.6 * widest)
        and sum(bool(NUMBER_OR_TIME.fullmatch(cell)) for cell in row) <= 0.2 * filled
    ]


def split_header(
    place: Place, cells: pl.DataFrame, mapping: Mapping, needs: Sequence[str] = ("time", "sample")
) -> tuple[list[Column], pl.DataFrame]:
    """The columns and the rows of data. Titles above the header are passed over."""
    columns, rows_below, first_row = find_header(place, cells, mapping, needs)
    roles = [column.role for column in columns]
    anchor = roles.index(next(role for role in needs if role in roles))
    subheaders = _rows_before_data(rows_below, anchor, r"\d" if roles[anchor] == "time" else r"^\w")
    for row in rows_below[:subheaders]:
        columns = with_subheader(columns, row, mapping)
    body = cells[first_row + subheaders :]
    if roles[anchor] == "sample" and (dated := _time_choices(columns, rows_below[subheaders:], ages=False)):
        cause = "it holds times, but its name does not say whether they are those of sampling"
        column = next(iter(dated))
        raise ask("column", place.at(column=column.name), cause, dated[column], column.leaving_out())
    return distinct_columns(place, columns, body), body


def find_header(
    place: Place, cells: pl.DataFrame, mapping: Mapping, needs: Sequence[str]
) -> tuple[list[Column], list[list[str]], int]:
    """Find the first row of words that has a column with the first of the roles `needs`, or else with the next.

    Returns all of its columns, the cells of the next few rows, and the index of the first of those rows.
    """
    head = head_of(cells)
    if not (candidates := header_candidates(head)):
        raise UserError(f"{place} is not a table with a header: no early row names its columns")

    @cache
    def columns_at(index: int) -> list[Column]:
        return [column_of(source, cell, mapping) for source, cell in zip(cells.columns[1:], head[index], strict=True)]

    for need in needs:
        for index in candidates:
            if any(column.role == need for column in columns_at(index)):
                return columns_at(index), head[index + 1 :], index + 1
    columns, rows = columns_at(candidates[0]), head[candidates[0] + 1 :]
    choices = _label_choices(columns, rows, needs[-1])
    if "time" in needs:
        choices = [*_time_choices(columns, rows, ages=True).values(), *choices, *_rising_choices(columns, rows)]
    headings = ", ".join([column.heading for column in columns if column.heading][:12])
    cause = f"there is no {'time_h or time' if 'time' in needs else needs[0]} column among {headings}"
    raise ask("column", place, cause if choices else f"{cause}; add one", *choices)


def _time_choices(columns: list[Column], rows: list[list[str]], ages: bool) -> dict[Column, Choice]:
    """The columns whose cells are times and, with `ages`, those that have a unit of time."""
    ranks = {}
    for index, column in enumerate(columns):
        cells = [row[index] for row in rows if re.search(r"\d", row[index])]
        if not column.name or column.role not in (None, *LONG_ROLES) or not cells:
            continue
        kinds = Counter(map(kind_of, cells))
        if 2 * (kinds["stamp"] + kinds["date"]) > len(cells):
            ranks[column] = 0
        elif ages and column.unit and hours_in(column.unit):
            ranks[column] = 1
    return {
        column: Choice(f"{column.heading} is the {'age' if ranks[column] else 'time'}", column.taking("time"))
        for column in sorted(ranks, key=ranks.__getitem__)
    }


def _rising_choices(columns: list[Column], rows: list[list[str]]) -> list[Choice]:
    """The columns of numbers without a unit that mostly rise, as ages do."""
    choices = []
    for index, column in enumerate(columns):
        steps = read_numbers(pl.Series([row[index] for row in rows], dtype=pl.String))[0].diff()
        if column.name and not column.role and not column.unit and (steps > 0).sum() > 2 * (steps < 0).sum():
            choices.append(Choice(f"{column.heading} is the age", column.taking("time")))
    return choices


def _label_choices(columns: list[Column], rows: list[list[str]], role: str) -> list[Choice]:
    """The columns of varying words, which could have the role."""
    return [
        Choice(f"{column.heading} names the {role}", column.taking(role))
        for index, column in enumerate(columns)
        if column.name
        and column.role in (None, *LONG_ROLES)
        and len({row[index] for row in rows if row[index][:1].isalpha()}) >= min(2, len(rows))
    ]


def _rows_before_data(rows: list[list[str]], anchor: int, filled: str) -> int:
    """The number of rows between the header and the data. In the data, column `anchor` matches `filled`.

    A row that lacks its time is data all the same, if it has numbers where a row of units would have words.
    """
    timed = next((at for at, row in enumerate(rows) if re.search(filled, row[anchor])), len(rows))
    for at, row in enumerate(rows[:timed]):
        numbers = words = 0
        for cell, usual in zip(row, rows[timed] if timed < len(rows) else row, strict=True):
            if NUMBER_OR_TIME.fullmatch(cell) or (NUMBER_BEFORE_UNIT.match(cell) and NUMBER_BEFORE_UNIT.match(usual)):
                numbers += 1
            elif cell and (not usual or NUMBER_OR_TIME.match(usual)):
                words += 1
        if numbers >= max(words, 1):
            return at
    return timed


def with_subheader(columns: list[Column], row: list[str], mapping: Mapping) -> list[Column]:
    """The columns with what a row under the header adds: units, or words that tell repeated names apart."""
    if 2 * sum(cell.casefold() in QUALIFIERS for cell in row) > sum(map(bool, row)):
        return [
            renamed(replace(column, name=f"{column.name} {cell}", heading=f"{column.name} {cell}"), mapping)
            if column.name and cell.casefold() in QUALIFIERS - {"value", "pv"}
            else column
            for column, cell in zip(columns, row, strict=True)
        ]
    return [
        replace(column, unit=column.unit or re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell).strip("-") or None)
        for column, cell in zip(columns, row, strict=True)
    ]


def distinct_columns(place: Place, columns: list[Column], body: pl.DataFrame) -> list[Column]:
    """Settle the roles that depend on other columns, and keep one of each set of identical columns."""
    # Beside a time or a sample id, T is a temperature and TS total solids; t is an age unless time_h is there.
    placing = {column.name for column in columns if column.role in ("time", "sample")}
    others = {"T", "TS", *(("t", "ts") if "time_h" in placing else ())}
    if placing - others:
        is_age = {column: bool(column.unit and hours_in(column.unit)) for column in columns if column.name in others}
        columns = [column if is_age.get(column, True) else replace(column, role=None) for column in columns]
    if not {"name", "value"} <= {column.role for column in columns}:
        columns = [replace(column, role=None) if column.role in LONG_ROLES else column for column in columns]
    named = [column for column in columns if column.name]
    counts = Counter((column.vessel, column.name.casefold()) for column in named if column.role is None)
    chosen = Counter((column.vessel, column.name.casefold()) for column in named if column.mapped)
    kept: dict[object, Column] = {}
    for column in columns:
        key = column.vessel, column.name.casefold()
        if counts[key] > 1 and column.unit and not (column.mapped and chosen[key] == 1):
            column = replace(column, name=f"{column.name} ({column.unit})")
        is_unique = column.role or not column.name or column.may_hold_units
        first = kept.setdefault(column.source if is_unique else (column.vessel, column.name.casefold()), column)
        if first is not column and not body[first.source].equals(body[column.source]):
            cause = f"there are two columns named {column.name}, with different values; rename one"
            raise ask("column", place, cause, *([column.leaving_out()] if column.heading != first.heading else []))
    return list(kept.values())
