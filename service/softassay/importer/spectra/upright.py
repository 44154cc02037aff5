"""Tables whose first column is the axis: one spectrum in two columns, or a column for each of several."""

import io
import re
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from softassay.common.errors import UserError
from softassay.common.units.parsing import normalised
from softassay.config.mapping import Mapping
from softassay.importer.grids import LINE, Grid
from softassay.importer.headers import column_of
from softassay.importer.questions import Place
from softassay.importer.sheets import not_a_number
from softassay.importer.spectra.channels import CHANNEL, STARTS_AS_NUMBER, Block, axis_of, is_in_order, read_intensities
from softassay.importer.spectra.named import NamedSpectrum
from softassay.importer.spectra.wide import WideTable
from softassay_models.data.spectra import MIN_CHANNELS

KEY_ROWS, TITLE_BYTES = 10, 8192
NUMBER = r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?"
AXIS_HEADING = re.compile(r"(?i)wave|shift|cm.?-1|1/cm|\bnm\b|wellen|波数|波长")
_PLAIN_PAIR = re.compile(rb"(?m)^ *[-+]?\d[\d.eE+-]*( *[,;\t] *| +)[-+]?\d[\d.eE+-]* *\r?$")
_TWO_NUMBERS = re.compile(rf"(?m)^[ \t]*({NUMBER})[ \t]+({NUMBER})[ \t]*\r?$".encode())


def from_plain_pairs(name: str, stem: str, content: bytes, mapping: Mapping) -> NamedSpectrum | None:
    """Read UTF-8 text that has only pairs of plain numbers below its titles, or return None.

    A folder has thousands of such files, and this takes a tenth of the time that a grid of text does.
    """
    if not (first := _PLAIN_PAIR.search(content, 0, TITLE_BYTES)):
        return None
    titles = content[: first.start()].decode().strip().splitlines() or [""]
    if re.match(r"[\s\"]*[-+]?\d", titles[-1]) or _is_time(re.split(r"[,;\t]", titles[-1])[0].strip('"'), mapping):
        return None
    lines = content[first.start() :].decode().splitlines()
    try:
        pairs = np.loadtxt(lines, delimiter=first[1].decode().strip() or None, comments=None, ndmin=2)
    except ValueError:
        return None
    if pairs.shape[1] != 2 or len(pairs) < MIN_CHANNELS or not is_in_order(pairs[:, 0]):
        return None
    return NamedSpectrum(stem, Block.of(name, pairs[:, 0].copy(), pairs[None, :, 1].astype(np.float32)))


def _is_time(heading: str | None, mapping: Mapping) -> bool:
    """Whether a first column holds times. A table of one tag or analyte over time is no spectrum."""
    return column_of("", normalised(heading or ""), mapping).role == "time"


def with_tabs(content: bytes) -> bytes:
    """Return text with a tab between two numbers that only spaces separate, as instruments write them."""
    separated, count = _TWO_NUMBERS.subn(rb"\1\t\2", content)
    return separated if count >= MIN_CHANNELS else content


def has_axis_heading(table: WideTable) -> bool:
    """Whether the first heading says that the axis runs down the first column."""
    first = table.headings[0] or ""
    return bool(AXIS_HEADING.search(first)) and not CHANNEL.fullmatch(first)


def _are_keys(keys: list[str], mapping: Mapping) -> bool:
    """Whether the first cells of a table's first rows name the time, and the batch or the axis."""
    roles = [column_of("", normalised(key), mapping).role for key in keys if not re.fullmatch(NUMBER, key)]
    return "time" in roles and ("batch" in roles or any(AXIS_HEADING.search(key) for key in keys))


def has_keys_down(content: bytes, mapping: Mapping) -> bool:
    """Whether UTF-8 text may be a table that `transposed` turns."""
    lines = islice(io.BytesIO(content), KEY_ROWS)
    return _are_keys([re.split(rb"[,;\t|]", line, maxsplit=1)[0].decode().strip('"') for line in lines], mapping)


def _split(grid: Grid) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """Return the rows above the axis and those along it, without empty columns; or None if there is no axis."""
    cells = pl.DataFrame([column for column in grid.cells if column.count()])
    if cells.width < 3:
        return None
    is_channel = cells.to_series(1).str.contains(rf"^\s*{NUMBER}\s*$").fill_null(False)
    if is_channel.sum() < MIN_CHANNELS:
        return None
    body = cells.filter(is_channel)
    filled = [column.name for column in body if column.name == LINE or column.str.contains(STARTS_AS_NUMBER).any()]
    return cells.head(is_channel.arg_true()[0]).select(filled), body.select(filled)


def transposed(place: Place, grid: Grid, mapping: Mapping) -> WideTable | None:
    """Turn a table whose first rows begin with batch and time, if it is one. Its columns become the lines."""
    keys = [cell or "" for cell in grid.cells.to_series(1).head(KEY_ROWS)]
    if not _are_keys(keys, mapping) or not (parts := _split(grid)) or parts[1].width < 4:
        return None
    _check_no_gap(place, grid, parts[1])
    cells = pl.concat(parts).drop(LINE)
    turned = cells.drop(cells.columns[0]).transpose().with_row_index(LINE, 2)
    return WideTable(cells.to_series().to_list(), replace(grid, cells=turned))


def _check_no_gap(place: Place, grid: Grid, body: pl.DataFrame) -> None:
    """Refuse a line amid the channels that has no number for its position."""
    amid = grid.cells.filter(
        pl.col(LINE).is_between(body[LINE][0], body[LINE][-1]), ~pl.col(LINE).is_in(body[LINE].to_list())
    )
    for row in amid.rows():
        if any(re.search(r"\d", cell or "") for cell in row[1:]):
            raise UserError(not_a_number(str(place), "1", row[0]))


def named_spectra(place: Place, stem: str, grid: Grid, mapping: Mapping) -> list[NamedSpectrum] | None:
    """Read one spectrum that is named after its file, or several that are named by their headings; or return None."""
    if not (parts := _split(grid)):
        return None
    above, body = parts
    headings = next((row[1:] for row in reversed(above.rows()) if AXIS_HEADING.search(row[1] or "")), None)
    if body.width == 3:
        if any(_is_time(key, mapping) for key in above.to_series(1).tail(1)):
            return None
        names = [stem]
    elif headings and body.width > 3:
        names = [normalised(heading or "") for heading in headings[1:]]
    else:
        return None
    _check_no_gap(place, grid, body)
    intensities, unreadable = read_intensities(place, body[LINE], body[:, 2:], not grid.encoding, mapping)
    for row, column in zip(*unreadable.nonzero(), strict=True):
        raise UserError(not_a_number(str(place), str(column + 2), body[LINE][int(row)]))
    if not is_in_order(axis := axis_of(body.to_series(1).str.strip_chars().to_list())):
        raise UserError(f"{place}: the first column must hold the wavenumbers or wavelengths, rising or falling")
    whole = Block.of(str(place), axis, intensities.T)
    return [
        NamedSpectrum(name, replace(whole, intensities=whole.intensities[at : at + 1])) for at, name in enumerate(names)
    ]
