"""Tables with a row for each spectrum and a column for each channel."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from softassay.common.errors import UserError
from softassay.common.units.parsing import normalised
from softassay.common.wording import first_few
from softassay.config.mapping import Mapping
from softassay.importer.clocks import Clock
from softassay.importer.decimal_marks import grouping_marks
from softassay.importer.delimited import separator_of
from softassay.importer.findings import Findings
from softassay.importer.grids import LINE, Grid
from softassay.importer.headers import HEAD_ROWS, Column, Header, column_of, distinct_columns, with_subheader
from softassay.importer.questions import Place, ask
from softassay.importer.roles import LONG_ROLES
from softassay.importer.rows import STATISTIC, SUMMARY, without_skipped
from softassay.importer.sheets import Sheet, as_sheet, not_a_number
from softassay.importer.spectra.channels import STARTS_AS_NUMBER, Block, axis_of, channels_in, read_intensities
from softassay.importer.tables import Table, read_table, standard_columns
from softassay.importer.timestamps import kind_of
from softassay.importer.values import ValueReader
from softassay_models.data.spectra import MAX_CHANNELS

MAX_INTENSITIES = 100_000_000
# A table may have this many columns beside its channels.
MAX_WIDTH = MAX_CHANNELS + 200
# Such as 4o2, l800 and #REF!, but not an analyte such as 2-propanol or OD600.
DAMAGED_NUMBER = re.compile(r"#.*|(?=(?:\D*\d){2})(?:\d[\d.,]*\D{1,2}|[lIoO?])[\d.,]*")


@dataclass(frozen=True)
class WideTable:
    """A table's headings and the rows below them."""

    headings: Sequence[str | None]
    body: Grid
    """Its channels are text, or numbers already. The other columns are text."""


@dataclass(frozen=True)
class TimedSpectra:
    """Spectra with a row of `table` for each, which says where and when it is from."""

    table: Table
    block: Block


@dataclass(frozen=True)
class StandardsTable:
    """Spectra with a row of `sheet` for each, which has its concentrations."""

    sheet: Sheet
    block: Block
    notes: list[str]


def check_size(name: str, intensities: int) -> None:
    if intensities > MAX_INTENSITIES:
        raise UserError(
            f"{name}: there are more than {MAX_INTENSITIES:,} intensities (spectra times channels); "
            "give fewer batches, or export fewer spectra of each"
        )


def header_index(rows: Iterable[Sequence[str | None]]) -> int | None:
    """Return the index of the row that names the channels, if any: the first with many numbers. It has a word too."""
    for index, row in enumerate(rows):
        if channels := channels_in(row):
            others = [cell for at, cell in enumerate(row) if at not in channels and cell and cell.strip()]
            return index if any(kind_of(cell) is None for cell in others) else None
    return None


def from_grid(grid: Grid) -> WideTable | None:
    """Return the grid as a wide table, if it is one."""
    rows = [row[1:] for row in grid.cells.head(HEAD_ROWS).rows()]
    if (index := header_index(rows)) is None:
        return None
    return WideTable(rows[index], replace(grid, cells=grid.cells[index + 1 :]))


def from_plain_text(name: str, content: bytes, encoding: str) -> WideTable | None:
    """Read UTF-8 text whose channels hold nothing but numbers, or return None.

    The numbers are parsed at once and never held as text, which takes a fraction of the time and memory.
    """
    separator = separator_of(content)
    try:
        head = [
            next(csv.reader([line.decode()], delimiter=separator)) for line in islice(io.BytesIO(content), HEAD_ROWS)
        ]
        if (index := header_index(head)) is None or len(head[index]) > MAX_WIDTH:
            return None
        channels = channels_in(head[index])
        check_size(name, content.count(b"\n") * len(channels))
        first = next((at for at in range(index + 1, len(head)) if head[at]), index + 1)
        first_cells = (cell for row in head[first : first + 2] for at, cell in enumerate(row) if at in channels)
        cells = pl.read_csv(
            content,
            separator=separator,
            has_header=False,
            skip_lines=first,
            schema={str(at): pl.Float32 if at in channels else pl.String for at in range(len(head[index]))},
            # A comma before exactly three digits may group thousands.
            decimal_comma=separator != "," and any(re.search(r",(?!\d{3}\b)\d", cell) for cell in first_cells),
        )
    except (csv.Error, pl.exceptions.PolarsError):
        return None
    return WideTable(head[index], Grid(None, cells.with_row_index(LINE, first + 1), encoding=encoding))


def from_parquet(name: str, content: bytes) -> WideTable | None:
    """Read a Parquet table whose channels are columns of numbers, or return None."""
    try:
        table = pl.scan_parquet(io.BytesIO(content))
        schema = table.collect_schema()
        channels, kinds = channels_in(schema.names()), schema.dtypes()
        if not channels or not all(kinds[at].is_numeric() for at in channels):
            return None
        check_size(name, table.select(pl.len()).collect().item() * len(channels))
        columns = [
            column.cast(pl.Float32 if at in channels else pl.String).alias(str(at))
            for at, column in enumerate(table.collect())
        ]
    except pl.exceptions.PolarsError:
        return None
    return WideTable(schema.names(), Grid(None, pl.DataFrame(columns).with_row_index(LINE, 2), encoding="utf_8"))


def read_wide(place: Place, wide: WideTable, mapping: Mapping, are_standards: bool) -> TimedSpectra | StandardsTable:
    """Read a table of spectra. One with neither a time nor a batch column holds standards."""
    channels, cells = channels_in(wide.headings), wide.body.cells
    sources = cells.columns[1:]
    check_size(str(place), len(cells) * len(channels))
    channel_cells = pl.DataFrame([cells[sources[at]] for at in channels])
    intensities, unreadable = read_intensities(place, cells[LINE], channel_cells, not wide.body.encoding, mapping)
    has_spectrum = ~pl.Series(np.asarray(np.isnan(intensities).all(axis=1)))
    columns = [
        column_of(source, normalised(heading or ""), mapping)
        for at, (source, heading) in enumerate(zip(sources, wide.headings, strict=True))
        if at not in channels
    ]
    labels = cells.select(LINE, *(column.source for column in columns))
    _check_no_broken_heading(place, cells, list(channels), columns)
    if not has_spectrum.any():
        raise UserError(f"{place} has no spectrum below its header")
    for row in labels.head(has_spectrum.arg_true()[0]).rows():
        if not any(map(kind_of, texts := [normalised(cell or "") for cell in row[1:]])):
            columns = with_subheader(columns, texts, mapping)
    columns = distinct_columns(place, columns, labels)
    roles = {column.role for column in columns}
    found: Table
    if is_standards := are_standards or not roles & {"time", "batch"}:
        found = _concentrations(place, wide.body, columns, labels.filter(has_spectrum), mapping)
    else:
        found = _times(place, wide.body, columns, labels.filter(has_spectrum), mapping)
    is_filled = labels.select(pl.any_horizontal(False, pl.exclude(LINE).str.contains(r"\d"))).to_series()
    without_spectrum = labels[LINE].filter(is_filled & ~has_spectrum)
    found.findings.leave_out("missing" if is_standards else "not_data", len(without_spectrum), without_spectrum)
    kept = np.searchsorted(cells[LINE].to_numpy(), found.rows[LINE].to_numpy())
    for row in kept[np.asarray(unreadable.any(axis=1))[kept]][:1]:
        heading = wide.headings[list(channels)[unreadable[row].argmax()]]
        raise UserError(not_a_number(str(place), str(heading), cells[LINE][int(row)]))
    block = Block.of(
        str(place), axis_of(list(channels.values())), intensities if len(kept) == len(cells) else intensities[kept]
    )
    return StandardsTable(as_sheet(found, False), block, found.notes) if is_standards else TimedSpectra(found, block)


def _check_no_broken_heading(place: Place, cells: pl.DataFrame, channels: list[int], others: list[Column]) -> None:
    """Refuse a column of numbers that would be a channel but for its heading, so that no channel is lost unseen."""
    for column in others:
        is_left_out_on_purpose = column.heading and not column.name
        if column.role or column.mapped or is_left_out_on_purpose:
            continue
        at = cells.get_column_index(column.source) - 1
        is_amid, is_beside = channels[0] < at < channels[-1], at in (channels[0] - 1, channels[-1] + 1)
        # A first column without a heading only numbers the rows.
        looks_broken = DAMAGED_NUMBER.fullmatch(column.heading) if column.heading else at > 0
        if (is_amid or (is_beside and looks_broken)) and cells[column.source].str.contains(STARTS_AS_NUMBER).any():
            heading = f"the heading {column.heading!r}" if column.heading else "no heading"
            raise UserError(
                f"{place}: column {at + 1} stands with the channels, but has {heading}; "
                "write its wavenumber or wavelength as the others are written, or delete the column"
            )


def _times(place: Place, grid: Grid, columns: list[Column], labels: pl.DataFrame, mapping: Mapping) -> Table:
    """Read where and when each spectrum is from."""
    if not any(column.role == "time" for column in columns):
        headings = ", ".join(column.heading for column in columns if column.heading)
        cause = f"there is no time_h or time column among {headings}; add one, or give standards with --standards"
        raise ask("column", place, cause)
    # A row with a value is data, so that one without a time is asked about and not taken for a remark.
    spectrum = Column("\0spectrum", "spectrum", "spectrum")
    placing = [column for column in columns if column.role and column.role not in LONG_ROLES]
    body = labels.with_columns(pl.lit("1").alias(spectrum.source))
    table = read_table(place, grid, [*placing, spectrum], body, mapping, is_log=False)
    if len(untimed := table.rows.filter(pl.col("time").is_null() & pl.col("time_h").is_null())):
        raise UserError(f"{place}, line {untimed[LINE][0]}: the spectrum has no time; fill it in, or delete the row")
    if others := [column.heading for column in columns if column.name and column not in placing]:
        table.findings.assumptions.append(f"left out, because they are no channels: {first_few(others, 10)}")
    return replace(table, rows=table.rows.drop(spectrum.name), units={})


def _concentrations(place: Place, grid: Grid, columns: list[Column], labels: pl.DataFrame, mapping: Mapping) -> Table:
    """Read the analytes of standards."""
    header, findings = Header([column for column in columns if column.name]), Findings()
    body = without_skipped(place, header, labels, mapping, findings)
    marks = (pl.exclude(LINE).str.contains(pattern) for pattern in (SUMMARY, STATISTIC))
    sums_up = pl.any_horizontal(False, *marks).fill_null(False)
    totals, body = body.filter(sums_up)[LINE], body.filter(~sums_up)
    findings.leave_out("not_data", len(totals), totals)
    groupings = grouping_marks(place, body, header.measures, not grid.encoding, mapping, findings)
    values = ValueReader(place, header, body, groupings, mapping, findings).read()
    if not values.units:
        raise UserError(
            f"{place} has neither a time nor a concentration for its spectra; "
            "add the columns batch and time_h or, for standards, a column for each analyte"
        )
    rows = standard_columns(header, body, Clock(), mapping).hstack(values.columns)
    return Table(str(place), place.sheet, rows, values.units, findings=findings)
