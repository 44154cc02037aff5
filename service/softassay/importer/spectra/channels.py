"""The channels of spectra: their positions from headings, their intensities from cells, and one axis for several."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from softassay.common.errors import UserError
from softassay.common.units.parsing import normalised
from softassay.config.mapping import Mapping
from softassay.importer.decimal_marks import grouping_marks
from softassay.importer.findings import Findings
from softassay.importer.grids import LINE
from softassay.importer.headers import Column
from softassay.importer.numbers import UNREADABLE, read_numbers
from softassay.importer.questions import Place
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.spectra import MAX_CHANNELS, MIN_CHANNELS, Intensities

_UNIT = r"nm|[uμ]m|cm ?\^?[-−]1|1/cm|/cm"
_PREFIX = r"[xvwai]|w[ln]|nm|cm|abs|ch(?:annel)?|band|raman|[nm]ir|shift|spec(?:trum|tra)?|wave(?:number|length)"
CHANNEL = re.compile(rf"(?i)(?:({_PREFIX})[ _.]?)?([-+]?\d[\d.,]*(?:e[-+]?\d+)?)[ _]?[(\[]?(?:{_UNIT})?[)\]]?")
STARTS_AS_NUMBER = r"^\s*[-+−]?[.,]?\d"
# Spectra are brought onto one axis only if all cover this share of it.
MIN_OVERLAP = 0.9
# This many cells decide whether a comma is a decimal mark.
DECIDING_CELLS = 50_000
# Text is turned into numbers in parts of this size, to save memory.
CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Block:
    """Spectra from one file that share an axis."""

    file: str
    axis: Floats
    """(channels,), rising."""
    intensities: Intensities
    """(spectra, channels)"""

    @classmethod
    def of(cls, file: str, axis: Floats, intensities: Intensities) -> "Block":
        """Check the axis, and put the channels in rising order."""
        if not MIN_CHANNELS <= len(axis) <= MAX_CHANNELS:
            raise UserError(f"{file} has {len(axis):,} channels; a spectrum needs {MIN_CHANNELS} to {MAX_CHANNELS:,}")
        if not np.isfinite(axis).all():
            raise UserError(f"{file}: a channel's wavenumber or wavelength is not a number; correct it")
        order = np.argsort(axis, kind="stable")
        if len(repeated := axis[order][1:][np.diff(axis[order]) == 0]):
            raise UserError(
                f"{file} has two channels at {repeated[0]:g}; export the axis with more digits, or delete one of them"
            )
        if (np.diff(axis) < 0).any():
            axis, intensities = axis[order], intensities.take(order, axis=1)
        return cls(file, axis, np.where(np.isinf(intensities), np.float32("nan"), intensities))

    @property
    def extent(self) -> str:
        return f"{self.file} goes from {self.axis[0]:g} to {self.axis[-1]:g}"


def channels_in(headings: Sequence[str | None]) -> dict[int, str]:
    """Return the number in each heading that names a channel, by its index; or nothing if there are too few."""
    matches = {at: match for at, cell in enumerate(headings) if (match := CHANNEL.fullmatch(normalised(cell or "")))}
    if len(matches) < MIN_CHANNELS:
        return {}
    [(prefix, count)] = Counter(match[1] for match in matches.values()).most_common(1)
    return {at: match[2] for at, match in matches.items() if match[1] == prefix} if count >= MIN_CHANNELS else {}


def is_in_order(axis: Floats) -> bool:
    """Whether the positions only rise or only fall."""
    steps = np.diff(axis)
    return bool((steps >= 0).all() or (steps <= 0).all())


def axis_of(numbers: Sequence[str]) -> Floats:
    """Read the channels' positions. A mark groups thousands if only that puts them in order, as in 999 and 1,000."""
    cells = pl.Series(numbers, dtype=pl.String)
    plain = read_numbers(cells)[0].to_numpy()
    for grouping in (None, ",", "."):
        axis = read_numbers(cells, grouping)[0].to_numpy() if grouping else plain
        if is_in_order(axis):
            return axis
    return plain


def read_intensities(
    place: Place, lines: pl.Series, cells: pl.DataFrame, is_workbook: bool, mapping: Mapping
) -> tuple[Intensities, Bools]:
    """Return the cells as numbers, and which of them are filled but unreadable. Both are (rows, columns)."""
    if pl.String not in cells.schema.values():
        return cells.to_numpy(order="c").astype(np.float32, copy=False), np.zeros(cells.shape, bool)
    columns, rows = cells.get_columns(), len(cells)
    some = columns[:: 1 + cells.width * rows // DECIDING_CELLS]
    sample = pl.DataFrame({LINE: pl.concat([lines] * len(some)), "cells": pl.concat(some, rechunk=True)})
    marks = grouping_marks(place, sample, [Column("cells", "", "of intensities")], is_workbook, mapping, Findings())
    intensities, unreadable = np.empty(cells.shape, np.float32), np.empty(cells.shape, bool)
    step = 1 + CELLS_AT_ONCE // (rows + 1)
    for first in range(0, cells.width, step):
        group = columns[first : first + step]
        numbers, faults = _numbers(pl.concat(group, rechunk=True), marks.get("cells"))
        intensities[:, first : first + step] = numbers.reshape(len(group), rows).T
        unreadable[:, first : first + step] = faults.reshape(len(group), rows).T
    return intensities, unreadable


def _numbers(cells: pl.Series, grouping: str | None) -> tuple[Intensities, Bools]:
    """Return the cells' numbers, and which cells are unreadable."""
    values = pl.repeat(None, len(cells), dtype=pl.Float32, eager=True)
    if not grouping:
        values = cells.str.replace(",", ".", literal=True).cast(pl.Float32, strict=False)
    # Only the cells that are more than a plain number are taken apart, which is far slower.
    others = (values.is_null() & cells.is_not_null()).arg_true().to_numpy()
    intensities, unreadable = values.to_numpy(writable=True), np.zeros(len(cells), bool)
    if len(others):
        numbers, flags, _ = read_numbers(cells.gather(others), grouping)
        intensities[others] = numbers.cast(pl.Float32).to_numpy()
        if flags is not None:
            unreadable[others] = flags.eq_missing(UNREADABLE).to_numpy()
    return intensities, unreadable


def on_one_axis(blocks: Sequence[Block], what: str) -> tuple[Floats, Intensities, list[str]]:
    """Join the blocks on the axis that most spectra have, as far as all cover it. A note says if any was resampled."""
    counts = Counter[bytes]()
    for block in blocks:
        counts[block.axis.tobytes()] += len(block.intensities)
    if len(blocks) == 1:
        return blocks[0].axis, blocks[0].intensities, []
    if len(counts) == 1:
        return blocks[0].axis, np.concatenate([block.intensities for block in blocks]), []
    commonest = counts.most_common(1)[0][0]
    usual = next(block for block in blocks if block.axis.tobytes() == commonest)
    is_covered = np.ones(len(usual.axis), bool)
    for block in blocks:
        is_covered &= (block.axis[0] <= usual.axis) & (usual.axis <= block.axis[-1])
        if is_covered.mean() < MIN_OVERLAP or is_covered.sum() < MIN_CHANNELS:
            raise UserError(
                f"{what} have different axes: {usual.extent}, but {block.extent}; "
                "give the files of one probe, in one unit"
            )
    axis = usual.axis[is_covered]
    resampled = [
        np.interp(axis, block.axis, spectrum).astype(np.float32) for block in blocks for spectrum in block.intensities
    ]
    note = f"{what} have {len(counts)} axes, and are resampled to that of {usual.file}, {axis[0]:g} to {axis[-1]:g}"
    return axis, np.array(resampled), [note]
