"""A stored batch as the arrays that training takes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from softassay.batches.frames import batch_frames
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.lab.assays import queries as assays
from softassay.lab.ledgers import ledger_of
from softassay.preparation.assembly import make_batch
from softassay.preparation.names import find_name
from softassay.preparation.stored_frames import model_inputs
from softassay.retraining.planning import Plan
from softassay.store.frames import Frames
from softassay_models.analysis.excluding import apply_exclusions
from softassay_models.analysis.influence import coarse
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Ledger, condition_entries
from softassay_models.features.impossible import without_sentinels

# Features are in hours, so more frames than this teach a model nothing more.
MAX_FRAMES = 4000


def load_batch(db: Connection, plan: Plan, stored: StoredBatch) -> Batch:
    """The batch with the plan's inputs, analytes and conditions. Held assays and exclusions are left out."""
    source, start = batch_frames(db, stored), stored.started_at or 0
    names = source.layout.names
    tags = [
        replace(each, name=find_name(plan.plant_names.get(each.name, each.name), names) or each.name)
        for each in plan.inputs
    ]
    nothing = Frames(np.empty(0, np.int64), np.empty((0, len(names))), np.empty((0, len(names)), np.uint8))
    frames = Frames.joined([nothing, *source.pages])
    ages: Floats = (frames.time - start) / times.HOUR
    values = model_inputs(frames, source.layout, tags)
    ledger = ledger_of(db, stored.id, start, _as_the_plant_names(plan))
    held = {row.id for row in assays.list_assays(db, stored.id, held=True)}
    # A batch has no use for an age before zero, but must still show that a person accepted an assay.
    results = [replace(each, accepted_h=max(each.accepted_h, 0)) for each in ledger.assays if each.key not in held]
    usable = replace(ledger, assays=results, conditions=condition_entries(plan.condition_values[stored.id]))
    recorded = make_batch(stored.name, ages, values, usable, len(plan.analytes), stored.recipe)
    if kept := apply_exclusions([recorded], plan.inputs, plan.analytes, plan.exclusions):
        return _thinned(kept[0])
    return make_batch(stored.name, ages[:0], values[:0], Ledger(), len(plan.analytes), stored.recipe)


def _thinned(batch: Batch) -> Batch:
    """Return the batch with neighbouring frames averaged, so that it has at most MAX_FRAMES."""
    if len(batch.time_h) <= MAX_FRAMES:
        return batch
    # In a mean, training could no longer recognise a sentinel.
    ages, values = coarse(replace(batch, values=without_sentinels(batch.values)), MAX_FRAMES)
    excluded = None
    if batch.excluded is not None:
        excluded = np.isnan(values) & (coarse(replace(batch, values=batch.excluded * 1.0), MAX_FRAMES)[1] > 0)
    return replace(batch, time_h=ages, values=values, excluded=excluded)


def _as_the_plant_names(plan: Plan) -> Sequence[Variable]:
    return [Variable(plan.plant_names[each.name], each.unit) for each in plan.analytes]
