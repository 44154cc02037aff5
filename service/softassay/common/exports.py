"""CSV and workbooks in which a user's text stays text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any

from softassay.common.errors import UserError

if TYPE_CHECKING:
    import polars as pl

# A spreadsheet runs text that begins with one of these as a formula, unless an apostrophe comes first.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
FORMULA_START_PATTERN = "[" + "".join(f"\\x{ord(start):02x}" for start in FORMULA_STARTS) + "]"
SHEET_ROWS = 1_048_576


def as_text(cell: object) -> object:
    """A cell for a CSV file: a time in ISO format, or text with an apostrophe if it would start a formula."""
    if isinstance(cell, datetime):
        return cell.isoformat()
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def csv_lines(rows: Iterable[Sequence[object]]) -> str:
    """The rows as CSV that is safe to open in a spreadsheet."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return buffer.getvalue()


def text_columns_guarded(table: "pl.DataFrame") -> "pl.DataFrame":
    """The table with `as_text` applied to its headings and its text."""
    import polars as pl

    guarded = table.with_columns(pl.col(pl.String).str.replace(f"^({FORMULA_START_PATTERN})", "'${1}"))
    return guarded.rename(lambda heading: str(as_text(heading)))


def table_lines(table: "pl.DataFrame") -> str:
    """The table's rows as CSV, with text, empty cells and truth values as `csv_lines` writes them."""
    import polars as pl

    spelled = text_columns_guarded(table).with_columns(
        pl.col(pl.String).replace("", None), pl.col(pl.Boolean).cast(pl.String).str.to_titlecase()
    )
    return spelled.write_csv(include_header=False)


class _ExactFloat(float):
    """XlsxWriter formats a number with 16 digits, and a double needs up to 17 to be read back as it was."""

    def __format__(self, _: str) -> str:
        return repr(self).upper()


def _write_row(sheet: Any, number: int, row: Sequence[object]) -> None:
    """Write text as text. Left to itself, XlsxWriter takes "=..." and "{=...}" for formulas, and links URLs."""
    for column, cell in enumerate(row):
        if isinstance(cell, float):
            sheet.write_number(number, column, _ExactFloat(cell))
        elif isinstance(cell, str):
            sheet.write_string(number, column, cell)
        elif cell is not None:
            sheet.write(number, column, cell)


def write_workbook(file: IO[bytes], sheets: Mapping[str, Iterable[Sequence[object]]]) -> None:
    """Write each sheet's rows as XLSX. It has no time zones, so times are written as the plant's clock shows them."""
    from xlsxwriter import Workbook

    options = {"remove_timezone": True, "constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with Workbook(file, options) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, 2, 19)
            for number, row in enumerate(rows):
                if number == SHEET_ROWS:
                    raise UserError(f"a sheet holds {SHEET_ROWS:,} rows, which is too few for this; ask for CSV")
                _write_row(sheet, number, row)


def workbook(rows: Iterable[Sequence[object]]) -> bytes:
    """The rows as an XLSX file with one sheet."""
    buffer = io.BytesIO()
    write_workbook(buffer, {"Sheet1": rows})
    return buffer.getvalue()
