"""Deciding whether the mark in a cell such as 1,234 or 1.003 is a decimal mark or groups thousands.

Every other number can be read in only one way, and is the evidence: first in the same column, then in the whole table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from softassay.config.mapping import Mapping
from softassay.importer.findings import Findings
from softassay.importer.grids import LINE
from softassay.importer.headers import Column
from softassay.importer.questions import Choice, Place, ask

NAMES = {",": "comma", ".": "point"}
OTHER = {",": ".", ".": ","}
_START, _END = r"^\s*[<>≤≥]?=?\s*[-+−]?", r"\s*([^\d\s.,:/\-eE']\S*)?\s*$"
_FIRST_GROUP = "[1-9][0-9]{0,2}"


@dataclass
class _Evidence:
    """The marks that some cells show to be decimal marks, and those that they show to group thousands."""

    decimal: set[str] = field(default_factory=set)
    grouping: set[str] = field(default_factory=set)
    open_rows: dict[str, int] = field(default_factory=dict)
    """For each mark, the first row that it leaves open."""


def _evidence(cells: pl.Series) -> _Evidence:
    found = _Evidence()
    for mark, other in OTHER.items():
        if not cells.str.contains(mark, literal=True).any():
            continue
        group = f"[{mark}][0-9]{{3}}"
        is_open = cells.str.contains(f"{_START}{_FIRST_GROUP}{group}{_END}")
        whole_part = f"([0-9]*|{_FIRST_GROUP}([{other}' ][0-9]{{3}})+)"
        if (cells.str.contains(f"{_START}{whole_part}[{mark}][0-9]+([eE][-+]?[0-9]+)?{_END}") & ~is_open).any():
            found.decimal.add(mark)
        if cells.str.contains(f"{_START}{_FIRST_GROUP}({group})+({group}|[{other}][0-9]+){_END}").any():
            found.grouping.add(mark)
        if is_open.any():
            found.open_rows[mark] = is_open.arg_true()[0]
    return found


def _groups(mark: str, column: _Evidence, table: _Evidence) -> bool | None:
    """Whether the mark groups thousands in a column, or None if the cells do not tell."""
    other = OTHER[mark]
    if mark in column.decimal:
        return False
    if mark in table.decimal:
        return None if other in table.decimal else False
    if mark in column.grouping or (mark in table.grouping and other in table.decimal):
        return True
    return False if other in table.grouping and other not in table.decimal else None


def grouping_marks(
    place: Place, body: pl.DataFrame, columns: Sequence[Column], workbook: bool, mapping: Mapping, findings: Findings
) -> dict[str, str]:
    """The mark that groups thousands in each column that has one, by the column's source."""
    if mapping.decimal != "," and not any(body[each.source].str.contains(",", literal=True).any() for each in columns):
        findings.decide("decimal", NAMES["."])
        return {}
    by_column = {column: _evidence(body[column.source]) for column in columns}
    table = _Evidence(
        {mark for each in by_column.values() for mark in each.decimal},
        {mark for each in by_column.values() for mark in each.grouping},
    )
    found, decimal = {}, set(table.decimal)
    for column, own in by_column.items():
        for mark in sorted({*own.open_rows, *own.grouping}):
            groups = _groups(mark, own, table)
            if groups is None and workbook and mark == ".":  # A workbook's numbers come with a point.
                groups = False
            if groups is not False and mark in own.open_rows:
                row = own.open_rows[mark]
                at, cell = place.at(body[LINE][row], column.name), body[column.source][row].strip()
                groups = groups or _as_mapped(at, cell, mark, mapping)
                read = cell.replace(mark, "" if groups else ".")
                findings.assumptions.append(f"{cell} in column {at.column} (line {at.line}) is read as {read}")
            if groups:
                found[column.source] = mark
            decimal.add(OTHER[mark] if groups else mark)
    findings.decide("decimal", " and ".join(NAMES[mark] for mark in sorted(decimal or ".")))
    return found


def _as_mapped(place: Place, cell: str, mark: str, mapping: Mapping) -> bool:
    """Whether the mapping says that the mark groups thousands. It is a question if the mapping does not say."""
    as_decimal, as_grouping = cell.replace(mark, "."), cell.replace(mark, "")
    if mapping.decimal is None:
        raise ask(
            "decimal",
            place,
            f"the {NAMES[mark]} in {cell} may be a decimal mark or may group thousands",
            Choice(f"It is a decimal mark: {as_decimal}", {"decimal": "both"}),
            Choice(f"It groups thousands: {as_grouping}", {"decimal": OTHER[mark]}),
        )
    return mapping.decimal == OTHER[mark]
