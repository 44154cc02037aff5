"""The engine: a function of state, frames and events, without I/O, that advances many vessels in one call."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, pairwise

from softassay.live.estimating import Job, estimate
from softassay.live.framing import Frame, as_arrays
from softassay.live.lifecycle import LiveBatch
from softassay.live.sensor import SensorRun
from softassay.live.state import Advance, Checkpoint, VesselState, encode_memory
from softassay.store.frames import Frames

CHECKPOINT_FRAMES = 100
RECENT_FRAMES = 64
MAX_FRAMES_PER_CALL = 1024


def advance(
    watermarks: Iterable[tuple[VesselState, int]],
    closed_at: float = 0.0,
    failures: dict[VesselState, Exception] | None = None,
) -> list[Advance]:
    """Close each vessel's frames that end before its watermark, and estimate them. `closed_at` is only passed on.

    Given `failures`, a vessel that raises is put there and the others go on. Its state is then of no more use.
    """

    def fail(vessel: VesselState, error: Exception) -> None:
        if failures is None:
            raise error
        failures[vessel] = error

    advances, jobs_by_shape = [], defaultdict(list)
    for vessel, watermark in watermarks:
        previous_frame = vessel.framer.last_frame
        try:
            if not (closed := vessel.framer.close(watermark, MAX_FRAMES_PER_CALL)):
                continue
            step, jobs = _follow_batches(vessel, previous_frame, closed)
        except Exception as error:
            fail(vessel, error)
            continue
        step.closed_at, step.current = closed_at, closed[-1].time + vessel.framer.step >= watermark
        advances.append(step)
        for job in jobs:
            model = job.run.wired.model if job.run.wired else None
            jobs_by_shape[id(model), len(job.frames)].append((step, job))
    for group in jobs_by_shape.values():
        for (step, _), made in zip(group, estimate([job for _, job in group]), strict=True):
            step.estimated.append(made)
    for step in advances:
        try:
            _finish(step)
        except Exception as error:
            fail(step.vessel, error)
    return [step for step in advances if step.vessel not in failures] if failures else advances


def _finish(step: Advance) -> None:
    step.estimated.sort(key=lambda made: made.time[0])
    _note_held_assays(step)
    step.checkpoints = [
        Checkpoint(run.sensor.id, run.batch_id, run.time or 0, run.checkpoint())
        for run in step.vessel.runs
        if step.events or run.frames_since_checkpoint >= CHECKPOINT_FRAMES
    ]


def _note_held_assays(step: Advance) -> None:
    # A sensor that has stopped cannot say which assays it holds, so those stay as they are.
    if (runs := step.vessel.runs) and not any(run.sensor.live and run.state is None for run in runs):
        held = frozenset(key for run in runs if run.state and run.sensor.live for key in run.state.held)
        if held != step.vessel.held:
            step.vessel.held, step.held = held, (runs[0].batch_id, held)


def _follow_batches(vessel: VesselState, previous_frame: int | None, closed: list[Frame]) -> tuple[Advance, list[Job]]:
    """Follow the vessel's batches through its new frames, and list what its sensors have to estimate."""
    lifecycle = vessel.lifecycle
    stamps = [frame.time for frame in closed]
    frames = as_arrays(closed)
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

    memory = encode_memory(vessel.framer, vessel.layout, lifecycle.released)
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
            jobs += [Job(run, batch, frames[first : first + len(batches)]) for run in vessel.runs]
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
