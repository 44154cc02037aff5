"""A file's bytes as grids of text cells: one for each sheet of a workbook or section of a log."""

import io
import re
from dataclasses import dataclass, replace

import charset_normalizer
import polars as pl

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.importer.delimited import HEAD_BYTES, read_delimited
from softassay.importer.limits import MAX_COLUMNS
from softassay.importer.questions import Choice, Place, ask

LINE = "\0line"
MAX_BYTES, MAX_SECTIONS = 2**30, 1000
ZIP_START, XLS_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
PARQUET_MARK, MAX_PARQUET_CELLS = b"PAR1", 50_000_000
# In order of preference. Windows-1252 comes after the common Chinese characters (GB2312) but before the rare ones
# (GB18030, which includes GBK), because its "°C" and "µL" are also rare Chinese characters.
ENCODINGS = ["utf_8", "utf_16", "gb2312", "cp1252", "gb18030", "cp1251"]
# If the library finds a less usual encoding only this much less garbled than a more usual one, the person is asked.
CLOSE_CHAOS = 0.1
OTHER_ENCODINGS = {
    "shift_jis": "Japanese",
    "cp949": "Korean",
    "big5": "Traditional Chinese",
    "cp1250": "Central European",
}
CEDEX_HEADER = (
    "record\tanalysis time\tsample id\t\tsample type\t\ttest\tdilution\tunit\trange\tvalue\tsignal level\tresult type"
)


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
    encoding: str | None = None
    """That of a text file. A workbook has none."""
    utc: bool = False
    """Whether the format has its timestamps in UTC, as a DASware log does."""
    layout: str | None = None
    """How the cells stood, if they have been rearranged as a table."""
    remarks: tuple[int, ...] = ()
    """The lines of text that were dropped then."""


def check_file_size(name: str, content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise UserError(f"{name} is larger than {MAX_BYTES >> 20} MiB; split it")


def read_grids(name: str, content: bytes, mapping: Mapping, max_columns: int = MAX_COLUMNS) -> list[Grid]:
    """Split a workbook or a text file into grids. `name` is used in messages."""
    check_file_size(name, content)
    if content.startswith((ZIP_START, XLS_START)):
        from softassay.importer.workbooks import read_workbook  # Its libraries are slow to import.

        return [Grid(title, _numbered(*sheet)) for title, sheet in read_workbook(name, content, max_columns).items()]
    if content.startswith(PARQUET_MARK) and content.endswith(PARQUET_MARK):
        return [_text_grid(name, _parquet_as_csv(name, content), 1, "utf_8", max_columns)]
    content, encoding = as_utf8(name, content, mapping)
    if b"\n" not in content[:HEAD_BYTES]:
        content = content.replace(b"\r", b"\n")
    if b"#ARC-FILE#" in content[:100]:  # A Cedex Bio archive has a record about itself in place of a header.
        content = CEDEX_HEADER.encode() + content[content.find(b"\n") :]
    if not re.match(rb'\s*"?\[\w+\]"?\s*\n', content):
        return [_text_grid(name, content, 1, encoding, max_columns)]
    marks = list(re.finditer(rb'(?m)^"?\[([^\]\n]+)\]"?\r?$', content))
    if len(marks) > MAX_SECTIONS:
        raise UserError(f"{name} has more than {MAX_SECTIONS:,} sections; split it")
    ends = [*(mark.start() for mark in marks[1:]), len(content)]
    return [
        replace(
            _text_grid(name, body, 1 + content.count(b"\n", 0, mark.end()), encoding, max_columns),
            on_change=True,
            utc=mark[1].startswith(b"TrackData"),
        )
        for mark, end in zip(marks, ends, strict=True)
        if b"data" in mark[1].lower() and (body := content[mark.end() : end]).strip()
    ]


def _parquet_as_csv(name: str, content: bytes) -> bytes:
    """A Parquet table as text, so that its names, times and units are read as those of any other file."""
    try:
        table = pl.scan_parquet(io.BytesIO(content))
        if table.select(pl.len()).collect().item() * len(table.collect_schema()) > MAX_PARQUET_CELLS:
            raise UserError(f"{name} has more than {MAX_PARQUET_CELLS:,} cells; split it")
        return table.collect().write_csv().encode()
    except pl.exceptions.PolarsError:
        raise UserError(
            f"{name} is a damaged Parquet file, or has cells that are no plain values; save it as CSV"
        ) from None


def as_utf8(name: str, content: bytes, mapping: Mapping) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it had."""
    # ASCII is UTF-8 as it stands, which spares a large file two copies. UTF-16 without a mark has zero bytes.
    if mapping.encoding in (None, "utf_8") and content.isascii() and b"\0" not in content:
        return content, "utf_8"
    encodings = [mapping.encoding] if mapping.encoding else ENCODINGS
    if not (readings := charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1)):
        cause = "this is neither a workbook nor text in a usual encoding"
        raise ask(
            "encoding",
            Place(name),
            cause,
            *(Choice(label, {"encoding": each}) for each, label in OTHER_ENCODINGS.items()),
        )
    best = min(readings, key=lambda each: (not each.encoding.startswith("utf"), each.chaos, _place(each)))
    rivals = [each for each in readings if _place(each) < _place(best) and each.chaos <= best.chaos + CLOSE_CHAOS]
    if rivals and not best.encoding.startswith("utf"):
        choices = (Choice(_sample_of(each), {"encoding": _name(each)}) for each in (*sorted(rivals, key=_place), best))
        raise ask("encoding", Place(name), "too few of its words tell the text's encoding", *choices)
    return str(best).encode(), _name(best)


def _name(reading: charset_normalizer.CharsetMatch) -> str:
    """The first of ENCODINGS that gives this text."""
    return next((each for each in ENCODINGS if each in reading.could_be_from_charset), reading.encoding)


def _place(reading: charset_normalizer.CharsetMatch) -> int:
    return ENCODINGS.index(_name(reading)) if _name(reading) in ENCODINGS else 0


def _sample_of(reading: charset_normalizer.CharsetMatch) -> str:
    words = re.findall(r'[^\s,;|"]+', str(reading)[:HEAD_BYTES])
    return f"It has the word {next((word for word in words if not word.isascii()), '')} ({_name(reading)})"


def _text_grid(name: str, content: bytes, first_line: int, encoding: str, max_columns: int) -> Grid:
    lines, cells, commas = read_delimited(name, content, first_line, max_columns)
    return Grid(None, _numbered(lines, cells), commas=commas, encoding=encoding)


def _numbered(lines: pl.Series, cells: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([lines.alias(LINE), *cells])
