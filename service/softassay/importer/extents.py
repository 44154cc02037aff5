"""Measuring how far a workbook's sheets reach, without loading them.

fastexcel allocates every cell up to a sheet's last row and column, and aborts the process if that fails.
"""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

import xlrd  # type: ignore[import-untyped]
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell  # type: ignore[import-untyped]

from softassay.common.errors import UserError
from softassay.importer.limits import MAX_COLUMNS, TEXT_CELLS


@dataclass
class Extent:
    """Where a sheet's filled cells are. Rows and columns count from zero."""

    filled: int = 0
    last_rows: dict[int, int] = field(default_factory=dict)
    """The last filled row of each column that has one."""

    def add(self, row: int, column: int) -> None:
        self.filled += 1
        if row > self.last_rows.get(column, -1):
            self.last_rows[column] = row

    @property
    def height(self) -> int:
        return max(self.last_rows.values(), default=-1) + 1

    @property
    def width(self) -> int:
        return max(self.last_rows, default=-1) + 1

    def outermost_cell(self) -> str:
        """The cell that adds most to the sheet's area: the one in the last column, or the one in the last row."""
        columns = len(self.last_rows)
        too_wide = self.width > MAX_COLUMNS or self.width / columns >= self.height / (self.filled / columns)
        column = self.width - 1 if too_wide else max(self.last_rows, key=self.last_rows.__getitem__)
        return str(xl_rowcol_to_cell(self.last_rows[column], column))


def check_extents(name: str, extents: dict[str, Extent]) -> None:
    """Refuse a workbook whose sheets reach far beyond their filled cells, and name the cell that is the cause."""
    cells = sum(each.height * each.width for each in extents.values())
    too_wide = [title for title, each in extents.items() if each.width > MAX_COLUMNS]
    if not too_wide and TEXT_CELLS.allows(cells, sum(each.filled for each in extents.values())):
        return
    title = max(too_wide or extents, key=lambda each: extents[each].height * extents[each].width - extents[each].filled)
    extent = extents[title]
    limit = f"a sheet may have {MAX_COLUMNS:,} columns" if too_wide else f"only {extent.filled:,} cells hold something"
    raise UserError(
        f"{name}, sheet {title}: cell {extent.outermost_cell()} stretches the sheet to {extent.height:,} rows and "
        f"{extent.width:,} columns, but {limit}; delete that cell, or save the table alone as CSV"
    )


def xls_extents(content: bytes) -> dict[str, Extent | None]:
    """The extent of each sheet of an XLS file by its title. fastexcel loads the hidden sheets of such a file too."""
    extents: dict[str, Extent | None] = {}
    try:
        book = xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
        for index, title in enumerate(book.sheet_names()):
            sheet = book.sheet_by_index(index)
            extents[title] = extent = Extent()
            for row in range(sheet.nrows):
                for column, kind in enumerate(sheet.row_types(row)):
                    if kind != xlrd.XL_CELL_EMPTY:
                        extent.add(row, column)
            book.unload_sheet(index)
    except Exception as error:  # For a damaged file, xlrd raises anything from AssertionError to struct.error.
        raise ValueError("the XLS file cannot be read") from error
    return extents


def xlsx_extents(archive: zipfile.ZipFile) -> dict[str, Extent | None]:
    """The extent of each sheet of an XLSX file by its title, or None for a hidden sheet, which is never loaded."""
    parts = {PurePosixPath(part.replace("\\", "/")).as_posix().casefold(): part for part in archive.namelist()}

    def open_part(path: str) -> IO[bytes]:
        ending = path.casefold().lstrip("./")
        return archive.open(parts[min((part for part in parts if f"/{part}".endswith(f"/{ending}")), key=len)])

    def elements(path: str, tag: str) -> Iterator[dict[str, str]]:
        for element in ElementTree.parse(open_part(path)).iterfind(f".//{{*}}{tag}"):
            yield {key.rpartition("}")[2]: value for key, value in element.attrib.items()}

    if not any(part.endswith("workbook.xml") for part in parts):
        return {}
    targets = {each["Id"]: each["Target"] for each in elements("workbook.xml.rels", "Relationship")}
    return {
        sheet["name"]: _measure(open_part(targets[sheet["id"]])) if sheet.get("state", "visible") == "visible" else None
        for sheet in elements("workbook.xml", "sheet")
    }


def _measure(xml: IO[bytes]) -> Extent:
    """Read a sheet's XML as a stream. A row or cell that does not give its position follows the one before."""
    extent, row, column = Extent(), -1, -1
    columns: dict[str, int] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        tag = tag.rpartition(":")[2]
        if tag == "c":
            if reference := attributes.get("r"):
                letters = reference.rstrip("0123456789")
                if letters not in columns:
                    columns[letters] = xl_cell_to_rowcol(f"{letters.upper()}1")[1]
                row, column = int(reference[len(letters) :]) - 1, columns[letters]
            else:
                column += 1
        elif tag in ("v", "is"):  # A cell that is merely formatted has neither a value nor an inline string.
            extent.add(row, column)
        elif tag == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(xml)
    return extent
