"""The engine: a function of state, frames and events, without I/O, that advances many vessels a call."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from pydantic_core import to_json

from softassay.live.framing import Frame, Framer
from softassay.live.lifecycle import Lifecycle, LiveBatch
from softassay.live.sensor import Run, Sensor, ages
from softassay.store.frames import Frames, Layout
from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import Ledger
from softassay_models.model import Model
from softassay_models.uncertainty.batch_state import BatchState

CHECKPOINT_FRAMES = 100
RECENT_FRAMES = 64
MAX_FRAMES_A_CALL = 1024


@dataclass(eq=False)
class VesselState:
    id: int
    name: str
    layout: Layout
    framer: Framer
    lifecycle: Lifecycle
    source: str = ""
    epoch: int = 0
    """Of the source's owner. The store refuses frames from an earlier one."""
    fills: list[tuple[int, int]] = field(default_factory=list)
    """Spans whose readings came from the source's history, and whose frames are not all closed."""
    sensors: list[Sensor] = field(default_factory=list)
    ledgers: dict[tuple[str, int], Ledger] = field(default_factory=dict)
    """By batch and sensor."""
    runs: list[Run] = field(default_factory=list)
    events: list[int] = field(default_factory=list)
    """Taken in, and waiting for the first frame that they affect."""
    journal: dict[int, int] = field(default_factory=dict)
    """The pushes that the framer has been given, and each one's newest time."""
    held: frozenset[int] | None = None
    recent: list[Frames] = field(default_factory=list)
    forgotten: int | None = None
    """The newest frame that is no longer in `recent`."""
    rebuilding: bool = False
    needs_rebuild: bool = False


@dataclass(frozen=True, eq=False)
class Estimated:
    sensor: Sensor
    time: Ints
    age_h: Floats
    estimates: Estimates
    """(frames, analytes), in the plant's units."""


@dataclass
class Advance:
    """All that one call did to one vessel. It is stored whole or not at all."""

    vessel: VesselState
    before: int | None
    """The frame before these."""
    frames: Frames
    gaps: list[tuple[int, int]]
    batch: LiveBatch | None
    batch_changes: list[tuple[LiveBatch | None, LiveBatch]]
    events: list[int]
    memory: bytes
    closed_at: float = 0.0
    current: bool = True
    """False where the source's time is already past the next frame, as after an outage."""
    fills: list[tuple[int, int]] = field(default_factory=list)
    """First and last of the frames that came from history."""
    estimated: list[Estimated] = field(default_factory=list)
    checkpoints: list[dict[str, Any]] = field(default_factory=list)
    held: tuple[str, frozenset[int]] | None = None
    """A batch and its assays that wait for review, where that may have changed."""
    journal: list[int] = field(default_factory=list)
    """Pushes whose readings are now all in frames."""


@dataclass(frozen=True)
class _Job:
    advance: Advance
    run: Run
    batch: LiveBatch
    frames: Frames


def advance(watermarks: Iterable[tuple[VesselState, int]], closed_at: float = 0.0) -> list[Advance]:
    """Close each vessel's frames that end before its watermark, and estimate them. `closed_at` is only passed on."""
    advances, alike = [], defaultdict(list)
    for vessel, until in watermarks:
        before = vessel.framer.last_frame
        if closed := vessel.framer.close(until, MAX_FRAMES_A_CALL):
            step, jobs = _follow(vessel, before, closed)
            step.closed_at, step.current = closed_at, closed[-1].time + vessel.framer.step >= until
            advances.append(step)
            for job in jobs:
                working = job.run.working
                alike[id(working and working[0]), len(job.frames)].append(job)
    for jobs in alike.values():
        _estimate(jobs)
    for step in advances:
        step.estimated.sort(key=lambda made: made.time[0])
        if runs := step.vessel.runs:
            held = frozenset(key for run in runs if run.track and run.sensor.live for key in run.track.held)
            if held != step.vessel.held:
                step.vessel.held, step.held = held, (runs[0].batch_id, held)
        step.checkpoints = [
            {"sensor_id": run.sensor.id, "batch_id": run.batch_id, "time": run.time, "state": run.checkpoint()}
            for run in step.vessel.runs
            if run.time is not None and run.working and (step.events or run.unsaved >= CHECKPOINT_FRAMES)
        ]
    return advances


def _follow(vessel: VesselState, before: int | None, closed: list[Frame]) -> tuple[Advance, list[_Job]]:
    """Follow the vessel's batches through its new frames."""
    lifecycle = vessel.lifecycle
    stamps = [frame.time for frame in closed]
    statuses = np.frombuffer(b"".join(frame.statuses for frame in closed), np.uint8).reshape(len(closed), -1)
    frames = Frames(np.array(stamps), np.array([frame.values for frame in closed]), statuses)
    gaps = [(a, b) for a, b in pairwise([before, *stamps]) if a and b and b - a > vessel.framer.step]
    running, resumed = [], {b: a for a, b in gaps}
    for frame in closed:
        lifecycle.observe(frame.time, frame.signals, gap_since=resumed.get(frame.time))
        running.append(lifecycle.batch if lifecycle.batch and lifecycle.batch.running_at(frame.time) else None)
    memory = to_json(vessel.framer.remember(vessel.layout.names) | {"released": lifecycle.released})
    step = Advance(vessel, before, frames, gaps, lifecycle.batch, lifecycle.changes, vessel.events, memory)
    lifecycle.changes, vessel.events = [], []
    if vessel.fills:
        spans = ([time for time in stamps if first <= time < until] for first, until in vessel.fills)
        step.fills = [(span[0], span[-1]) for span in spans if span]
        vessel.fills = [span for span in vessel.fills if span[1] > stamps[-1]]
    step.journal = [entry for entry, newest in vessel.journal.items() if newest <= stamps[-1]]
    for entry in step.journal:
        del vessel.journal[entry]

    jobs, first = [], 0
    for _, group in groupby(running, key=lambda batch: batch and batch.id):
        batches = list(group)
        if (batch := batches[-1]) is None:
            vessel.runs = []
        else:
            if not vessel.runs or vessel.runs[0].batch_id != batch.id:
                _begin(vessel, batch, frames[:first])
            jobs += [_Job(step, run, batch, frames[first : first + len(batches)]) for run in vessel.runs]
        first += len(batches)
    vessel.recent.append(frames)
    while not vessel.rebuilding and len(vessel.recent) > 1 and sum(map(len, vessel.recent[1:])) >= RECENT_FRAMES:
        vessel.forgotten = int(vessel.recent.pop(0).time[-1])
    return step, jobs


def _begin(vessel: VesselState, batch: LiveBatch, just_closed: Frames) -> None:
    """Start the sensors on a batch, whose inoculation may lie some frames back."""
    vessel.runs = [
        Run(each, batch.id, vessel.layout, vessel.ledgers.get((batch.id, each.id))) for each in vessel.sensors
    ]
    earlier = Frames.joined([*vessel.recent, just_closed])
    for run in vessel.runs:
        run.catch_up(earlier, batch)
    if vessel.runs and vessel.forgotten is not None and vessel.forgotten >= (batch.started_at or 0):
        vessel.needs_rebuild = True


def _estimate(jobs: list[_Job]) -> None:
    """Run jobs of one model and one length as a single call."""
    results = _run_model(jobs)
    for index, job in enumerate(jobs):
        sensor, estimates = job.run.sensor, results[index]
        if job.run.working:
            model, wiring = job.run.working
            model.check_recipe(job.batch.recipe, estimates)
            wiring.to_plant_units(estimates)
        else:
            estimates = Estimates.blank((len(job.frames), len(sensor.analytes)))
            estimates.lower_quality(..., Quality.BAD, job.run.fault)
        if not job.batch.start_known:
            estimates.lower_quality(..., Quality.UNCERTAIN, "the inoculation was not seen; enter the batch's start")
        job.advance.estimated.append(Estimated(sensor, job.frames.time, ages(job.frames, job.batch), estimates))


def _run_model(jobs: list[_Job]) -> Estimates:
    working = [job.run.working for job in jobs if job.run.working]
    if not working:
        return Estimates.blank((len(jobs),))
    taken = [job.run.take(job.frames, job.batch, wiring) for job, (_, wiring) in zip(jobs, working, strict=True)]
    age, values, doubtful = (np.array(arrays) for arrays in zip(*taken, strict=True))
    return _guarded(working[0][0], [job.run.track for job in jobs if job.run.track], age, values, doubtful)


def _guarded(model: Model, tracks: list[BatchState], age: Floats, values: Floats, doubtful: Bools) -> Estimates:
    """A model's failure on one vessel stops neither the others nor its own later frames."""
    states = [track.state for track in tracks]
    try:
        estimates = model.advance(tracks, age, values, doubtful)
    except Exception as error:
        if len(tracks) > 1:
            for track, state in zip(tracks, states, strict=True):
                track.state = state
            alone = (slice(index, index + 1) for index in range(len(tracks)))
            return Estimates.joined([_guarded(model, tracks[i], age[i], values[i], doubtful[i]) for i in alone])
        estimates = Estimates.blank((*age.shape, len(model.heads)))
        estimates.lower_quality(..., Quality.BAD, f"the model failed: {error!r}")
    if (broken := ~np.isfinite(estimates.upper - estimates.lower) & (estimates.quality != Quality.BAD)).any():
        estimates.lower_quality(broken, Quality.BAD, "the model gave no finite number")
    return estimates
