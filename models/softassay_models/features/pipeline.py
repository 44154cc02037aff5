"""The pipeline from frames to features. It is causal, and the same in training, on files and live."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, forward_fill, has_any, previous_frame
from softassay_models.data.batch import Batch
from softassay_models.features.damage import Damage
from softassay_models.features.rates import RateFeatures
from softassay_models.features.screening import Screen, ScreenedFrames
from softassay_models.features.signals import CumulativeSignals
from softassay_models.features.windows import History

CHUNK_FRAMES = 1024
TYPICAL_PAST_FRAMES = 50
# A batch is overdue once it is this many times as old as the longest training batch.
OVERDUE_FACTOR = 1.1
# The first columns of the state: the age of the last frame, and the age at which the latest gap ended.
LAST_AGE, GAP_END, SCREEN_START = 0, 1, 2
# A late start matters if a totaliser has usually counted this share of its highest value by then.
MISSED_COUNT_SHARE = 0.02


def chunks(frames: int) -> Iterator[slice]:
    """Cut a long stream into slices, so that memory use does not grow with its length."""
    return (slice(start, start + CHUNK_FRAMES) for start in range(0, frames, CHUNK_FRAMES))


@dataclass
class ProcessedFrames:
    """The pipeline's output for some frames. All arrays are (vessels, frames, ...)."""

    age: Floats
    features: Floats
    screened: ScreenedFrames
    gap_end_h: Floats
    """The age at which the latest gap in the windows, or a late start, ended; NaN if they hold none."""
    overdue: Bools
    """True where the batch is older than any training batch, if age or integrals are features."""
    damage: Floats | None
    """For each tag, the error that missing and wrong readings have left in its windows. None if there is none."""
    before: Floats
    """The age of the frame before; NaN for a batch's first frame."""

    def __getitem__(self, index: Any) -> "ProcessedFrames":
        damage = None if self.damage is None else self.damage[index]
        return ProcessedFrames(
            self.age[index],
            self.features[index],
            self.screened[index],
            self.gap_end_h[index],
            self.overdue[index],
            damage,
            self.before[index],
        )


@dataclass(frozen=True)
class Pipeline:
    """The stages that turn frames into features: screening, sliding windows and, for `auto`, rates and signals."""

    screen: Screen
    history: History
    rates: RateFeatures | None = None
    signals: CumulativeSignals | None = None

    @property
    def continuous(self) -> bool:
        """Whether the training runs were stationary, as those of a chemostat are. Such a run has no usual end."""
        return self.screen.continuous

    @cached_property
    def _state_ends(self) -> list[int]:
        """Where each part of the state ends: the last age and gap, the screen, and then each stage in turn."""
        sizes = [
            SCREEN_START,
            self.screen.state_size,
            self.history.state_size,
            self.rates.state_size if self.rates else 0,
            self.signals.state_size if self.signals else 0,
            self._damage.state_size,
        ]
        return list(map(int, np.cumsum(sizes)))

    @property
    def state_size(self) -> int:
        """The number of columns of a state that the pipeline uses. It leaves any further ones alone."""
        return self._state_ends[-1]

    @cached_property
    def _damage(self) -> Damage:
        return Damage(self.screen, self.history.integrals)

    @cached_property
    def _oldest_h(self) -> float:
        if self.continuous or not (self.history.age or self.history.integrals):
            return np.inf
        return OVERDUE_FACTOR * self.screen.curves.end_h

    @cached_property
    def _start(self) -> Floats:
        state = np.full((1, self._state_ends[-1]), np.nan)
        state[0, self._state_ends[-2] :] = 0
        return state

    def start(self, vessels: int = 1) -> Floats:
        """Return the state (vessels, size) of batches that have had no frame yet."""
        return self._start.repeat(vessels, axis=0)

    def advance(self, state: Floats, age: Floats, values: Floats, totalisers: Sequence[int] = ()) -> ProcessedFrames:
        """Process the next frames, and update `state`.

        `age` is (vessels, frames) and rising, and `values` is (vessels, frames, tags). `totalisers` are the indices of
        the tags that are counted from a batch's first frame.
        """
        before = previous_frame(age, state[:, LAST_AGE])
        elapsed_h = age - np.fmax(before, 0.0)
        screened = self.screen.advance(state[:, SCREEN_START : self._state_ends[1]], age, elapsed_h, values)
        last_gap_end_h = state[:, GAP_END, None]
        gap_end_h = last_gap_end_h.repeat(age.shape[1], axis=1)
        damage = None
        if self.history.blocks > 1:  # Gaps and past failures matter only to features that look back.
            damage = self._damage.advance(state[:, self._state_ends[-2] : self.state_size], elapsed_h, screened)
            gap = elapsed_h > self.screen.gap_h
            if has_any(gap):
                joined_late = gap[:, 0] & np.isnan(before[:, 0])
                gap[joined_late, 0] = age[joined_late, 0] > self.screen.start_h
                gap_end_h = forward_fill(age[..., None], gap[..., None], last_gap_end_h)[..., 0].copy()
                if joined_late.any():
                    filled = self._assume_typical_past(state[joined_late], age[joined_late, 0])
                    state[joined_late], before[joined_late, 0] = filled
            if self.continuous:
                gap_end_h[age - gap_end_h > self.history.memory_h] = np.nan
        elif totalisers and has_any(is_first := np.isnan(before[:, 0])):
            counted_late = is_first & self._lacks_earlier_count(age[:, 0], values[:, 0], totalisers)
            gap_end_h[counted_late] = age[counted_late, :1]
        state[:, LAST_AGE], state[:, GAP_END] = age[:, -1], gap_end_h[:, -1]
        features = self._window_features(state, age, before, screened.values, screened.latest)
        return ProcessedFrames(age, features, screened, gap_end_h, age > self._oldest_h, damage, before)

    def _lacks_earlier_count(self, first_h: Floats, values: Floats, totalisers: Sequence[int]) -> Bools:
        """Return for each vessel whether a totaliser starts from zero at an age by which past batches had counted."""
        usual = self.screen.curves.at(first_h)[:, totalisers]
        lacking = (values[:, totalisers] == 0) & (usual > MISSED_COUNT_SHARE * self.screen.limits.extent[1, totalisers])
        lacks: Bools = lacking.any(axis=1) & (first_h > self.screen.start_h)
        return lacks

    def _assume_typical_past(self, state: Floats, first_h: Floats) -> tuple[Floats, Floats]:
        """Fill the windows of batches that were joined late, as if they had followed the age curves until then.

        Returns the state, and the age of the last assumed frame.
        """
        age = first_h[:, None] * np.arange(TYPICAL_PAST_FRAMES) / TYPICAL_PAST_FRAMES
        before, typical = previous_frame(age, state[:, LAST_AGE]), self.screen.curves.at(age)
        self._window_features(state, age, before, typical, self.screen.as_latest(typical))
        return state, age[:, -1]

    def _window_features(self, state: Floats, age: Floats, before: Floats, values: Floats, latest: Floats) -> Floats:
        _, screen_end, history_end, rates_end, signals_end, _ = self._state_ends
        features = self.history.advance(state[:, screen_end:history_end], age, before, values, latest)
        if self.rates is None:
            return features
        rates = self.rates.advance(state[:, history_end:rates_end], age - np.fmax(before, 0), features)
        if self.signals is None:
            return np.concatenate([features, rates], axis=2)
        own_values = values.take(self.signals.tags, axis=2)
        signals = self.signals.advance(state[:, rates_end:signals_end], age, before, own_values)
        return np.concatenate([features, rates, signals], axis=2)

    def history_features(self, age: Floats, values: Floats) -> Floats:
        """Return the history features (frames, columns) of a whole batch whose values are already screened."""
        windows = replace(self, rates=None, signals=None)
        state = windows.start()
        before = previous_frame(age[None], state[:, LAST_AGE])
        latest = self.screen.as_latest(values[None])
        features: Floats = windows._window_features(state, age[None], before, values[None], latest)[0]
        return features

    def features(self, batch: Batch, frames: Ints) -> Floats:
        """Return the features (frames, columns) at some of a batch's frames, whose indices are given in order."""
        state, parts = self.start(), []
        for chunk in chunks(len(batch.time_h)):
            features = self.advance(state, batch.time_h[None, chunk], batch.values[None, chunk]).features[0]
            parts.append(features[frames[(frames >= chunk.start) & (frames < chunk.stop)] - chunk.start])
        return np.concatenate(parts)
