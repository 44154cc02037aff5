"""Recognising a table that is saved twice in one folder, such as a sheet as CSV and as XLSX."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from softassay.common.times import MINUTE
from softassay.importer.tables import Table

# A spreadsheet saves CSV as it shows the cells: numbers rounded, and times perhaps without their seconds.
MAX_DECIMALS = 12


def without_copies(found: Sequence[tuple[Path, Table]]) -> list[tuple[Path, Table]]:
    """The tables without those that repeat one of a file in another format. A workbook is kept rather than its text."""
    kept: dict[int, tuple[Path, Table]] = {}
    for index in sorted(range(len(found)), key=lambda at: not found[at][0].suffix.lower().startswith(".xls")):
        path, table = found[index]
        original = next((other for place, other in kept.values() if _is_copy(path, table, place, other)), None)
        if original is None:
            kept[index] = path, table
        else:
            original.findings.leave_out("copy", len(table.rows))
            original.findings.assumptions.append(f"{path.name} holds the same table, which is counted once")
    return [kept[index] for index in sorted(kept)]


def _is_copy(path: Path, table: Table, other_path: Path, other: Table) -> bool:
    if path.suffix.lower() == other_path.suffix.lower() or path.parent != other_path.parent:
        return False
    # Without a batch or a timestamp, the file's name is all that tells two batches apart.
    is_placed = table.rows["batch"].count() or table.rows["time"].count()
    if len(table.rows) != len(other.rows) or not (is_placed or path.stem.casefold() == other_path.stem.casefold()):
        return False
    own, theirs = table.long(), other.long()
    labels = "batch", "vessel", "sample", "name"
    return (
        len(own) > 0
        and own.select(labels).equals(theirs.select(labels))
        and np.allclose(own["time"].to_numpy(), theirs["time"].to_numpy(), rtol=0, atol=MINUTE - 1, equal_nan=True)
        and all(_is_rounded(own[key], theirs[key]) for key in ("time_h", "value"))
    )


def _is_rounded(shown: pl.Series, exact: pl.Series) -> bool:
    """Whether each of `shown` is its counterpart in `exact`, to the decimals that it has."""
    short, full = shown.to_numpy(), exact.to_numpy()
    agree = np.isclose(short, full, rtol=1e-9, atol=0, equal_nan=True)
    for decimals in range(MAX_DECIMALS):
        agree |= (short.round(decimals) == short) & (np.abs(short - full) <= 0.5001 * 10.0**-decimals)
    return bool(agree.all())
