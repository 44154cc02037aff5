"""Measuring how far a workbook's sheets reach, and which of their cells show a percentage, without loading them.

fastexcel allocates every cell up to a sheet's last row and column, and aborts the process if that fails.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

import xlrd  # type: ignore[import-untyped]
from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name, xl_rowcol_to_cell  # type: ignore[import-untyped]

from softassay.common.errors import UserError
from softassay.importer.limits import MAX_COLUMNS, TEXT_CELLS

# The built-in formats 0% and 0.00% of XLSX.
PERCENT_FORMATS = {"9", "10"}


@dataclass
class Extent:
    """Where a sheet's filled cells are. Rows and columns count from zero."""

    filled: int = 0
    last_rows: dict[int, int] = field(default_factory=dict)
    """The last filled row of each column that has one."""
    percentages: dict[int, list[int]] = field(default_factory=dict)
    """For each column, the rows whose format shows the number times 100."""

    def add(self, row: int, column: int, percentage: bool = False) -> None:
        self.filled += 1
        if percentage:
            self.percentages.setdefault(column, []).append(row)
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


def check_extents(name: str, extents: dict[str, Extent], max_columns: int) -> None:
    """Refuse a workbook whose sheets reach far beyond their filled cells, and name the cell that is the cause."""
    cells = sum(each.height * each.width for each in extents.values())
    too_wide = [title for title, each in extents.items() if each.width > max_columns]
    if not too_wide and TEXT_CELLS.allows(cells, sum(each.filled for each in extents.values())):
        return
    title = max(too_wide or extents, key=lambda each: extents[each].height * extents[each].width - extents[each].filled)
    extent = extents[title]
    limit = f"a sheet may have {max_columns:,} columns" if too_wide else f"only {extent.filled:,} cells hold something"
    raise UserError(
        f"{name}, sheet {title}: cell {extent.outermost_cell()} stretches the sheet to {extent.height:,} rows and "
        f"{extent.width:,} columns, but {limit}; delete that cell, or save the table alone as CSV"
    )


def _is_percentage(number_format: str) -> bool:
    """A percent sign that is quoted or escaped is mere text, and does not scale the number."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)


def xls_extents(content: bytes) -> dict[str, Extent | None]:
    """The extent of each sheet of an XLS file by its title. fastexcel loads the hidden sheets of such a file too."""
    extents: dict[str, Extent | None] = {}
    try:
        book = xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            on_demand=True,
            formatting_info=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
        percent_styles = {
            style.xf_index
            for style in book.xf_list
            if style.format_key in book.format_map
            and _is_percentage(book.format_map[style.format_key].format_str or "")
        }
        for index, title in enumerate(book.sheet_names()):
            sheet = book.sheet_by_index(index)
            extents[title] = extent = Extent()
            for row in range(sheet.nrows):
                for column, kind in enumerate(sheet.row_types(row)):
                    if kind not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                        extent.add(row, column, sheet.cell_xf_index(row, column) in percent_styles)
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
    has_styles = any(part.endswith("styles.xml") for part in parts)
    percent_styles = _percent_styles(open_part("styles.xml")) if has_styles else set()
    extents: dict[str, Extent | None] = {}
    for sheet in elements("workbook.xml", "sheet"):
        extents[sheet["name"]] = None
        if sheet.get("state", "visible") == "visible":
            xml = open_part(targets[sheet["id"]]).read()
            has_percentages = any(f's="{style}"'.encode() in xml for style in percent_styles) or "0" in percent_styles
            extents[sheet["name"]] = (None if has_percentages else _as_declared(xml)) or _measure(xml, percent_styles)
    return extents


def _percent_styles(xml: IO[bytes]) -> set[str]:
    """The indices of the cell styles that show a percentage."""
    styles = ElementTree.parse(xml)
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    formats = PERCENT_FORMATS | {each.get("numFmtId") for each in own if _is_percentage(each.get("formatCode", ""))}
    cell_styles = styles.iterfind("{*}cellXfs/{*}xf")
    return {str(index) for index, style in enumerate(cell_styles) if style.get("numFmtId") in formats}


def _as_declared(xml: bytes) -> Extent | None:
    """The extent that a sheet declares, if it is well filled and no cell lies far outside. Otherwise None.

    One search through the bytes shows that, and is many times faster than parsing them.
    """
    declared = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})([1-9]\d{0,6})"', xml[:4096])
    if not declared or b":c " in xml or b":c>" in xml:
        return None
    last_row, last_column = xl_cell_to_rowcol((declared[1] + declared[2]).decode())
    filled = xml.count(b"</v>") + xml.count(b"</is>")
    if last_column >= MAX_COLUMNS or (last_row + 1) * (last_column + 1) > 4 * filled:
        return None
    letters, digits = xl_col_to_name(last_column), declared[2].decode()
    inside = f"{_up_to(letters, 'A', 'Z')}{_up_to(digits, '0', '9')}"
    if re.search(rf'<c(?! r="{inside}")[\s/>]'.encode(), xml):
        return None
    return Extent(filled, {last_column: last_row})


def _up_to(last: str, lowest: str, highest: str) -> str:
    """A pattern for the numerals that are shorter than `last`, or as long and begin with no higher sign."""
    sign, others = f"[{lowest}-{highest}]", len(last) - 1
    return f"(?:[{lowest}-{last[0]}]{sign}{{{others}}}|{sign}{{0,{others}}})"


def _measure(xml: bytes, percent_styles: set[str]) -> Extent:
    """Parse a sheet's XML as a stream. A row or cell that does not give its position follows the one before."""
    extent, row, column, style = Extent(), -1, -1, "0"
    columns: dict[str, int] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, style
        tag = tag.rpartition(":")[2]
        if tag == "c":
            style = attributes.get("s", "0")
            if reference := attributes.get("r"):
                letters = reference.rstrip("0123456789")
                if letters not in columns:
                    columns[letters] = xl_cell_to_rowcol(f"{letters.upper()}1")[1]
                row, column = int(reference[len(letters) :]) - 1, columns[letters]
            else:
                column += 1
        elif tag in ("v", "is"):  # A cell that is merely formatted has neither a value nor an inline string.
            extent.add(row, column, style in percent_styles)
        elif tag == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.Parse(xml, True)
    return extent
