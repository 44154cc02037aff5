"""CSV and workbooks in which a user's text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime

from softassay.common.errors import UserError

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


def workbook(rows: Iterable[Sequence[object]]) -> bytes:
    """The rows as an XLSX file. A workbook has no time zones, so times are written as the plant's clock shows them."""
    from xlsxwriter import Workbook

    buffer = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "remove_timezone": True, "constant_memory": True}
    with Workbook(buffer, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 2, 19)
        # Even with formulas off, the library takes "{=...}" for one.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for number, row in enumerate(rows):
            if number == SHEET_ROWS:
                raise UserError(f"a sheet holds {SHEET_ROWS:,} rows, which is too few for this; ask for CSV")
            sheet.write_row(number, 0, row)
    return buffer.getvalue()
