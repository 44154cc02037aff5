"""The first stage: stand in for tags without a value, and note whatever makes a frame less than trustworthy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from softassay_models.data.arrays import Bools, Floats, Ints, decaying_sum, evenly, forward_fill, previous_frame
from softassay_models.data.batch import Batch, reading_interval_h, usual_length_h
from softassay_models.data.curves import AgeCurves

# Shares of a batch's length: a stretch without frames that counts as a gap, and the smoothing before a tag is judged.
GAP_SHARE, SMOOTHING_SHARE = 0.02, 1 / 800
# Shares of a tag's training range. Windows take values far outside it, because a pump's pulse is such a value.
LATEST_MARGIN, WINDOW_MARGIN, LEAST_MARGIN = 0.1, 50.0, 0.03
# Past batches count for this many points of the age grid either side.
AGE_SLACK = 7
FROZEN_FACTOR = 3.0
SHRINKAGE = 0.02


@dataclass
class ScreenedFrames:
    """Streams (vessels, frames, tags)."""

    values: Floats
    missing: Bools
    frozen: Bools
    since_h: Floats
    """When a missing tag last had a value, or a frozen one last moved; NaN if never."""
    outside: Bools
    """Unlike past batches at this age."""
    disagrees: Bools
    """Unlike what the other tags imply."""
    flagged: Bools
    """Any of these."""

    def __getitem__(self, index: Any) -> "ScreenedFrames":
        return ScreenedFrames(*(stream[index] for stream in vars(self).values()))


def _all(flags: Bools) -> bool:
    """As `flags.all()`, in a fifth of the time for one frame."""
    return bool(np.count_nonzero(flags) == flags.size)


def _smoothed(lost: Floats, values: Floats, before: Floats) -> Floats:
    return decaying_sum(lost, -np.expm1(-lost) * values, np.where(np.isnan(before), values[:, 0], before))


def _longest_flat_h(batch: Batch) -> Floats:
    values, age = batch.values, batch.time_h[:, None]
    moved = np.vstack([np.ones((1, values.shape[1]), bool), values[1:] != values[:-1]])
    longest: Floats = (age - np.maximum.accumulate(np.where(moved, age, 0), axis=0)).max(axis=0)
    return longest


def _fit_discord(departures: Sequence[Floats], least: Floats) -> tuple[Floats, Floats]:
    """The precision matrix, and limits set by how far each batch strays from what the other batches imply."""

    def inverse(covariance: Floats) -> Floats:
        return np.linalg.inv(covariance + np.diag(SHRINKAGE * covariance.diagonal() + (0.03 * least) ** 2))

    count, own = len(departures), np.array([each.T @ each / len(each) for each in departures])
    precision, total, strays = inverse(own.mean(axis=0)), own.sum(axis=0), []
    for each, part in zip(departures, own, strict=True):
        others = inverse((total - part) / (count - 1)) if count > 1 else precision
        strays.append(np.abs(each @ others) / others.diagonal())
    usual = np.quantile(np.vstack(strays), 0.999, axis=0)
    return precision, np.maximum(1.5 * (1 + 8 / count) * usual, least) * precision.diagonal()


@dataclass(frozen=True)
class Screen:
    curves: AgeCurves
    extent: Floats
    """(2, tags): the training range."""
    envelope: Floats
    """(POINTS, 2 tags): the lowest, then the highest, smoothed values that are usual at each age."""
    precision: Floats
    """The inverse covariance of the tags' departures from their curves."""
    disagreement_limits: Floats
    """How far each of departures @ precision may go."""
    persistence: Floats
    """How much of it is left a tenth of a batch later."""
    flat_h: Floats
    gap_h: float
    smoothing_h: float

    @classmethod
    def fit(cls, batches: Sequence[Batch]) -> "Screen":
        curves, length_h = AgeCurves.fit([(batch.time_h, batch.values) for batch in batches]), usual_length_h(batches)
        extent = np.array([end.reduce([end.reduce(batch.values) for batch in batches]) for end in (np.fmin, np.fmax)])
        least = LEAST_MARGIN * np.ptp(extent, axis=0) + 1e-3 * np.abs(extent).max(axis=0) + 1e-12
        smoothing_h, step = SMOOTHING_SHARE * length_h, reading_interval_h(batches)
        low, high, departures = curves.mean.copy(), curves.mean.copy(), []
        for batch in batches:
            typical = curves.at(batch.time_h)
            filled = np.where(np.isnan(batch.values), typical, batch.values)[None]
            lost = np.diff(batch.time_h, prepend=0)[None, :, None] / smoothing_h
            smooth, points = _smoothed(lost, filled, filled[:, 0])[0], curves.nearest(batch.time_h)
            np.minimum.at(low, points, smooth)
            np.maximum.at(high, points, smooth)
            departures.append((smooth - typical)[evenly(len(smooth), 500)])
        low, high = minimum_filter1d(low, 2 * AGE_SLACK + 1, axis=0), maximum_filter1d(high, 2 * AGE_SLACK + 1, axis=0)
        margin = np.maximum((0.15 + 1.5 / len(batches)) * (high - low), least)
        precision, disagreement_limits = _fit_discord(departures, least)
        scores = [each @ precision for each in departures]
        lagged = sum((each * np.roll(each, len(each) // 10, axis=0))[len(each) // 10 :].sum(axis=0) for each in scores)
        persistence = np.clip(lagged / (0.9 * np.square(np.vstack(scores)).sum(axis=0) + 1e-300), 0, 1)
        gap_h = max(GAP_SHARE * length_h, 3 * step)
        flat_h = FROZEN_FACTOR * np.max([_longest_flat_h(batch) for batch in batches], axis=0) + gap_h
        envelope = np.hstack([low - margin, high + margin])
        return cls(curves, extent, envelope, precision, disagreement_limits, persistence, flat_h, gap_h, smoothing_h)

    @property
    def state_size(self) -> int:
        return 5 * len(self.flat_h)

    def _limits(self, share: float) -> tuple[Floats, Floats]:
        margin = share * np.ptp(self.extent, axis=0) + 1e-3 * np.abs(self.extent[1])
        return self.extent[0] - margin, self.extent[1] + margin

    @cached_property
    def latest_limits(self) -> tuple[Floats, Floats]:
        return self._limits(LATEST_MARGIN)

    @cached_property
    def _window_limits(self) -> tuple[Floats, Floats]:
        return self._limits(WINDOW_MARGIN)

    def advance(self, state: Floats, age: Floats, elapsed_h: Floats, values: Floats) -> ScreenedFrames:
        """`elapsed_h` is the time since each frame's forerunner."""
        tags, ages = values.shape[2], age[..., None]
        last, seen, moved, smooth, score = state.reshape(len(state), 5, tags).swapaxes(0, 1)
        present = np.isfinite(values)
        held, seen_h = (
            (values, ages)
            if _all(present)
            else (forward_fill(values, present, last), forward_fill(ages, present, seen))
        )
        moved_h = forward_fill(ages, present & (held != previous_frame(held, last)), moved)
        frozen = present & (ages - moved_h > self.flat_h)
        last[:], seen[:], moved[:] = held[:, -1], seen_h[:, -1], moved_h[:, -1]

        usable, typical, since_h = present ^ frozen, self.curves.at(age), moved_h
        values = np.minimum(np.maximum(values, self._window_limits[0]), self._window_limits[1])
        if _all(usable):
            score[:] = (values[:, -1] - typical[:, -1]) @ self.precision
        else:
            departures, since_h = np.where(usable, values - typical, 0), np.where(frozen, moved_h, seen_h)
            # A lost tag's own part is remembered from frames that had every tag, where it can be told from the others'.
            own = forward_fill(departures @ self.precision, np.asarray(usable.all(axis=2, keepdims=True)), score)
            score[:] = own[:, -1]
            values = np.where(
                usable, values, typical + self._stand_in(departures, usable, np.nan_to_num(own) * self.persistence)
            )

        judged = _smoothed(elapsed_h[..., None] / self.smoothing_h, values, smooth)
        smooth[:] = judged[:, -1]
        envelope = self.envelope.take(self.curves.nearest(age), axis=0)
        outside = usable & ((judged < envelope[..., :tags]) | (judged > envelope[..., tags:]))
        disagrees = usable & (np.abs((judged - typical) @ self.precision) > self.disagreement_limits)
        return ScreenedFrames(values, ~present, frozen, since_h, outside, disagrees, outside | disagrees | ~usable)

    def _stand_in(self, departures: Floats, usable: Bools, own: Floats) -> Floats:
        """Lost tags depart from their curves as the other tags imply, plus what lasts of their own departure."""
        tags = usable.shape[2]
        flat, lacking = departures.reshape(-1, tags), np.flatnonzero(~usable.all(axis=2))
        wanted = (own - departures @ self.precision).reshape(-1, tags)
        patterns, which = np.unique(~usable.reshape(-1, tags)[lacking], axis=0, return_inverse=True)
        for number, lost in enumerate(patterns):
            cells: tuple[Ints, ...] = np.ix_(lacking[which == number], lost)
            flat[cells] = np.linalg.solve(self.precision[np.ix_(lost, lost)], wanted[cells].T).T
        return flat.reshape(departures.shape)
