"""Forecasts of the rest of a batch, from how past batches went on from a similar value, rate and conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from softassay_models.data.arrays import Floats, evenly
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.data.conditions import Conditions
from softassay_models.data.estimates import Quality
from softassay_models.uncertainty.assay_curves import assay_series, joined_curves, smoothed
from softassay_models.uncertainty.bands import Band, Doubt, ForecastBand
from softassay_models.uncertainty.residuals import COVERAGE, Z90

POINTS, MAX_BATCHES = 101, 100
# The constants that end in _SHARE are shares of a batch's usual length.
# Past batches are kept up to this age.
LONGEST_SHARE = 3
# A rate is measured over this time.
RATE_SHARE = 0.1
# A forecast looks at least this far ahead, however old the batch is.
MIN_AHEAD_SHARE = 0.1
# Assays are smoothed over about this time, so that a forecast does not repeat their scatter.
SMOOTHING_SHARE = 0.03
# A rate fades over the first time where many past batches show what comes next, and over the second where none does.
MIN_FADE_SHARE, MAX_FADE_SHARE = 0.03, 0.25
# What is assumed before past batches are looked at has the weight of this many batches.
PRIOR_BATCHES = 3
# A regression is extrapolated up to this many standard deviations from the mean of the past batches.
MAX_DEPARTURE_SD = 3
# Values below this part of the largest assay are traces, whose rise and fall is only scatter.
TRACE = 0.02
# The change that a single past batch shows is taken to be right to within this part of it.
CHANGE_TOLERANCE = 0.3
# A forecast is uncertain at ages that fewer past batches reached,
MIN_BATCHES = 3
# and from the age at which its band is wider than this part of the range of all past assays.
MAX_WIDTH = 0.7


def _faded_h(elapsed_h: Floats, fade_h: float) -> Floats:
    """Return the change that a rate of 1 makes in some time, if it fades exponentially with the time `fade_h`."""
    change: Floats = -fade_h * np.expm1(-elapsed_h / fade_h)
    return change


def _ridge(X: Floats, Y: Floats, x: Floats, penalty: Floats) -> tuple[Floats, Floats, Floats]:
    """Regress Y (batches, ages) on X (batches, features), with an intercept and a penalty (features,) on the slopes.

    Return the estimate (ages,) at `x`, the slopes (features, ages), and the errors of each batch when it is left out.
    """
    mean_x, mean_y = X.mean(axis=0), Y.mean(axis=0)
    # A feature without a penalty is the same in all batches, and gets no slope.
    scale = np.sqrt(np.where(penalty > 0, penalty, np.inf))
    Z = (X - mean_x) / scale
    solution = np.linalg.solve(Z.T @ Z + np.eye(len(scale)), Z.T) / scale[:, None]  # (features, batches)
    slopes = solution @ (Y - mean_y)
    leverage = 1 / len(X) + np.einsum("bf,fb->b", X - mean_x, solution)
    residuals = Y - mean_y - (X - mean_x) @ slopes
    left_out = residuals / (1 - leverage[:, None]) if len(X) > 1 else residuals
    return mean_y + (x - mean_x) @ slopes, slopes, left_out


def _student_factor(batches: Floats) -> Floats:
    """Return the number of standard deviations in half a 90 % interval, if they were measured on so many batches."""
    factor: Floats = scipy.special.stdtrit(np.maximum(batches, MIN_BATCHES), (1 + COVERAGE) / 2)
    return factor


@dataclass(frozen=True)
class Forecaster:
    """Forecasts one analyte from the assays of past batches."""

    end_h: float
    """A batch's usual length."""
    curves: Floats
    """(batches, ages): past batches' assays. The first POINTS ages run evenly from 0 to `end_h`, and any more go on."""
    floor: float | None
    """The lowest possible value; None for an analyte that can be negative."""
    last_assays_h: Floats | None = None
    """(batches,): the age of each past batch's last assay. None if all reach `end_h`."""
    conditions: tuple[Conditions, ...] = ()
    """Each past batch's conditions, if they are recorded."""

    @classmethod
    def fit(cls, batches: Sequence[Batch], analyte: int, name: str, floor: float | None) -> "Forecaster":
        """Learn from past batches' assays of the analyte with the index `analyte` and the name `name`."""
        end_h = usual_length_h(batches)
        assayed = [batch for batch in batches if np.isfinite(batch.assays[:, analyte]).any()]
        chosen = [assayed[index] for index in evenly(len(assayed), MAX_BATCHES).tolist()]
        series = [assay_series(batch, analyte, name) for batch in chosen]
        last_assays_h = np.minimum([ages[-1] for ages, _ in series], LONGEST_SHARE * end_h)
        step_h = end_h / (POINTS - 1)
        grid = step_h * np.arange(max(POINTS, 1 + round(last_assays_h.max() / step_h)))
        curves = joined_curves(series, grid, RATE_SHARE * end_h)
        curves = curves if floor is None else np.maximum(curves, floor)
        return cls(end_h, curves, floor, last_assays_h, tuple(dict(batch.conditions) for batch in chosen))

    @cached_property
    def largest(self) -> float:
        """The largest size of a past assay."""
        return float(np.abs(self.curves).max())

    @property
    def rate_window_h(self) -> float:
        """The time over which a batch's present rate is measured."""
        return RATE_SHARE * self.end_h

    @cached_property
    def _grid(self) -> Floats:
        return np.arange(self.curves.shape[1]) * (self.end_h / (POINTS - 1))

    @cached_property
    def _ends_h(self) -> Floats:
        return np.full(len(self.curves), self.end_h) if self.last_assays_h is None else self.last_assays_h

    @cached_property
    def _smooth_curves(self) -> Floats:
        """The smoothed curves, as far as the last assay of all."""
        points = 1 + max(round(self._ends_h.max() / self._grid[1]), 1)
        return smoothed(self.curves[:, :points], self._grid[:points], SMOOTHING_SHARE * self.end_h)

    def _interpolate(self, curves: Floats, time_h: Floats) -> Floats:
        return np.array([np.interp(time_h, self._grid[: len(curve)], curve) for curve in curves])

    def _floored(self, values: Floats) -> Floats:
        return values if self.floor is None else np.maximum(values, self.floor)

    def curves_at(self, time_h: Floats) -> Floats:
        """Return the past batches' assays (batches, ages), interpolated at some ages."""
        return self._interpolate(self.curves, time_h)

    def mean_at(self, time_h: float) -> float:
        """Return the mean of the past batches' assays at an age."""
        return float(np.interp(time_h, self._grid, self.curves.mean(axis=0)))

    def _courses(self, time_h: Floats) -> Floats:
        """Return the past batches' smooth curves (batches, ages). After the last assay of all, their rates fade."""
        last_h = float(self._ends_h.max())
        ages = np.append(np.minimum(time_h, last_h), [last_h - self.rate_window_h, last_h])
        values = self._interpolate(self._smooth_curves, ages)
        last_rates = (values[:, -1] - values[:, -2]) / self.rate_window_h
        beyond_h = _faded_h(np.maximum(time_h - last_h, 0), MAX_FADE_SHARE * self.end_h)
        return self._floored(values[:, :-2] + np.outer(last_rates, beyond_h))

    def _batches_reaching(self, time_h: Floats) -> Floats:
        """Return how many past batches have an assay near each age, or after it."""
        reaching: Floats = (self._ends_h[:, None] + self.rate_window_h >= time_h).sum(axis=0).astype(float)
        return reaching

    def _band(self, time_h: Floats, value: Floats, half_width: Floats) -> Band:
        value = self._floored(value)
        return Band(time_h, value, self._floored(value - half_width), value + half_width)

    def reference(self) -> Band:
        """Return the band in which a new batch is expected, before anything is known about it."""
        time_h, count = self._grid[:POINTS], len(self.curves)
        courses = self._courses(time_h)
        mean = courses.mean(axis=0)
        if count == 1:
            return self._band(time_h, mean, CHANGE_TOLERANCE * np.abs(mean))
        half_width = (
            scipy.special.stdtrit(count - 1, (1 + COVERAGE) / 2) * np.sqrt(1 + 1 / count) * courses.std(axis=0, ddof=1)
        )
        return self._band(time_h, mean, half_width)

    def forecast(
        self,
        age_h: float,
        value: float,
        half_width: float,
        rate: float | None = None,
        condition_offsets: Floats | None = None,
    ) -> ForecastBand:
        """Forecast from an estimate to the usual end of a batch, or a little further if that is near or past.

        `half_width` is that of the estimate's interval, and `rate` its change per hour over the last `rate_window_h`.
        `condition_offsets` (batches, columns) is each past batch's conditions, as numbers, less those of this batch.
        """
        time_h = np.linspace(age_h, max(self.end_h, age_h + MIN_AHEAD_SHARE * self.end_h), POINTS)
        offsets = np.empty((len(self.curves), 0)) if condition_offsets is None else condition_offsets
        expected, estimate_effect, errors = self._regress(time_h, value, half_width / Z90, rate, offsets)
        expected = self._floored(expected)

        # How many past batches, on average, show the way from now to each age. The others only copy them.
        shown_by = np.cumsum(self._batches_reaching(time_h)) / np.arange(1, POINTS + 1)
        spread = _student_factor(shown_by) * np.sqrt(np.square(errors).sum(axis=0) / np.maximum(shown_by, 1))
        of_change = CHANGE_TOLERANCE * (expected - value) / np.sqrt(np.maximum(shown_by, 1))
        # At ages that no past batch reached, the analyte may move as fast as it does in a whole batch.
        unknown = np.ptp(self.curves) * np.maximum(time_h - max(age_h, self._ends_h.max()), 0) / self.end_h
        of_estimate = estimate_effect * half_width
        band = self._band(time_h, expected, np.sqrt(spread**2 + of_change**2 + unknown**2 + of_estimate**2))
        return ForecastBand(time_h, band.value, band.lower, band.upper, self.mean_at(0), self._doubts(band))

    def _regress(
        self, time_h: Floats, value: float, sd: float, rate: float | None, condition_offsets: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return, by age, the expected value, its error per unit of the estimates', and each past batch's error.

        Past batches' later values are regressed on their value and rate at the first age, and on their conditions. The
        slopes on the value and the rate are shrunk towards `_assumed_slopes`, and those on the conditions towards 0.
        """
        age_h, count = float(time_h[0]), len(self.curves)
        courses = self._courses(np.append(age_h - self.rate_window_h, time_h))
        past, past_rates = courses[:, 1:], (courses[:, 1] - courses[:, 0]) / self.rate_window_h
        # A rate is the difference of two estimates, so its error is this multiple of theirs.
        rate_error = np.sqrt(2) / self.rate_window_h
        if rate is None:
            rate, past_rates, rate_error = 0.0, np.zeros(count), 0.0
        X = np.column_stack([past[:, 0], past_rates, condition_offsets])
        conditions = condition_offsets.shape[1]
        x = np.concatenate([[value, rate], np.zeros(conditions)])

        assumed = np.zeros((len(x), len(time_h)))
        assumed[:2] = self._assumed_slopes(time_h, past.mean(axis=0))

        # The conditions share one prior. The rate gets the slope that past rates would give if they had its error.
        variance = np.where(np.ptp(X, axis=0) > 0, X.var(axis=0), 0)
        penalty = PRIOR_BATCHES * np.concatenate([[variance[0] + sd**2, variance[1]], conditions * variance[2:]])
        penalty[1] += count * (rate_error * sd) ** 2
        # What past batches teach is not extrapolated far beyond them.
        reach = MAX_DEPARTURE_SD * np.sqrt(variance)
        near_x = np.clip(x, X.mean(axis=0) - reach, X.mean(axis=0) + reach)
        correction, slopes, errors = _ridge(X, past - X @ assumed, near_x, penalty)
        value_slope, rate_slope = (assumed + slopes)[:2]
        return x @ assumed + correction, np.hypot(value_slope, rate_error * rate_slope), errors

    def _assumed_slopes(self, time_h: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """Return how a batch's later values are assumed to depend on its value, and on its rate, at the first age.

        A batch keeps its distance from the past batches' `mean`, and an unusual rate fades. The distance shrinks as the
        mean falls towards zero, so that a substrate that all past batches used up is used up in this one too.
        """
        kept = np.ones(len(time_h))
        if self.floor == 0 and self.largest > 0:
            kept -= np.maximum(mean[0] - mean, 0) / max(mean[0], TRACE * self.largest)
        fade_share = max(MAX_FADE_SHARE / (1 + self._batches_reaching(time_h[:1])[0]), MIN_FADE_SHARE)
        return kept, kept * _faded_h(time_h - time_h[0], fade_share * self.end_h)

    def _doubts(self, band: Band) -> tuple[Doubt, ...]:
        """Return the ages from which few past batches lie behind a forecast, or its band is too wide to act on."""
        doubts = []
        reaching = self._batches_reaching(band.time_h)
        if len(few := np.flatnonzero(reaching < MIN_BATCHES)):
            from_h = float(band.time_h[few[0]])
            batches = ("no training batch has", "only one training batch has", "only two training batches have")
            reason = f"{batches[int(reaching[few[0]])]} assays as late as {from_h:.4g} h"
            doubts.append(Doubt(from_h, Quality.UNCERTAIN, reason))
        if len(wide := np.flatnonzero(band.upper - band.lower > MAX_WIDTH * np.ptp(self.curves))):
            from_h = float(band.time_h[wide[0]])
            reason = (
                f"from {from_h:.4g} h the band is too wide to act on, over {MAX_WIDTH:.0%} of the range in training"
            )
            doubts.append(Doubt(from_h, Quality.UNCERTAIN, reason))
        return tuple(doubts)
