"""Putting what screening found into words, and into the quality."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.features.pipeline import ProcessedFrames


def _say_since(estimates: Estimates, where: Bools, ages_h: Floats, text: str, suffix: str) -> None:
    ages, index = np.unique(ages_h[where].round(1), return_inverse=True)
    texts = [text if np.isnan(age) else f"{text} {suffix} {age:.1f} h" for age in ages]
    estimates.lower_quality(where, Quality.UNCERTAIN, np.array(texts, object)[index, None])


def _flagged(flags: Bools | None) -> list[int]:
    return [] if flags is None else list(map(int, np.flatnonzero(flags.any(axis=(0, 1)))))


def add_quality_reasons(
    processed: ProcessedFrames, doubtful: Bools | None, names: Sequence[str], estimates: Estimates
) -> None:
    """Lower the quality of `estimates` (vessels, frames, analytes), naming the tags."""
    found = processed.screened
    for flags, text in ((found.missing, "has no value"), (found.frozen, "is frozen")):
        for tag in _flagged(flags):
            _say_since(estimates, flags[..., tag], found.since_h[..., tag], f"{names[tag]} {text}", "since")
    for marked, text in (
        (doubtful, "is marked uncertain by its source"),
        (found.outside, "is outside the range of past batches at this age"),
        # One tag that is far off makes its neighbours disagree too; naming them would mislead.
        (found.disagrees & ~found.outside.any(axis=2, keepdims=True), "does not agree with the other tags"),
    ):
        for tag in _flagged(marked):
            assert marked is not None
            estimates.lower_quality(marked[..., tag], Quality.UNCERTAIN, f"{names[tag]} {text}")
    if (gap := ~np.isnan(processed.gap_end_h)).any():
        _say_since(
            estimates, gap, processed.gap_end_h, "the batch's history is incomplete: readings are missing", "before"
        )
    if processed.overdue.any():
        estimates.lower_quality(processed.overdue, Quality.UNCERTAIN, "the batch is older than any in training")
    if (blind := 2 * (found.missing | found.frozen).sum(axis=2) > len(names)).any():
        estimates.lower_quality(blind, Quality.BAD, "most inputs have failed")
