"""Screening, the pipeline's first stage: it fills in tags that have failed, and flags values that are suspect."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from softassay_models.data.arrays import Bools, Floats, Ints, decaying_sum, evenly, forward_fill, previous_frame
from softassay_models.data.batch import Batch, reading_interval_h, usual_length_h, value_extent
from softassay_models.data.curves import AgeCurves
from softassay_models.features.impossible import ReadingLimits

# A stretch without frames is a gap if it is longer than this share of a batch's length, and than this many of
# the training data's steps.
GAP_SHARE, GAP_STEPS = 0.02, 3
# Before a tag is compared with past batches, it is smoothed over this share of a batch's length.
SMOOTHING_SHARE = 1 / 800
# A deviation of less than this share of the training range is never flagged.
MIN_MARGIN = 0.03
# The usual range at an age includes this many points of the age grid on either side.
AGE_SLACK = 7
# A tag is frozen once it has been constant for this many times as long as it ever was in training.
FROZEN_FACTOR = 3.0
# The share by which variances are raised before the covariance of the tags is inverted.
SHRINKAGE = 0.02


@dataclass
class ScreenedFrames:
    """Frames after screening. All arrays are (vessels, frames, tags)."""

    values: Floats
    """The values, with those of missing and frozen tags imputed."""
    missing: Bools
    """True where a tag has no value, or an impossible one."""
    impossible: Bools
    frozen: Bools
    since_h: Floats
    """When a missing tag last had a value, or a frozen one last moved; NaN if never."""
    outside: Bools
    """True where a value is outside the range of past batches at this age."""
    disagrees: Bools
    """True where a value is far from what the other tags imply."""
    flagged: Bools
    """True where a tag is missing, frozen or outside, or disagrees."""
    imputed_variance: Floats
    """The variance of an imputed value, given the usable tags; 0 for a usable tag."""
    excess: Floats
    """How far a value is above the range of past batches; negative if it is below, and 0 unless it is `outside`."""

    def __getitem__(self, index: Any) -> "ScreenedFrames":
        return ScreenedFrames(*(stream[index] for stream in vars(self).values()))


def _all(flags: Bools) -> bool:
    """Return `flags.all()`, in a fifth of its time for one frame."""
    return bool(np.count_nonzero(flags) == flags.size)


def _smoothed(decay: Floats, values: Floats, before: Floats) -> Floats:
    """Return the exponential average of `values`. It starts at the first value where `before` is NaN."""
    return decaying_sum(decay, -np.expm1(-decay) * values, np.where(np.isnan(before), values[:, 0], before))


def _longest_flat_h(batch: Batch) -> Floats:
    """Return the longest time for which each tag kept the same value."""
    values, age = batch.values, batch.time_h[:, None]
    moved = np.vstack([np.ones((1, values.shape[1]), bool), values[1:] != values[:-1]])
    longest: Floats = (age - np.maximum.accumulate(np.where(moved, age, 0), axis=0)).max(axis=0)
    return longest


def _fit_disagreement(departures: Sequence[Floats], min_margin: Floats) -> tuple[Floats, Floats]:
    """Return the precision matrix and the limits of the scores, from each batch's departures (frames, tags).

    The limits come from how far each batch deviates from what the other batches imply.
    """

    def covariance_of(frames: Floats) -> Floats:
        return frames.T @ frames / len(frames)

    def inverse(covariance: Floats) -> Floats:
        return np.linalg.inv(covariance + np.diag(SHRINKAGE * covariance.diagonal() + (0.03 * min_margin) ** 2))

    count = len(departures)
    total = sum((covariance_of(each) for each in departures), np.zeros((len(min_margin),) * 2))
    precision = inverse(total / count)
    deviations = []
    for each in departures:
        without_batch = inverse((total - covariance_of(each)) / (count - 1)) if count > 1 else precision
        deviations.append(np.abs(each @ without_batch) / without_batch.diagonal())
    usual = np.quantile(np.vstack(deviations), 0.999, axis=0)
    return precision, np.maximum(1.5 * (1 + 8 / count) * usual, min_margin) * precision.diagonal()


def _fit_persistence(scores: Sequence[Floats]) -> Floats:
    """Return the autocorrelation (tags,) of each batch's scores (frames, tags), at a lag of a tenth of the batch."""
    products = np.zeros(scores[0].shape[1])
    for score in scores:
        lag = len(score) // 10
        products += (score * np.roll(score, lag, axis=0))[lag:].sum(axis=0)
    persistence: Floats = np.clip(products / (0.9 * np.square(np.vstack(scores)).sum(axis=0) + 1e-300), 0, 1)
    return persistence


@dataclass(frozen=True)
class Screen:
    """What is usual for each tag, learnt from past batches.

    The tags' departures d from their age curves are taken to be jointly normal, with the precision matrix P. A tag's
    score is its entry of d P. Divided by its diagonal entry of P, that is the tag's distance from the value that the
    other tags imply.
    """

    curves: AgeCurves
    extent: Floats
    """(2, tags): the lowest and the highest value in training."""
    envelope: Floats
    """(POINTS, 2 tags): the lowest, then the highest, smoothed values that are usual at each age."""
    precision: Floats
    """(tags, tags): P."""
    disagreement_limits: Floats
    """(tags,): a tag whose score is larger than this disagrees with the others."""
    persistence: Floats
    """(tags,): the share of a score that is left a tenth of a batch later."""
    flat_h: Floats
    """(tags,): a tag that is constant for longer than this is frozen."""
    gap_h: float
    """A longer time between two frames is a gap."""
    smoothing_h: float

    @classmethod
    def fit(cls, batches: Sequence[Batch]) -> "Screen":
        """Learn the tags' usual values and relations from past batches."""
        curves = AgeCurves.fit([(batch.time_h, batch.values) for batch in batches])
        length_h = usual_length_h(batches)
        extent = value_extent(batches)
        min_margin = MIN_MARGIN * np.ptp(extent, axis=0) + 1e-3 * np.abs(extent).max(axis=0) + 1e-12
        smoothing_h, step = SMOOTHING_SHARE * length_h, reading_interval_h(batches)
        low, high, departures = curves.mean.copy(), curves.mean.copy(), []
        for batch in batches:
            typical = curves.at(batch.time_h)
            filled = np.where(np.isnan(batch.values), typical, batch.values)[None]
            decay = np.diff(batch.time_h, prepend=0)[None, :, None] / smoothing_h
            smooth, points = _smoothed(decay, filled, filled[:, 0])[0], curves.nearest(batch.time_h)
            np.minimum.at(low, points, smooth)
            np.maximum.at(high, points, smooth)
            departures.append((smooth - typical)[evenly(len(smooth), 500)])
        low, high = minimum_filter1d(low, 2 * AGE_SLACK + 1, axis=0), maximum_filter1d(high, 2 * AGE_SLACK + 1, axis=0)
        # A few batches show only a part of the usual range, so the margin is wider for them.
        margin = np.maximum((0.15 + 1.5 / len(batches)) * (high - low), min_margin)
        precision, disagreement_limits = _fit_disagreement(departures, min_margin)
        persistence = _fit_persistence([each @ precision for each in departures])
        gap_h = max(GAP_SHARE * length_h, GAP_STEPS * step)
        flat_h = FROZEN_FACTOR * np.max([_longest_flat_h(batch) for batch in batches], axis=0) + gap_h
        envelope = np.hstack([low - margin, high + margin])
        return cls(curves, extent, envelope, precision, disagreement_limits, persistence, flat_h, gap_h, smoothing_h)

    @property
    def state_size(self) -> int:
        return 5 * len(self.flat_h)

    @cached_property
    def limits(self) -> ReadingLimits:
        """Which readings are impossible, and where the others are clipped."""
        return ReadingLimits(self.extent, self.gap_h / GAP_STEPS)

    def advance(self, state: Floats, age: Floats, elapsed_h: Floats, values: Floats) -> ScreenedFrames:
        """Screen the next frames, and update `state`. `elapsed_h` is each frame's time since the frame before."""
        tags, ages = values.shape[2], age[..., None]
        # The state is five blocks (vessels, tags): each tag's last value, the ages at which it was last seen and last
        # moved, its smoothed value, and its score.
        last, seen, moved, smooth, score = state.reshape(len(state), 5, tags).swapaxes(0, 1)
        present = self.limits.ordinary(values)
        if _all(present):
            last_values, seen_h, impossible = values, ages, ~present
        else:
            impossible = self.limits.impossible(values, elapsed_h)
            present = ~(np.isnan(values) | impossible)
            last_values, seen_h = forward_fill(values, present, last), forward_fill(ages, present, seen)
            values = self.limits.clipped(values)
        moved_h = forward_fill(ages, present & (last_values != previous_frame(last_values, last)), moved)
        frozen = present & (ages - moved_h > self.flat_h)
        last[:], seen[:], moved[:] = last_values[:, -1], seen_h[:, -1], moved_h[:, -1]

        usable = present ^ frozen  # Present and not frozen, since only a present tag can be frozen.
        typical = self.curves.at(age)
        since_h = moved_h
        variance: Floats = np.zeros(values.shape)
        if _all(usable):
            score[:] = (values[:, -1] - typical[:, -1]) @ self.precision
        else:
            departures = np.where(usable, values - typical, 0)
            since_h = np.where(frozen, moved_h, seen_h)
            # A score needs every tag, so a lost tag's score is taken from the last complete frame.
            scores = forward_fill(departures @ self.precision, np.asarray(usable.all(axis=2, keepdims=True)), score)
            score[:] = scores[:, -1]
            imputed, variance = self._impute(departures, usable, np.nan_to_num(scores) * self.persistence)
            values = np.where(usable, values, typical + imputed)

        smoothed = _smoothed(elapsed_h[..., None] / self.smoothing_h, values, smooth)
        smooth[:] = smoothed[:, -1]
        envelope = self.envelope.take(self.curves.nearest(age), axis=0)
        excess = (smoothed - np.minimum(np.maximum(smoothed, envelope[..., :tags]), envelope[..., tags:])) * usable
        outside = excess != 0
        disagrees = usable & (np.abs((smoothed - typical) @ self.precision) > self.disagreement_limits)
        flagged = outside | disagrees | ~usable
        return ScreenedFrames(
            values, ~present, impossible, frozen, since_h, outside, disagrees, flagged, variance, excess
        )

    def imputed_in_turn(self, age: Floats, values: Floats, first: int) -> Floats:
        """Return `values` (frames, tags) with each tag as it would be imputed if it alone failed at frame `first`."""
        scores = (values - self.curves.at(age)) @ self.precision
        kept_scores = scores[first - 1] * self.persistence if first else 0
        imputed = values.copy()
        imputed[first:] += (kept_scores - scores[first:]) / self.precision.diagonal()
        return imputed

    def _impute(self, departures: Floats, usable: Bools, scores: Floats) -> tuple[Floats, Floats]:
        """Return `departures` with the lost tags filled in so that they have the given `scores`, and their variances.

        For lost tags L and usable tags U, it solves d[L] P[L, L] = scores[L] - d[U] P[U, L], once for each set of lost
        tags. With scores of zero, that is the normal distribution's conditional mean.
        """
        tags = usable.shape[2]
        flat, incomplete = departures.reshape(-1, tags), np.flatnonzero(~usable.all(axis=2))
        right_side = (scores - departures @ self.precision).reshape(-1, tags)
        patterns, which = np.unique(~usable.reshape(-1, tags)[incomplete], axis=0, return_inverse=True)
        variance = np.zeros(flat.shape)
        for number, lost in enumerate(patterns):
            cells: tuple[Ints, ...] = np.ix_(incomplete[which == number], lost)
            covariance = np.linalg.inv(self.precision[np.ix_(lost, lost)])
            flat[cells], variance[cells] = right_side[cells] @ covariance, covariance.diagonal()
        return flat.reshape(departures.shape), variance.reshape(departures.shape)
