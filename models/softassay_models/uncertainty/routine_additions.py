"""How much of an entered addition a model has already learnt as part of the process.

A model that was trained on fed batches, without being told of the feeds, expects their effect by itself. To add an
entered feed to its estimate would count that feed twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.curves import AgeCurves
from softassay_models.data.ledger import INSTANT_H, Addition
from softassay_models.uncertainty.forecast import Forecaster

# A step in the age curve is an addition's own if their sizes are within this factor of each other.
SIZE_FACTOR = 2.0
# A step lasts at most this share of a batch. It is spread over the time between two samples of the training batches.
MAX_STEP_SHARE = 0.15
# The size of a step is known to within this share of it.
STEP_TOLERANCE = 0.1


@dataclass(frozen=True)
class Step:
    """A rise or fall of the age curve, apart from its trend."""

    start_h: float
    end_h: float
    size: float


@dataclass(frozen=True)
class Overlap:
    """What the model may have learnt of one addition, for one analyte.

    Amounts are on the scale of the estimate without additions, that is, before any dilution.
    """

    time_h: float
    jump: float
    """The change that the addition makes, by mass balance."""
    step: Step | None
    """The step that shows the addition in the age curve. Without one, the model may have learnt all of it or none."""
    settled_h: float
    """An assay after this age shows how much the model has learnt. An earlier one may precede the model's own step."""

    def learnt(self, age_h: Floats) -> Floats:
        """Return the amount (ages,) that the model is taken to hold already."""
        if self.step is None:
            return np.zeros(len(age_h))
        progress = np.interp(age_h, [self.step.start_h, self.step.end_h], [0, 1])
        return np.where(age_h >= self.time_h + INSTANT_H, progress * self.step.size, 0)

    def slack(self, age_h: Floats) -> Floats:
        """Return (2, ages): how far below and above the estimate the truth may be, because `learnt` is not certain."""
        if self.step is None:
            possible = np.outer([0, self.jump], np.ones(len(age_h)))
        else:
            size = self.step.size
            # No training assay shows where between two samples the model makes its step.
            least = np.where(age_h < self.step.end_h, 0, (1 - STEP_TOLERANCE) * size)
            possible = np.array(np.broadcast_arrays(least, (1 + STEP_TOLERANCE) * size, self.jump))
        errors = (self.learnt(age_h) - possible) * (age_h >= self.time_h + INSTANT_H)
        return np.array([errors.min(axis=0), errors.max(axis=0)])


@dataclass(frozen=True)
class Overlaps:
    """The overlaps of a batch's additions with one analyte's model. It is false if there are none."""

    each: Sequence[Overlap]

    def __bool__(self) -> bool:
        return bool(self.each)

    def before(self, time_h: float) -> "Overlaps":
        """Return the overlaps of the additions that were made before an age."""
        return Overlaps([overlap for overlap in self.each if overlap.time_h + INSTANT_H <= time_h])

    def learnt(self, age_h: Floats) -> Floats:
        """Return the amount (ages,) that is taken off the estimate, so that each addition counts once."""
        return sum((overlap.learnt(age_h) for overlap in self.each), np.zeros(len(age_h)))

    def slack(self, age_h: Floats, last_assay_h: float) -> Floats:
        """Return the slack (2, ages) of the additions that an assay at `last_assay_h` has not settled."""
        unsettled = [overlap for overlap in self.each if last_assay_h < overlap.settled_h]
        return sum((overlap.slack(age_h) for overlap in unsettled), np.zeros((2, len(age_h))))


def _step_near(curve: AgeCurves, time_h: float, jump: float, tolerance_h: float) -> Step | None:
    """Return the step of `curve` that is within `tolerance_h` of `time_h` and of about the size `jump`, if any."""
    rises = np.sign(jump) * np.diff(curve.mean[:, 0])  # From each point of the grid to the next.
    distance_h = np.abs(curve.grid[:-1] - time_h)
    near = np.flatnonzero(distance_h <= max(tolerance_h, curve.grid[1]))
    if not len(near):
        return None
    peak = near[np.argmax(rises[near])]
    usual = np.quantile(rises[distance_h <= max(MAX_STEP_SHARE * curve.end_h, tolerance_h)], 0.25)
    gentle = np.flatnonzero(rises <= (rises[peak] + usual) / 2)
    before, after = gentle[gentle < peak], gentle[gentle > peak]
    if not len(after):
        return None
    # The step includes one gentle rise on each side, because it starts and ends between two points of the grid.
    first, last = (before[-1] if len(before) else 0), after[0]
    trend = rises[[index for index in (first - 1, last + 1) if 0 <= index < len(rises)] or [last]].mean()
    if first == 0:
        # Nothing shows the trend before it. A lag phase is level and then falls, so only a real rise is a step here.
        trend = max(trend, 0.0)
    size = float(np.sum(rises[first : last + 1] - trend))
    if last - first > MAX_STEP_SHARE * len(rises) or not 1 / SIZE_FACTOR < size / abs(jump) < SIZE_FACTOR:
        return None
    return Step(float(curve.grid[first]), float(curve.grid[last + 1]), float(np.copysign(size, jump)))


def _was_told_in_training(curve: AgeCurves, past: Forecaster, time_h: float, jump: float) -> bool:
    """Return whether training took additions like this one out of the assays, so that the model holds none of them."""
    later_h = np.linspace(min(time_h, past.end_h), past.end_h, 20)
    taken_out = past.curves_at(later_h).mean(axis=0) - curve.at(later_h)[:, 0]
    return bool(taken_out.mean() / jump > 1 / SIZE_FACTOR)


def find_overlaps(
    additions: Sequence[Addition], analyte: int, curve: AgeCurves, past: Forecaster, negligible: float, gap_h: float
) -> Overlaps:
    """Compare a batch's additions with the age curve that one analyte's model has learnt.

    `past` holds the training assays as they were measured, and `curve` their mean without the additions that training
    was told of. Additions count in full as long as they change the analyte by less than `negligible` in all.
    """
    overlaps: list[Overlap] = []
    dilution, total = 1.0, 0.0
    for addition in sorted(additions, key=lambda addition: addition.time_h):
        time_h = addition.time_h
        dilution *= 1 - addition.share
        jump = addition.share * (addition.concentrations[analyte] - past.mean_at(time_h))
        total += abs(jump)
        if not jump or total <= negligible or _was_told_in_training(curve, past, time_h, jump):
            continue
        step = _step_near(curve, time_h, jump, gap_h)
        if step and any(other.step and other.step.start_h == step.start_h for other in overlaps):
            step = None  # An earlier addition accounts for it.
        settled_h = max(time_h + gap_h, step.end_h - gap_h if step else 0)
        overlaps.append(Overlap(time_h, jump / dilution, step, settled_h))
    return Overlaps(overlaps)
