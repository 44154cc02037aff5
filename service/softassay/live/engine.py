"""The engine: a function of state, frames and events, without I/O, that advances many vessels in one call."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from pydantic_core import to_json

from softassay.live.framing import Frame
from softassay.live.lifecycle import LiveBatch
from softassay.live.sensor import SensorRun, ages
from softassay.live.state import Advance, Checkpoint, SensorEstimates, VesselState
from softassay.store.frames import Frames
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.model import Model
from softassay_models.uncertainty.batch_state import BatchState

CHECKPOINT_FRAMES = 100
RECENT_FRAMES = 64
MAX_FRAMES_PER_CALL = 1024


@dataclass(frozen=True)
class _Job:
    """Frames of one batch that one sensor has to estimate."""

    advance: Advance
    run: SensorRun
    batch: LiveBatch
    frames: Frames


def advance(watermarks: Iterable[tuple[VesselState, int]], closed_at: float = 0.0) -> list[Advance]:
    """Close each vessel's frames that end before its watermark, and estimate them. `closed_at` is only passed on."""
    advances, jobs_by_shape = [], defaultdict(list)
    for vessel, watermark in watermarks:
        previous_frame = vessel.framer.last_frame
        if closed := vessel.framer.close(watermark, MAX_FRAMES_PER_CALL):
            step, jobs = _follow_batches(vessel, previous_frame, closed)
            step.closed_at, step.current = closed_at, closed[-1].time + vessel.framer.step >= watermark
            advances.append(step)
            for job in jobs:
                model = job.run.wired.model if job.run.wired else None
                jobs_by_shape[id(model), len(job.frames)].append(job)
    for jobs in jobs_by_shape.values():
        _estimate(jobs)
    for step in advances:
        step.estimated.sort(key=lambda made: made.time[0])
        _note_held_assays(step)
        step.checkpoints = [
            Checkpoint(run.sensor.id, run.batch_id, run.time, run.checkpoint())
            for run in step.vessel.runs
            if run.time is not None and run.wired and (step.events or run.frames_since_checkpoint >= CHECKPOINT_FRAMES)
        ]
    return advances


def _note_held_assays(step: Advance) -> None:
    if runs := step.vessel.runs:
        held = frozenset(key for run in runs if run.state and run.sensor.live for key in run.state.held)
        if held != step.vessel.held:
            step.vessel.held, step.held = held, (runs[0].batch_id, held)


def _follow_batches(vessel: VesselState, previous_frame: int | None, closed: list[Frame]) -> tuple[Advance, list[_Job]]:
    """Follow the vessel's batches through its new frames, and list what its sensors have to estimate."""
    lifecycle = vessel.lifecycle
    stamps = [frame.time for frame in closed]
    statuses = np.frombuffer(b"".join(frame.statuses for frame in closed), np.uint8).reshape(len(closed), -1)
    frames = Frames(np.array(stamps), np.array([frame.values for frame in closed]), statuses)
    gaps = [
        (after, until)
        for after, until in pairwise([previous_frame, *stamps])
        if after and until and until - after > vessel.framer.step
    ]
    gap_starts = {until: after for after, until in gaps}
    running: list[LiveBatch | None] = []
    for frame in closed:
        lifecycle.observe(frame.time, frame.signals, gap_since=gap_starts.get(frame.time))
        running.append(lifecycle.batch if lifecycle.batch and lifecycle.batch.running_at(frame.time) else None)

    memory = to_json(vessel.framer.save_state(vessel.layout.names) | {"released": lifecycle.released})
    step = Advance(vessel, previous_frame, frames, gaps, lifecycle.batch, lifecycle.changes, vessel.events, memory)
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
                _start_runs(vessel, batch, frames[:first])
            jobs += [_Job(step, run, batch, frames[first : first + len(batches)]) for run in vessel.runs]
        first += len(batches)

    vessel.recent.append(frames)
    while not vessel.rebuilding and len(vessel.recent) > 1 and sum(map(len, vessel.recent[1:])) >= RECENT_FRAMES:
        vessel.forgotten = int(vessel.recent.pop(0).time[-1])
    return step, jobs


def _start_runs(vessel: VesselState, batch: LiveBatch, just_closed: Frames) -> None:
    """Start the sensors on a batch, whose inoculation may lie some frames back."""
    vessel.runs = [
        SensorRun(sensor, batch.id, vessel.layout, vessel.ledgers.get((batch.id, sensor.id)))
        for sensor in vessel.sensors
    ]
    earlier = Frames.joined([*vessel.recent, just_closed])
    for run in vessel.runs:
        run.catch_up(earlier, batch)
    if vessel.runs and vessel.forgotten is not None and vessel.forgotten >= (batch.started_at or 0):
        vessel.needs_rebuild = True


def _estimate(jobs: list[_Job]) -> None:
    """Run jobs that have the same model and the same number of frames in a single call of the model."""
    results = _run_model(jobs)
    for index, job in enumerate(jobs):
        sensor, estimates = job.run.sensor, results[index]
        if wired := job.run.wired:
            wired.model.check_recipe(job.batch.recipe, estimates)
            wired.wiring.to_plant_units(estimates)
        else:
            estimates = Estimates.blank((len(job.frames), len(sensor.analytes)))
            estimates.lower_quality(..., Quality.BAD, job.run.fault)
        if not job.batch.start_known:
            estimates.lower_quality(..., Quality.UNCERTAIN, "the inoculation was not seen; enter the batch's start")
        job.advance.estimated.append(SensorEstimates(sensor, job.frames.time, ages(job.frames, job.batch), estimates))


def _run_model(jobs: list[_Job]) -> Estimates:
    wired = [job.run.wired for job in jobs if job.run.wired]
    if not wired:
        return Estimates.blank((len(jobs),))
    taken = [job.run.take(job.frames, job.batch, each.wiring) for job, each in zip(jobs, wired, strict=True)]
    age, values, uncertain = (np.array(arrays) for arrays in zip(*taken, strict=True))
    return _advance_safely(wired[0].model, [job.run.state for job in jobs if job.run.state], age, values, uncertain)


def _advance_safely(model: Model, states: list[BatchState], age: Floats, values: Floats, uncertain: Bools) -> Estimates:
    """Advance the model so that its failure on one vessel stops neither the others nor that vessel's later frames."""
    before = [each.state for each in states]
    try:
        estimates = model.advance(states, age, values, uncertain)
    except Exception as error:
        if len(states) > 1:
            for each, saved in zip(states, before, strict=True):
                each.state = saved
            alone = (slice(index, index + 1) for index in range(len(states)))
            return Estimates.joined([_advance_safely(model, states[i], age[i], values[i], uncertain[i]) for i in alone])
        estimates = Estimates.blank((*age.shape, len(model.card.analytes)))
        estimates.lower_quality(..., Quality.BAD, f"the model failed: {error!r}")
    if (not_finite := ~np.isfinite(estimates.upper - estimates.lower) & (estimates.quality != Quality.BAD)).any():
        estimates.lower_quality(not_finite, Quality.BAD, "the model gave no finite number")
    return estimates
