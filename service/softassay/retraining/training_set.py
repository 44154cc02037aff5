"""A stored batch as the arrays that training takes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from softassay.batches.frames import batch_frames
from softassay.batches.queries import StoredBatch
from softassay.batches.spectra.reading import list_spectra
from softassay.common import times
from softassay.lab.ledgers import usable_ledger
from softassay.preparation.assembly import make_batch
from softassay.preparation.names import find_name
from softassay.preparation.stored_frames import model_inputs
from softassay.preparation.thinning import spectra_to_keep, thinned
from softassay.retraining.excluding import training_batches
from softassay.retraining.planning import Plan
from softassay.store.frames import Frames
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Ledger, condition_entries
from softassay_models.data.raw_inputs import raw_tags


def load_batch(db: Connection, plan: Plan, stored: StoredBatch) -> Batch:
    """The batch with the plan's inputs, analytes and conditions. Held assays and exclusions are left out."""
    source, start = batch_frames(db, stored), stored.started_at or 0
    names = source.layout.names
    tags = [
        replace(each, name=find_name(plan.plant_names.get(each.name, each.name), names) or each.name)
        for each in raw_tags(plan.inputs)
    ]
    nothing = Frames(np.empty(0, np.int64), np.empty((0, len(names))), np.empty((0, len(names)), np.uint8))
    frames = Frames.joined([nothing, *source.pages])
    ages: Floats = (frames.time - start) / times.HOUR
    values = model_inputs(frames, source.layout, tags)
    ledger = usable_ledger(db, stored.id, start, _as_the_plant_names(plan))
    usable = replace(ledger, conditions=condition_entries(plan.condition_values[stored.id]))
    recorded = make_batch(stored.name, ages, values, usable, len(plan.analytes), stored.recipe)
    if probe := plan.probe_names.get(stored.id):
        listed = list_spectra(db, stored, probe)
        recorded = replace(recorded, spectra=listed[spectra_to_keep(listed.time_h, recorded.assay_time_h)].read(db))
    if kept := training_batches([recorded], plan.inputs, plan.analytes, plan.conditions.conditions, plan.exclusions):
        return thinned(kept[0])
    return make_batch(
        stored.name, ages[:0], np.empty((0, len(plan.inputs))), Ledger(), len(plan.analytes), stored.recipe
    )


def _as_the_plant_names(plan: Plan) -> Sequence[Variable]:
    return [Variable(plan.plant_names[each.name], each.unit) for each in plan.analytes]
