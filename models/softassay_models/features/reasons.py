"""Puts the findings of screening into words."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.wording import Wording
from softassay_models.features.pipeline import ProcessedFrames
from softassay_models.features.screening import Screen


class Reasons:
    """Makes the estimates (vessels, frames, analytes) of some frames uncertain, and says why.

    Its methods take `where` as (vessels, frames, analytes), or with a last axis of 1 for all analytes.
    """

    def __init__(
        self, screen: Screen, processed: ProcessedFrames, wordings: Sequence[Wording], estimates: Estimates
    ) -> None:
        self._screen, self._processed, self._wordings, self._estimates = screen, processed, wordings, estimates

    def _add(self, where: Bools, describe: Callable[..., str], *numbers: Floats) -> None:
        """Add the reason `describe(wording, age, *numbers)`. Each of `numbers` is (vessels, frames)."""
        frames = np.nonzero(where.any(axis=2))
        if not len(frames[0]):
            return
        wordings = (self._wordings[vessel] for vessel in frames[0].tolist())
        texts = np.empty((*where.shape[:2], 1), object)
        columns = (each[frames].tolist() for each in (self._processed.age, *numbers))
        texts[..., 0][frames] = list(map(describe, wordings, *columns))
        where = np.broadcast_to(where, self._estimates.quality.shape)
        self._estimates.lower_quality(where, Quality.UNCERTAIN, np.broadcast_to(texts, where.shape)[where])

    def state(self, where: Bools, tag: int, text: str) -> None:
        """Say "<tag> <text>"."""
        self._add(where, lambda wording, age: f"{wording.tags[tag].name} {text}")

    def doubted(self, where: Bools, tag: int) -> None:
        """Say why a tag's value came as uncertain."""

        def describe(wording: Wording, age: float) -> str:
            if (shown := wording.tags[tag]).calculated:
                return f"{shown.name} is calculated from an uncertain reading, or across missing ones"
            return f"{shown.name} is marked uncertain by its source"

        self._add(where, describe)

    def lost(self, where: Bools, tag: int, text: str) -> None:
        """Say "<tag> <text> since <its last sound value>"."""

        def describe(wording: Wording, age: float, since_h: float) -> str:
            since = "" if math.isnan(since_h) else f" since {wording.moment(since_h, age)}"
            return f"{wording.tags[tag].name} {text}{since}"

        self._add(where, describe, self._processed.screened.since_h[..., tag])

    def frozen(self, where: Bools, tag: int) -> None:
        def describe(wording: Wording, age: float, value: float, since_h: float) -> str:
            shown = wording.tags[tag]
            return f"{shown.name} is frozen at {shown.amount(value)} since {wording.moment(since_h, age)}"

        screened = self._processed.screened
        self._add(where, describe, screened.last_reading[..., tag], screened.since_h[..., tag])

    def outside(self, where: Bools, tag: int) -> None:
        """Say "base 12 mL, usually 4 to 8, since 14:02"."""
        self._beside_range(where, tag, ", usually", *self._screen.usual_range(self._processed.age, tag))

    def disagrees(self, where: Bools, tag: int) -> None:
        implied = self._screen.implied_range(self._processed.age, self._processed.screened.smoothed, tag)
        self._beside_range(where, tag, " does not agree with the other tags, which imply", *implied)

    def _beside_range(self, where: Bools, tag: int, text: str, low: Floats, high: Floats) -> None:
        def describe(wording: Wording, age: float, value: float, low: float, high: float, since_h: float) -> str:
            shown = wording.tags[tag]
            amount, usual = shown.beside_range(value, low, high)
            return f"{shown.name} {amount}{text} {usual}, since {wording.moment(since_h, age)}"

        screened = self._processed.screened
        self._add(where, describe, screened.smoothed[..., tag], low, high, screened.unusual_since_h[..., tag])

    def more_unusual_tags(self, count: Floats) -> None:
        """Say how many unusual tags were not named. `count` is (vessels, frames, analytes)."""
        for number in np.unique(count[count > 0]).tolist():
            text = "1 more tag is unusual" if number == 1 else f"{number} more tags are unusual"
            self._estimates.lower_quality(count == number, Quality.UNCERTAIN, text)

    def history(self) -> None:
        """Say that readings are missing from the batch's history, and that the batch is overdue, where that is so."""

        def gap(wording: Wording, age: float, end_h: float) -> str:
            return f"the batch's history is incomplete: readings are missing before {wording.moment(end_h, age)}"

        processed = self._processed
        self._add(processed.gap_end_h[..., None] >= 0, gap, processed.gap_end_h)
        overdue = f"the batch is older than any in training, where the longest ran {self._screen.curves.end_h:.1f} h"
        self._add(processed.overdue[..., None], lambda wording, age: overdue)
