"""Batches and samples that are in the data twice. They weigh double, and make a model's validation look too good."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch, assay_spacing_h
from softassay_models.data.card import Variable
from softassay_models.review.findings import Finding, between, hours

# Readings are compared in passages of this many different frames, so that a copy may be cut or have other ages.
PASSAGE_FRAMES = 8
# A batch is a copy if it shares this many of its passages, or of the other batch's, with an earlier one.
COPIED_SHARE = 0.5
# Equal samples are reported if chance would give a data set such a pair less often than this.
MAX_CHANCE = 0.02
# The density of an analyte's values is measured over this many distinct values to each side.
NEIGHBOURS = 5
MAX_DECIMALS = 9
# Equal samples of one batch are always reported if they are closer than this share of the usual time between samples.
SAME_TIME_SHARE = 0.05


def _passages(batch: Batch) -> set[int]:
    """Return a hash of each run of PASSAGE_FRAMES frames. A frame that equals the one before it is skipped."""
    frames = np.array([hash(row.tobytes()) for row in np.nan_to_num(batch.values, nan=np.inf)])
    changing = frames[np.diff(frames, prepend=0) != 0]
    if len(changing) < PASSAGE_FRAMES:
        return set()
    return {hash(passage.tobytes()) for passage in sliding_window_view(changing, PASSAGE_FRAMES)}


def copied_batches(batches: Sequence[Batch]) -> Iterator[Finding]:
    """Find the batches whose readings repeat those of an earlier one."""
    first_seen_in: dict[int, int] = {}
    sizes = []
    for number, batch in enumerate(batches):
        passages = _passages(batch)
        sizes.append(len(passages))
        shared = Counter(first_seen_in.setdefault(passage, number) for passage in passages)
        del shared[number]
        for original, count in shared.most_common(1):
            if count >= COPIED_SHARE * min(sizes[number], sizes[original]):
                share = "Its readings" if count == sizes[number] else f"{count / sizes[number]:.0%} of its readings"
                text = f"{share.replace('%', ' %')} are a copy of those of {batches[original].name}"
                yield Finding(kind="copy", batch=batch.name, text=text)


def _chance_of_equality(values: Floats) -> Floats:
    """Return, for each of an analyte's values, the chance that another sample has the same; 1 where it has none.

    That is the lab's rounding step times the density of the values there, or more for a value that is common, as a
    detection limit is.
    """
    chances, measured = np.ones(len(values)), ~np.isnan(values)
    distinct, which, counts = np.unique(values[measured], return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return chances
    steps = 10.0 ** -np.arange(MAX_DECIMALS)
    # The step of each value, judged by its neighbours too, since a lab may round to significant digits.
    is_multiple = np.abs(distinct[:, None] / steps - np.rint(distinct[:, None] / steps)) < 1e-6
    own_step = np.where(is_multiple.any(axis=1), steps[is_multiple.argmax(axis=1)], steps[-1] / 10)
    step = np.median(sliding_window_view(np.pad(own_step, NEIGHBOURS, "reflect"), 2 * NEIGHBOURS + 1), axis=1)
    places = np.arange(len(distinct))
    below, above = np.maximum(places - NEIGHBOURS, 0), np.minimum(places + NEIGHBOURS, len(distinct) - 1)
    density = (above - below) / (distinct[above] - distinct[below]) / counts.sum()
    # An analyser's own step can be coarser than its digits. Then many values near this one are repeated too.
    repeats = np.cumsum(np.r_[0, counts - 1])
    nearby_repeats = (repeats[above + 1] - repeats[below] - 1) / (above - below + 1) / counts.sum()
    chances[measured] = np.where(distinct == 0, 1, np.clip(np.maximum(step * density, nearby_repeats), 0, 1))[which]
    return chances


def duplicate_samples(batches: Sequence[Batch], analytes: Sequence[Variable]) -> Iterator[Finding]:
    """Find the samples with exactly the results of an earlier one, where that is hardly chance.

    Samples at inoculation may well be the same in several batches, since they can be of one medium.
    """
    values = np.vstack([batch.assays for batch in batches])
    ages_h = np.concatenate([batch.assay_time_h for batch in batches])
    owners = np.repeat(np.arange(len(batches)), [len(batch.assays) for batch in batches])
    chances = np.column_stack([_chance_of_equality(column) for column in values.T]).prod(axis=1)
    pairs_in_all, same_time_h = len(values) ** 2 / 2, SAME_TIME_SHARE * assay_spacing_h(batches)
    is_first = np.diff(owners, prepend=-1) != 0

    rows_by_results = defaultdict(list)
    for row in np.flatnonzero(~np.isnan(values).all(axis=1)).tolist():
        rows_by_results[np.nan_to_num(values[row], nan=np.inf).tobytes()].append(row)
    repeats = defaultdict(list)
    for rows in rows_by_results.values():
        for earlier, row in pairwise(rows):
            if not is_first[row]:
                repeats[owners[row], owners[earlier]].append((row, earlier))

    for (owner, other), pairs in repeats.items():
        pairs.sort()
        name = batches[owner].name
        # Samples in a row that repeat as many in a row are one coincidence, whose chance is the product of theirs.
        breaks = 1 + np.flatnonzero((np.diff(pairs, axis=0) != 1).any(axis=1))
        for run in np.split(np.array(pairs), breaks):
            (row, earlier), last = run[0], run[-1, 0]
            at_same_time = owner == other and ages_h[row] - ages_h[earlier] <= same_time_h
            if not at_same_time and chances[run[:, 0]].prod() * pairs_in_all > MAX_CHANCE:
                continue
            from_h, to_h = ages_h[[row, last]].tolist()
            where = "this batch" if owner == other else batches[other].name
            if len(run) == 1:
                text = f"The sample at {hours(from_h)} has exactly the results of {where} at {hours(ages_h[earlier])}"
            else:
                text = f"{len(run)} samples {between(from_h, to_h)} have exactly the results of samples of {where}"
            measured = ~np.isnan(values[run[:, 0]]).all(axis=0)
            names = tuple(analyte.name for analyte, has in zip(analytes, measured, strict=True) if has)
            yield Finding(kind="duplicate", batch=name, analytes=names, from_h=from_h, to_h=to_h, text=text)
