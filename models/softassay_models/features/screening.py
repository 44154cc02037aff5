"""Screening, the pipeline's first stage: it fills in tags that have failed, and flags values that are suspect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from softassay_models.data.arrays import (
    Bools,
    Floats,
    Ints,
    decaying_sum,
    evenly,
    filled,
    forward_fill,
    has_any,
    previous_frame,
)
from softassay_models.data.batch import Batch, reading_interval_h, usual_length_h, value_extent
from softassay_models.data.curves import AgeCurves, nearest_point
from softassay_models.features.absences import Absences, last_seen_h, usual_gap_h, usual_start_h
from softassay_models.features.continuous import is_continuous
from softassay_models.features.impossible import ReadingLimits
from softassay_models.features.ranges import fit_envelope, fit_fault_margins

# A stretch without frames is a gap if it is longer than this share of a batch's length, than this many of
# the training data's steps, and than the gaps that were usual in training.
GAP_SHARE, GAP_STEPS = 0.02, 3
# Before a tag is compared with past batches, it is smoothed over this share of a batch's length.
SMOOTHING_SHARE = 1 / 800
# A deviation of less than this share of the training range is never flagged.
MIN_MARGIN = 0.03
# A tag is frozen once it has been constant for this many times as long as it ever was in training.
FROZEN_FACTOR = 3.0
# The share by which variances are raised before the covariance of the tags is inverted.
SHRINKAGE = 0.02
STATE_BLOCKS = 6


@dataclass
class ScreenedFrames:
    """Frames after screening. All arrays are (vessels, frames, tags)."""

    values: Floats
    """The values, with those of missing and frozen tags imputed."""
    latest: Floats
    """`values`, clipped to what a tag's latest value may be."""
    last_reading: Floats
    """Each tag's latest possible reading."""
    smoothed: Floats
    """`values` as they are compared with past batches."""
    usable: Bools
    """True where a value is not imputed."""
    missing: Bools
    """True where a tag has an impossible value, or has none although past batches had one."""
    impossible: Bools
    frozen: Bools
    since_h: Floats
    """When a missing tag last had a value, or a frozen one last moved; NaN if never."""
    outside: Bools
    """True where a value is outside the range of past batches at this age."""
    far_outside: Bools
    """True where it is further outside than a sound batch would be."""
    disagrees: Bools
    """True where a value is far from what the other tags imply."""
    unusual_since_h: Floats
    """Since when a tag has been outside or has disagreed; NaN where it does neither."""
    flagged: Bools
    """True where a tag is missing, frozen or outside, or disagrees."""
    imputed_variance: Floats
    """The variance of an imputed value, given the usable tags; 0 for a usable tag."""
    excess: Floats
    """How far a value is above the range of past batches; negative if it is below, and 0 unless it is `outside`."""

    def __getitem__(self, index: Any) -> "ScreenedFrames":
        return ScreenedFrames(*(stream[index] for stream in vars(self).values()))


def _smoothed(decay: Floats, values: Floats, before: Floats) -> Floats:
    """Return the exponential average of `values`. It starts at the first value where `before` is NaN."""
    if has_any(starting := np.isnan(before)):
        before = np.where(starting, values[:, 0], before)
    return decaying_sum(decay, -np.expm1(-decay) * values, before)


def _longest_flat_h(batch: Batch) -> Floats:
    """Return the longest time for which each tag's readings were the same."""
    values, age = batch.values, batch.time_h[:, None]
    present, never = ~np.isnan(values), np.full((1, values.shape[1]), np.nan)
    moved = present & (values != previous_frame(forward_fill(values[None], present[None], never), never)[0])
    if batch.excluded is not None:
        moved |= batch.excluded
    longest: Floats = (present * (age - np.maximum.accumulate(np.where(moved, age, 0), axis=0))).max(axis=0)
    return longest


def _since(flags: Bools, ages: Floats, before: Floats) -> Floats:
    """Return the age at which each unbroken run of `flags` began, and NaN where there is no flag."""
    if not has_any(flags):
        return filled(flags.shape, np.nan)
    begins = flags & np.isnan(previous_frame(np.where(flags, ages, np.nan), before))
    return np.where(flags, forward_fill(ages, begins, before), np.nan)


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
    start_h: float
    """A batch whose first frame comes at a higher age was joined late."""
    fault_margins: Floats | None
    """(POINTS, tags): a value that is further outside the envelope marks a fault. If None, any value outside does."""
    absences: Absences | None
    """None if no tag was regularly without a value in training."""
    continuous: bool
    """Whether the process is continuous. What is usual is then the same at every age."""

    @classmethod
    def fit(cls, batches: Sequence[Batch]) -> "Screen":
        """Learn the tags' usual values and relations from past batches."""
        curves = AgeCurves.fit([(batch.time_h, batch.values) for batch in batches], [each.excluded for each in batches])
        continuous = is_continuous(batches)
        if continuous:
            curves = curves.levelled()
        longest_flat_h = np.max([_longest_flat_h(batch) for batch in batches], axis=0)
        absences = Absences.fit(batches, curves, continuous)
        if absences:
            batches = [replace(batch, values=absences.held_values(batch)) for batch in batches]
        length_h = usual_length_h(batches)
        extent = value_extent(batches)
        min_margin = MIN_MARGIN * np.ptp(extent, axis=0) + 1e-3 * np.abs(extent).max(axis=0) + 1e-12
        smoothing_h, step = SMOOTHING_SHARE * length_h, reading_interval_h(batches)
        series, departures = [], []
        # A frame with an excluded reading would show the tags to disagree more than they do.
        complete = [
            np.full(len(each.time_h), True) if each.excluded is None else ~each.excluded.any(axis=1) for each in batches
        ]
        if not any(frames.any() for frames in complete):
            complete = [~frames for frames in complete]
        for batch, frames in zip(batches, complete, strict=True):
            typical = curves.at(batch.time_h)
            values = np.where(np.isnan(batch.values), typical, batch.values)[None]
            decay = np.diff(batch.time_h, prepend=0)[None, :, None] / smoothing_h
            smooth = _smoothed(decay, values, values[:, 0])[0]
            series.append((batch.time_h, smooth))
            if count := int(frames.sum()):
                departures.append((smooth - typical)[frames][evenly(count, 500)])
        precision, disagreement_limits = _fit_disagreement(departures, min_margin)
        gap_h = max(GAP_SHARE * length_h, GAP_STEPS * step, usual_gap_h(batches))
        envelope = fit_envelope(series, curves, min_margin, continuous)
        return cls(
            curves=curves,
            extent=extent,
            envelope=envelope,
            precision=precision,
            disagreement_limits=disagreement_limits,
            persistence=_fit_persistence([each @ precision for each in departures]),
            flat_h=FROZEN_FACTOR * longest_flat_h + gap_h,
            gap_h=gap_h,
            smoothing_h=smoothing_h,
            start_h=max(gap_h, usual_start_h(batches)),
            fault_margins=fit_fault_margins(curves, envelope, len(batches)),
            absences=absences,
            continuous=continuous,
        )

    @property
    def state_size(self) -> int:
        return STATE_BLOCKS * len(self.flat_h)

    @cached_property
    def limits(self) -> ReadingLimits:
        """Which readings are impossible, and where the others are clipped."""
        return ReadingLimits(self.extent, self.gap_h / GAP_STEPS)

    @cached_property
    def _frame_limits(self) -> tuple[Floats, ...]:
        """The lowest and highest ordinary value, `flat_h` and `disagreement_limits`, each (1, 1, tags).

        For one frame, NumPy takes half the time if it need not broadcast.
        """
        return tuple(each[None, None] for each in (*self.limits.latest, self.flat_h, self.disagreement_limits))

    def as_latest(self, values: Floats) -> Floats:
        """Return `values` (vessels, frames, tags) clipped to what a tag's latest value may be."""
        return np.minimum(np.maximum(values, self._frame_limits[0]), self._frame_limits[1])

    def advance(self, state: Floats, age: Floats, elapsed_h: Floats, values: Floats) -> ScreenedFrames:
        """Screen the next frames, and update `state`. `elapsed_h` is each frame's time since the frame before."""
        tags, ages = values.shape[2], age[..., None]
        # The state is blocks of (vessels, tags): each tag's last value, the ages at which it was last seen and last
        # moved, its smoothed value, its score, and the age since which it has been unusual.
        last, seen, moved, smooth, score, unusual = state.reshape(len(state), STATE_BLOCKS, tags).swapaxes(0, 1)
        _, _, flat_h, disagreement_limits = self._frame_limits
        latest = self.as_latest(values)
        # Nearly every frame has only ordinary values. Its masks are all false, so they need not be told apart.
        missing = impossible = absent = latest != values
        last_values, seen_h = values, ages
        ordinary = not has_any(absent)
        if not ordinary:
            impossible = self.limits.impossible(values, elapsed_h)
            missing = absent = np.isnan(values) | impossible
            last_values, seen_h = forward_fill(values, ~absent, last), forward_fill(ages, ~absent, seen)
            values = self.limits.clipped(values)
        moves = last_values != previous_frame(last_values, last)
        moved_h = forward_fill(ages, moves if ordinary else moves & ~absent, moved)
        last[:], seen[:], moved[:] = last_values[:, -1], seen_h[:, -1], moved_h[:, -1]

        position = self.curves.position(age)
        points, typical = nearest_point(position), self.curves.at_position(position)
        if self.absences and not ordinary:
            empty = missing & ~impossible
            held = empty & (ages - seen_h <= self.absences.hold_h)
            values, absent = np.where(held, self.limits.clipped(last_values), values), absent & ~held
            missing = missing & ~(empty & self.absences.excused(ages, points, seen_h))
        frozen = lost = seen_h - moved_h > flat_h
        if not ordinary:
            frozen, lost = frozen & ~absent, frozen | absent
        usable, complete = ~lost, not has_any(lost)
        since_h = moved_h
        variance: Floats = np.zeros(values.shape)
        if complete:
            score[:] = (values[:, -1] - typical[:, -1]).dot(self.precision)
        else:
            departures = np.where(usable, values - typical, 0)
            since_h = np.where(frozen, moved_h, seen_h)
            # A score needs every tag, so a lost tag's score is taken from the last complete frame.
            scores = forward_fill(departures @ self.precision, np.asarray(usable.all(axis=2, keepdims=True)), score)
            score[:] = scores[:, -1]
            imputed, variance = self._impute(departures, usable, np.nan_to_num(scores) * self.persistence)
            values = np.where(usable, values, typical + imputed)
            # The errors that training measured already include those of the tags that are usually missing.
            variance *= missing | frozen

        smoothed = _smoothed(elapsed_h[..., None] / self.smoothing_h, values, smooth)
        smooth[:] = smoothed[:, -1]
        envelope = self.envelope.take(points, axis=0)
        excess = smoothed - np.minimum(np.maximum(smoothed, envelope[..., :tags]), envelope[..., tags:])
        disagrees = np.abs((smoothed - typical) @ self.precision) > disagreement_limits
        if not complete:
            excess *= usable
            disagrees &= usable
        outside = far_outside = excess.astype(bool)
        if self.fault_margins is not None and has_any(outside):
            far_outside = np.abs(excess) > self.fault_margins[points]
        is_unusual = outside | disagrees
        unusual_since_h = _since(is_unusual, ages, unusual)
        unusual[:] = unusual_since_h[:, -1]
        return ScreenedFrames(
            values=values,
            latest=latest if ordinary and complete else self.as_latest(values),
            last_reading=last_values,
            smoothed=smoothed,
            usable=usable,
            missing=missing,
            impossible=impossible,
            frozen=frozen,
            since_h=since_h,
            outside=outside,
            far_outside=far_outside,
            disagrees=disagrees,
            unusual_since_h=unusual_since_h,
            flagged=is_unusual if ordinary and complete else is_unusual | missing | frozen,
            imputed_variance=variance,
            excess=excess,
        )

    def widths(self, age: Floats) -> Floats:
        """Return the envelope's width (..., tags) at ages (...,)."""
        low, high = np.split(self.envelope[self.curves.nearest(age)], 2, axis=-1)
        return high - low

    def usual_range(self, age: Floats, tag: int) -> tuple[Floats, Floats]:
        """Return a tag's lowest and highest usual value at some ages, without what no training batch ever reached."""
        points, (lowest, highest) = self.curves.nearest(age), self.extent[:, tag]
        low, high = self.envelope[points, tag], self.envelope[points, len(self.flat_h) + tag]
        return np.maximum(low, lowest), np.minimum(high, highest)

    def implied_range(self, age: Floats, smoothed: Floats, tag: int) -> tuple[Floats, Floats]:
        """Return the lowest and highest value of a tag that would agree with the others in `smoothed` (..., tags)."""
        own = self.precision[tag, tag]
        implied = smoothed[..., tag] - (smoothed - self.curves.at(age)) @ self.precision[:, tag] / own
        margin = self.disagreement_limits[tag] / own
        return implied - margin, implied + margin

    def known_share(self, batch: Batch, frames: Ints) -> Floats:
        """Return, for some of a batch's frames, the share of the tags that have a value or usually have none then."""
        known, age = np.isfinite(batch.values[frames]), batch.time_h[frames]
        if self.absences:
            known |= self.absences.excused(age[:, None], self.curves.nearest(age), last_seen_h(batch)[frames])
        share: Floats = known.mean(axis=1) if known.shape[1] else np.ones(len(known))
        return share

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
