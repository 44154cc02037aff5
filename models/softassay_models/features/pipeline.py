"""From frames to features: the causal front of every model, the same in training, files and live use."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, forward_fill, previous_frame
from softassay_models.data.batch import Batch
from softassay_models.features.rates import RateFeatures
from softassay_models.features.screening import Screen, ScreenedFrames
from softassay_models.features.windows import History

CHUNK_FRAMES = 1024
PRIMING_FRAMES = 50
OVERDUE = 1.1


def chunks(frames: int) -> Iterator[slice]:
    """Pieces of a long stream, so that memory does not grow with it."""
    return (slice(at, at + CHUNK_FRAMES) for at in range(0, frames, CHUNK_FRAMES))


@dataclass
class ProcessedFrames:
    """Streams (vessels, frames, ...)."""

    age: Floats
    features: Floats
    screened: ScreenedFrames
    gap_end_h: Floats
    """The age at which the latest gap in the windows, or a late start, ended; NaN if there was none."""
    overdue: Bools
    """Older than any training batch, where age or history counts."""

    def __getitem__(self, index: Any) -> "ProcessedFrames":
        return ProcessedFrames(
            self.age[index], self.features[index], self.screened[index], self.gap_end_h[index], self.overdue[index]
        )


@dataclass(frozen=True)
class Pipeline:
    screen: Screen
    history: History
    rates: RateFeatures | None = None

    @cached_property
    def _ends(self) -> list[int]:
        """Of the parts of the state: last age and gap, screen, history, rates."""
        sizes = [2, self.screen.state_size, self.history.state_size, self.rates.state_size if self.rates else 0]
        return list(map(int, np.cumsum(sizes)))

    @cached_property
    def _oldest_h(self) -> float:
        return OVERDUE * self.screen.curves.end_h if self.history.age or self.history.integrals else np.inf

    def start(self, vessels: int = 1) -> Floats:
        """The state of batches that have had no frame."""
        return np.full((vessels, self._ends[-1]), np.nan)

    def advance(self, state: Floats, age: Floats, values: Floats) -> ProcessedFrames:
        """Take in frames: ages (vessels, frames), rising, and values (vessels, frames, tags). Updates `state`."""
        before = previous_frame(age, state[:, 0])
        elapsed_h = age - np.fmax(before, 0)
        screened = self.screen.advance(state[:, 2 : self._ends[1]], age, elapsed_h, values)
        gap_end_h = state[:, 1:2].repeat(age.shape[1], axis=1)
        if self.history.blocks > 1:
            gap = elapsed_h > self.screen.gap_h
            gap_end_h = forward_fill(age[..., None], gap[..., None], state[:, 1:2])[..., 0]
            if (late := gap[:, 0] & np.isnan(before[:, 0])).any():
                state[late], before[late, 0] = self._primed(state[late], age[late, 0])
        state[:, 0], state[:, 1] = age[:, -1], gap_end_h[:, -1]
        return ProcessedFrames(
            age, self._windows(state, age, before, screened.values), screened, gap_end_h, age > self._oldest_h
        )

    def _primed(self, state: Floats, first_h: Floats) -> tuple[Floats, Floats]:
        """For batches joined late: the state after a typical past, and the age at which that past ends."""
        age = first_h[:, None] * np.arange(PRIMING_FRAMES) / PRIMING_FRAMES
        self._windows(state, age, previous_frame(age, state[:, 0]), self.screen.curves.at(age))
        return state, age[:, -1]

    def _windows(self, state: Floats, age: Floats, before: Floats, values: Floats) -> Floats:
        _, first, second, _ = self._ends
        low, high = self.screen.latest_limits
        features = self.history.advance(
            state[:, first:second], age, before, values, np.minimum(np.maximum(values, low), high)
        )
        if self.rates is None:
            return features
        return np.concatenate(
            [features, self.rates.advance(state[:, second:], age - np.fmax(before, 0), features)], axis=2
        )

    def features(self, batch: Batch, frames: Ints) -> Floats:
        """The features at some of a batch's frames, given in order."""
        state, found = self.start(), []
        for piece in chunks(len(batch.time_h)):
            features = self.advance(state, batch.time_h[None, piece], batch.values[None, piece]).features[0]
            found.append(features[frames[(frames >= piece.start) & (frames < piece.stop)] - piece.start])
        return np.concatenate(found)
