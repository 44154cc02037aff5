"""What the engine last said about each vessel, and each source about itself. Routes read this, never engine state."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from softassay.common.times import HOUR
from softassay.config.plant import Plant
from softassay.live.lifecycle import LiveBatch
from softassay.live.sensor import Sensor
from softassay.live.state import Advance, SensorEstimates
from softassay.store.frames import Frames
from softassay_models.data.estimates import Quality

WAITING = "waiting for the next frame"


class CurrentEstimate(NamedTuple):
    """A live sensor's estimate of one analyte as it stands now."""

    sensor: Sensor
    analyte: str
    time_h: float | None
    """None where there is no frame to estimate from."""
    value: float | None
    lower: float | None
    upper: float | None
    quality: int
    reason: str


@dataclass
class VesselStatus:
    """One vessel's batch, last frame, estimates and link."""

    batch: LiveBatch | None = None
    time: int | None = None
    """The time of the last frame."""
    sensors: tuple[Sensor, ...] = ()
    latest: tuple[SensorEstimates, ...] = ()
    """The estimates that end with the last frame."""
    frames: Frames | None = None
    """The frames that closed last."""
    filled: bool = False
    """Whether the last frame came from the source's history."""
    problem: str = "no data has arrived since the service started"
    """Why the link counts as dead after `alive_until`."""
    alive_until: float = 0.0
    """A time on the monotonic clock."""
    fault: str | None = None
    """Why the engine has stopped this vessel."""
    sensor_faults: dict[int, str] = field(default_factory=dict)
    """What is wrong with each sensor that fails, by its id."""
    _cached: tuple[object, list[CurrentEstimate]] = field(default=(None, []), repr=False)

    @property
    def link_problem(self) -> str | None:
        """Why no frames are being made, if none are."""
        return self.fault or (None if time.monotonic() < self.alive_until else self.problem)

    @property
    def current_batch(self) -> LiveBatch | None:
        """The batch, unless it has an end. Its start and end count at once, also where no frame has reached them."""
        return self.batch if self.batch and self.batch.ended_at is None else None

    @property
    def age_h(self) -> float | None:
        """The age of the running batch at the last frame, or None if no frame lies in a running batch."""
        batch = self.current_batch
        if batch is None or self.time is None or not batch.running_at(self.time):
            return None
        return (self.time - (batch.started_at or 0)) / HOUR

    def update(self, step: Advance) -> None:
        self.batch, self.time, self.frames = step.batch, int(step.frames.time[-1]), step.frames
        self.filled = bool(step.fills) and step.fills[-1][1] == self.time
        self.latest = tuple(made for made in step.estimated if made.time[-1] == self.time and step.current)

    def estimates(self) -> list[CurrentEstimate]:
        """Return the live sensors' estimates, all bad while the link is dead.

        The same list object comes back until something changes, so callers can compare by identity.
        """
        problem = self.link_problem
        inputs = problem, self.time, self.batch, self.sensors, self.latest, self.sensor_faults
        if self._cached[0] != inputs:
            is_inoculated = (batch := self.current_batch) is not None and batch.started_at is not None
            self._cached = inputs, self._make_estimates(problem) if is_inoculated else []
        return self._cached[1]

    def _make_estimates(self, problem: str | None) -> list[CurrentEstimate]:
        # After a split or a corrected inoculation, the last frame's estimates are for another age and no longer hold.
        at_this_age = (
            made for made in self.latest if self.age_h is not None and math.isclose(made.age_h[-1], self.age_h)
        )
        by_sensor = {} if problem else {made.sensor.id: made for made in at_this_age}
        found = []
        for sensor in (each for each in self.sensors if each.live):
            fault = None if problem else self.sensor_faults.get(sensor.id)
            if fault or (made := by_sensor.get(sensor.id)) is None:
                reason, time_h = problem or fault or WAITING, self.age_h if fault else None
                found += [
                    CurrentEstimate(sensor, name, time_h, None, None, None, Quality.BAD, reason)
                    for name in sensor.analytes
                ]
                continue
            age_h, arrays = float(made.age_h[-1]), made.estimates
            last_row = (
                each[-1].tolist() for each in (arrays.value, arrays.lower, arrays.upper, arrays.quality, arrays.reason)
            )
            rows = dict(zip(made.sensor.analytes, zip(*last_row, strict=True), strict=True))
            for name in sensor.analytes:
                if name not in rows:  # The rate was declared since that frame.
                    found.append(CurrentEstimate(sensor, name, None, None, None, None, Quality.BAD, WAITING))
                    continue
                value, lower, upper, quality, reason = rows[name]
                if math.isnan(value):
                    value = lower = upper = None
                found.append(CurrentEstimate(sensor, name, age_h, value, lower, upper, quality, reason))
        return [each for each in found if each.analyte in each.sensor.live_analytes]


@dataclass
class SourceStatus:
    """What a source has to say beyond whether its data flows."""

    nodes: dict[str, str] = field(default_factory=dict)
    """What is wrong with each node that has a problem."""
    notices: dict[str, str] = field(default_factory=dict)
    """Things that an engineer should know, by topic."""
    readings: int = 0
    overflows: int = 0
    skew: int = 0
    """How far the server's clock is ahead of ours, in milliseconds."""
    offsets: dict[str, int] = field(default_factory=dict)
    """How far a node's own clock is ahead of the server's, in milliseconds, for those that differ."""


class PlantStatus:
    """The status of every vessel and source, by name."""

    def __init__(self, plant: Plant) -> None:
        self.vessels = {name: VesselStatus() for name in plant.vessels}
        self.sources = {name: SourceStatus() for name in plant.sources}
        self.owned: set[str] = set()
        """The sources that this process runs."""
        self.failing_jobs: dict[str, str] = {}
        """The last error of each background job that has failed and not yet recovered."""

    def set_link(self, vessels: Iterable[str], alive_for_s: float, problem: str) -> None:
        """Count the vessels' link as alive for some more seconds. After that, `problem` says what is wrong."""
        until = time.monotonic() + alive_for_s
        for name in vessels:
            vessel = self.vessels[name]
            vessel.alive_until, vessel.problem = until, problem
