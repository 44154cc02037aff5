"""Faults in the readings of one batch: gaps, and tags that are dead, impossible or constant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.data.card import Variable
from softassay_models.data.wording import ShownTag
from softassay_models.features.absences import last_seen_h
from softassay_models.features.continuous import ever_rising
from softassay_models.features.screening import Screen
from softassay_models.review.findings import Finding, between, hours, runs

# A tag can be called constant once it has kept one value for this share of a batch's length, and this many readings.
CONSTANT_SHARE, CONSTANT_READINGS = 0.05, 6
# A pump that is off reads zero, and its totaliser rests. That is reported only from this share of the length.
RESTING_SHARE = 0.25
# A constant stretch is usual if over USUAL_SHARE of the other batches have one for OVERLAP_SHARE of its ages.
USUAL_SHARE, OVERLAP_SHARE = 0.2, 0.25


def gaps(batch: Batch, screen: Screen) -> Iterator[Finding]:
    """Find a late first frame, and the waits between frames that a model takes for gaps."""
    if (first_h := float(batch.time_h[0])) > screen.start_h:
        text = f"There are no readings before {hours(first_h)}"
        yield Finding(kind="gap", batch=batch.name, from_h=0, to_h=first_h, text=text)
    for frame in np.flatnonzero(np.diff(batch.time_h) > screen.gap_h):
        from_h, to_h = batch.time_h[frame : frame + 2].tolist()
        text = f"There are no readings {between(from_h, to_h)}"
        yield Finding(kind="gap", batch=batch.name, from_h=from_h, to_h=to_h, text=text)


def dead_tags(batch: Batch, lacking: Bools, inputs: Sequence[Variable], screen: Screen) -> Iterator[Finding]:
    """Find the long stretches of `lacking` (frames, tags) in which the other batches have values.

    Tags that fail together share one finding.
    """
    age, unusual = batch.time_h, lacking
    if screen.absences:
        usual = screen.absences.excused(age[:, None], screen.curves.nearest(age), last_seen_h(batch))
        unusual = lacking & (~usual | lacking.all(axis=0))
    tags_by_stretch = defaultdict(list)
    for variable, own_lacking, own_unusual in zip(inputs, lacking.T, unusual.T, strict=True):
        for first, last in runs(own_lacking).tolist():
            if age[last] - age[first] > screen.gap_h and own_unusual[first : last + 1].mean() > 0.5:
                tags_by_stretch[first, last].append(variable.name)
    for (first, last), tags in tags_by_stretch.items():
        from_h, to_h = age[[first, last]].tolist()
        when = "in the whole batch" if last - first + 1 == len(age) else between(from_h, to_h)
        text = f"{', '.join(tags)} {'has' if len(tags) == 1 else 'have'} no value {when}"
        yield Finding(kind="dead", batch=batch.name, tags=tuple(tags), from_h=from_h, to_h=to_h, text=text)


def impossible_readings(given: Batch, dropped: Bools, inputs: Sequence[Variable]) -> Iterator[Finding]:
    """Describe the readings that training drops as impossible. `dropped` is (frames, tags)."""
    for tag in np.flatnonzero(dropped.any(axis=0)).tolist():
        frames, variable = np.flatnonzero(dropped[:, tag]), inputs[tag]
        from_h, to_h = given.time_h[frames[[0, -1]]].tolist()
        example = ShownTag(variable.name, variable.unit).amount(given.values[frames[0], tag])
        what = "an impossible reading," if len(frames) == 1 else f"{len(frames)} impossible readings, such as"
        text = f"{variable.name} has {what} {example}, {between(from_h, to_h)}, which training leaves out"
        yield Finding(kind="impossible", batch=given.name, tags=(variable.name,), from_h=from_h, to_h=to_h, text=text)


def _flat_stretches(batch: Batch, tag: int, shortest_h: float) -> Floats:
    """Return (stretches, 4): the first and last age, the value and the count of each long run of equal readings."""
    present = ~np.isnan(batch.values[:, tag])
    age, values = batch.time_h[present], batch.values[present, tag]
    first, last = (runs(np.diff(values) == 0) + np.array([0, 1])).T
    stretches = np.column_stack([age[first], age[last], values[first], last - first + 1])
    long_ones: Floats = stretches[age[last] - age[first] >= shortest_h]
    return long_ones


def constant_tags(batches: Sequence[Batch], inputs: Sequence[Variable]) -> Iterator[Finding]:
    """Find where a tag keeps exactly one value, at ages at which it moves in the other batches."""
    length_h, only_rises = usual_length_h(batches), ever_rising(batches)
    shortest_h, ends_h = CONSTANT_SHARE * length_h, np.array([batch.time_h[-1] for batch in batches])
    for tag, variable in enumerate(inputs):
        by_batch = [_flat_stretches(batch, tag, OVERLAP_SHARE * shortest_h) for batch in batches]
        stretches, owners = np.vstack(by_batch), np.repeat(np.arange(len(batches)), list(map(len, by_batch)))
        has_tag = np.array([not np.isnan(batch.values[:, tag]).all() for batch in batches])
        for (from_h, to_h, value, readings), owner in zip(stretches.tolist(), owners.tolist(), strict=True):
            can_rest = value == 0 or variable.totaliser or only_rises[tag]
            if to_h - from_h < (RESTING_SHARE * length_h if can_rest else shortest_h) or readings < CONSTANT_READINGS:
                continue
            overlaps_h = np.minimum(stretches[:, 1], to_h) - np.maximum(stretches[:, 0], from_h)
            shared_h = np.minimum(ends_h, to_h) - from_h
            is_peer = has_tag & (shared_h >= shortest_h / 2) & (np.arange(len(batches)) != owner)
            also_flat = np.zeros(len(batches), bool)
            also_flat[owners[overlaps_h >= OVERLAP_SHARE * shared_h[owners]]] = True
            # Without another batch at these ages, a tag that often rests, such as a set point, is not reported.
            is_usual = also_flat[is_peer].mean() > USUAL_SHARE if is_peer.any() else len(stretches) > 2
            if not is_usual:
                amount = ShownTag(variable.name, variable.unit).amount(value)
                text = f"{variable.name} stays at exactly {amount} {between(from_h, to_h)}"
                name = batches[owner].name
                yield Finding(kind="constant", batch=name, tags=(variable.name,), from_h=from_h, to_h=to_h, text=text)
