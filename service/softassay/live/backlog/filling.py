"""Filling a vessel's gaps from a backlog. This works on the store alone, while the engine does not run the vessel."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection

from softassay.common import times
from softassay.config.plant import Plant
from softassay.live.backlog import queries
from softassay.live.backlog.batches import BatchChange, Surroundings, batch_changes
from softassay.live.backlog.conditions import fill_conditions
from softassay.live.backlog.framing import frame_rows, go_on_from, newer_than_held
from softassay.live.backlog.queries import Fill
from softassay.live.backlog.totals import recount
from softassay.live.calibrating import frames_with_spectra
from softassay.live.catalog import SensorCatalog
from softassay.live.condition_watch import ConditionRows, ConditionWatch
from softassay.live.estimating import Job, estimate
from softassay.live.framing import Framer, as_arrays
from softassay.live.held_values import BAD, NEVER
from softassay.live.lifecycle import ID, Lifecycle, LiveBatch
from softassay.live.push_rhythm import longest_hold
from softassay.live.pushed_rows import Backlog, JournalRow
from softassay.live.queries import journal, loading, rhythms
from softassay.live.rebuild import ledger_or_error, replay, stored_framer
from softassay.live.starting_runs import start_run
from softassay.live.state import SensorEstimates, VesselState, encode_memory
from softassay.store import duties, events
from softassay.store.conditions import StoredCondition, known_at
from softassay.store.database import Database
from softassay.store.frames import BEFORE_ALL, PAGE_FRAMES, Frames, Gap, read_frames, unframed_spans

# How far back a totaliser's last value is looked for.
FRAMES_BEFORE = 64


def gaps_to_fill(db: Connection, vessel: VesselState, backlog: Backlog) -> dict[Gap, list[list[JournalRow]]]:
    """Return the gaps in which the backlog has rows, oldest first, each with its rows from each journal entry."""
    first = min(rows[0].time for rows in backlog.entries.values())
    found = {}
    for gap in unframed_spans(db, vessel.id, first, backlog.until):
        inside = ([row for row in rows if gap.holds(row.time, vessel.framer.step)] for rows in backlog.entries.values())
        if pushes := [rows for rows in inside if rows]:
            found[gap] = pushes
    return found


def fill(database: Database, plant: Plant, catalog: SensorCatalog, vessel: VesselState, backlog: Backlog) -> None:
    """Fill each gap in a transaction of its own. The rows leave the journal last, so a crash only repeats the work."""
    with database.reading() as db:
        gaps = gaps_to_fill(db, vessel, backlog)
    for gap, pushes in gaps.items():
        with database.reading() as db:
            made = _make(db, plant, catalog, vessel, gap, pushes)
        with database.writing() as db:
            if duties.epochs(db)[vessel.source] != vessel.epoch:
                return  # Another instance has taken over the source, and finds the rows in the journal.
            queries.save_fill(db, vessel.id, vessel.layout, made)
    with database.writing() as db:
        journal.remove(db, backlog.entries, newest_by=backlog.until - plant.step)


def _make(
    db: Connection, plant: Plant, catalog: SensorCatalog, vessel: VesselState, gap: Gap, pushes: list[list[JournalRow]]
) -> Fill:
    config, layout, step = plant.vessels[vessel.name], vessel.layout, plant.step
    saved = loading.saved_vessel(db, vessel.name)
    stored = stored_framer(plant, vessel.name, saved)
    after = None if gap.after == BEFORE_ALL else gap.after
    framer = Framer(list(config.tags.values()), step, after, pushed=True)
    since = gap.after - FRAMES_BEFORE * step
    before = next(frames_with_spectra(db, vessel.id, layout, since, gap.after, layout.probes.values()), None)
    unknown_totals = go_on_from(framer, before, stored)
    hold = longest_hold(plant.push_sources[vessel.source].timeout, rhythms.of_vessels(db, [vessel.id]).get(vessel.id))
    closed = frame_rows(framer, layout, pushes, gap, max(hold, 2 * step))
    frames = as_arrays(closed)
    stamps = frames.time.tolist()
    edges = filter(None, (after, *stamps, None if gap.is_open else gap.until))
    gaps_left = [(time, later) for time, later in pairwise(edges) if later - time > step]

    later_values = {}
    for probe, column in layout.probes.items():
        if newest := framer.probes[column].newest:
            later = read_frames(db, vessel.id, layout, gap.until, times.FOREVER)
            later_values[probe] = newer_than_held(later, column, newest.time)
    for column, record in stored.carried.items():
        if column in unknown_totals:
            frames.values[:, column], frames.statuses[:, column] = np.nan, BAD
            continue
        if gap.is_open:
            record.continue_as(framer.carried[column], stamps[0])
            continue
        record.insert(framer.carried[column], stamps[0], gap.until)
        later = read_frames(db, vessel.id, layout, gap.until, times.FOREVER)
        later_values[layout.names[column]] = recount(framer, stored, column, later)

    earlier, following = queries.batches_by_opening(db, vessel.id, stamps[0])
    lifecycle = Lifecycle(vessel.name, config.batch, True, plant.timezone)
    lifecycle.batch = earlier[0] if earlier else None
    lifecycle.discarded = loading.last_discarded(db, vessel.id, gap.until)
    lifecycle.free_since = (earlier[1].ended_at if len(earlier) > 1 else None) or NEVER
    released = saved.memory["released"] if saved.memory else None
    lifecycle.released = released if gap.is_open else None
    edited = bool(earlier and events.about(db, ["batch"], [earlier[0].id]))
    unnamed_since = gap.until == loading.unbroken_since(db, vessel.id) and stored.linked and ID not in stored.signals
    around = Surroundings(
        gap, gaps_left, following, not edited, has_last_word=gap.is_open or (unnamed_since and not following)
    )
    changes = batch_changes(lifecycle, closed, around)

    if gap.is_open:
        # These are now the vessel's last frames, and the live readings go on from them.
        framer.carried, stored, released = stored.carried, framer, lifecycle.released
    batches = _after_changes([*earlier[:1], *following], changes)
    conditions = fill_conditions(db, ConditionWatch.of(plant, vessel.name), batches, changes, closed, gap)
    estimated = list(_estimates(db, catalog, vessel, batches, conditions.rows, frames))
    memory = encode_memory(stored, layout, released)
    return Fill(gap, frames, gaps_left, _runs(stamps, step), changes, conditions, estimated, later_values, memory)


def _runs(stamps: list[int], step: int) -> list[tuple[int, int]]:
    """Return the first and last of each run of consecutive frames."""
    breaks = [(time, later) for time, later in pairwise(stamps) if later - time > step]
    firsts, lasts = [stamps[0], *(later for _, later in breaks)], [*(time for time, _ in breaks), stamps[-1]]
    return list(zip(firsts, lasts, strict=True))


def _after_changes(batches: Sequence[LiveBatch], changes: Sequence[BatchChange]) -> list[LiveBatch]:
    return list({batch.id: batch for batch in (*batches, *(new for _, new in changes))}.values())


def _estimates(
    db: Connection,
    catalog: SensorCatalog,
    vessel: VesselState,
    batches: list[LiveBatch],
    conditions: ConditionRows,
    frames: Frames,
) -> Iterator[SensorEstimates]:
    """Estimate the new frames, each from its batch's frames before it."""
    sensors = catalog.load_sensors(db, vessel.id, vessel.layout)
    bindings = catalog.condition_bindings(db, sensors)
    for batch in batches:
        own = frames[np.array([batch.running_at(time) for time in frames.time.tolist()])]
        if batch.started_at is None or not len(own):
            continue
        frames = frames[~np.isin(frames.time, own.time)]
        ledgers = {sensor: ledger_or_error(db, catalog, batch.id, batch.started_at, sensor) for sensor in sensors}
        for known, part in _by_known_conditions(conditions[batch.id], own):
            runs = [
                start_run(each, batch.id, vessel.layout, ledgers[each], known, bindings.get(each.id))
                for each in sensors
            ]
            replay(db, vessel, runs, batch, int(own.time[0]) - 1)
            for run in runs:
                run.catch_up(own[own.time < part.time[0]], batch)
                for first in range(0, len(part), PAGE_FRAMES):
                    yield from estimate([Job(run, batch, part[first : first + PAGE_FRAMES], vessel.lifecycle.zone)])
        if not len(frames):
            return


def _by_known_conditions(
    rows: Sequence[StoredCondition], frames: Frames
) -> Iterator[tuple[list[StoredCondition], Frames]]:
    """Cut the frames wherever a condition takes effect. Yield each part after the rows that are known in it."""
    changes = sorted(row.first_frame for row in rows if row.first_frame is not None)
    periods = np.searchsorted(changes, frames.time, side="right")
    for period in np.unique(periods):
        part = frames[periods == period]
        yield known_at(rows, int(part.time[0])), part
