"""Taking what people have excluded out of batches, before any method or baseline sees them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softassay_models.analysis.evaluation import with_samples
from softassay_models.data.arrays import Bools, Floats, part_of
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.exclusions import Exclusion
from softassay_models.features.impossible import without_sentinels

# A totaliser's gain over an excluded stretch is believed up to this many times its largest gain in as long a time.
MAX_GAIN_FACTOR = 3.0


def apply_exclusions(
    batches: Sequence[Batch], inputs: Sequence[Variable], analytes: Sequence[Variable], exclusions: Sequence[Exclusion]
) -> list[Batch]:
    """Return the batches without what is excluded. A batch of which no frame is left is not among them.

    Excluded readings are NaN, and `Batch.excluded` marks them. Additions stay, since they did change the broth.
    """
    by_batch: dict[str, list[Exclusion]] = {}
    for exclusion in exclusions:
        by_batch.setdefault(exclusion.batch, []).append(exclusion)
    kept = []
    for batch in batches:
        if batch.name not in by_batch or not len(batch.time_h):
            kept.append(batch)
            continue
        own = by_batch[batch.name]
        excluded = _excluded_readings(batch, inputs, own)
        blind = np.asarray(excluded.all(axis=1)) if inputs else _in_excluded_stretch(batch.time_h, own)
        rest = _without_assays(_without_spectra(batch, own), analytes, own, blind)
        rest = _without_readings(rest, inputs, excluded, blind)
        if len(rest.time_h):
            kept.append(rest)
    return kept


def bridged(batch: Batch, tags: Sequence[Variable], exclusions: Sequence[Exclusion]) -> Batch:
    """Return the batch with a straight line in place of each excluded stretch of readings."""
    excluded = _excluded_readings(batch, tags, exclusions)
    values = _sound_values(batch, tags, excluded)
    for column in np.flatnonzero(excluded.any(axis=0)).tolist():
        if tags[column].totaliser and excluded[0, column]:
            values[0, column] = 0
        if (known := ~np.isnan(without_sentinels(values[:, column]))).any():
            hole = excluded[:, column]
            values[hole, column] = np.interp(batch.time_h[hole], batch.time_h[known], values[known, column])
    return replace(batch, values=values, doubtful=None if batch.doubtful is None else batch.doubtful & ~excluded)


def _excluded_readings(batch: Batch, inputs: Sequence[Variable], exclusions: Sequence[Exclusion]) -> Bools:
    excluded = np.zeros(batch.values.shape, bool)
    for exclusion in exclusions:
        excluded |= np.outer(
            exclusion.covers(batch.time_h), np.array([exclusion.covers_tag(each.name) for each in inputs], bool)
        )
    return excluded


def _in_excluded_stretch(ages_h: Floats, exclusions: Sequence[Exclusion]) -> Bools:
    """Return at which ages all data is excluded."""
    stretches = [exclusion.covers(ages_h) for exclusion in exclusions if exclusion.name is None]
    covered: Bools = np.any([np.zeros(len(ages_h), bool), *stretches], axis=0)
    return covered


def _without_spectra(batch: Batch, exclusions: Sequence[Exclusion]) -> Batch:
    if (spectra := batch.spectra) is None:
        return batch
    return replace(batch, spectra=spectra[~_in_excluded_stretch(spectra.time_h, exclusions)])


def _without_assays(batch: Batch, analytes: Sequence[Variable], exclusions: Sequence[Exclusion], blind: Bools) -> Batch:
    """Drop the excluded assays, and those whose frame is `blind`, with no input left to estimate them from."""
    dropped = np.zeros(batch.assays.shape, bool)
    for exclusion in exclusions:
        columns = [exclusion.covers_analyte(each.name) for each in analytes]
        dropped |= np.outer(exclusion.covers(batch.assay_time_h), columns)
    frames = batch.frame_at(batch.assay_time_h)
    dropped[(frames >= 0) & blind[frames]] = True
    assays = np.where(dropped, np.nan, batch.assays)
    return with_samples(replace(batch, assays=assays), np.count_nonzero(~np.isnan(assays), axis=1) > 0)


def _sound_values(batch: Batch, inputs: Sequence[Variable], excluded: Bools) -> Floats:
    """Return the values with NaN for the excluded ones, and without what those have added to the totalisers."""
    values = np.where(excluded, np.nan, batch.values)
    for column, variable in enumerate(inputs):
        if variable.totaliser and excluded[:, column].any():
            values[:, column] -= _miscounted(batch.time_h, values[:, column], excluded[:, column])
    return values


def _without_readings(batch: Batch, inputs: Sequence[Variable], excluded: Bools, blind: Bools) -> Batch:
    """Make the excluded readings missing, and end the batch at the last frame that has any other."""
    kept = slice(np.flatnonzero(~blind).max(initial=-1) + 1)
    return replace(
        batch,
        time_h=batch.time_h[kept],
        values=_sound_values(batch, inputs, excluded)[kept],
        doubtful=part_of(batch.doubtful, kept),
        excluded=excluded[kept] if excluded[kept].any() else None,
    )


def _miscounted(ages_h: Floats, totals: Floats, excluded: Bools) -> Floats:
    """Return for each frame what a totaliser has counted too much in the excluded stretches before it.

    Wrong readings are taken for resets and for additions, which leaves an offset in every later total. So the gain
    over a stretch is compared with the gains over as long a time in the rest of the batch. If it is far beyond them,
    the mean rate beside the stretch takes its place. If the rest is shorter than the stretch, the gain is believed.
    """
    sound = np.flatnonzero(~np.isnan(without_sentinels(totals)))
    # Each step ends at a sound frame. The first begins at the batch's first frame, where the total is zero.
    steps_h, gains = np.diff(ages_h[sound], prepend=ages_h[0]), np.diff(totals[sound], prepend=0)
    crosses = np.diff(np.cumsum(excluded)[sound], prepend=0) > 0
    # The hours and the total as they would run with the excluded stretches cut out.
    clock_h, count = np.cumsum(steps_h * ~crosses), np.cumsum(gains * ~crosses)
    too_much = np.zeros(len(totals))
    for step in np.flatnonzero(crosses).tolist():
        if (length_h := steps_h[step]) > clock_h[-1]:
            continue
        largest = np.abs(np.interp(clock_h + length_h, clock_h, count) - count).max()
        if -largest <= gains[step] <= MAX_GAIN_FACTOR * largest:
            continue
        beside_h = np.clip([clock_h[step] - length_h, clock_h[step] + length_h], 0, clock_h[-1])
        rate = np.diff(np.interp(beside_h, clock_h, count))[0] / np.diff(beside_h)[0]
        too_much[sound[step]] = gains[step] - rate * length_h
    return np.cumsum(too_much)
