"""Learns which gaps between frames, and which missing values, are part of how a plant logs its data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from softassay_models.data.arrays import Bools, Floats, Ints, forward_fill
from softassay_models.data.batch import Batch
from softassay_models.data.curves import POINTS, AgeCurves

# A wait in training was an outage if it is this many times what three quarters of the batches keep to.
# A weekend is a little over four nights long.
OUTAGE_FACTOR = 5.0
# A new batch may wait this many times as long as the training batches did.
WAIT_FACTOR = 1.5
# A tag is usually missing at an age if over a quarter of the batches lack it within this many points of the age grid.
MISSING_SLACK = 7


def _longest_usual(longest_h: Sequence[float]) -> float:
    """Return the longest wait that is no fault, given the longest wait of each batch."""
    waits = np.array(longest_h)
    reference = np.quantile(waits, 0.75, method="lower")
    return WAIT_FACTOR * float(waits[waits <= OUTAGE_FACTOR * reference].max())


def _longest_usual_within(waits_h: Sequence[Floats]) -> float:
    """Do the same, given all the waits of each batch. The quarters of a single run stand in for batches."""
    parts = waits_h if len(waits_h) > 1 else np.array_split(waits_h[0], 4)
    return _longest_usual([part.max(initial=0) for part in parts])


def usual_gap_h(batches: Sequence[Batch]) -> float:
    """Return the longest time between two frames that is no fault."""
    return _longest_usual_within([np.diff(batch.time_h) for batch in batches])


def usual_start_h(batches: Sequence[Batch]) -> float:
    """Return the highest age of a first frame that is no fault."""
    return _longest_usual([batch.time_h[0] for batch in batches])


def last_seen_h(batch: Batch) -> Floats:
    """Return (frames, tags): the age of each tag's latest value, and NaN until it has had one."""
    never = np.full((1, batch.values.shape[1]), np.nan)
    ages = np.broadcast_to(batch.time_h[:, None], batch.values.shape)
    seen_h: Floats = forward_fill(ages[None], ~np.isnan(batch.values)[None], never)[0]
    return seen_h


def _last_seen_or_excluded_h(batch: Batch) -> Floats:
    """Return `last_seen_h` as if each excluded reading were there, so that its loss is not learnt as a usual one."""
    if batch.excluded is None:
        return last_seen_h(batch)
    return last_seen_h(replace(batch, values=np.where(batch.excluded, 0, batch.values)))


@dataclass(frozen=True)
class Absences:
    """When it is no fault that a tag has no value, because the training batches had none either."""

    hold_h: Floats
    """(tags,): a tag that is logged less often than the others keeps its last value for this long."""
    first_h: Floats
    """(tags,): a tag may lack its first value until this age."""
    by_age: Bools
    """(POINTS, tags): true at the ages at which a tag is usually missing."""

    @classmethod
    def fit(cls, batches: Sequence[Batch], curves: AgeCurves, continuous: bool) -> "Absences | None":
        """Learn from past batches. Returns None if no absence is usual."""
        if not any(np.isnan(batch.values).any() for batch in batches):
            return None
        waits, unseen_until = [], []
        for batch in batches:
            age, seen_h = batch.time_h[:, None], _last_seen_or_excluded_h(batch)
            # A tag that does not come back has failed or was switched off, so that is no wait.
            waits.append(np.where(seen_h < last_seen_h(batch)[-1], age - seen_h, 0))
            unseen_until.append(np.where(np.isnan(seen_h), age, 0).max(axis=0))
        tags = range(batches[0].values.shape[1])
        hold_h = np.array([_longest_usual_within([each[:, tag] for each in waits]) for tag in tags])
        first_h = np.array([_longest_usual([each[tag] for each in unseen_until]) for tag in tags])
        by_age = np.zeros((POINTS, len(tags)), bool)
        if len(batches) > 1 and not continuous:
            by_age = _usually_missing(batches, curves, hold_h)
        return cls(hold_h, first_h, by_age) if hold_h.any() or first_h.any() or by_age.any() else None

    def excused(self, ages: Floats, points: Ints, seen_h: Floats) -> Bools:
        """Return (..., tags): where it is no fault if a tag has no value.

        `ages` is (..., 1), `points` (...) are their points on the age grid, and `seen_h` is as `last_seen_h` gives it.
        """
        not_begun = np.isnan(seen_h) & (ages <= self.first_h) & (self.first_h > 0)
        excused: Bools = (ages - seen_h <= self.hold_h) | not_begun | self.by_age[points]
        return excused

    def held_values(self, batch: Batch) -> Floats:
        """Return the batch's values, with each carried on for its tag's `hold_h`."""
        never = np.full((1, batch.values.shape[1]), np.nan)
        last = forward_fill(batch.values[None], ~np.isnan(batch.values)[None], never)[0]
        return np.where(batch.time_h[:, None] - last_seen_h(batch) <= self.hold_h, last, np.nan)


def _usually_missing(batches: Sequence[Batch], curves: AgeCurves, hold_h: Floats) -> Bools:
    """Return (POINTS, tags): where a tag was missing near an age in two or more, and over a quarter, of the batches."""
    lacking, reached = np.zeros((POINTS, len(hold_h))), np.zeros((POINTS, 1))
    for batch in batches:
        points, missing = curves.nearest(batch.time_h), np.zeros(lacking.shape, bool)
        frames, tags = np.nonzero(~(batch.time_h[:, None] - _last_seen_or_excluded_h(batch) <= hold_h))
        missing[points[frames], tags] = True
        lacking += scipy.ndimage.maximum_filter1d(missing, 2 * MISSING_SLACK + 1, axis=0)
        reached[: points[-1] + 1] += 1
    usual: Bools = lacking > np.maximum(reached / 4, 1)
    return usual
