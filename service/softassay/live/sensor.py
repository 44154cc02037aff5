"""A model bound to a vessel's tags, and its state in one batch."""

from dataclasses import dataclass, field

import numpy as np

from softassay.live.lifecycle import BatchState
from softassay.sensors import Wiring
from softassay.store.frames import Frames, Layout
from softassay.times import HOUR
from softassay_models.arrays import Bools, Floats
from softassay_models.estimates import Quality
from softassay_models.model import Model


@dataclass(frozen=True, eq=False)
class Sensor:
    id: int
    name: str
    version: int
    live: bool
    analytes: dict[str, str | None]
    """With their units."""
    working: tuple[Model, Wiring] | None
    fault: str = ""
    """Why there is no working model."""


@dataclass(eq=False)
class Run:
    sensor: Sensor
    batch_id: str
    layout: Layout
    state: Floats = field(init=False)
    origin: Floats = field(init=False)
    """The totalisers at inoculation."""
    time: int | None = None
    """The last frame taken in."""
    unsaved: int = 0
    """Frames since the last checkpoint."""

    def __post_init__(self) -> None:
        self.state = self.sensor.working[0].start()[0] if self.sensor.working else np.empty(0)
        self.origin = np.full(len(self.layout.totals), np.nan)

    def take(self, frames: Frames, batch: BatchState, wiring: Wiring) -> tuple[Floats, Floats, Bools]:
        """Count `frames` as taken in, and return their ages, inputs and doubts as the model wants them."""
        self.time = int(frames.time[-1])
        self.unsaved += len(frames)
        values = wiring.inputs(frames.counted_from(self.origin, self.layout).values)
        return ages(frames, batch), values, frames.statuses[:, wiring.columns] == Quality.UNCERTAIN

    def catch_up(self, frames: Frames, batch: BatchState) -> None:
        """Take in, without estimating, those of `frames` that are in the batch and new."""
        new = frames[frames.time >= max(batch.started_at or 0, (self.time or 0) + 1)]
        if len(new) and self.sensor.working:
            model, wiring = self.sensor.working
            age, values, _ = self.take(new, batch, wiring)
            model.absorb(self.state[None], age[None], values[None])

    def checkpoint(self) -> bytes:
        self.unsaved = 0
        return np.concatenate([self.origin, self.state]).astype("<f8").tobytes()

    def restore(self, time: int, checkpoint: bytes) -> None:
        if len(checkpoint) == 8 * (len(self.origin) + len(self.state)):
            self.origin, self.state = np.split(np.frombuffer(checkpoint, "<f8").copy(), [len(self.origin)])
            self.time = time


def ages(frames: Frames, batch: BatchState) -> Floats:
    return (frames.time - (batch.started_at or 0)) / HOUR
