"""The assays, additions and conditions of many batches as tables. They are as they stand, without their history."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.config.plant import Plant
from softassay.importer.exports.format import BROTH_VOLUME, VOLUME, heading
from softassay.lab.additions import queries as additions
from softassay.lab.additions import volumes
from softassay.lab.additions.queries import StoredAddition
from softassay.lab.assays import queries as assays
from softassay.lab.ledgers import usable_ledger
from softassay.lab.units import AnalyteUnits
from softassay.offline.exports.online import clock_times
from softassay.preparation.conditions import as_word
from softassay.preparation.names import look_up
from softassay.preparation.stored_conditions import standing_records
from softassay.store import conditions
from softassay_models.data.card import Variable


@dataclass(frozen=True)
class LabTables:
    db: Connection
    plant: Plant
    batches: Sequence[StoredBatch]
    analytes: Sequence[Variable]

    @property
    def _headings(self) -> list[str]:
        return [heading(each.name, each.unit) for each in self.analytes]

    def _placed(self, batch: StoredBatch, stamps: Sequence[int], rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows behind their batch, time and age."""
        place = [
            pl.Series("batch", [batch.name] * len(stamps), pl.String),
            clock_times(stamps, self.plant, batch).alias("time"),
            pl.Series("time_h", list(map(batch.age_h, stamps)), pl.Float64),
        ]
        return pl.DataFrame([*place, *rows])

    def assays(self) -> pl.DataFrame:
        """Return a row for each sample, with the results that a model may use. Replicates are given as their mean."""
        parts, schema = [], dict.fromkeys([*self._headings, "accepted_h"], pl.Float64)
        for batch in self.batches:
            start, samples = batch.started_at or 0, dict[tuple[float, float], list[float | None]]()
            for assay in usable_ledger(self.db, batch.id, start, self.analytes).assays:
                accepted_h = None if math.isinf(assay.accepted_h) else assay.accepted_h
                row = samples.setdefault((assay.time_h, assay.accepted_h), [*[None] * len(self.analytes), accepted_h])
                row[assay.analyte] = assay.value
            stamps = [start + round(time_h * times.HOUR) for time_h, _ in samples]
            parts.append(self._placed(batch, stamps, pl.DataFrame(list(samples.values()), schema, orient="row")))
        return pl.concat(parts)

    def unused_assays(self) -> pl.DataFrame:
        """Return a row for each result that no model may use, with the reason. Corrected values are not among them."""
        parts, schema = [], {"analyte": pl.String, "value": pl.Float64, "unit": pl.String, "why": pl.String}
        for batch in self.batches:
            unused = [(each, why) for each in assays.list_assays(self.db, batch.id) if (why := _why_unused(each))]
            rows = pl.DataFrame(
                [(each.analyte, each.value, each.unit, why) for each, why in unused], schema, orient="row"
            )
            parts.append(self._placed(batch, [each.sampled_at for each, _ in unused], rows))
        return pl.concat(parts)

    def additions(self) -> pl.DataFrame:
        """Return a row for each addition that counts, with the broth's volume before it where that is known."""
        parts, schema = [], dict.fromkeys([VOLUME, BROTH_VOLUME, *self._headings], pl.Float64)
        for batch in self.batches:
            stored = additions.of_batch(self.db, batch.id)
            litres = volumes.broth_volumes(self.db, batch, stored)
            counting = [each for each in stored if each.id in litres]
            rows = [[each.volume, litres[each.id], *self._concentrations(each)] for each in counting]
            stamps = [each.time for each in counting]
            parts.append(self._placed(batch, stamps, pl.DataFrame(rows, schema, orient="row")))
        return pl.concat(parts)

    def _concentrations(self, addition: StoredAddition) -> list[float | None]:
        units, given = AnalyteUnits(self.db), [look_up(each.name, addition.concentrations) for each in self.analytes]
        return [
            units.require(analyte.name, own[1], analyte.unit)(own[0]) if own else None
            for analyte, own in zip(self.analytes, given, strict=True)
        ]

    def conditions(self) -> tuple[pl.DataFrame, list[Variable]]:
        """Return a row for each batch, and the columns. A condition that has several units has a column for each."""
        stored = conditions.of_batches(self.db, [batch.id for batch in self.batches])
        columns: dict[Variable, list[float | str | None]] = {}
        for row, batch in enumerate(self.batches):
            for record in standing_records(stored[batch.id]):
                columns.setdefault(Variable(record.name, record.unit), [None] * len(self.batches))[row] = record.value
        table = [pl.Series("batch", [batch.name for batch in self.batches])]
        for variable, cells in columns.items():
            name = heading(variable.name, variable.unit)
            if any(isinstance(cell, str) for cell in cells):
                table.append(pl.Series(name, [None if cell is None else as_word(cell) for cell in cells], pl.String))
            else:
                table.append(pl.Series(name, cells, pl.Float64))
        return pl.DataFrame(table), list(columns)


def _why_unused(assay: assays.StoredAssay) -> str | None:
    if assay.status == "replaced":
        return None
    if assay.status == "void":
        return f"void: {assay.void_reason}" if assay.void_reason else "void"
    if assay.status == "undecided":
        return "its replicates disagree"
    if assay.bound:
        return f"a bound: the result is {'below' if assay.bound == '<' else 'above'} this value"
    return "held for review" if assay.held else None
