"""Reading text with commas, semicolons, tabs or bars between its cells."""

import csv
import io
import re
from contextlib import suppress

import polars as pl

from softassay.common.errors import UserError
from softassay.importer.limits import MAX_COLUMNS, MAX_ROWS, TEXT_CELLS, TooWide

HEAD_BYTES, HEAD_LINES = 2**18, 300


def read_delimited(
    name: str, content: bytes, first_line: int, max_columns: int = MAX_COLUMNS
) -> tuple[pl.Series, pl.DataFrame, bool]:
    """The number of each line, the cells as text, and whether any cell can hold a comma. `content` is UTF-8."""
    line_count = content.count(b"\n") + 1
    if line_count > MAX_ROWS:
        raise UserError(f"{name} has more than {MAX_ROWS:,} rows; split it")
    separator, numbers = separator_of(content), None
    try:
        first_width, width = _widths(content, separator)
        # A filled cell takes at least two bytes, so such a file is largely blank lines or empty cells.
        if width > max_columns or 2 * line_count * width > len(content):
            numbers, content = _without_blank_lines(content, separator, first_line, trim=width > max_columns)
            first_width, width = _widths(content, separator)
            _check_width(name, content, separator, numbers, width, max_columns)
        # polars takes the number of columns from the first line, so a short one gets a full one above it.
        padded = first_width < width or content[:1] in b"\r\n"
        above = separator.encode() * (width - 1) + b" \n" if padded else b""
        cells = pl.read_csv(above + content, has_header=False, infer_schema=False, separator=separator)[int(padded) :]
    except (csv.Error, pl.exceptions.PolarsError):
        raise UserError(f"{name} is not a table: {_fault(content, separator, numbers, first_line)}") from None
    if numbers is None:
        lines = pl.int_range(first_line, first_line + len(cells), dtype=pl.UInt32, eager=True)
    else:
        lines = pl.Series(numbers[: len(cells)], dtype=pl.UInt32)
    return lines, cells, (b'"' if separator == "," else b",") in content


def _head(content: bytes) -> list[str]:
    """The first lines that are not empty."""
    start = text.start() if (text := re.search(rb"[^\r\n]", content)) else 0
    # A line of a spectrum can be longer than the usual head.
    end = max(start + HEAD_BYTES, content.find(b"\n", start, start + 4 * HEAD_BYTES))
    lines = content[start:end].decode(errors="ignore").splitlines()
    return [line for line in lines if line.strip()][:HEAD_LINES]


def separator_of(content: bytes) -> str:
    """The mark between the cells of UTF-8 text."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in _head(content)]
    # Commas also stand in numbers and dates, so any other separator that most lines have comes first.
    return next((mark for mark in "\t;|" if 2 * sum(mark in line for line in unquoted) > len(unquoted)), ",")


def _widths(content: bytes, separator: str) -> tuple[int, int]:
    """The number of cells in the first row, and the greatest number in an early row."""
    lines = _head(content) or [" "]
    # The first row goes on over several lines if a heading has a line break in it.
    first = len(next(csv.reader(lines, delimiter=separator)))
    return first, max(first, *(len(next(csv.reader([line], delimiter=separator))) for line in lines))


def _without_blank_lines(content: bytes, separator: str, first_line: int, trim: bool) -> tuple[list[int], bytes]:
    """The numbers and the text of the lines that hold something. `trim` also drops the empty cells at their ends."""
    blank, numbers, kept = b" \t\r\n" + separator.encode(), [], []
    for number, line in enumerate(io.BytesIO(content), first_line):
        if trimmed := line.rstrip(blank):
            numbers.append(number)
            kept.append(trimmed + b"\n" if trim else line)
    return numbers, b"".join(kept)


def _check_width(name: str, content: bytes, separator: str, numbers: list[int], width: int, max_columns: int) -> None:
    """Refuse a table that is too wide, or that one wide line would fill with empty cells."""
    mark = separator.encode()
    if width <= max_columns and TEXT_CELLS.allows(len(numbers) * width, content.count(mark) + len(numbers)):
        return
    counts = [line.count(mark) for line in io.BytesIO(content)]
    limit = f"a file may have {max_columns:,} columns" if width > max_columns else "most other lines are far shorter"
    raise TooWide(
        f"{name}, line {numbers[counts.index(max(counts))]}: the line has {max(counts) + 1:,} cells, but {limit}; "
        "delete the cells that are not part of the table, or split the file"
    )


def _fault(content: bytes, separator: str, numbers: list[int] | None, first_line: int) -> str:
    """Say why the text cannot be read as a table."""
    with suppress(csv.Error):
        _, width = _widths(content, separator)
        rows = csv.reader((line.decode() for line in io.BytesIO(content)), delimiter=separator)
        if row := next((row for row in rows if len(row) > width), None):
            line = numbers[rows.line_num - 1] if numbers else first_line + rows.line_num - 1
            return f"line {line} has {len(row):,} cells, but the first lines have {width}; delete the extra cells"
    return "a quotation mark is left open, or stands within a cell; close or remove it"
