"""Finding the assays in past batches that are most likely slips: a misplaced decimal point, a wrong unit, a sentinel.

One such value can spoil a whole model. Values are compared on the scale z = log(y + c), on which a slip is a step of
fixed size. The constant c is a small share of the analyte's usual height, so that noise near zero is no step.

An assay is suspect if it lies far outside its own batch's neighbouring assays. At the start and end of a batch, and
beside an addition, a real change may have no neighbour to bear it out. There it must also be unlike the other batches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, evenly
from softassay_models.data.batch import Batch
from softassay_models.data.card import SuspectAssay, Variable

# The analyte's usual height is this quantile of its distinct absolute values.
HEIGHT_QUANTILE = 0.85
# The constant c, as a share of that height.
NEAR_ZERO = 0.04
# An assay is suspect from this factor beyond its neighbours, or from more where the analyte jumps about anyway.
SLIP_FACTOR, JUMP_QUANTILE, JUMP_MARGIN = 3.0, 0.9, 3.0
# At the edge of a batch, it must also be this factor beyond the other batches at that age.
EDGE_FACTOR = 2.0
# Or it must be within this factor of ten times, or a tenth of, its one neighbour.
STEADY_FACTOR = 1.4
# A value of this many typical peaks is suspect whatever its neighbours are, as when a whole batch has another unit.
MAX_PEAKS = 30.0
# An analyte can be negative if this share of its distinct values is clearly so. Otherwise such a value is suspect.
SIGNED_SHARE, CLEARLY_NEGATIVE = 0.1, -0.2
MIN_ASSAYS = 6
MIN_OTHER_BATCHES, MAX_OTHER_BATCHES = 3, 50


@dataclass(frozen=True)
class _Series:
    """One analyte's assays in all batches, ordered by batch and then by age. Each array is (assays,)."""

    batch: Ints
    age_h: Floats
    value: Floats
    stretch: Ints
    """Numbers the stretches of a batch between its additions."""
    accepted: Bools

    @classmethod
    def of(cls, batches: Sequence[Batch], analyte: int) -> "_Series":
        parts, stretches = [], 0
        for number, batch in enumerate(batches):
            rows = np.flatnonzero(~np.isnan(batch.assays[:, analyte]))
            ages = batch.assay_time_h[rows]
            stretch = stretches + np.searchsorted(sorted(each.time_h for each in batch.additions), ages)
            stretches += len(batch.additions) + 1
            accepted = np.zeros(len(rows), bool) if batch.log_h is None else batch.log_h[rows, 2] < np.inf
            parts.append((np.full(len(rows), number), ages, batch.assays[rows, analyte], stretch, accepted))
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _typical_peak(values: Floats, batch: Ints) -> float:
    """Return the median of the batches' highest values, which one batch in another unit does not move."""
    return float(np.median([values[batch == each].max() for each in np.unique(batch)]))


def _usual_height(series: _Series) -> float:
    """Return a high value that slips hardly move. A substrate is mostly near zero, so its peak counts too."""
    height = np.quantile(np.unique(np.abs(series.value)), HEIGHT_QUANTILE, method="lower")
    peak = _typical_peak(series.value, series.batch)
    return float(np.clip(height, peak / 10, peak) if peak > 0 else height) or 1.0


def _log_scale(relative: Floats) -> Floats:
    return np.log(np.maximum(relative, 0) + NEAR_ZERO)


def _neighbours(z: Floats, stretch: Ints, offset: int) -> Floats:
    """Return the value `offset` places on in the same stretch, or NaN where there is none."""
    there = np.arange(len(z)) + offset
    inside = np.clip(there, 0, len(z) - 1)
    return np.where((there == inside) & (stretch[inside] == stretch), z[inside], np.nan)


def _beyond(z: Floats, before: Floats, after: Floats) -> Floats:
    """Return how far each z lies above both references (positive) or below both (negative). NaNs do not count."""
    return np.nan_to_num(z - np.clip(z, np.fmin(before, after), np.fmax(before, after)))


def _other_batches(series: _Series, kept: Ints, row: int) -> list[Ints]:
    """Return the rows among `kept` of each batch but that of `row`."""
    batch = series.batch[kept]
    return [
        rows
        for rows in np.split(kept, 1 + np.flatnonzero(np.diff(batch)))
        if series.batch[rows[0]] != series.batch[row]
    ]


def _level_is_unusual(series: _Series, z: Floats, kept: Ints, row: int, sign: float) -> bool:
    """Say whether an assay is well above (sign 1) or below (sign -1) what the other batches had at about its age."""
    extremes = []
    for rows in _other_batches(series, kept, row):
        after = int(np.searchsorted(series.age_h[rows], series.age_h[row]))
        extremes.append((sign * z[rows[max(after - 1, 0) : after + 1]]).max())
    # A lone run is compared with itself. The quantile allows for other slips among many values.
    usual_extreme = np.quantile(extremes or sign * z[kept], 0.9, method="nearest")
    return bool(sign * z[row] > usual_extreme + np.log(EDGE_FACTOR))


def _is_misplaced_point(series: _Series, z: Floats, kept: Ints, row: int, neighbour: int) -> bool:
    """Say whether an assay is ten times or a tenth of its neighbour, at an age where the other batches are steady."""
    value, reference = series.value[[row, neighbour]]
    if min(value, reference) <= 0 or abs(abs(np.log10(value / reference)) - 1) > np.log10(STEADY_FACTOR):
        return False
    ages = series.age_h[[row, neighbour]]
    changes = [np.ptp(np.interp(ages, series.age_h[rows], z[rows])) for rows in _other_batches(series, kept, row)]
    return bool(changes and np.quantile(changes, 0.9, method="nearest") < np.log(EDGE_FACTOR))


def _steps(series: _Series, z: Floats, kept: Ints, threshold: float) -> Floats:
    """Return, for the assays `kept`, how far each is from its neighbours if that makes it suspect, and otherwise 0."""
    own, stretch = z[kept], series.stretch[kept]
    second_before, before, after, second_after = (_neighbours(own, stretch, offset) for offset in (-2, -1, 1, 2))
    steps = _beyond(own, before, after)
    at_edge, in_pair = np.isnan(before) | np.isnan(after), np.zeros(len(own), bool)
    # Two slips in a row hide each other, so each pair of assays is also compared with the neighbours of the pair.
    for partner, outside in ((before, (second_before, after)), (after, (before, second_after))):
        step, partner_step = _beyond(own, *outside), _beyond(partner, *outside)
        both_off = np.minimum(np.abs(step), np.sign(step) * partner_step) >= threshold
        hidden = both_off & (np.abs(steps) < threshold)
        steps, in_pair = np.where(hidden, step, steps), in_pair | hidden
    sizes = np.where((np.abs(steps) >= threshold) & ~series.accepted[kept], np.abs(steps), 0)
    for index in np.flatnonzero((sizes > 0) & (at_edge | in_pair)).tolist():
        row = int(kept[index])
        if _level_is_unusual(series, z, kept, row, float(np.sign(steps[index]))):
            continue
        neighbour = int(kept[index + 1 if np.isnan(before[index]) else index - 1])
        if in_pair[index] or not _is_misplaced_point(series, z, kept, row, neighbour):
            sizes[index] = 0
    # Beside a slip, an assay at the edge is just as far from its one neighbour, so it gives way.
    return np.where(at_edge, sizes / 2, sizes)


def _slips_on_a_slope(series: _Series, relative: Floats, kept: Ints) -> Ints:
    """Return the rows that would be like the other batches, as their neighbours are, if their decimal point moved.

    Where a curve is steep, such a slip still lies between its neighbours.
    """
    batch, age_h, value = series.batch[kept], series.age_h[kept], relative[kept]
    numbers = np.unique(batch)
    if len(numbers) <= MIN_OTHER_BATCHES:
        return kept[:0]
    curves = np.array(  # (batches, assays): each batch at the age of every assay of another
        [
            np.where(batch == number, np.nan, np.interp(age_h, age_h[batch == number], value[batch == number]))
            for number in numbers[evenly(len(numbers), MAX_OTHER_BATCHES)]
        ]
    )
    low, high = _log_scale(np.nanmin(curves, axis=0)), _log_scale(np.nanmax(curves, axis=0))

    def departure(values: Floats) -> Floats:
        return np.abs(_beyond(_log_scale(values), low, high))

    own, tolerance = departure(value), np.log(STEADY_FACTOR)
    moved = np.minimum(departure(10 * value), departure(value / 10))
    of_neighbours = np.maximum(*(_neighbours(own, series.stretch[kept], offset) for offset in (-1, 1)))
    slips: Ints = kept[(own > np.log(SLIP_FACTOR)) & (moved < tolerance) & (of_neighbours < tolerance)]
    return slips


def _suspects(series: _Series) -> Bools:
    if len(series.value) < MIN_ASSAYS or not series.value.any():
        return np.zeros(len(series.value), bool)
    relative, size = series.value / _usual_height(series), np.abs(series.value)
    suspect = size > MAX_PEAKS * (_typical_peak(size, series.batch) or size.max())
    if np.mean(np.unique(relative[~suspect]) < CLEARLY_NEGATIVE) >= SIGNED_SHARE:
        return suspect & ~series.accepted  # Factors mean nothing for an analyte that passes through zero.
    suspect = (suspect | (relative < CLEARLY_NEGATIVE)) & ~series.accepted

    z, kept = _log_scale(relative), np.flatnonzero(~suspect)
    jumps = _beyond(z[kept], *(_neighbours(z[kept], series.batch[kept], offset) for offset in (-1, 1)))
    threshold = max(np.log(SLIP_FACTOR), JUMP_MARGIN * np.quantile(np.abs(jumps), JUMP_QUANTILE, method="lower") / 2)
    # A slip makes its sound neighbours look odd too, so each round takes only the worst assay of its surroundings.
    while (sizes := _steps(series, z, kept, threshold)).any():
        nearby = [_neighbours(sizes, series.stretch[kept], offset) for offset in (-2, -1, 1, 2)]
        worst = (sizes > 0) & ~(np.fmax.reduce(nearby) > sizes)
        suspect[kept[worst]] = True
        kept = kept[~worst]
    suspect[_slips_on_a_slope(series, relative, kept)] = True
    return suspect & ~series.accepted


def find_suspect_assays(batches: Sequence[Batch], analytes: Sequence[Variable]) -> list[SuspectAssay]:
    """Return the assays that should not be learnt from. One that a person has accepted is never among them."""
    found = []
    for index, analyte in enumerate(analytes):
        series = _Series.of(batches, index)
        found += [
            SuspectAssay(
                batches[series.batch[row]].name, float(series.age_h[row]), analyte.name, series.value[row].item()
            )
            for row in np.flatnonzero(_suspects(series))
        ]
    return found


def without_assays(batch: Batch, analytes: Sequence[Variable], suspects: Sequence[SuspectAssay]) -> Batch:
    """Return the batch with those of the suspect assays that are its own marked as not measured."""
    assays, names = batch.assays.copy(), [analyte.name for analyte in analytes]
    for suspect in suspects:
        if suspect.batch == batch.name:
            column = assays[:, names.index(suspect.analyte)]
            column[(batch.assay_time_h == suspect.time_h) & (column == suspect.value)] = np.nan
    return replace(batch, assays=assays)
