"""Files of conditions, gathered for the batches that have online data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from softassay.common.batch_names import name_key
from softassay.common.errors import UserError
from softassay.common.wording import first_few
from softassay.config.mapping import Mapping, key_of
from softassay.importer.condition_tables import ConditionTable, chosen_columns
from softassay.importer.folders import metadata_files, read_bytes
from softassay.importer.grids import LINE, read_grids
from softassay.importer.questions import Place, without_advice
from softassay.importer.rows import tidy_labels
from softassay.preparation.conditions import (
    ConditionRecord,
    name_and_unit,
    same_value,
)
from softassay.preparation.names import find_name

MAX_CELLS, MAX_CORRECTIONS = 200_000, 1000


@dataclass
class _Reader:
    """The conditions in some files, for the batches that have online data."""

    batches: Collection[str]
    mapping: Mapping
    records: dict[tuple[str, str], list[ConditionRecord]] = field(default_factory=dict)
    """By batch and the key of the condition's name."""
    notes: list[str] = field(default_factory=list)
    headings: set[str] = field(default_factory=set)
    """The names of the columns of all tables that were read."""

    def read(self, path: Path, only_if_chosen: bool = False) -> None:
        """Add the conditions in a file. A workbook's sheets that have no column of batches are passed over.

        With `only_if_chosen`, so is any table that has none of the columns that the mapping chooses.
        """
        grids = read_grids(str(path), read_bytes(path), self.mapping)
        headerless: list[UserError] = []
        for grid in grids:
            place = Place(str(path), grid.sheet if len(grids) > 1 else None)
            try:
                table = ConditionTable.of(place, grid, self.mapping)
            except UserError as error:
                headerless.append(error)
                continue
            self.headings |= {column.name for column in table.columns}
            chosen = any(table.as_chosen(column) for column in table.columns)
            if chosen:
                self.notes.append(f"{place}: only the chosen columns are taken as conditions")
            if chosen or not only_if_chosen:
                self._add(table)
        if only_if_chosen:
            return
        if len(headerless) == len(grids):
            raise headerless[0] if headerless else UserError(f"{path} is not a table: it is empty")
        self.notes += [f"passed over: {without_advice(error)}" for error in headerless]

    def check_chosen_columns(self) -> None:
        """Refuse a choice of columns that the tables do not have.

        A mapping serves many files, so these may also come without a table, or with one that has our names already.
        """
        chosen = chosen_columns(self.mapping)
        lacking = [theirs for theirs in chosen if not find_name(theirs, self.headings)]
        renamed_already = any(find_name(name_and_unit(chosen[theirs])[0], self.headings) for theirs in lacking)
        is_export = bool(find_name("withdrawn_h", self.headings))
        if not lacking or renamed_already or is_export:
            return
        problem = f"no table of conditions has a column {', '.join(lacking)}"
        if self.headings:
            raise UserError(f"{problem}; choose among {first_few(sorted(self.headings), 40)}")
        self.notes.append(f"{problem}; name the metadata table with --conditions")

    def _add(self, table: ConditionTable) -> None:
        if len(table.body) * len(table.columns) > MAX_CELLS:
            raise UserError(f"{table.place} has more than {MAX_CELLS:,} cells; keep only the batches and conditions")
        named = tidy_labels(table.body[table.batch.source])
        spellings = {name_key(name): name for name in self.batches}
        matched = {name: spellings.get(name_key(name)) for name in named.drop_nulls()}
        unmatched = [name for name, batch in matched.items() if batch is None]
        if unmatched and len(unmatched) == len(matched):
            raise UserError(
                f"{table.place} names none of the batches that have online data. It has {first_few(unmatched, 5)}, "
                f"and the online files have {first_few(list(self.batches), 5)}; use the same names in both"
            )
        if unmatched:
            self.notes.append(f"{table.place}: left out, because they have no online data: {first_few(unmatched)}")
        batch_of_line = {line: matched.get(name) for line, name in zip(table.body[LINE], named, strict=True)}
        unwanted = named.is_in(unmatched).fill_null(False)
        for line, record in replace(table, body=table.body.filter(~unwanted)).records(self.notes):
            if (batch := batch_of_line[line]) is None:
                raise UserError(f"{table.place}, line {line}: the row has no batch; fill the column in for every row")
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
    reader = _Reader(batches, mapping)
    for path in paths:
        reader.read(path)
    if mapping.conditions and not paths:
        for path in metadata_files(online_files):
            reader.read(path, only_if_chosen=True)
    reader.check_chosen_columns()
    by_batch: dict[str, list[ConditionRecord]] = {}
    for (batch, _), records in reader.records.items():
        by_batch.setdefault(batch, []).extend(records)
    return by_batch, reader.notes
