"""Reading an export's spectra back."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from softassay.common.times import HOUR
from softassay.importer.exports import format as names
from softassay.importer.exports.files import ExportFile
from softassay.importer.grids import LINE
from softassay_models.data.spectra import MAX_CHANNELS, MIN_CHANNELS, Spectra

PLACE = "batch", "time_h", "known_h"


@dataclass(frozen=True)
class ExportedSpectra:
    """The spectra of the probe that most of an export's batches have, since a model uses one."""

    probe: str | None = None
    by_batch: dict[str, Spectra] = field(default_factory=dict)
    other_probes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, file: ExportFile, batches: Collection[str]) -> "ExportedSpectra":
        if not file.has(names.PROBES):
            return cls()
        rows = file.table(names.PROBES, names.PROBE_COLUMNS).drop_nulls().filter(pl.col("batch").is_in(list(batches)))
        if not len(rows):
            return cls()
        probe, *others = (name for name, _ in Counter(rows["probe"].reverse()).most_common())
        by_batch: dict[str, Spectra] = {}
        for table in rows.filter(pl.col("probe") == probe)["table"].unique(maintain_order=True):
            if not names.is_spectra_table(table):
                raise file.changed(names.PROBES, f"{table[:80]!r} is no table of spectra")
            by_batch |= {name: own for name, own in _read_table(file, table).items() if name in batches}
        return cls(probe, by_batch, others)


def _read_table(file: ExportFile, table: str) -> dict[str, Spectra]:
    channels = [title for title in file.headings(table) if title not in PLACE]
    axis = pl.Series(channels, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    if not (MIN_CHANNELS <= len(axis) <= MAX_CHANNELS and np.isfinite(axis).all() and (np.diff(axis) > 0).all()):
        raise file.changed(table, "its headings are no rising axis")
    places, blocks = [], []
    for part in file.parts(table, PLACE[:1], [*PLACE[1:], *channels]):
        if len(unplaced := part.filter(pl.col("batch").is_null() | pl.col("time_h").is_null())):
            raise file.changed(table, f"line {unplaced[LINE][0]} lacks its batch or its age")
        places.append(part.select(PLACE))
        blocks.append(part.select(channels).to_numpy().astype(np.float32))
    intensities, found = np.concatenate(blocks), {}
    for (name,), rows in pl.concat(places).with_row_index().group_by("batch", maintain_order=True):
        # Ages are whole milliseconds, as in the store.
        time_h, known_h = (np.round(rows[column].fill_null(np.inf).to_numpy() * HOUR) / HOUR for column in PLACE[1:])
        if not (np.isfinite(time_h).all() and (np.diff(time_h) > 0).all()):
            raise file.changed(table, f"the ages of batch {name} do not rise")
        found[name] = Spectra(axis, time_h, intensities[rows["index"].to_numpy()], known_h)
    return found
