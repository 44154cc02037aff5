"""The first stage: stand in for tags without a value, and note whatever makes a frame less than trustworthy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.arrays import Bools, Floats, carry
from softassay_models.batch import Batch
from softassay_models.curves import AgeCurves
from softassay_models.estimates import Estimates, Quality

RANGE_MARGIN = 0.1
# A stretch without frames counts as a gap from this share of a batch's length.
GAP_SHARE = 0.02


@dataclass(frozen=True)
class Screened:
    """Streams (vessels, frames, tags)."""

    values: Floats
    missing: Bools
    seen_h: Floats
    """The age at which each tag last had a value; NaN if never."""
    outside: Bools


@dataclass(frozen=True)
class Screen:
    curves: AgeCurves
    lowest: Floats
    highest: Floats
    gap_h: float

    @classmethod
    def fit(cls, batches: Sequence[Batch]) -> "Screen":
        curves = AgeCurves.fit([(batch.time_h, batch.values) for batch in batches])
        values = np.concatenate([batch.values for batch in batches])
        step_h = np.median(np.concatenate([np.diff(batch.time_h, prepend=0) for batch in batches]))
        gap_h = float(max(GAP_SHARE * curves.end_h, 3 * step_h))
        return cls(curves, np.nanmin(values, axis=0), np.nanmax(values, axis=0), gap_h)

    @property
    def state_size(self) -> int:
        return 2 * len(self.lowest)

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        margin = RANGE_MARGIN * (self.highest - self.lowest) + 1e-3 * np.abs(self.highest)
        return self.lowest - margin, self.highest + margin

    def advance(self, state: Floats, age: Floats, values: Floats) -> Screened:
        tags = values.shape[2]
        last, last_h = state[:, :tags], state[:, tags:]
        present = np.isfinite(values)
        held, seen_h = carry(values, present, last), carry(age[..., None], present, last_h)
        last[:], last_h[:] = held[:, -1], seen_h[:, -1]
        low, high = self._limits
        outside = (values < low) | (values > high)
        if not present.all():
            # A lost tag goes on as past batches did, keeping its distance from them.
            offset = np.nan_to_num(held - self.curves.read(self.curves.mean, np.nan_to_num(seen_h)))
            values = np.where(present, values, self.curves.at(age) + offset)
        return Screened(values.clip(low, high), ~present, seen_h, outside)


def explain(screened: Screened, doubtful: Bools | None, names: Sequence[str], estimates: Estimates) -> None:
    """Lower the quality of `estimates` (vessels, frames, analytes) by what screening found, naming the tags."""
    for tag in np.flatnonzero(screened.missing.any(axis=(0, 1))).tolist():
        where = screened.missing[..., tag]
        ages, index = np.unique(screened.seen_h[where, tag], return_inverse=True)
        texts = [f"{names[tag]} has no value" + ("" if np.isnan(age) else f" since {age:.1f} h") for age in ages]
        estimates.lower_quality(where, Quality.UNCERTAIN, np.array(texts, object)[index, None])
    for flags, text in (
        (doubtful, "is marked uncertain by its source"),
        (screened.outside, "is outside its training range"),
    ):
        if flags is not None:
            for tag in np.flatnonzero(flags.any(axis=(0, 1))).tolist():
                estimates.lower_quality(flags[..., tag], Quality.UNCERTAIN, f"{names[tag]} {text}")
    if (blind := 2 * screened.missing.sum(axis=2) > len(names)).any():
        estimates.lower_quality(blind, Quality.BAD, "most inputs have no value")
