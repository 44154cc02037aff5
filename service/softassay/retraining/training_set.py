"""A stored batch as the arrays that training takes."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from softassay.batches.frames import batch_frames
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.units import linear
from softassay.lab.assays import queries as assays
from softassay.lab.ledgers import ledger_of
from softassay.retraining.planning import Plan
from softassay.store.frames import Frames
from softassay_models.analysis.influence import coarse
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable

# Features are in hours, so more frames than this teach a model nothing more.
MAX_FRAMES = 4000


def load_batch(db: Connection, plan: Plan, stored: StoredBatch) -> Batch:
    source, start = batch_frames(db, stored), stored.started_at or 0
    names = [name.casefold() for name in source.layout.names]
    bound = (plan.plant_names.get(each.name, each.name).casefold() for each in plan.inputs)
    columns = [
        names.index(name if name in names else each.name.casefold())
        for name, each in zip(bound, plan.inputs, strict=True)
    ]
    scale, offset = np.array(
        [linear(source.layout.slots[c].unit, each.unit) for c, each in zip(columns, plan.inputs, strict=True)]
    ).T
    nothing = Frames(np.empty(0, np.int64), np.empty((0, len(names))), np.empty((0, len(names)), np.uint8))
    frames = Frames.joined([nothing, *source.pages])
    ages: Floats = (frames.time - start) / times.HOUR
    values = frames.values[:, columns] * scale + offset
    if len(ages) > MAX_FRAMES:
        ages, values = coarse(Batch("", ages, values, np.empty(0), np.empty(0)), MAX_FRAMES)
    ledger = ledger_of(db, stored.id, start, _as_the_plant_names(plan))
    held = {row.id for row in assays.list_assays(db, stored.id, held=True)}
    results = [assay for assay in ledger.assays if assay.key not in held]
    sampled_h = np.unique([assay.time_h for assay in results])
    table = np.full((len(sampled_h), len(plan.analytes)), np.nan)
    for assay in results:
        table[np.searchsorted(sampled_h, assay.time_h), assay.analyte] = assay.value
    return Batch(stored.name, ages, values, sampled_h, table, stored.recipe, additions=ledger.additions)


def _as_the_plant_names(plan: Plan) -> Sequence[Variable]:
    return [Variable(plan.plant_names[each.name], each.unit) for each in plan.analytes]
