"""The spectra of many batches as tables: one for each probe and axis, and one that says where a batch's are."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.batches.spectra.queries import probes_with_spectra
from softassay.batches.spectra.reading import SpectraList, list_spectra
from softassay.batches.spectra.tables import spectra_table
from softassay.importer.exports.format import PROBE_COLUMNS, PROBES, spectra_table_name
from softassay.offline.exports.writing import Parts


@dataclass(frozen=True)
class SpectraTables:
    lists: dict[str, list[SpectraList]]
    """By the name of their table."""

    @classmethod
    def of(cls, db: Connection, batches: Sequence[StoredBatch]) -> "SpectraTables":
        alike: dict[tuple[str, bytes], list[SpectraList]] = {}
        for batch in batches:
            for probe in probes_with_spectra(db, batch):
                listed = list_spectra(db, batch, probe)
                alike.setdefault((probe, listed.axis.tobytes()), []).append(listed)
        return cls({spectra_table_name(number): own for number, own in enumerate(alike.values(), 1)})

    @property
    def intensity_count(self) -> int:
        return sum(each.intensity_count for own in self.lists.values() for each in own)

    @property
    def most_channels(self) -> int:
        return max((len(own[0].axis) for own in self.lists.values()), default=0)

    def tables(self, db: Connection) -> dict[str, Parts]:
        """Return the tables, whose spectra are read a page at a time as they are written. None without spectra."""
        if not self.lists:
            return {}
        rows = [(each.batch.name, each.probe, table) for table, own in self.lists.items() for each in own]
        tables: dict[str, Parts] = {PROBES: [pl.DataFrame(rows, PROBE_COLUMNS, orient="row")]}
        for table, own in self.lists.items():
            pages = [page for each in own for page in each.pages()]
            tables[table] = (spectra_table(db, page) for page in pages)
        return tables
