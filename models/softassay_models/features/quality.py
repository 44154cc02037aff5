"""Decides which findings of screening bear on which analyte, and lowers the quality of its estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from softassay_models.data.arrays import Bools, Floats, has_any
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.wording import Wording
from softassay_models.features.losses import TagLosses
from softassay_models.features.pipeline import ProcessedFrames
from softassay_models.features.reasons import Reasons
from softassay_models.features.screening import Screen

# How much wider an interval is where an input is suspect or the history has a gap.
SUSPECT_FACTOR = 1.2
# A reason names this many of the tags that are outside their range, and counts the others.
MAX_NAMED_TAGS = 3
# Spectra carry an estimate if they have more than this weight in it.
CARRYING_WEIGHT = 0.5


def _tags_in(flags: Bools) -> list[int]:
    """Return the tags that have a flag anywhere. `flags` is (vessels, frames, tags, ...)."""
    if not has_any(flags):
        return []
    return list(map(int, np.flatnonzero(flags.any(axis=(0, 1, *range(3, flags.ndim))))))


@dataclass(frozen=True)
class Findings:
    """What is wrong with the inputs of some frames, as far as it bears on their estimates."""

    screen: Screen
    losses: TagLosses
    processed: ProcessedFrames
    doubtful: Bools | None
    """(vessels, frames, tags): true where the source marks a value as uncertain."""
    outside: Bools
    """(vessels, frames, tags, analytes): true where a tag is outside its range, and that is a fault or matters."""
    damaging: Bools
    """Of the same shape: true for the tag that weighs most, where earlier failures may still move the estimate."""
    added_variance: Floats
    """(vessels, frames, analytes): the variance that the lost tags add."""
    carried: Bools | None = None
    """Of the same shape: true where spectra carry the estimate, so that it stands without any tag."""

    @classmethod
    def of(
        cls, screen: Screen, losses: TagLosses, processed: ProcessedFrames, doubtful: Bools | None, half_width: Floats
    ) -> "Findings | None":
        """Return the findings, or None if there are none. `half_width` is that of the uncorrected intervals."""
        screened = processed.screened
        damaging = losses.damaging(processed.damage)
        if not (
            damaging is not None
            or has_any(screened.flagged if doubtful is None else screened.flagged | doubtful)
            or has_any(processed.gap_end_h >= 0)
            or has_any(processed.overdue)
        ):
            return None
        matters = losses.matters(screened.excess, half_width)
        if damaging is None:
            damaging = np.zeros(matters.shape, bool)
        fault = screened.far_outside | screened.disagrees.any(axis=2, keepdims=True)
        outside = screened.outside[..., None] & (fault[..., None] | matters | damaging)
        return cls(screen, losses, processed, doubtful, outside, damaging, losses.added_variance(screened))

    def beside_spectra(self, weight: Floats) -> "Findings":
        """Return the findings for estimates of which a share `weight` rests on spectra, and not on the tags."""
        rest = np.maximum(1 - weight, 0)
        return replace(self, added_variance=self.added_variance * rest**2, carried=weight > CARRYING_WEIGHT)

    def widened(self, half_width: Floats, z: float) -> Floats:
        """Return the half-widths (vessels, frames, analytes) of intervals of `z` standard deviations, made wider."""
        processed, screened = self.processed, self.processed.screened
        tags = screened.missing | screened.frozen | screened.disagrees
        if self.doubtful is not None:
            tags |= self.doubtful
        frames = tags.any(axis=2) | (processed.gap_end_h >= 0) | processed.overdue
        factor = np.where(frames[..., None] | self.outside.any(axis=2), SUSPECT_FACTOR, 1)
        return np.sqrt((half_width * factor) ** 2 + z**2 * self.added_variance)

    def mark(self, estimates: Estimates, wordings: Sequence[Wording]) -> None:
        """Lower the quality of `estimates` (vessels, frames, analytes). `wordings` has one entry for each vessel."""
        screened = self.processed.screened
        reasons = Reasons(self.screen, self.processed, wordings, estimates)
        for flags, text in (
            (screened.missing & ~screened.impossible, "has no value"),
            (screened.impossible, "reads an impossible value, and has had no sound one"),
        ):
            for tag in _tags_in(flags):
                reasons.lost(flags[..., tag, None], tag, text)
        for tag in _tags_in(screened.frozen):
            reasons.frozen(screened.frozen[..., tag, None], tag)
        if self.doubtful is not None:
            for tag in _tags_in(self.doubtful):
                reasons.doubted(self.doubtful[..., tag, None], tag)
        self._mark_unusual(reasons)
        # While a tag is flagged, its own reason is enough.
        recovered = self.damaging & ~screened.flagged[..., None]
        for tag in _tags_in(recovered):
            text = "was missing or out of range earlier, which still affects the estimate"
            reasons.state(recovered[:, :, tag], tag, text)
        reasons.history()
        blind = self.losses.blind(screened, self.added_variance)
        if has_any(blind := blind if self.carried is None else blind & ~self.carried):
            estimates.lower_quality(blind, Quality.BAD, "the inputs that the estimate depends on have failed")

    def _mark_unusual(self, reasons: Reasons) -> None:
        screened, named = self.processed.screened, self.outside
        count = named.sum(axis=2)  # (vessels, frames, analytes)
        if count.max() > MAX_NAMED_TAGS:
            distance = np.abs(screened.excess) / self.screen.widths(self.processed.age)
            order = np.argsort(-(distance[..., None] * named), axis=2, kind="stable")
            named = named & (np.argsort(order, axis=2) < MAX_NAMED_TAGS)
        for tag in _tags_in(named):
            reasons.outside(named[:, :, tag], tag)
        if named is not self.outside:
            reasons.more_unusual_tags(count - MAX_NAMED_TAGS)
        # One tag that is far off makes its neighbours disagree too; naming them would mislead.
        disagrees = screened.disagrees & ~screened.outside.any(axis=2, keepdims=True)
        for tag in _tags_in(disagrees):
            reasons.disagrees(disagrees[..., tag, None], tag)
