"""From frames to features: the causal front of every model, the same in training, files and live use."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from softassay_models.arrays import Floats, Ints, carry, previous
from softassay_models.batch import Batch
from softassay_models.history import History
from softassay_models.screening import Screen, Screened

CHUNK_FRAMES = 2048


def chunks(frames: int) -> Iterator[slice]:
    """Pieces of a long stream, so that memory does not grow with it."""
    return (slice(at, at + CHUNK_FRAMES) for at in range(0, frames, CHUNK_FRAMES))


@dataclass(frozen=True)
class Sensed:
    features: Floats
    screened: Screened
    gap_end_h: Floats
    """(vessels, frames): the age at which the latest gap, or a late start, ended; NaN if there was none."""


@dataclass(frozen=True)
class Pipeline:
    screen: Screen
    history: History

    def start(self, vessels: int = 1) -> Floats:
        """The state of batches that have had no frame."""
        return np.full((vessels, 2 + self.screen.state_size + self.history.state_size), np.nan)

    def advance(self, state: Floats, age: Floats, values: Floats) -> Sensed:
        """Take in frames: ages (vessels, frames), rising, and values (vessels, frames, tags). Updates `state`."""
        split = 2 + self.screen.state_size
        before = previous(age, state[:, 0])
        gap = age - np.fmax(before, 0) > self.screen.gap_h
        gap_end_h = carry(age[..., None], gap[..., None], state[:, 1:2])[..., 0]
        state[:, 0], state[:, 1] = age[:, -1], gap_end_h[:, -1]
        screened = self.screen.advance(state[:, 2:split], age, values)
        return Sensed(self.history.advance(state[:, split:], age, before, screened.values), screened, gap_end_h)

    def features(self, batch: Batch, frames: Ints) -> Floats:
        """The features at some of a batch's frames, given in order."""
        state, found = self.start(), []
        for piece in chunks(len(batch.time_h)):
            features = self.advance(state, batch.time_h[None, piece], batch.values[None, piece]).features[0]
            found.append(features[frames[(frames >= piece.start) & (frames < piece.stop)] - piece.start])
        return np.concatenate(found)
