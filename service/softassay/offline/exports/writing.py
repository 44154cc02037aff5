"""Writing tables that come in parts as a zip file or a workbook, without holding a whole table in memory."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from softassay.common.exports import text_columns_guarded, write_workbook
from softassay.importer.exports.format import ExportFormat

Parts = Iterable[pl.DataFrame]
"""A table: at least one part, all with the same columns."""
# Parquet's row groups. Smaller ones take less memory to write.
GROUP_ROWS = 65_536


def write_tables(file: IO[bytes], tables: Mapping[str, Parts], format: ExportFormat) -> None:
    if format == "xlsx":
        return write_workbook(file, {name: _rows(parts) for name, parts in tables.items()})
    # Parquet is compressed already.
    compression = zipfile.ZIP_DEFLATED if format == "csv" else zipfile.ZIP_STORED
    with zipfile.ZipFile(file, "w", compression, compresslevel=1) as archive:
        for name, parts in tables.items():
            (_add_csv if format == "csv" else _add_parquet)(archive, f"{name}.{format}", parts)


def _rows(parts: Parts) -> Iterator[Sequence[object]]:
    for number, part in enumerate(parts):
        if number == 0:
            yield part.columns
        yield from part.iter_rows()


def _add_csv(archive: zipfile.ZipFile, name: str, parts: Parts) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        for number, part in enumerate(map(text_columns_guarded, parts)):
            text = part.write_csv(include_header=number == 0, datetime_format="%Y-%m-%dT%H:%M:%S%.f%:z")
            member.write(text.encode())


def _add_parquet(archive: zipfile.ZipFile, name: str, parts: Parts) -> None:
    """polars cannot append to a Parquet file, so the parts go to disk and are streamed from there into one."""
    with TemporaryDirectory() as scratch:
        files = []
        for number, part in enumerate(parts):
            files.append(Path(scratch, f"{number}.part"))
            part.write_parquet(files[-1], compression="lz4")
        pl.scan_parquet(files, glob=False).sink_parquet(whole := Path(scratch, name), row_group_size=GROUP_ROWS)
        archive.write(whole, name)
