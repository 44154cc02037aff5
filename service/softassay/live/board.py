"""What the engine last said about each vessel. Routes read this, never the engine's state."""

import time
from dataclasses import dataclass

from softassay.live.engine import Advance, Estimated
from softassay.live.lifecycle import BatchState
from softassay.live.sensor import Sensor


@dataclass
class Posting:
    batch: BatchState | None = None
    time: int | None = None
    """The last frame."""
    sensors: tuple[Sensor, ...] = ()
    latest: tuple[Estimated, ...] = ()
    """The estimates that reach the last frame."""
    problem: str = "no data has arrived since the service started"
    """Why the link counts as dead after `alive_until`."""
    alive_until: float = 0.0
    """On the monotonic clock."""

    @property
    def link_problem(self) -> str | None:
        return None if time.monotonic() < self.alive_until else self.problem

    def show(self, step: Advance) -> None:
        self.batch, self.time = step.batch, int(step.frames.time[-1])
        self.latest = tuple(made for made in step.estimated if made.time[-1] == self.time)


Board = dict[str, Posting]
