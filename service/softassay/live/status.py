"""What the engine last said about each vessel, and the collectors about each source. Routes read only this."""

import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from softassay.common.times import HOUR
from softassay.live.engine import Advance, Estimated
from softassay.live.lifecycle import LiveBatch
from softassay.live.sensor import Sensor
from softassay.store.frames import Frames
from softassay_models.data.estimates import Quality


class CurrentEstimate(NamedTuple):
    """A live sensor's estimate as it stands now."""

    sensor: Sensor
    analyte: str
    time_h: float | None
    """None where no frame stands behind it."""
    value: float | None
    lower: float | None
    upper: float | None
    quality: int
    reason: str


@dataclass
class VesselStatus:
    batch: LiveBatch | None = None
    time: int | None = None
    """The last frame."""
    sensors: tuple[Sensor, ...] = ()
    latest: tuple[Estimated, ...] = ()
    """The estimates that reach the last frame."""
    frames: Frames | None = None
    """They end with the last frame."""
    filled: bool = False
    """Whether the last frame came from the source's history."""
    problem: str = "no data has arrived since the service started"
    """Why the link counts as dead after `alive_until`."""
    alive_until: float = 0.0
    """On the monotonic clock."""
    _kept: tuple[object, list[CurrentEstimate]] = field(default=(None, []), repr=False)

    @property
    def link_problem(self) -> str | None:
        return None if time.monotonic() < self.alive_until else self.problem

    @property
    def current(self) -> LiveBatch | None:
        """The batch, unless it is over."""
        return self.batch if self.batch and not self.batch.over_at((self.time or 0) + 1) else None

    @property
    def age_h(self) -> float | None:
        """None unless a batch is running."""
        batch = self.current
        running = batch and self.time is not None and batch.running_at(self.time)
        return ((self.time or 0) - (batch.started_at or 0)) / HOUR if batch and running else None

    def show(self, step: Advance) -> None:
        self.batch, self.time, self.frames = step.batch, int(step.frames.time[-1]), step.frames
        self.filled = bool(step.fills) and step.fills[-1][1] == self.time
        self.latest = tuple(made for made in step.estimated if made.time[-1] == self.time and step.current)

    def estimates(self) -> list[CurrentEstimate]:
        """The same list, until something changes. Each is bad while the link is dead."""
        problem = self.link_problem
        if self._kept[0] != (state := (problem, self.time, self.batch, self.sensors, self.latest)):
            self._kept = state, [] if self.age_h is None else self._estimates(problem)
        return self._kept[1]

    def _estimates(self, problem: str | None) -> list[CurrentEstimate]:
        latest, shown = {} if problem else {made.sensor.id: made for made in self.latest}, []
        for sensor in (each for each in self.sensors if each.live):
            if (made := latest.get(sensor.id)) is None:
                reason = problem or "waiting for the next frame"
                shown += [
                    CurrentEstimate(sensor, name, None, None, None, None, Quality.BAD, reason)
                    for name in sensor.analytes
                ]
                continue
            age_h, all_ = float(made.age_h[-1]), made.estimates
            columns = (array[-1].tolist() for array in (all_.value, all_.lower, all_.upper, all_.quality, all_.reason))
            for name, value, lower, upper, quality, reason in zip(sensor.analytes, *columns, strict=True):
                if math.isnan(value):
                    value = lower = upper = None
                shown.append(CurrentEstimate(sensor, name, age_h, value, lower, upper, quality, reason))
        return shown


@dataclass
class SourceStatus:
    """What a collector has to say beyond whether its data flows."""

    nodes: dict[str, str] = field(default_factory=dict)
    """What is wrong with each node that has a problem."""
    notices: dict[str, str] = field(default_factory=dict)
    """By topic."""
    readings: int = 0
    overflows: int = 0
    skew: int = 0


PlantStatus = dict[str, VesselStatus]
