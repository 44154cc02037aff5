"""One table of conditions: a row for each batch, or a row for each value."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from softassay.common.errors import UserError
from softassay.config.fields import RESERVED
from softassay.config.mapping import Mapping, key_of
from softassay.importer.decimal_marks import grouping_marks
from softassay.importer.findings import Findings
from softassay.importer.grids import LINE, Grid
from softassay.importer.headers import NUMBER_OR_TIME, Column, column_of, find_header, with_subheader
from softassay.importer.numbers import MISSING, read_numbers
from softassay.importer.questions import Choice, Place, ask
from softassay.importer.rows import SUMMARY, tidy_labels
from softassay.importer.sheets import not_a_number
from softassay.preparation.conditions import (
    ConditionRecord,
    check_count,
    clean_condition,
    name_and_unit,
    of_one_kind,
)
from softassay.preparation.names import find_name, look_up
from softassay_models.data.conditions import GROUP

LOG_ROLES = ("known_h", "withdrawn_h")
# These headings describe a row, and differ from batch to batch without saying anything about the process.
REMARKS = re.compile(r"comments?|notes?|remarks?|description|date|备注")
TIMESTAMP = r"^(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})\b"
# A number with a sign before or after it that is no unit, such as $150 or ~5.
DECORATED_NUMBER = re.compile(r"[$€£¥~≈<>≤≥] ?[\d.,]+|[\d.,]+ ?[$€£¥]")
NUMBER_BEFORE_TEXT = re.compile(r"([-+]?[\d.]*\d,\d+)(\s*[^\d\s,].*)")


def chosen_columns(mapping: Mapping) -> dict[str, str]:
    """Return the mapping's `conditions` by the names that the columns have once their headings are read."""
    return {column_of("", theirs, mapping).name: ours for theirs, ours in mapping.conditions.items()}


@dataclass(frozen=True)
class ConditionTable:
    """One sheet of conditions, with its header understood."""

    place: Place
    batch: Column
    columns: list[Column]
    """All named columns but that of the batch."""
    body: pl.DataFrame
    mapping: Mapping
    workbook: bool

    @classmethod
    def of(cls, place: Place, grid: Grid, mapping: Mapping) -> "ConditionTable":
        columns, rows_below, first_row = find_header(place, grid.cells, mapping, ["batch"])
        # Beside a column named batch, one named lot or run is a condition.
        anchor = min(
            (index for index, column in enumerate(columns) if column.role == "batch"),
            key=lambda index: not key_of(columns[index].name).startswith("batch"),
        )
        for row in rows_below:
            if row[anchor].strip("-[]()") or any(NUMBER_OR_TIME.fullmatch(cell) for cell in row):
                break
            columns, first_row = with_subheader(columns, row, mapping), first_row + 1
        batch = columns[anchor]
        label = pl.col(batch.source).str.strip_chars()
        not_data = (label.str.contains(SUMMARY) | (label == batch.name)).fill_null(False)
        others = [column for column in columns if column.name and column is not batch]
        return cls(place, batch, others, grid.cells[first_row:].filter(~not_data), mapping, grid.encoding is None)

    def records(self, notes: list[str]) -> Iterator[tuple[int, ConditionRecord]]:
        """Yield each value with its line. What is left out goes into `notes`."""
        roles = {"name" if key_of(each.name) == "condition" else each.role: each for each in reversed(self.columns)}
        if "name" in roles and "value" in roles:
            conditions = list(self._long_columns(roles))
        else:
            conditions = [(column, self.body, None) for column in self._wide_columns(notes)]
        try:
            check_count(len({key_of(column.name) for column, _, _ in conditions}))
        except UserError as error:
            raise UserError(f"{self.place}: {error}") from None
        logs = [roles[role] for role in LOG_ROLES if role in roles]
        numeric = {column.source: column for column, _, _ in conditions if not self._holds_words(column)}
        findings = Findings()
        groupings = grouping_marks(self.place, self.body, [*numeric.values()], self.workbook, self.mapping, findings)
        notes += [f"{self.place}: {each}" for each in findings.assumptions]
        ages = {str(column.role): self._ages(column) for column in logs}
        for column, rows, units in conditions:
            found = dict(self._values(column, rows, units, groupings.get(column.source)))
            if not logs:  # An export holds what was stored, typos and their corrections included.
                found = dict(zip(found, self._of_one_kind(column, list(found.values())), strict=True))
            for line, record in found.items():
                known_h = ages.get("known_h", {}).get(line, -math.inf)
                withdrawn_h = ages.get("withdrawn_h", {}).get(line, math.inf)
                yield line, replace(record, known_h=known_h, withdrawn_h=withdrawn_h)

    def _wide_columns(self, notes: list[str]) -> list[Column]:
        """Return the columns that hold conditions: those that the mapping chooses, or else all that can."""
        candidates = [column for column in self.columns if column.role not in LOG_ROLES]
        chosen = [self.as_chosen(column) for column in candidates]
        if any(chosen):
            return [column for column in chosen if column]
        left_out = [column for column in candidates if not self._can_hold_conditions(column)]
        if left_out:
            names = ", ".join(column.name for column in left_out)
            notes.append(f"{self.place}: left out, because they are not conditions: {names}")
        return [column for column in candidates if column not in left_out]

    def as_chosen(self, column: Column) -> Column | None:
        """Return the column with the name that the mapping's `conditions` gives it, or None if it is not listed."""
        heading = look_up(column.name, chosen_columns(self.mapping))
        if heading is None:
            return None
        name, unit = name_and_unit(heading)
        return replace(column, name=name, unit=column.unit or unit or look_up(name, self.mapping.units))

    def _can_hold_conditions(self, column: Column) -> bool:
        if column.role == "vessel" or find_name(column.name, RESERVED) or REMARKS.fullmatch(key_of(column.name)):
            return False
        return key_of(column.name) == GROUP or not tidy_labels(self.body[column.source]).str.contains(TIMESTAMP).any()

    def _holds_words(self, column: Column) -> bool:
        return key_of(column.name) == GROUP or find_name(column.name, self.mapping.word_conditions) is not None

    def _long_columns(self, roles: dict[str | None, Column]) -> Iterator[tuple[Column, pl.DataFrame, str | None]]:
        """Yield the column of values once for each condition, with that condition's rows and the column of units."""
        names = tidy_labels(self.body[roles["name"].source]).alias("\0name")
        units = roles["unit"].source if "unit" in roles else None
        for (name,), rows in self.body.with_columns(names).group_by(names.name, maintain_order=True):
            column = replace(roles["value"], name=name or "")
            yield self.as_chosen(column) or column, rows, units

    def _ages(self, column: Column) -> dict[int, float]:
        """Return the filled cells of a column of ages, by their line."""
        ages, flags, _ = read_numbers(self.body[column.source])
        if flags is not None:
            raise UserError(not_a_number(str(self.place), column.name, self.body[LINE].filter(flags.is_not_null())[0]))
        return {line: age for line, age in zip(self.body[LINE], ages, strict=True) if age is not None}

    def _values(
        self, column: Column, rows: pl.DataFrame, units: str | None, grouping: str | None
    ) -> Iterator[tuple[int, ConditionRecord]]:
        """Yield the filled cells of one condition, each with its line."""
        cells = tidy_labels(rows[column.source])
        numbers, flags, unit_in_cells = read_numbers(cells, grouping)
        as_words = self._holds_words(column)
        # "None" is a value where an inducer or a supplement is a word, and no value among numbers.
        missing = set(MISSING) if numbers.count() and not as_words else set(MISSING) - {"none"}
        if as_words and any(each.role in LOG_ROLES for each in self.columns):
            missing = set()  # An export has only values that were stored, even one such as "NA".
        for row, (line, cell) in enumerate(zip(rows[LINE], cells, strict=True)):
            if cell is None or cell.casefold() in missing:
                continue
            origin = f"{self.place}, line {line}, column {column.name}"
            is_number = numbers[row] is not None and not unit_in_cells and (flags is None or flags[row] is None)
            unit = (units and rows[units][row]) or column.unit
            try:
                if as_words:
                    record = clean_condition(column.name, cell, as_a_word=True)
                else:
                    record = clean_condition(
                        column.name, numbers[row] if is_number else _with_point(cell, grouping), unit
                    )
            except UserError as error:
                raise UserError(f"{origin}: {error}") from None
            yield line, replace(record, origin=origin)

    def _of_one_kind(self, column: Column, records: list[ConditionRecord]) -> list[ConditionRecord]:
        try:
            if not self._holds_words(column) and records and all(map(_is_decorated_number, records)):
                raise records[0].error(f"{records[0].value!r} is not a plain number; write the numbers alone")
            return of_one_kind(records)
        except UserError as error:
            words = Choice("They are all words", {"word_conditions": [column.name]})
            raise ask("words", None, f"{error}, unless they are all words", words) from None


def _is_decorated_number(record: ConditionRecord) -> bool:
    return isinstance(record.value, str) and bool(DECORATED_NUMBER.fullmatch(record.value))


def _with_point(cell: str, grouping: str | None) -> str:
    """Return a cell such as "2,5 g/L" with a decimal point."""
    if grouping != "," and (match := NUMBER_BEFORE_TEXT.fullmatch(cell)):
        return match[1].replace(".", "").replace(",", ".") + match[2]
    return cell
