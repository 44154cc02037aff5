"""CSV that a spreadsheet can open safely."""

import csv
import io
from collections.abc import Iterable, Sequence


def as_text(cell: object) -> object:
    """A spreadsheet runs text that begins like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def csv_lines(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return buffer.getvalue()
