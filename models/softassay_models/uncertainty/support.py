"""Says where an estimate is of little use although its inputs are sound: too wide, or far from any training assay."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Bools, Floats, has_any
from softassay_models.data.estimates import Estimates, Quality, Texts

# An interval is too wide if it spans more than this share of the range of the training assays, and of the estimate.
WIDE_SHARE = 0.7
# An assay is near an age if it is within this share of a batch's length.
NEAR_SHARE = 0.15
STEPS_PER_NEAR = 30


@dataclass(frozen=True)
class Support:
    """The range and the ages of each analyte's training assays."""

    ranges: Floats
    """(analytes,)"""
    assayed_h: tuple[Floats, ...]
    """Each analyte's sampling ages, in order. Empty for a continuous process, to which age means nothing."""
    near_h: float

    @classmethod
    def fit(cls, assays: Floats, assayed_h: Sequence[Floats], length_h: float) -> "Support":
        """Learn from the assays (samples, analytes) as they were measured."""
        near_h = NEAR_SHARE * length_h
        steps = (np.unique(ages // (near_h / STEPS_PER_NEAR), return_index=True)[1] for ages in assayed_h)
        thinned = tuple(ages[first] for ages, first in zip(assayed_h, steps, strict=True))
        return cls(np.nanmax(assays, axis=0) - np.nanmin(assays, axis=0), thinned, near_h)

    @cached_property
    def _age_reasons(self) -> Texts:
        """(steps of age, analytes): why no estimate at that age can be checked; empty where one can."""
        step_h = self.near_h / STEPS_PER_NEAR
        steps = int(max(ages[-1] for ages in self.assayed_h) / step_h) + STEPS_PER_NEAR + 2
        reasons = np.full((steps, len(self.ranges)), "", object)
        grid = np.arange(steps) * step_h
        for column, ages in zip(reasons.T, self.assayed_h, strict=True):
            column[grid < ages[0] - self.near_h] = f"no training batch was assayed before {ages[0]:.1f} h"
            column[grid > ages[-1] + self.near_h] = f"no training batch was assayed after {ages[-1]:.1f} h"
            for gap in np.flatnonzero(np.diff(ages) > 2 * self.near_h).tolist():
                start, end = ages[gap : gap + 2]
                between = (grid > start + self.near_h) & (grid < end - self.near_h)
                column[between] = f"no training batch was assayed between {start:.1f} and {end:.1f} h"
        return reasons

    @cached_property
    def _unassayed(self) -> Bools:
        unassayed: Bools = self._age_reasons != ""
        return unassayed

    @cached_property
    def _widest(self) -> Floats:
        return WIDE_SHARE * self.ranges[None, None]

    def mark_wide(self, estimates: Estimates) -> None:
        """Make the estimates uncertain whose interval is too wide to act on."""
        width = estimates.upper - estimates.lower
        if has_any(wide := width > self._widest):
            wide &= width > WIDE_SHARE * np.abs(estimates.value)
            reason = f"the interval is too wide to act on: it spans over {WIDE_SHARE * 100:.0f} % of past assays' range"
            estimates.lower_quality(wide, Quality.UNCERTAIN, reason)

    def mark_unassayed(self, estimates: Estimates, age: Floats, last_assay_h: Floats | float) -> None:
        """Make the estimates uncertain that neither a training assay nor one of their own batch is near.

        `age` is (vessels, frames), and `last_assay_h` (vessels, frames, analytes) is minus infinity without an assay.
        """
        if not self.assayed_h:
            return
        steps = (age * (STEPS_PER_NEAR / self.near_h)).astype(np.intp)
        if has_any(far := self._unassayed.take(steps, axis=0, mode="clip")):
            far &= age[..., None] - last_assay_h > self.near_h
            estimates.lower_quality(far, Quality.UNCERTAIN, self._age_reasons.take(steps, axis=0, mode="clip")[far])
