"""Reading the visible sheets of a workbook as text."""

import io
import zipfile
import zlib
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import fastexcel
import polars as pl

from softassay.common.errors import UserError
from softassay.importer.extents import Extent, check_extents, xls_extents, xlsx_extents
from softassay.importer.limits import MAX_COLUMNS

MAX_UNPACKED_BYTES = 2**29
_DAMAGE = (zipfile.BadZipFile, zlib.error, ExpatError, ParseError, fastexcel.FastExcelError, KeyError, ValueError)


def read_workbook(
    name: str, content: bytes, max_columns: int = MAX_COLUMNS
) -> dict[str, tuple[pl.Series, pl.DataFrame]]:
    """For each sheet that holds something: the numbers of its filled rows, and their cells in the filled columns."""
    try:
        extents = _extents(name, content)
        check_extents(name, {title: extent for title, extent in extents.items() if extent}, max_columns)
        book, sheets = fastexcel.read_excel(content), {}
        for title in book.sheet_names:
            if title in extents and extents[title] is None:
                continue
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            percentages = (extents.get(title) or Extent()).percentages
            if sheet.height and sheet.visible == "visible" and len((found := _filled(book, sheet, percentages))[0]):
                sheets[title] = found
    except UserError:
        raise
    except _DAMAGE:
        raise UserError(f"{name} is a damaged or locked workbook; open it and save it again") from None
    return sheets


def _extents(name: str, content: bytes) -> dict[str, Extent | None]:
    if not content.startswith(b"PK"):  # Only XLSX is a ZIP archive.
        return xls_extents(content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UserError(f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB; save it as CSV")
        return xlsx_extents(archive)


def _filled(
    book: fastexcel.ExcelReader, sheet: fastexcel.ExcelSheet, percentages: dict[int, list[int]]
) -> tuple[pl.Series, pl.DataFrame]:
    """The numbers of the sheet's filled rows, and their cells."""
    texts = sheet.to_polars()
    numbers = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    # fastexcel begins at the first filled column.
    first_column = sheet.available_columns()[0].absolute_index if percentages else 0
    cells = pl.select(
        _as_shown(text, number, percentages.get(first_column + index)).alias(str(index))
        for index, (text, number) in enumerate(zip(texts, numbers, strict=True))
        if text.count()
    )
    if not cells.width:
        return pl.Series(dtype=pl.UInt32), cells
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return filled.arg_true() + 1, cells.filter(filled)


def _as_shown(text: pl.Series, number: pl.Series, percent_rows: list[int] | None) -> pl.Expr:
    """A column's cells as text. fastexcel's own text has numbers rounded to nine decimals, and 96.5 % as 0.965."""
    as_number = text.cast(pl.Float64, strict=False)
    cells = pl.when(as_number != number).then(number.cast(pl.String)).otherwise(text)
    if not percent_rows:
        return cells
    is_percentage = pl.int_range(len(text), eager=True).is_in(percent_rows) & as_number.is_not_null()
    return pl.when(is_percentage).then((number * 100).round_sig_figs(14).cast(pl.String) + "%").otherwise(cells)
