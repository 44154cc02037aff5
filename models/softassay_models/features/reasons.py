"""Turns the findings of screening into the quality of estimates, with reasons in words."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.features.pipeline import ProcessedFrames


def _add_reason_with_age(estimates: Estimates, where: Bools, ages_h: Floats, text: str, preposition: str) -> None:
    """Make the estimates at `where` uncertain. The reason is `text`, followed by the frame's age if it has one."""
    ages, index = np.unique(ages_h[where].round(1), return_inverse=True)
    texts = [text if np.isnan(age) else f"{text} {preposition} {age:.1f} h" for age in ages]
    estimates.lower_quality(where, Quality.UNCERTAIN, np.array(texts, object)[index, None])


def _flagged_tags(flags: Bools | None) -> list[int]:
    """Return the tags that have a flag in any frame. `flags` is (vessels, frames, tags)."""
    return [] if flags is None else list(map(int, np.flatnonzero(flags.any(axis=(0, 1)))))


def add_quality_reasons(
    processed: ProcessedFrames, doubtful: Bools | None, names: Sequence[str], estimates: Estimates
) -> None:
    """Lower the quality of `estimates` (vessels, frames, analytes), with reasons that name the tags."""
    screened = processed.screened
    for flags, text in (
        (screened.missing & ~screened.impossible, "has no value"),
        (screened.impossible, "reads an impossible value, and has had no sound one"),
        (screened.frozen, "is frozen"),
    ):
        for tag in _flagged_tags(flags):
            _add_reason_with_age(
                estimates, flags[..., tag], screened.since_h[..., tag], f"{names[tag]} {text}", "since"
            )
    for marked, text in (
        (doubtful, "is marked uncertain by its source"),
        (screened.outside, "is outside the range of past batches at this age"),
        # One tag that is far off makes its neighbours disagree too; naming them would mislead.
        (screened.disagrees & ~screened.outside.any(axis=2, keepdims=True), "does not agree with the other tags"),
    ):
        for tag in _flagged_tags(marked):
            assert marked is not None
            estimates.lower_quality(marked[..., tag], Quality.UNCERTAIN, f"{names[tag]} {text}")
    if (gap := ~np.isnan(processed.gap_end_h)).any():
        _add_reason_with_age(
            estimates, gap, processed.gap_end_h, "the batch's history is incomplete: readings are missing", "before"
        )
    if processed.overdue.any():
        estimates.lower_quality(processed.overdue, Quality.UNCERTAIN, "the batch is older than any in training")
