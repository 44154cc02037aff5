"""Reading an uploaded file. This runs in a worker process, and hands back only what the service can safely hold."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.importer.questions import OpenQuestion, Question
from softassay.importer.shapes import headings_of
from softassay.importer.sheets import Sheet, as_sheet, merged
from softassay.importer.tables import Table, read_tables

T = TypeVar("T")
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Shapes:
    """A file's headings in each encoding that was tried. The key None is for the one that the file itself shows."""

    headings: dict[str | None, list[str]]

    def in_encoding(self, encoding: str | None) -> list[str]:
        return self.headings.get(None) or self.headings.get(encoding, [])


@dataclass(frozen=True)
class Reading:
    """What came of reading a lab file."""

    tables: list[Table]
    headings: list[str]
    settled: list[Question]
    """The questions that the usual answers settled."""
    mapping: Mapping
    """The mapping with those answers."""


def shapes_of(name: str, content: bytes, mapping: Mapping, encodings: Collection[str]) -> Shapes:
    """The file's headings. The `encodings` are tried only if the file does not show its own."""
    with suppress(OpenQuestion):
        return Shapes({None: headings_of(name, content, mapping)})
    found: dict[str | None, list[str]] = {}
    for encoding in encodings:
        with suppress(UserError):
            found[encoding] = headings_of(name, content, mapping.with_answer({"encoding": encoding}))
    return Shapes(found)


def read_lab_file(name: str, content: bytes, mapping: Mapping, usual: dict[str, str]) -> Reading:
    """Read a file, and answer from `usual` where it raises a question of one of those kinds."""
    (tables, headings), settled, mapping = with_usual_answers(
        lambda mapping: (read_upload(name, content, mapping), headings_of(name, content, mapping)), mapping, usual
    )
    return Reading(tables, headings, settled, mapping)


def with_usual_answers(
    read: Callable[[Mapping], T], mapping: Mapping, usual: dict[str, str]
) -> tuple[T, list[Question], Mapping]:
    """Return what `read` gives, the questions that `usual` settled for it, and the mapping with those answers."""
    settled: list[Question] = []
    unused = dict(usual)
    while True:
        try:
            return read(mapping), settled, mapping
        except OpenQuestion as error:
            if (kind := error.question.kind) not in unused:
                raise
            settled.append(error.question)
            mapping = mapping.with_answer({kind: unused.pop(kind)})


def read_upload(name: str, content: bytes, mapping: Mapping) -> list[Table]:
    """The tables of an uploaded file."""
    tables = read_tables(name, content, mapping)
    _check_cells(name, sum(len(table.rows) * len(table.units or ["value"]) for table in tables))
    return tables


def read_upload_as_sheet(name: str, content: bytes, mapping: Mapping) -> Sheet:
    """The tables of an uploaded file, joined into one sheet."""
    sheet = merged([as_sheet(table, holding=False) for table in read_upload(name, content, mapping)], holding=False)
    _check_cells(name, len(sheet.rows) * len(sheet.units))
    return sheet


def _check_cells(name: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise UserError(f"{name} has more than {MAX_CELLS:,} cells; upload it in parts")
