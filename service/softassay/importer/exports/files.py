"""Recognising an export, and reading its tables from a zip file, a workbook or the folder that it was unpacked to."""

import shutil
import zipfile
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from softassay.common.errors import UserError
from softassay.importer.exports.format import MARKER, TABLES, VERSION, is_spectra_table
from softassay.importer.folders import read_bytes
from softassay.importer.grids import LINE
from softassay.importer.limits import MAX_ROWS
from softassay.importer.rows import tidy_labels

SUFFIXES = (".csv", ".parquet")
MAX_TABLE_BYTES = 2**34
BYTES_AT_ONCE, ROWS_AT_ONCE, CELLS_AT_ONCE = 2**24, 2**18, 2**24
_DAMAGE = (pl.exceptions.PolarsError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


@dataclass(frozen=True)
class ExportFile:
    """An export, which is read as strictly as it was written. Any other file goes through the importer's guesses."""

    path: Path
    suffix: str
    """That of its tables, or ".xlsx"."""

    @classmethod
    def holding(cls, path: Path) -> "ExportFile | None":
        """Return the export that the path is, or of which it is an unpacked table."""
        is_table = path.stem in TABLES or is_spectra_table(path.stem)
        folder = path.parent if is_table and path.suffix in SUFFIXES else path
        for suffix in SUFFIXES:
            if folder.is_dir() and (folder / f"{MARKER}{suffix}").is_file():
                return cls(folder, suffix)
        if not path.is_file() or not zipfile.is_zipfile(path):
            return None
        try:
            with zipfile.ZipFile(path) as archive:
                members = {PurePosixPath(name).name for name in archive.namelist()}
                if "xl/workbook.xml" in archive.namelist():
                    with archive.open("xl/workbook.xml") as sheets:
                        return cls(path, ".xlsx") if f'name="{MARKER}"'.encode() in sheets.read(BYTES_AT_ONCE) else None
        except (*_DAMAGE, RuntimeError):  # The importer says what is wrong with it.
            return None
        return next((cls(path, suffix) for suffix in SUFFIXES if f"{MARKER}{suffix}" in members), None)

    def holds(self, path: Path) -> bool:
        other = ExportFile.holding(path)
        return other is not None and other.path.resolve() == self.path.resolve()

    def name_of(self, table: str) -> str:
        """Return how messages name a table."""
        return f"{self.path}, {table}"

    def check_version(self) -> None:
        if self.table(MARKER, ["version"])["version"].to_list() != [VERSION]:
            raise UserError(f"{self.path} was exported by a later release of softassay; upgrade to read it")

    def has(self, table: str) -> bool:
        """Say whether the export has a table that only some exports have."""
        if self.suffix == ".xlsx":
            return table in self._sheets
        if self.path.is_dir():
            return (self.path / (table + self.suffix)).is_file()
        with zipfile.ZipFile(self.path) as archive:
            return any(PurePosixPath(name).name == table + self.suffix for name in archive.namelist())

    def headings(self, table: str) -> list[str]:
        with self._damage_reported(table), closing(self._parts(table)) as parts:
            return tidy_labels(pl.Series(next(parts).columns)).fill_null("").to_list()

    def table(self, table: str, texts: Sequence[str], numbers: Sequence[str] = ()) -> pl.DataFrame:
        """Return LINE and these columns of a table."""
        return pl.concat(self.parts(table, texts, numbers))

    def parts(self, table: str, texts: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        """As `table`, but in parts, so that a long table is never in memory as text."""
        rows = 0
        with self._damage_reported(table):
            for part in self._parts(table):
                if rows + len(part) > MAX_ROWS:
                    raise UserError(f"{self.name_of(table)} has more than {MAX_ROWS:,} rows; export fewer batches")
                lines = pl.int_range(rows + 2, rows + 2 + len(part), dtype=pl.UInt32, eager=True).alias(LINE)
                rows += len(part)
                cells = dict(zip(tidy_labels(pl.Series(part.columns)), part, strict=True))
                yield self._typed(table, lines, cells, texts, numbers)

    @contextmanager
    def _damage_reported(self, table: str) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, RuntimeError) as error:
            raise self.changed(table, f"it cannot be read ({str(error).splitlines()[0][:200]})") from None

    def changed(self, table: str, how: str) -> UserError:
        """Return the error for a table that is not as it was written."""
        return UserError(
            f"{self.name_of(table)} is not as it was exported: {how}. "
            "Export it again, or save the table in another folder to have it read as any other file"
        )

    def _typed(
        self, table: str, lines: pl.Series, cells: Mapping[str, pl.Series], texts: Sequence[str], numbers: Sequence[str]
    ) -> pl.DataFrame:
        if missing := [name for name in (*texts, *numbers) if name not in cells]:
            raise self.changed(table, f"it has no column {missing[0]!r}")
        typed = [lines, *(tidy_labels(cells[name].cast(pl.String)).alias(name) for name in texts)]
        for name in numbers:
            typed.append(cells[name].cast(pl.Float64, strict=False).alias(name))
            if (wrong := cells[name].is_not_null() & typed[-1].is_null()).any():
                raise self.changed(table, f"line {lines.filter(wrong)[0]} of column {name} is not a number")
        return pl.DataFrame(typed).fill_nan(None)

    def _parts(self, table: str) -> Generator[pl.DataFrame]:
        if self.suffix == ".xlsx":
            if table not in self._sheets:
                raise self.changed(table, "it is missing")
            _, cells = self._sheets[table]
            named = [(title, column) for title, column in zip(cells.row(0), cells[1:], strict=True) if title]
            yield pl.DataFrame([column.alias(title) for title, column in named])
            return
        with self._opened(table) as file:
            yield from _csv_parts(file) if self.suffix == ".csv" else _parquet_parts(file)

    @cached_property
    def _sheets(self) -> dict[str, tuple[pl.Series, pl.DataFrame]]:
        from softassay.importer.workbooks import read_workbook  # Its libraries are slow to import.

        return read_workbook(str(self.path), read_bytes(self.path))

    @contextmanager
    def _opened(self, table: str) -> Iterator[IO[bytes]]:
        name = table + self.suffix
        if self.path.is_dir():
            if not (self.path / name).is_file():
                raise self.changed(table, "it is missing")
            with (self.path / name).open("rb") as file:
                yield file
            return
        with zipfile.ZipFile(self.path) as archive:
            found = [each for each in archive.infolist() if PurePosixPath(each.filename).name == name]
            if len(found) != 1:
                raise self.changed(table, "it is there twice" if found else "it is missing")
            if found[0].file_size > MAX_TABLE_BYTES:
                raise UserError(f"{self.name_of(table)} unpacks to more than {MAX_TABLE_BYTES >> 30} GiB; export fewer")
            with archive.open(found[0]) as file:
                yield file


def _csv_parts(file: IO[bytes]) -> Iterator[pl.DataFrame]:
    """Yield parts that end with a line. Only a reason can hold a line break, and its tables fit in one part."""
    header = file.readline(BYTES_AT_ONCE)
    yield pl.read_csv(header, infer_schema=False)
    while lines := file.read(BYTES_AT_ONCE) + file.readline(BYTES_AT_ONCE):
        yield pl.read_csv(header + lines, infer_schema=False)


def _parquet_parts(file: IO[bytes]) -> Iterator[pl.DataFrame]:
    """Yield parts from a copy on disk, since polars would hold all of a file in a zip in memory."""
    with TemporaryDirectory() as folder:
        with (path := Path(folder) / "table.parquet").open("wb") as copy:
            shutil.copyfileobj(file, copy)
        table = pl.scan_parquet(path, glob=False)
        rows = max(min(ROWS_AT_ONCE, CELLS_AT_ONCE // (len(table.collect_schema()) or 1)), 1)
        for first in range(0, table.select(pl.len()).collect().item() + 1, rows):
            yield table.slice(first, rows).collect()
