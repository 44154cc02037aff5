"""A batch's assays, additions and conditions as the CSV files that `softassay predict` takes.

Each row has the ages at which it took effect and lost it, so that `predict` gives the stored estimates.
"""

import math
from collections.abc import Iterable

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common.exports import csv_lines
from softassay.config.plant import Plant
from softassay.lab.additions import queries as additions
from softassay.lab.assays import queries as assays
from softassay.lab.ledgers import addition_records, ledger_of
from softassay.preparation.assembly import Analytes
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.conditions import ConditionRecord
from softassay.preparation.names import find_name
from softassay.preparation.stored_conditions import NOT_YET_H, record_history, standing_records
from softassay.store import conditions
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Entry


def exported_analytes(db: Connection, plant: Plant, batches: Iterable[StoredBatch]) -> list[Variable]:
    """Return the plant's analytes, and then any other that the batches have, in the unit that it was stored with."""
    units = {name: analyte.unit for name, analyte in plant.analytes.items()}
    for batch in batches:
        stored = [(assay.analyte, assay.unit) for assay in assays.list_assays(db, batch.id, "valid")]
        for each in additions.of_batch(db, batch.id):
            stored += [(name, unit) for name, (_, unit) in each.concentrations.items() if each.status == "valid"]
        units |= {name: unit for name, unit in stored if not find_name(name, units)}
    return [Variable(name, unit) for name, unit in units.items()]


def _analytes_and_headings(db: Connection, plant: Plant, batch: StoredBatch) -> tuple[list[Variable], list[str]]:
    analytes = exported_analytes(db, plant, [batch])
    return analytes, [f"{analyte.name} [{analyte.unit}]" for analyte in analytes]


def _optional_age(age_h: float) -> float | None:
    return None if age_h == math.inf else max(age_h, 0)


def _ages(entry: Entry) -> list[float | None]:
    """Return the cells for time_h, known_h and withdrawn_h. An empty known_h would mean "after the lab delay"."""
    return [entry.time_h, min(max(entry.known_h, 0), NOT_YET_H), _optional_age(entry.withdrawn_h)]


def assays_csv(db: Connection, plant: Plant, batch: StoredBatch) -> str:
    analytes, headings = _analytes_and_headings(db, plant, batch)
    ledger = ledger_of(db, batch.id, batch.started_at or 0, analytes, with_history=True)
    rows: list[list[object]] = [["batch", "time_h", "known_h", "withdrawn_h", "accepted_h", *headings]]
    for assay in ledger.assays:
        values = [assay.value if column == assay.analyte else None for column in range(len(headings))]
        rows.append([batch.name, *_ages(assay), _optional_age(assay.accepted_h), *values])
    return csv_lines(rows)


def additions_csv(db: Connection, plant: Plant, batch: StoredBatch) -> str:
    analytes, headings = _analytes_and_headings(db, plant, batch)
    as_columns = Analytes(analytes, molar_masses={})
    rows = (
        [batch.name, *_ages(each), each.volume, each.broth_volume, *as_columns.addition(each).concentrations]
        for each in addition_records(db, batch.id, batch.started_at or 0, analytes, with_history=True)
    )
    return csv_lines([["batch", "time_h", "known_h", "withdrawn_h", "volume", "broth_volume", *headings], *rows])


def conditions_csv(db: Connection, batch: StoredBatch, binding: ConditionBinding | None = None) -> str:
    """Return a row for each value that has counted. With a binding, they are a model's, in its names and units."""
    rows = conditions.of_batch(db, batch.id)
    has_estimates = batch.vessel is not None and batch.started_at is not None
    records = record_history(rows, batch.started_at or 0) if has_estimates else standing_records(rows)
    if binding:
        records = [
            ConditionRecord(each.name, each.value, binding.units.get(each.name), each.known_h, each.withdrawn_h)
            for each in binding.entries(records)
        ]
    lines: list[list[object]] = [["batch", "name", "value", "unit", "known_h", "withdrawn_h"]]
    for record in records:
        ages = (None if math.isinf(age_h) else age_h for age_h in (record.known_h, record.withdrawn_h))
        lines.append([batch.name, record.name, record.value, record.unit, *ages])
    return csv_lines(lines)
