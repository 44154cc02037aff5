"""Tables of conditions: a row for each batch, or a row for each value."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from softassay.common.errors import UserError
from softassay.common.wording import first_few
from softassay.config.fields import RESERVED
from softassay.config.mapping import Mapping, key_of, needs_mapping
from softassay.importer.folders import metadata_files, read_bytes
from softassay.importer.grids import LINE, Grid, read_grids
from softassay.importer.headers import NUMBER_OR_TIME, Column, find_header, with_subheader
from softassay.importer.numbers import MISSING, decimal_mark, read_numbers
from softassay.importer.sheets import not_a_number
from softassay.importer.tables import SUMMARY, tidy_labels
from softassay.preparation.conditions import (
    ConditionRecord,
    check_count,
    clean_condition,
    name_and_unit,
    of_one_kind,
    same_value,
)
from softassay.preparation.names import find_name, look_up
from softassay_models.data.conditions import GROUP

MAX_CELLS, MAX_CORRECTIONS = 200_000, 1000
LOG_ROLES = ("known_h", "withdrawn_h")
# These headings describe a row, and differ from batch to batch without saying anything about the process.
REMARKS = re.compile(r"comments?|notes?|remarks?|description|date|备注")
TIMESTAMP = r"^(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})\b"
NUMBER_BEFORE_TEXT = re.compile(r"([-+]?[\d.]*\d,\d+)(\s*[^\d\s,].*)")


@dataclass
class ConditionTables:
    """The conditions in some files, for the batches that have online data."""

    batches: Collection[str]
    mapping: Mapping
    records: dict[tuple[str, str], list[ConditionRecord]] = field(default_factory=dict)
    """By batch and the key of the condition's name."""
    notes: list[str] = field(default_factory=list)
    found: set[str] = field(default_factory=set)
    """The keys of the chosen columns that some table has."""

    def read(self, path: Path, only_if_chosen: bool = False) -> None:
        """Add the conditions in a file. A workbook's sheets that have no column of batches are passed over.

        With `only_if_chosen`, so is any table that has none of the columns that the mapping chooses.
        """
        grids = read_grids(str(path), read_bytes(path), self.mapping)
        headerless: list[UserError] = []
        for grid in grids:
            name = f"{path}, sheet {grid.sheet}" if len(grids) > 1 else str(path)
            try:
                table = _Table.of(name, grid, self.mapping)
            except UserError as error:
                headerless.append(error)
                continue
            chosen = {key_of(each.name) for each in table.columns if find_name(each.name, self.mapping.conditions)}
            self.found |= chosen
            if chosen:
                self.notes.append(f"{name}: only the chosen columns are taken as conditions")
            if chosen or not only_if_chosen:
                self._add(table)
        if only_if_chosen:
            return
        if len(headerless) == len(grids):
            raise headerless[0] if headerless else UserError(f"{path} is not a table: it is empty")
        self.notes += [f"passed over: {str(error).partition('. Say so')[0]}" for error in headerless]

    def _add(self, table: "_Table") -> None:
        if len(table.body) * len(table.columns) > MAX_CELLS:
            raise UserError(f"{table.name} has more than {MAX_CELLS:,} cells; keep only the batches and conditions")
        named = tidy_labels(table.body[table.batch.source])
        matched = {name: find_name(name, self.batches) for name in named.drop_nulls().unique(maintain_order=True)}
        unmatched = [name for name, batch in matched.items() if batch is None]
        if unmatched and len(unmatched) == len(matched):
            raise UserError(
                f"{table.name} names none of the batches that have online data. It has {first_few(unmatched, 5)}, "
                f"and the online files have {first_few(list(self.batches), 5)}; use the same names in both"
            )
        if unmatched:
            self.notes.append(f"{table.name}: left out, because they have no online data: {first_few(unmatched)}")
        batch_of_line = {line: matched.get(name) for line, name in zip(table.body[LINE], named, strict=True)}
        unwanted = named.is_in(unmatched).fill_null(False)
        for line, record in replace(table, body=table.body.filter(~unwanted)).records(self.notes):
            if (batch := batch_of_line[line]) is None:
                raise UserError(f"{table.name}, line {line}: the row has no batch; fill the column in for every row")
            self._keep(batch, record)

    def _keep(self, batch: str, record: ConditionRecord) -> None:
        """Add a record, unless it repeats one. Two values of a condition cannot be known at the same age."""
        own = self.records.setdefault((batch, key_of(record.name)), [])
        if len(own) > MAX_CORRECTIONS:
            raise record.error(f"batch {batch} has more than {MAX_CORRECTIONS:,} corrections of {record.name}")
        for other in own:
            overlap = max(record.known_h, other.known_h) < min(record.withdrawn_h, other.withdrawn_h)
            if not overlap:
                continue
            if not same_value(record, other):
                raise record.error(f"batch {batch} has another value of {record.name} at {other.origin}; keep one")
            if other.known_h <= record.known_h and record.withdrawn_h <= other.withdrawn_h:
                return
        own.append(record)


def read_conditions(
    paths: Sequence[Path], online_files: Sequence[Path], batches: Collection[str], mapping: Mapping
) -> tuple[dict[str, list[ConditionRecord]], list[str]]:
    """Return the conditions of each of `batches` that has some, and notes on what was left out.

    Without `paths`, the columns that the mapping chooses are read from a metadata table beside the batches' folders.
    """
    tables = ConditionTables(batches, mapping)
    for path in paths:
        tables.read(path)
    if mapping.conditions and not paths:
        for path in metadata_files(online_files):
            tables.read(path, only_if_chosen=True)
    if mapping.conditions and (lacking := [name for name in mapping.conditions if key_of(name) not in tables.found]):
        problem = f"no table of conditions has a column {', '.join(lacking)}"
        # A mapping may serve many files, so it is no mistake that some of them come without its table.
        if len(lacking) < len(mapping.conditions):
            raise UserError(f"{problem}; check the spelling of the chosen columns")
        tables.notes.append(f"{problem}; name the metadata table with --conditions")
    by_batch: dict[str, list[ConditionRecord]] = {}
    for (batch, _), records in tables.records.items():
        by_batch.setdefault(batch, []).extend(records)
    return by_batch, tables.notes


@dataclass(frozen=True)
class _Table:
    """One sheet of conditions, with its header understood."""

    name: str
    batch: Column
    columns: list[Column]
    """All named columns but that of the batch."""
    body: pl.DataFrame
    mapping: Mapping

    @classmethod
    def of(cls, name: str, grid: Grid, mapping: Mapping) -> "_Table":
        columns, rows_below, first_row = find_header(name, grid.cells, mapping, need="batch")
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
        return cls(name, batch, others, grid.cells[first_row:].filter(~not_data), mapping)

    def records(self, notes: list[str]) -> Iterator[tuple[int, ConditionRecord]]:
        """Yield each value with its line. What is left out goes into `notes`."""
        roles = {"name" if key_of(each.name) == "condition" else each.role: each for each in reversed(self.columns)}
        if "name" in roles and "value" in roles:
            numeric = [roles["value"]]
            conditions = list(self._long_columns(roles))
        else:
            numeric = self._wide_columns(notes)
            conditions = [(column, self.body, None) for column in numeric]
        try:
            check_count(len({key_of(column.name) for column, _, _ in conditions}))
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from None
        logs = [roles[role] for role in LOG_ROLES if role in roles]
        mark = decimal_mark(self.name, [self.body[column.source] for column in (*numeric, *logs)], self.mapping)
        ages = {str(column.role): self._ages(column, mark) for column in logs}
        for column, rows, units in conditions:
            found = dict(self._values(column, rows, units, mark))
            if not logs:  # An export holds what was stored, typos and their corrections included.
                found = dict(zip(found, self._of_one_kind(column, list(found.values())), strict=True))
            for line, record in found.items():
                known_h = ages.get("known_h", {}).get(line, -math.inf)
                withdrawn_h = ages.get("withdrawn_h", {}).get(line, math.inf)
                yield line, replace(record, known_h=known_h, withdrawn_h=withdrawn_h)

    def _wide_columns(self, notes: list[str]) -> list[Column]:
        """Return the columns that hold conditions: those that the mapping chooses, or else all that can."""
        candidates = [column for column in self.columns if column.role not in LOG_ROLES]
        chosen = [self._as_chosen(column) for column in candidates]
        if any(chosen):
            return [column for column in chosen if column]
        left_out = [column for column in candidates if not self._can_hold_conditions(column)]
        if left_out:
            names = ", ".join(column.name for column in left_out)
            notes.append(f"{self.name}: left out, because they are not conditions: {names}")
        return [column for column in candidates if column not in left_out]

    def _as_chosen(self, column: Column) -> Column | None:
        """Return the column with the name that the mapping's `conditions` gives it, or None if it is not listed."""
        heading = look_up(column.name, self.mapping.conditions)
        if heading is None:
            return None
        name, unit = name_and_unit(heading)
        return replace(column, name=name, unit=column.unit or unit or look_up(name, self.mapping.units))

    def _can_hold_conditions(self, column: Column) -> bool:
        if column.role == "vessel" or find_name(column.name, RESERVED) or REMARKS.fullmatch(key_of(column.name)):
            return False
        return key_of(column.name) == GROUP or not tidy_labels(self.body[column.source]).str.contains(TIMESTAMP).any()

    def _long_columns(self, roles: dict[str | None, Column]) -> Iterator[tuple[Column, pl.DataFrame, str | None]]:
        """Yield the column of values once for each condition, with that condition's rows and the column of units."""
        names = tidy_labels(self.body[roles["name"].source]).alias("\0name")
        units = roles["unit"].source if "unit" in roles else None
        for (name,), rows in self.body.with_columns(names).group_by(names.name, maintain_order=True):
            column = replace(roles["value"], name=name or "")
            yield self._as_chosen(column) or column, rows, units

    def _ages(self, column: Column, mark: str) -> dict[int, float]:
        """Return the filled cells of a column of ages, by their line."""
        ages, flags, _ = read_numbers(self.body[column.source], mark)
        if flags is not None:
            raise UserError(not_a_number(self.name, column.name, self.body[LINE].filter(flags.is_not_null())[0]))
        return {line: age for line, age in zip(self.body[LINE], ages, strict=True) if age is not None}

    def _values(
        self, column: Column, rows: pl.DataFrame, units: str | None, mark: str
    ) -> Iterator[tuple[int, ConditionRecord]]:
        """Yield the filled cells of one condition, each with its line."""
        cells = tidy_labels(rows[column.source])
        numbers, flags, unit_in_cells = read_numbers(cells, mark)
        as_words = key_of(column.name) == GROUP or find_name(column.name, self.mapping.word_conditions) is not None
        # "None" is a value where an inducer or a supplement is a word, and no value among numbers.
        missing = set(MISSING) if numbers.count() and not as_words else set(MISSING) - {"none"}
        for row, (line, cell) in enumerate(zip(rows[LINE], cells, strict=True)):
            if cell is None or cell.casefold() in missing:
                continue
            origin = f"{self.name}, line {line}, column {column.name}"
            is_number = numbers[row] is not None and not unit_in_cells and (flags is None or flags[row] is None)
            unit = (units and rows[units][row]) or column.unit
            try:
                if as_words:
                    record = clean_condition(column.name, cell, as_a_word=True)
                else:
                    record = clean_condition(column.name, numbers[row] if is_number else _with_point(cell, mark), unit)
            except UserError as error:
                raise UserError(f"{origin}: {error}") from None
            yield line, replace(record, origin=origin)

    def _of_one_kind(self, column: Column, records: list[ConditionRecord]) -> list[ConditionRecord]:
        try:
            return of_one_kind(records)
        except UserError as error:
            raise needs_mapping(f"{error}, unless they are all words", f'word_conditions = ["{column.name}"]') from None


def _with_point(cell: str, mark: str) -> str:
    """Return a cell such as "2,5 g/L" with a decimal point."""
    if mark == "," and (match := NUMBER_BEFORE_TEXT.fullmatch(cell)):
        return match[1].replace(".", "").replace(",", ".") + match[2]
    return cell
