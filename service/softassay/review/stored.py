"""The stored batches of a training order, read for a review."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common.errors import TooLarge
from softassay.config.plant import Plant
from softassay.lab.assays import queries as assays
from softassay.lab.units import AnalyteUnits
from softassay.preparation.assembly import Analytes, AssayRecord
from softassay.preparation.replicates import Replicate
from softassay.retraining.order import Order
from softassay.retraining.planning import Plan, make_plan
from softassay.retraining.training_set import load_batch
from softassay.review.lab_results import before_arrays
from softassay_models.data.batch import Batch
from softassay_models.review.result import Earlier

MAX_BATCHES = 500


@dataclass(frozen=True)
class StoredData:
    plan: Plan
    batches: list[Batch]
    recorded: list[Batch]
    """The batches before the plan's exclusions."""
    earlier: Earlier


def read_stored(db: Connection, plant: Plant, order: Order) -> StoredData:
    plan = make_plan(db, plant, order)
    if len(plan.chosen) > MAX_BATCHES:
        raise TooLarge(f"a review takes at most {MAX_BATCHES} batches, not {len(plan.chosen)}; choose fewer")
    # Batches that were imported without times all have one start. They then follow their names, B2 before B10.
    chosen = sorted(plan.chosen, key=lambda batch: (batch.started_at or 0, len(batch.name), batch.name))
    batches = [load_batch(db, plan, each) for each in chosen]
    with_exclusions = {each.batch for each in plan.exclusions}
    recorded = [
        load_batch(db, replace(plan, exclusions=()), stored) if stored.name in with_exclusions else batch
        for stored, batch in zip(chosen, batches, strict=True)
    ]
    records = {batch.name: _current_results(db, plan, batch) for batch in plan.chosen}
    earlier = before_arrays(records, Analytes(plan.analytes, {}), plan.left_out, assays.held_ids(db))
    return StoredData(plan, batches, recorded, earlier)


def _current_results(db: Connection, plan: Plan, batch: StoredBatch) -> list[AssayRecord]:
    """Return the batch's results that are neither voided nor replaced, in the model's names and units."""
    units, analytes = AnalyteUnits(db), {plan.plant_names[each.name]: each for each in plan.analytes}
    records = []
    for row in assays.list_assays(db, batch.id):
        if row.status in assays.CURRENT and (analyte := analytes.get(row.analyte)):
            convert = units.require(row.analyte, row.unit, analyte.unit)
            replicates = [Replicate(convert(value), analyte.unit, flag) for value, flag in row.replicates]
            age_h = batch.age_h(row.sampled_at)
            records.append(AssayRecord(time_h=age_h, analyte=analyte.name, replicates=replicates, key=row.id))
    return records
