"""The plant's calculated tags in a stored batch.

They are not stored but derived when they are read, so they follow every correction of the batch's start, conditions or
frames, and every change of a formula. The last few results are kept, and a running batch's are only extended.
"""

import threading
from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection

from softassay.batches.frames import BatchFrames, batch_frames, without_probes
from softassay.batches.queries import StoredBatch
from softassay.common.times import HOUR
from softassay.config.plant import Plant
from softassay.formulas.catalog import Formulas
from softassay.formulas.inputs import Calculation
from softassay.formulas.program import UNCERTAIN, Calculated
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.stored_conditions import standing_records
from softassay.preparation.stored_frames import totals_to_count
from softassay.preparation.totalisers import BatchTotals
from softassay.store import conditions, molar_masses
from softassay.store.frames import Frames, Layout, LayoutTag, count_frames, last_layout
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.card import Variable
from softassay_models.data.conditions import Conditions
from softassay_models.data.estimates import Quality
from softassay_models.data.raw_inputs import formula_conditions, raw_tags

MAX_KEPT_BYTES, MAX_KEPT_BATCHES = 64_000_000, 256


@dataclass(frozen=True)
class CalculatedTags:
    """The calculated tags at each frame of a batch, and the state after the last one."""

    variables: Sequence[Variable]
    calculation: Calculation
    time: Ints
    results: Calculated
    state: Floats
    totals: BatchTotals

    @property
    def size_in_bytes(self) -> int:
        return self.time.nbytes + self.results.values.nbytes + self.results.codes.nbytes

    def described(self) -> dict[str, dict[str, str | None]]:
        """Return by name each one's formula and, if it has no value at the last frame, the cause."""
        causes = [self.calculation.program.cause(code) if code > UNCERTAIN else None for code in self.results.codes[-1]]
        return {
            each.name: {"formula": each.formula.text, "problem": cause}
            for each, cause in zip(self.variables, causes, strict=True)
            if each.formula
        }


_kept: dict[Hashable, CalculatedTags] = {}
"""The one that was used longest ago comes first."""
_lock = threading.Lock()


def _keep(key: Hashable, tags: CalculatedTags) -> None:
    with _lock:
        _kept.pop(key, None)
        _kept[key] = tags
        while len(_kept) > MAX_KEPT_BATCHES or sum(each.size_in_bytes for each in _kept.values()) > MAX_KEPT_BYTES:
            del _kept[next(iter(_kept))]


def conditions_for(db: Connection, batch: StoredBatch, inputs: Sequence[Variable]) -> Conditions:
    """Return the batch's conditions that some formulas read, as they stand and in the formulas' units."""
    binding = ConditionBinding(formula_conditions(inputs), (), molar_masses.recorded(db))
    return binding.values(standing_records(conditions.of_batch(db, batch.id)), skip_unfit=True)


def calculated_tags(db: Connection, plant: Plant, batch: StoredBatch) -> CalculatedTags | None:
    """Calculate those of the plant's formulas for which the batch has the tags. Return None if there are none."""
    if not plant.formulas or (start := batch.started_at) is None:
        return None
    layout = without_probes(last_layout(db, batch.vessel_id, batch.last))
    if not (variables := tuple(Formulas.of_tags(plant, layout.tags).available())):
        return None
    calculation, tags = Calculation(variables, formula_conditions(variables)), raw_tags(variables)
    numbers = calculation.numbers(conditions_for(db, batch, variables))
    columns = np.array([layout.names.index(tag.name) for tag in tags], np.intp)

    key = batch.id, batch.vessel_id, start, layout.id, variables, numbers.tobytes()
    known = _kept.get(key)
    # A backlog adds frames among the old ones. Retention, a corrected end and setting aside take some away.
    if known is None or len(known.time) != count_frames(
        db, batch.vessel_id, start - 1, min(int(known.time[-1]), batch.last)
    ):
        empty = Calculated(np.empty((0, len(variables))), np.empty((0, len(variables)), np.int16))
        totals = totals_to_count(tags, columns, layout)
        known = CalculatedTags(
            variables, calculation, np.empty(0, np.int64), empty, calculation.program.start()[0], totals
        )

    state, totals = known.state.copy(), deepcopy(known.totals)
    parts = [(known.time, *known.results)]
    for page in batch_frames(db, batch, int(known.time[-1]) if len(known.time) else None).pages:
        values = totals.count(page.values[:, columns])
        uncertain = totals.with_uncertain(page.statuses[:, columns] == Quality.UNCERTAIN)
        found = calculation.advance_one(state, (page.time - start) / HOUR, values, uncertain, numbers)
        parts.append((page.time, found.values, found.codes))
    if len(parts) > 1:
        time, values, codes = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        known = replace(known, time=time, results=Calculated(values, codes), state=state, totals=totals)
    if not len(known.time):
        return None
    _keep(key, known)
    return known


def with_calculated_tags(db: Connection, plant: Plant, batch: StoredBatch, source: BatchFrames) -> BatchFrames:
    """Add the calculated tags to what `batch_frames` gave. Each replaces a stored tag of its name."""
    if (found := calculated_tags(db, plant, batch)) is None:
        return source
    added = [LayoutTag(each.name, each.unit, "level") for each in found.variables]
    kept = [column for column, name in enumerate(source.layout.names) if name not in found.calculation.names]

    def extended(page: Frames) -> Frames:
        rows = np.searchsorted(found.time, page.time)
        own = Calculated(found.results.values[rows], found.results.codes[rows])
        values, statuses = page.values[:, kept], page.statuses[:, kept]
        return Frames(page.time, np.hstack([values, own.values]), np.hstack([statuses, own.statuses]))

    return BatchFrames(Layout((*(source.layout.tags[column] for column in kept), *added)), map(extended, source.pages))
