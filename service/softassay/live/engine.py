"""The engine: a function of state, frames and events, without I/O, that advances many vessels in one call."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from softassay.live.catalog import runs_formula
from softassay.live.estimating import Job, estimate
from softassay.live.framing import Frame, as_arrays
from softassay.live.lifecycle import LiveBatch
from softassay.live.starting_runs import start_run
from softassay.live.state import Advance, Checkpoint, VesselState, encode_memory
from softassay.store.conditions import StoredCondition
from softassay.store.frames import Frames
from softassay_models.data.conditions import START_VOLUME

CHECKPOINT_FRAMES = 100
RECENT_FRAMES = 64
MAX_FRAMES_PER_CALL = 1024


@dataclass
class _Stretch:
    """Consecutive frames in which one batch runs, or none, and after whose first no new conditions take effect."""

    first: int
    count: int
    batch: LiveBatch | None
    """As it is at the last frame."""
    conditions: Sequence[StoredCondition]
    """The batch's, at the first frame."""
    has_new_conditions: bool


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
        known_spectra = {(column, held.newest.time) for column, held in vessel.framer.probes.items() if held.newest}
        try:
            if not (closed := vessel.framer.close(watermark, MAX_FRAMES_PER_CALL)):
                continue
            step, jobs = _follow_batches(vessel, previous_frame, closed)
        except Exception as error:
            fail(vessel, error)
            continue
        step.closed_at, step.current = closed_at, closed[-1].time + vessel.framer.step >= watermark
        step.spectra = {key: each for key, each in step.frames.spectra.items() if key not in known_spectra}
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
        Checkpoint(run.sensor.id, run.batch_id, run.time or 0, run.take_checkpoint())
        for run in step.vessel.runs
        if step.events or step.conditions or run.frames_since_checkpoint >= CHECKPOINT_FRAMES
    ]


def _note_held_assays(step: Advance) -> None:
    # A sensor that has stopped cannot say which assays it holds, so those stay as they are.
    if (runs := step.vessel.runs) and not any(run.sensor.live and run.state is None for run in runs):
        held = frozenset(key for run in runs for key in run.held_assays)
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
    stretches: list[_Stretch] = []
    taken: list[StoredCondition] = []
    for index, frame in enumerate(closed):
        before, known_changes = lifecycle.batch, len(lifecycle.changes)
        lifecycle.observe(frame.time, frame.signals, gap_since=gap_starts.get(frame.time))
        if before and lifecycle.batch and before.id != lifecycle.batch.id:
            vessel.conditions.forget(before.id)
        batch = lifecycle.batch if lifecycle.batch and lifecycle.batch.running_at(frame.time) else None
        new = _take_conditions(vessel, batch, frame, known_changes)
        taken += new
        take_effect, last = bool(new) and new[0].first_frame is not None, stretches[-1] if stretches else None
        if last and not take_effect and (batch and batch.id) == (last.batch and last.batch.id):
            last.count, last.batch = last.count + 1, batch
        else:
            conditions = vessel.conditions.rows.get(batch.id, ()) if batch else ()
            stretches.append(_Stretch(index, 1, batch, conditions, take_effect))

    if lifecycle.changes and any(runs_formula(sensor) for sensor in vessel.sensors):
        vessel.needs_rebuild = True  # Which batches a formula learns from depends on their starts and recipes.
    memory = encode_memory(vessel.framer, vessel.layout, lifecycle.released)
    step = Advance(vessel, previous_frame, frames, gaps, lifecycle.newest, lifecycle.changes, vessel.events, memory)
    step.conditions, lifecycle.changes, vessel.events = taken, [], []
    if vessel.fills:
        spans = ([time for time in stamps if first <= time < until] for first, until in vessel.fills)
        step.fills = [(span[0], span[-1]) for span in spans if span]
        vessel.fills = [span for span in vessel.fills if span[1] > stamps[-1]]
    step.journal = [entry for entry, newest in vessel.journal.items() if newest <= stamps[-1]]
    for entry in step.journal:
        del vessel.journal[entry]

    jobs = []
    for stretch in stretches:
        if (batch := stretch.batch) is None:
            vessel.runs = []
            continue
        if not _is_running(vessel, batch) or stretch.has_new_conditions:
            _start_runs(vessel, batch, stretch.conditions, frames[: stretch.first])
        own = frames[stretch.first : stretch.first + stretch.count]
        jobs += [Job(run, batch, own, lifecycle.zone) for run in vessel.runs]

    vessel.recent.append(frames)
    while not vessel.rebuilding and len(vessel.recent) > 1 and sum(map(len, vessel.recent[1:])) >= RECENT_FRAMES:
        vessel.forgotten = int(vessel.recent.pop(0).time[-1])
    return step, jobs


def _is_running(vessel: VesselState, batch: LiveBatch) -> bool:
    return bool(vessel.runs) and vessel.runs[0].batch_id == batch.id


def _has_forgotten_start(vessel: VesselState, batch: LiveBatch) -> bool:
    return vessel.forgotten is not None and vessel.forgotten >= (batch.started_at or 0)


def _may_have_additions(vessel: VesselState, batch: LiveBatch) -> bool:
    ledgers = (ledger for (batch_id, _), ledger in vessel.ledgers.items() if batch_id == batch.id)
    return any(isinstance(ledger, Exception) or ledger.additions for ledger in ledgers)


def _take_conditions(
    vessel: VesselState, running: LiveBatch | None, frame: Frame, known_changes: int
) -> list[StoredCondition]:
    """Return the conditions that a frame brings, by its signals or by what they did to the batch.

    They take effect at this frame if the sensors can start again from the frames in memory. Otherwise they wait for a
    rebuild, as a person's entries do. So does a start volume from which the ledgers' additions may be derived.
    """
    lifecycle, watch = vessel.lifecycle, vessel.conditions
    new = watch.take_defaults(lifecycle.changes[known_changes:])
    if running:
        new += watch.take_signals(running, frame, lifecycle.free_since)
    if new and running and _is_running(vessel, running):
        changes_broth = any(row.name == START_VOLUME for row in new) and _may_have_additions(vessel, running)
        if changes_broth or _has_forgotten_start(vessel, running):
            vessel.needs_rebuild = True
            return new
    return new and [replace(row, first_frame=frame.time) for row in new]


def _start_runs(
    vessel: VesselState, batch: LiveBatch, conditions: Sequence[StoredCondition], just_closed: Frames
) -> None:
    """Start the sensors on a batch, whose inoculation may lie some frames back."""
    ledgers = {
        sensor: vessel.ledgers.get((batch.id, sensor.id)) or vessel.opening_ledgers.get((batch.recipe, sensor.id))
        for sensor in vessel.sensors
    }
    vessel.runs = [
        start_run(sensor, batch.id, vessel.layout, ledger, conditions, vessel.condition_bindings.get(sensor.id))
        for sensor, ledger in ledgers.items()
    ]
    earlier = Frames.joined([*vessel.recent, just_closed])
    for run in vessel.runs:
        run.catch_up(earlier, batch)
    if vessel.runs and _has_forgotten_start(vessel, batch):
        vessel.needs_rebuild = True
