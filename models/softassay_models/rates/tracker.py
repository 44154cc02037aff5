"""Following rates through one batch, beside the model whose estimates they are made from."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.conditions import FEED_PREFIX, START_VOLUME, Conditions
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.model import Model
from softassay_models.rates import broth
from softassay_models.rates.formation import Formation, Present, additions_at, formation
from softassay_models.rates.rate import Rate
from softassay_models.rates.windows import KeptFrames, Window
from softassay_models.uncertainty.batch_state import BatchState, LedgerEffect, Trace
from softassay_models.uncertainty.residuals import VALUE, Z90

# The default windows, as shares of a batch's usual length.
WINDOW_SHARE, YIELD_WINDOW_SHARE = 0.01, 0.05
# A rate is uncertain if what it is divided by is known only to within this share, and bad if that may be zero.
DOUBTFUL_BASE_SHARE = 0.5
# The columns of a kept frame: its age, the quality that its inputs allow, the broth's, and the model's own estimates.
AGE, QUALITY, BROTH, RAW = 0, 1, slice(2, 2 + broth.COLUMNS), 2 + broth.COLUMNS
NO_VOLUME = "the feed's share of the broth is not known; it takes a volume tag, or start_volume and the feed's unit"


def window_of(rate: Rate, model: Model) -> float:
    """Return the hours over which a rate is measured."""
    share = YIELD_WINDOW_SHARE if rate.base == "uptake" else WINDOW_SHARE
    return rate.window_h or share * model.analyte_models[rate.analyte].forecaster.end_h


def _number(conditions: Conditions, name: str) -> float | None:
    value = conditions.get(name)
    return None if value is None or isinstance(value, str) else value


@dataclass(frozen=True)
class _Frames:
    """Some frames for which a rate is wanted, during which the ledger does not change."""

    points: Floats
    """(frames, points, columns)"""
    estimates: Estimates
    covariates: Floats
    effect: LedgerEffect | None
    conditions: Conditions


class _OneRate:
    """One rate in one batch."""

    def __init__(self, rate: Rate, model: Model) -> None:
        self.rate, self.model, self.window_h = rate, model, window_of(rate, model)
        self.kept = KeptFrames(self.window_h, RAW + len(rate.analytes))
        self.broth_state = np.full(rate.broth.state_size, np.nan)

    @property
    def arrays(self) -> list[Floats]:
        """All that it remembers."""
        return [self.kept.rows, self.kept.last_h, self.broth_state]

    def advance(self, trace: Trace, tags: Floats, sound: Bools) -> Floats:
        """Take in the next frames, and return the points of each."""
        rate, age = self.rate, trace.age
        of_broth = rate.broth.advance(self.broth_state, age, self.kept.before(age), tags, sound, self.kept.step_h)
        quality = trace.quality[:, rate.analytes].max(axis=1)
        return self.kept.advance(np.column_stack([age, quality, of_broth, trace.covariates[:, rate.analytes, VALUE]]))

    def estimate(self, frames: _Frames) -> Estimates:
        """Return the rate (frames,) with its interval and quality."""
        rate, points, estimates = self.rate, frames.points, frames.estimates
        usable = (points[..., QUALITY] < Quality.BAD) & np.isfinite(points[..., RAW:]).all(axis=2)
        window = Window.over(points[..., AGE], usable, self.window_h, self.model.gap_h)
        used, kept = window.weights > 0, additions_at(frames.effect, window.age)[0]
        inflow = rate.broth.inflow(points[..., BROTH], kept, used, _number(frames.conditions, START_VOLUME))
        in_feed = [_number(frames.conditions, FEED_PREFIX + self.model.card.analyte_names[i]) for i in rate.analytes]
        present = [
            Present.of(estimates.value[:, i], estimates.upper[:, i], frames.covariates[:, i]) for i in rate.analytes
        ]
        formations = [
            formation(self.model.analyte_models[i], i, frames.effect, window, raw, now, inflow, strength or 0.0)
            for i, raw, now, strength in zip(
                rate.analytes, np.nan_to_num(points[..., RAW:]).transpose(2, 0, 1), present, in_feed, strict=True
            )
        ]
        result, base_doubt = _quotient(rate, window, formations[0], formations[-1], present[-1].sd)

        def mark(where: Bools, quality: Quality, reason: str) -> None:
            """Give only the first reason for having no value."""
            if (where := where & (result.quality != Quality.BAD)).any():
                result.lower_quality(where, quality, reason)

        for quality in (Quality.BAD, Quality.UNCERTAIN):
            if quality is Quality.UNCERTAIN:
                mark(~window.is_filled, Quality.BAD, f"it needs estimates over the last {self.window_h / 2:.3g} h")
                for where, reason in self._unknown_feeds(inflow, in_feed):
                    mark(where, Quality.BAD, reason)
                base = f"the uptake of {rate.names[1]}" if rate.base == "uptake" else rate.names[1]
                mark(~(base_doubt < 1), Quality.BAD, f"{base} is too close to zero to divide by")
            for analyte, name in zip(rate.analytes, rate.names, strict=False):
                if (where := (estimates.quality[:, analyte] == quality) & (result.quality != Quality.BAD)).any():
                    result.lower_quality(where, quality, f"{name}: " + estimates.reason[where, analyte])
        mark(base_doubt > DOUBTFUL_BASE_SHARE, Quality.UNCERTAIN, f"{base} is known only to within 50 % or more")
        was_doubtful = (used & (points[:, :-1, QUALITY] > Quality.GOOD)).any(axis=1)
        was_doubtful &= points[:, -1, QUALITY] == Quality.GOOD
        mark(was_doubtful, Quality.UNCERTAIN, f"an input was faulty within the last {self.window_h:.3g} h")
        has_fault = np.nansum(used * np.diff(points[..., BROTH][..., broth.FAULTS], axis=1), axis=1) > 0
        mark(has_fault, Quality.UNCERTAIN, f"the volume or feed tag was faulty within the last {self.window_h:.3g} h")
        mark(inflow.is_unknown, Quality.UNCERTAIN, f"dilution is not allowed for, because {NO_VOLUME}")
        return result

    def _unknown_feeds(self, inflow: broth.Inflow, in_feed: Sequence[float | None]) -> Iterator[tuple[Bools, str]]:
        """Yield the frames at which it is not known how much of an analyte the feed brought, with the reason."""
        are_consumed = self.rate.is_uptake, self.rate.base == "uptake"
        for name, strength, is_consumed in zip(self.rate.names, in_feed, are_consumed, strict=False):
            if strength:
                yield inflow.is_unknown, NO_VOLUME
            elif strength is None and is_consumed:
                yield inflow.is_fed, f"give the batch the condition {FEED_PREFIX}{name}, or 0 if the feed has none"


def _quotient(
    rate: Rate, window: Window, own: Formation, other: Formation, other_sd: Floats
) -> tuple[Estimates, Floats]:
    """Return the rate, and the half-width of its base's interval as a share of that base."""
    hours = np.diff(window.age, axis=1)
    if rate.base == "uptake":
        base, base_sd = -other.formed, np.sqrt(other.slope_variance)
    elif rate.base == "presence":
        base, base_sd = other.level * hours, other_sd
    else:
        base, base_sd = hours, np.zeros(len(hours))
    # Where the base is not positive the numbers are NaN, and the rate is bad.
    whole_base, recent_base = (np.vecdot(weights, base) for weights in (window.weights, window.recent_weights))
    whole_base = np.where((whole_base > 0) & (recent_base > 0), whole_base, np.nan)
    whole = np.vecdot(window.weights, own.formed) / whole_base
    recent = np.vecdot(window.recent_weights, own.formed) / np.where(np.isnan(whole_base), np.nan, recent_base)
    variance = (own.slope_variance + (whole * base_sd) ** 2) / whole_base**2
    # The slope of a window lags. Its later half is followed as far as it differs by more than the slope's error.
    turn = recent - whole
    value = whole + turn * turn**2 / (turn**2 + variance + 1e-300)
    value *= -rate.scale if rate.is_uptake else rate.scale
    half_width = Z90 * rate.scale * np.sqrt(variance + turn**2)
    estimates = Estimates.good(value)
    estimates.lower, estimates.upper = value - half_width, value + half_width
    return estimates, Z90 * base_sd / whole_base


class RateTracker:
    """The rates of one batch. After each call of the model, give it the same frames.

    It keeps nothing that depends on assays, additions or conditions, so a rate follows their corrections at once. Its
    size is fixed.
    """

    def __init__(self, rates: Sequence[Rate], model: Model, batch_state: BatchState) -> None:
        self._rates, self._model, self._batch_state = [_OneRate(rate, model) for rate in rates], model, batch_state
        self._traces: list[Trace] = []
        batch_state.traces = self._traces

    def needed(self, age: Floats) -> Ints:
        """Return the indices of those of the next frames that the model must estimate, even if no rate is wanted."""
        return np.flatnonzero(np.any([each.kept.keeps(age) for each in self._rates], axis=0))

    def catch_up(self, age: Floats, tags: Floats, sound: Bools) -> None:
        """Take in frames without making rates. The arguments are as for `advance`."""
        trace = self._trace_at(age)
        for each in self._rates:
            each.advance(trace, tags, sound)

    def advance(
        self, age: Floats, tags: Floats, sound: Bools, estimates: Estimates, conditions: Conditions
    ) -> Estimates:
        """Return the rates (frames, rates) of the frames for which the model has just given `estimates`.

        `tags` and `sound` are (frames, tags), and hold the columns that each rate's `Broth` names. `conditions` are in
        the model's names and units.
        """
        trace, results = self._trace_at(age), Estimates.blank((len(age), len(self._rates)))
        points = [each.advance(trace, tags, sound) for each in self._rates]
        periods = self._batch_state.effects(age) if self._batch_state.ledger.corrects else [(slice(None), None)]
        for frames, effect in periods:
            for index, (each, own) in enumerate(zip(self._rates, points, strict=True)):
                wanted = _Frames(own[frames], estimates[frames], trace.covariates[frames], effect, conditions)
                results[frames, index] = each.estimate(wanted)
        return results

    def _trace_at(self, age: Floats) -> Trace:
        """Take the model's traces as one, in which a frame that it has not estimated is bad."""
        shape = len(age), len(self._model.analyte_models)
        columns = self._model.analyte_models[0].residuals.columns
        whole = Trace(age, np.full((*shape, columns), np.nan), np.full(shape, Quality.BAD))
        for trace in self._traces:
            frames = np.searchsorted(age, trace.age)
            whole.covariates[frames], whole.quality[frames] = trace.covariates, trace.quality
        self._traces.clear()
        return whole

    @property
    def _fingerprint(self) -> int:
        return zlib.crc32(repr([each.rate for each in self._rates]).encode())

    def save(self) -> Floats:
        """Return a checkpoint, as one flat array of a fixed size."""
        return np.concatenate([[self._fingerprint], *(array.ravel() for each in self._rates for array in each.arrays)])

    def check(self, saved: Floats) -> None:
        """Raise ValueError if a checkpoint was made for other rates."""
        if len(saved) != len(self.save()) or saved[0] != self._fingerprint:
            raise ValueError("the checkpoint was made for other rates")

    def load(self, saved: Floats) -> None:
        """Continue from a checkpoint that has been checked."""
        arrays = [array for each in self._rates for array in each.arrays]
        parts = np.split(saved[1:], np.cumsum([array.size for array in arrays]))
        for array, part in zip(arrays, parts, strict=False):
            array[:] = part.reshape(array.shape)
