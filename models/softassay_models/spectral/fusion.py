"""Fuses the estimates from spectra with those from the tags.

The tags follow quick changes and never stop; a spectrum knows the level. So what is kept of each spectrum is its offset
from the tags' estimate at that time. The offsets are averaged over a short time, and a share of the average is added
to the tags' estimate. The share shrinks as the spectra become unusual or old, and the interval then widens to that of
the tags alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Bools, Floats, decaying_sum, forward_fill, previous_frame
from softassay_models.data.ledger import INSTANT_H
from softassay_models.spectral.calibration import CHECKSUM, ESTIMATES, FAULT, TIME, is_unusual
from softassay_models.spectral.faults import Fault
from softassay_models.uncertainty.batch_state import BatchState
from softassay_models.uncertainty.residuals import ADDED_SD, CONVERTED, CURVE_DEPARTURE, MEMBERS, VALUE

# The state: the age and the checksum of the spectrum that the last frame held, the ages of the first, the newest and
# the newest usable spectrum, and the number of spectra. Five sums for each analyte follow.
HELD_H, HELD_CHECKSUM, FIRST_H, NEWEST_H, USED_H, COUNT, SUMS = range(7)
# A spectrum is old after this many times the usual time between two.
OLD_SPACINGS = 3
SUM_COUNT = 5
# The added variance is averaged over at least this time, so that lab correction does not follow its
# flicker. It is at least this share of its quick average.
STEADY_H, QUICK_SHARE = 3.0, 0.5
# At inoculation the broth is not mixed and the probe has not settled, so an unusual spectrum is more in doubt.
SETTLING_FACTOR, SETTLING_H = 10.0, 0.1
# An offset is far if it is beyond this many of its usual standard deviations.
FAR_SD = 3.0
# A decay that leaves nothing of the earlier spectra.
FORGET = 40.0


class Averages(NamedTuple):
    """What the spectra so far say. Both arrays are (..., analytes), and 0 before the first spectrum."""

    offset: Floats
    added_variance: Floats
    """The variance that the offset has because the spectra are unusual."""


class Fused(NamedTuple):
    """What fusion has found out about some frames."""

    calibrated: Floats
    """(vessels, frames, width): the values of the spectrum that each holds."""
    weight: Floats
    """(vessels, frames, analytes): the share of the estimate that rests on spectra."""
    newest_h: Floats
    """(vessels, frames): the age of the newest spectrum; NaN before the first."""
    old: Bools
    """(vessels, frames): true where that spectrum is too old."""
    blind: Bools
    """(vessels, frames): true where no usable spectrum is recent, and there are no tags to go on from."""


def error_signs(covariates: Floats) -> Floats:
    """Return (..., 3): what the tags' error may grow with. They are 1, the estimate, and its members' disagreement."""
    disagreement = np.linalg.norm(covariates[..., MEMBERS:CONVERTED], axis=-1)
    return np.stack([np.ones(disagreement.shape), np.abs(covariates[..., VALUE]), disagreement], axis=-1)


def local_share(share: Floats, tag_variance: Floats) -> Floats:
    """Return the spectra's share where the tags' variance is this multiple of its mean."""
    local: Floats = share * tag_variance / (share * tag_variance + 1 - share)
    return local


def kept_and_trusted(
    since_h: Floats, fade_h: Floats | float, usual_variance: Floats, added_variance: Floats
) -> tuple[Floats, Floats]:
    """Return the share of an offset that is left after `since_h`, and the share of its variance that is usual."""
    kept = np.nan_to_num(np.exp(-np.maximum(since_h, 0) / fade_h))
    return kept, usual_variance / (usual_variance + added_variance)


def averaged(
    sums: Floats, elapsed_h: Floats, offsets: Floats, added: Floats, used: Bools, error: Floats, smoothing_h: Floats
) -> Averages:
    """Average the offsets (vessels, frames, analytes) of the `used` frames, and update `sums` (vessels, 5 analytes).

    `elapsed_h` (vessels, frames) is the time since the spectrum before. A spectrum weighs less the more variance is
    `added` to its usual squared `error`.
    """
    weights = np.where(used[..., None], error / (error + added), 0)
    quick, steady = [weights, weights * offsets, weights * added], [weights, weights * added]
    increments = np.nan_to_num(np.concatenate([*quick, *steady], axis=2))
    steady_h = np.maximum(smoothing_h, STEADY_H)
    times_h = np.concatenate([*[smoothing_h] * len(quick), *[steady_h] * len(steady)])
    totals = decaying_sum(np.minimum(elapsed_h[..., None] / times_h, FORGET), increments, np.nan_to_num(sums))
    sums[:] = totals[:, -1]
    weight, offset, variance, steady_weight, steady_variance = np.split(totals, SUM_COUNT, axis=2)
    variance = np.maximum(steady_variance / (steady_weight + 1e-300), QUICK_SHARE * variance / (weight + 1e-300))
    return Averages(offset / (weight + 1e-300), variance)


@dataclass(frozen=True)
class Fusion:
    """How far each analyte's estimate follows the spectra. The arrays are (analytes,), unless they say otherwise."""

    share: Floats
    """The share of a fresh, usual offset that is added, where the tags err as much as they do on average."""
    tag_error_weights: Floats
    """(analytes, 3): weights on `error_signs`, which give the tags' error as a multiple of its root mean square."""
    offset_variance: Floats
    explained_variance: Floats
    """How much of the tags' squared error such an offset removes."""
    error: Floats
    """The squared error of one spectrum's estimate."""
    smoothing_h: Floats
    fade_h: Floats
    """The time over which an offset loses its meaning."""
    limits_h: Floats
    """(2,): no spectrum is old before the first of these times, and every one is after the second."""
    has_tags: bool
    """Without tags there is only the age curve. An unusual batch leaves that too, so no doubt draws it there."""

    @property
    def state_size(self) -> int:
        return SUMS + SUM_COUNT * len(self.share)

    def apply(self, covariates: Floats, averages: Averages, since_h: Floats) -> Floats:
        """Move the covariates (..., analytes, columns) by offsets that are `since_h` (...,) old. Return the weights."""
        kept, trust = kept_and_trusted(since_h[..., None], self.fade_h, self.offset_variance, averages.added_variance)
        tag_variance = np.vecdot(error_signs(covariates), self.tag_error_weights) ** 2
        weight: Floats = local_share(self.share, tag_variance) * kept * (trust if self.has_tags else 1)
        for column in (VALUE, CURVE_DEPARTURE):
            covariates[..., column] += weight * averages.offset
        covariates[..., ADDED_SD] = np.sqrt(self.explained_variance * tag_variance * (1 - trust * kept**2))
        return weight

    def takes_in(
        self, state: Floats, batch_states: Sequence[BatchState], age: Floats, before: Floats, calibrated: Floats
    ) -> tuple[Bools, Bools]:
        """Return which frames (vessels, frames) bring a new spectrum, and at which the averages must start again.

        They must where an addition is entered late or withdrawn, since the earlier offsets were made without that.
        An instrument that hangs may send its last spectrum again, which is not new.
        """
        time_h, checksum = calibrated[..., TIME], calibrated[..., CHECKSUM]
        new = (time_h >= 0) & ~(np.abs(time_h - previous_frame(time_h, state[:, HELD_H])) <= INSTANT_H)
        new &= checksum != previous_frame(checksum, state[:, HELD_CHECKSUM])
        restarts = np.zeros(age.shape, bool)
        for vessel, batch_state in enumerate(batch_states):
            if additions := batch_state.ledger.additions:
                late = [each.effective_h for each in additions if each.known_h > each.time_h + INSTANT_H]
                changes_h = np.sort([*late, *(each.withdrawn_h - INSTANT_H for each in additions)])
                passed, passed_before = np.searchsorted(changes_h, [age[vessel], before[vessel]], side="right")
                restarts[vessel] = passed > passed_before
        return new, restarts

    def advance(
        self,
        state: Floats,
        batch_states: Sequence[BatchState],
        age: Floats,
        before: Floats,
        calibrated: Floats,
        covariates: Floats,
    ) -> Fused:
        """Move the tags' estimates in `covariates` (vessels, frames, analytes, columns), and update `state`.

        `calibrated` (vessels, frames, width) has the values of the spectrum that each frame holds. Frames may be
        skipped, apart from those that `takes_in` marks.
        """
        new, restarts = self.takes_in(state, batch_states, age, before, calibrated)
        time_h = calibrated[..., TIME]
        used = (new | restarts) & (time_h >= 0) & (calibrated[..., FAULT] < Fault.SATURATED)
        estimates, added = np.split(calibrated[..., ESTIMATES:], 2, axis=2)
        added = added * (1 + SETTLING_FACTOR * np.exp(-np.abs(time_h[..., None]) / SETTLING_H))
        offsets = estimates - covariates[..., VALUE]
        for vessel, batch_state in enumerate(batch_states):
            if batch_state.ledger.additions and (rows := used[vessel]).any():
                plain = batch_state.without_additions(estimates[vessel, rows], time_h[vessel, rows], age[vessel, rows])
                offsets[vessel, rows] += plain - estimates[vessel, rows]
        if self.has_tags:  # An unusual spectrum that is also far from the tags is most likely wrong by that much.
            far = np.fmax(offsets**2 - FAR_SD**2 * self.offset_variance, 0)
            added = added + far * is_unusual(calibrated)[..., None]

        def latest(where: Bools, column: int) -> Floats:
            return forward_fill(time_h[..., None], where[..., None], state[:, column, None])[..., 0]

        newest_h, used_h = latest(new, NEWEST_H), latest(used, USED_H)
        elapsed_h = np.nan_to_num(np.abs(used_h - previous_frame(used_h, state[:, USED_H])))
        elapsed_h[restarts & used] = np.inf
        averages = averaged(state[:, SUMS:], elapsed_h, offsets, added, used, self.error, self.smoothing_h)
        weight = self.apply(covariates, averages, age - used_h)

        count = np.nan_to_num(state[:, COUNT, None]) + np.cumsum(new, axis=1)
        first_h = np.fmin(state[:, FIRST_H, None], np.fmin.accumulate(newest_h, axis=1))
        spacing_h = np.where(count > 1, (newest_h - first_h) / np.maximum(count - 1, 1), np.inf)
        limit_h = np.clip(OLD_SPACINGS * spacing_h, *self.limits_h)
        state[:, :SUMS] = np.column_stack(
            [each[:, -1] for each in (time_h, calibrated[..., CHECKSUM], first_h, newest_h, used_h, count)]
        )
        return Fused(
            calibrated, weight, newest_h, age - newest_h > limit_h, ~((age - used_h <= limit_h) | self.has_tags)
        )
