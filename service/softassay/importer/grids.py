"""A file's bytes as grids of text cells: one for each sheet of a workbook or section of a log."""

import csv
import io
import re
import zipfile
from dataclasses import dataclass, replace

import charset_normalizer
import fastexcel
import polars as pl

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping, needs_mapping

LINE = "\0line"
MAX_BYTES, MAX_UNPACKED_BYTES, MAX_ROWS, MAX_COLUMNS = 2**30, 2**29, 20_000_000, 2000
HEAD_BYTES = 2**18
# Chinese is read as GB2312, the common part of GBK. In the rest of GBK, the "°C" of Windows-1252 is also a character.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb2312"]
CEDEX_HEADER = "record\tanalysis time\tsample id\t\tsample type\t\ttest\tdilution\tunit\trange\tvalue"


@dataclass(frozen=True)
class Grid:
    """The cells of one sheet or section, as text."""

    sheet: str | None
    cells: pl.DataFrame
    """LINE, then a column of text for each of the file's."""
    on_change: bool = False
    """An empty cell means no change, as in a DASware log."""
    commas: bool = True
    """False where no cell can hold a comma, which saves looking at each."""


def read_grids(name: str, content: bytes, mapping: Mapping) -> list[Grid]:
    """Split a workbook or a text file into grids. `name` is used in messages."""
    if len(content) > MAX_BYTES:
        raise UserError(f"{name} is larger than {MAX_BYTES >> 20} MiB; split it")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _read_workbook(name, content)
    content = _as_utf8(name, content, mapping)
    if b"\n" not in content[:HEAD_BYTES]:
        content = content.replace(b"\r", b"\n")
    if b"#ARC-FILE#" in content[:100]:  # A Cedex Bio archive has a record about itself in place of a header.
        content = CEDEX_HEADER.encode() + content[content.find(b"\n") :]
    if not re.match(rb'\s*"?\[\w+\]"?\s*\n', content):
        return [_read_delimited(name, content, 1)]
    marks = list(re.finditer(rb'(?m)^"?\[([^\]\n]+)\]"?\r?$', content))
    ends = [*(mark.start() for mark in marks[1:]), len(content)]
    sections = [
        (mark, content[mark.end() : end]) for mark, end in zip(marks, ends, strict=True) if b"data" in mark[1].lower()
    ]
    return [
        replace(_read_delimited(name, body, 1 + content.count(b"\n", 0, mark.end())), on_change=True)
        for mark, body in sections
        if body.strip()
    ]


def _as_utf8(name: str, content: bytes, mapping: Mapping) -> bytes:
    encodings = [mapping.encoding] if mapping.encoding else ENCODINGS
    text = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise needs_mapping(f"{name} is neither a workbook nor text in a usual encoding", 'encoding = "shift_jis"')
    return str(text).encode()


def _check_size(name: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise UserError(f"{name} has more than {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns; split it")


def _read_delimited(name: str, content: bytes, first_line: int) -> Grid:
    lines = [line for line in content[:HEAD_BYTES].decode(errors="ignore").splitlines()[:300] if line.strip()]
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    # Commas also stand in numbers and dates, so any other separator that most lines have comes first.
    separator = next((mark for mark in "\t;|" if 2 * sum(mark in line for line in unquoted) > len(unquoted)), ",")
    try:
        widths = [len(next(csv.reader([line], delimiter=separator))) for line in lines] or [1]
        _check_size(name, 0, width := max(widths))
        # polars takes the number of columns from the first line, so a short one gets a full one above it.
        if widths[0] < width or content[:1] in b"\r\n":
            content, first_line = separator.encode() * (width - 1) + b" \n" + content, first_line - 1
        cells = pl.read_csv(content, has_header=False, infer_schema=False, separator=separator).with_row_index(
            LINE, first_line
        )
    except (csv.Error, pl.exceptions.PolarsError):
        raise UserError(
            f"{name} is not a table: a quotation mark is left open, or a late row has extra fields"
        ) from None
    _check_size(name, len(cells), width)
    return Grid(None, cells, commas=(b'"' if separator == "," else b",") in content)


def _read_workbook(name: str, content: bytes) -> list[Grid]:
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise UserError(f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB; save it as CSV")
        book, grids = fastexcel.read_excel(content), []
        for title in book.sheet_names:
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            _check_size(name, sheet.height, sheet.width)
            if sheet.height and sheet.visible == "visible":
                texts, numbers = (
                    sheet.to_polars(),
                    book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float").to_polars(),
                )
                # As text, a number comes rounded to nine decimals.
                exact = [
                    pl.when(text.cast(pl.Float64, strict=False) != number)
                    .then(number.cast(pl.String))
                    .otherwise(text)
                    .alias(str(index))
                    for index, (text, number) in enumerate(zip(texts, numbers, strict=True))
                ]
                grids.append(Grid(title, pl.select(exact).with_row_index(LINE, 1)))
    except (zipfile.BadZipFile, fastexcel.FastExcelError):
        raise UserError(f"{name} is a damaged or locked workbook; open it and save it again") from None
    return grids
