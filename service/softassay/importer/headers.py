"""Finding a grid's header, and what each column is."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from softassay.common.errors import UserError
from softassay.common.units.parsing import normalised
from softassay.config.fields import LOG_COLUMNS
from softassay.config.mapping import Mapping, key_of
from softassay.importer.questions import Choice, ask
from softassay.preparation.names import WITH_UNIT, look_up

HEAD_ROWS = 60
# Matched against a name's key.
ROLES = {
    "batch": r"(batch|run|lot)(id|name|no|nr|number)?|experiment|charge|批次|批号|批次号",
    "vessel": r"(vessel|(bio)?reactor|ferment[eo]r|tank)(id|name|no)?|pioreactorunit|罐号|发酵罐|反应器",
    "sample": r"(sample|well)(id|name|no)|sample|样品(编号|号)?",
    "sample_type": r"sampletype",
    "recipe": r"recipe|配方",
    "uncertain": r"uncertain",
    "after_feed": r"afterfeed",
    "name": r"(tag|parameter|variable|analyte|signal|item)(name|id)?|name|chemistry|test|位号|参数|项目",
    "value": r"value|result|concentration|数值|值|结果",
    "unit": r"units?|uom|单位",
    "status": r"status|quality|状态|质量",
    "range": r"range",
    "dilution": r"dilution",
    **{name: key_of(name) for name in LOG_COLUMNS},
    "time": (
        r"(sampl(e|ing)|analysis|(local)?completion|process|elapsed|batch|culture|run|fermentation|incubation|pdat|f|local|utc)?"
        r"(date|time|datetime|timestamp|age|duration|hours?|days?|minutes?)(h|hrs?|hours?|d|days?|min|s|utc|localtime)?"
        r"|t|ts|eft|datum|zeit|uhrzeit|(取样|采样|发酵|培养)?(时间|日期|日期时间|周期)|罐龄"
    ),
}
LONG_ROLES = ("name", "value", "unit", "status", "range", "dilution")
# How a number begins: with an optional bound and sign, then a digit or a decimal mark and a digit.
NUMBER_START = r"[<>]?\s*[-+]?\s*[.,]?\d"
# A cell that holds one number, a cell that holds a number or a time, and the start of a number with its unit.
NUMBER = rf"{NUMBER_START}[\d.,\s]*"
NUMBER_OR_TIME = re.compile(rf"{NUMBER_START}[\d.,:/\-+ eETZ]*([AP]M)?")
NUMBER_BEFORE_UNIT = re.compile(rf"{NUMBER_START}[\d.,]* ")
# In "Pressure bar(g)", the brackets hold only the end of the unit.
WITH_PRESSURE = re.compile(r"(.*?[^\s,])[\s,_]+\[?(m?bar|psi|[hkM]?Pa)\]?\s*(\((?:g|a|abs)\))", re.IGNORECASE)
WITH_POWER = re.compile(r"(.+?) \(x10\^(\d+)\) (\S+)")
WITH_VESSEL = re.compile(r"((?:bioreactor|reactor|vessel|unit|ferment[eo]r) ?(\d+))\s*[-.:]\s*(.+)", re.IGNORECASE)
QUALIFIERS = {"value", "pv", "setpoint", "sp", "output", "out", "mode"}


@dataclass(frozen=True)
class Column:
    """A column of a file, as its heading describes it. One without a role holds a tag or an analyte."""

    source: str
    """Its name in the grid."""
    name: str
    unit: str | None = None
    role: str | None = None
    vessel: str | None = None


def _role(name: str) -> str | None:
    return next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, key_of(name))), None)


def column_of(source: str, heading: str, mapping: Mapping) -> Column:
    """Split a heading into name, unit and vessel, and apply the mapping."""
    column = Column(source, heading)
    if match := WITH_UNIT.fullmatch(heading):
        column = Column(source, match[1], (match[2] or match[3] or "").strip(" -") or None)
    if match := WITH_PRESSURE.fullmatch(heading):
        column = Column(source, match[1], match[2] + match[3])
    if match := WITH_POWER.fullmatch(heading):
        column = Column(source, match[1], f"1e{match[2]} {match[3]}")
    if match := WITH_VESSEL.fullmatch(column.name):
        # A controller numbers each channel after its vessel too, as in "Unit 2.pH2.PV".
        name = re.sub(rf" ?{match[2]}(?=\.|$)", "", match[3], count=1) if f"{match[1]}." in heading else match[3]
        column = replace(column, name=name, vessel=match[1])
    return renamed(column, mapping, heading)


def renamed(column: Column, mapping: Mapping, *others: str) -> Column:
    """The column with the name and unit that the mapping gives it. `others` are further headings to look up."""
    mapped = (look_up(heading, mapping.columns) for heading in (*others, column.name))
    name = next((ours for ours in mapped if ours is not None), column.name)
    unit = column.unit or look_up(name, mapping.units) or look_up(column.name, mapping.units)
    # polars would take "*" and "^...$" for patterns of columns.
    return replace(column, name=name.lstrip("^*"), unit=unit, role=_role(name))


def split_header(
    name: str, cells: pl.DataFrame, mapping: Mapping, need: str = "time"
) -> tuple[list[Column], pl.DataFrame]:
    """The named columns and the rows of data. Titles above the header and notes below it are passed over."""
    columns, rows_below, first_row = find_header(name, cells, mapping, need)
    subheaders = _rows_before_data(rows_below, [column.role for column in columns].index(need))
    for row in rows_below[:subheaders]:
        columns = with_subheader(columns, row, mapping)
    body = cells[first_row + subheaders :]
    return _distinct_columns(name, [each for each in columns if each.name], body), body


def find_header(
    name: str, cells: pl.DataFrame, mapping: Mapping, need: str
) -> tuple[list[Column], list[list[str]], int]:
    """Find the first row of words that has a column with the role `need`.

    Returns all of its columns, the cells of the next few rows, and the index of the first of those rows.
    """
    sources = cells.columns[1:]
    head = [[normalised(cell or "") for cell in row[1:]] for row in cells.head(HEAD_ROWS).rows()]
    widest = max((sum(map(bool, row)) for row in head), default=0)
    candidates = [
        index
        for index, row in enumerate(head)
        if (filled := sum(map(bool, row))) >= max(2, 0.6 * widest)
        and sum(bool(NUMBER_OR_TIME.fullmatch(cell)) for cell in row) <= 0.2 * filled
    ]
    if not candidates:
        raise UserError(f"{name} is not a table with a header: no early row names its columns")
    for index in candidates:
        columns = [column_of(source, cell, mapping) for source, cell in zip(sources, head[index], strict=True)]
        if any(column.role == need for column in columns):
            return columns, head[index + 1 :], index + 1
    first = [cell for cell in head[candidates[0]] if cell]
    wanted = "time_h or time" if need == "time" else need
    raise ask(
        "column",
        None,
        f"{name} has no {wanted} column among {', '.join(first[:12])}",
        *(Choice(f"{each} is the {need}", {"columns": {each: need}}) for each in first),
    )


def _rows_before_data(rows: list[list[str]], anchor: int) -> int:
    """The number of rows between the header and the data. `anchor` is the index of the time column.

    A row that lacks its time is data all the same, if it has numbers where a row of units would have words.
    """
    timed = next((at for at, row in enumerate(rows) if re.search(r"\d", row[anchor])), len(rows))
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
            renamed(replace(column, name=f"{column.name} {cell}"), mapping)
            if column.name and cell.casefold() in QUALIFIERS - {"value", "pv"}
            else column
            for column, cell in zip(columns, row, strict=True)
        ]
    return [
        replace(column, unit=column.unit or re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell).strip("-") or None)
        for column, cell in zip(columns, row, strict=True)
    ]


def _distinct_columns(name: str, columns: list[Column], body: pl.DataFrame) -> list[Column]:
    """Settle the roles that depend on other columns, and keep one of each set of identical columns."""
    # Beside a time column, T is a temperature and TS total solids; t is an age unless time_h is there.
    clocks = [column.name for column in columns if column.role == "time"]
    others = {"T", "TS", *(("t", "ts") if "time_h" in clocks else ())} if len(clocks) > 1 else set()
    if set(clocks) - others:
        columns = [replace(column, role=None) if column.name in others else column for column in columns]
    if not {"name", "value"} <= {column.role for column in columns}:
        columns = [replace(column, role=None) if column.role in LONG_ROLES else column for column in columns]
    counts = Counter((column.vessel, column.name.casefold()) for column in columns if column.role is None)
    columns = [
        replace(each, name=f"{each.name} ({each.unit})")
        if counts[each.vessel, each.name.casefold()] > 1 and each.unit
        else each
        for each in columns
    ]
    kept: dict[object, Column] = {}
    for column in columns:
        first = kept.setdefault(column.source if column.role else (column.vessel, column.name.casefold()), column)
        if first is not column and not body[first.source].equals(body[column.source]):
            raise UserError(f"{name}: there are two columns named {column.name}, with different values; rename one")
    return list(kept.values())
