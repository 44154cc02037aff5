"""Moving a vessel's frames after some time out of its way, to a vessel row of their own, as imported batches have."""

import uuid
from dataclasses import dataclass, replace

from sqlalchemy import Connection, delete, func, insert, select, update

from softassay.live.lifecycle import LiveBatch
from softassay.live.queries.batch_changes import save_batch_change
from softassay.live.queries.loading import BATCH_COLUMNS, of_vessel
from softassay.live.queries.saving import discard_derived
from softassay.store.tables import (
    additions,
    assays,
    batches,
    estimates,
    events,
    fills,
    frames,
    gaps,
    notes,
    samples,
    sensors,
    spectra,
    vessels,
)

_ENTRY_TIMES = assays.c.sampled_at, samples.c.sampled_at, additions.c.time, notes.c.time


@dataclass(frozen=True)
class Moved:
    frames: int
    batches: list[str]
    """The names of the batches that now hold them."""
    entries: int
    """The assays, samples, additions and notes that left a batch which stays, because they were dated as late."""


def last_frame_by(db: Connection, vessel_id: int, time: int) -> int | None:
    last: int | None = db.scalar(
        select(func.max(frames.c.time)).where(frames.c.vessel_id == vessel_id, frames.c.time <= time)
    )
    return last


def move_frames(db: Connection, vessel_id: int, after: int, last: int) -> Moved:
    """Move the frames after a time, up to the vessel's `last`, with their spectra and batches; delete estimates."""
    kept = last_frame_by(db, vessel_id, after)
    in_a_gap = db.scalar(
        select(func.count()).where(gaps.c.vessel_id == vessel_id, gaps.c.after <= after, gaps.c.until > after)
    )
    aside = db.execute(insert(vessels).values(last_frame=last).returning(vessels.c.id)).scalar_one()
    own_frames = update(frames).where(frames.c.vessel_id == vessel_id, frames.c.time > after)
    count = db.execute(own_frames.values(vessel_id=aside)).rowcount
    for time in (gaps.c.until, fills.c.first, spectra.c.time):
        db.execute(update(time.table).where(time.table.c.vessel_id == vessel_id, time > after).values(vessel_id=aside))
    db.execute(update(fills).where(fills.c.vessel_id == vessel_id, fills.c.last > after).values(last=kept or after))
    on_vessel = select(sensors.c.id).where(sensors.c.vessel_id == vessel_id)
    db.execute(delete(estimates).where(estimates.c.sensor_id.in_(on_vessel), estimates.c.time > after))
    db.execute(
        update(events).where(events.c.vessel_id == vessel_id, events.c.first_frame > after).values(first_frame=None)
    )
    discard_derived(db, vessel_id, after)

    own = batches.c.vessel_id == vessel_id
    # The signals date a batch's opening back to the end of the one before, so its start may be all that is late.
    only_late_frames = (batches.c.opened_at > (kept or 0)) & (batches.c.started_at > after)
    is_late = (batches.c.opened_at > after) | only_late_frames
    begun_late = update(batches).where(own, is_late, batches.c.opened_at <= last)
    moved = begun_late.values(vessel_id=aside, ended_at=func.coalesce(batches.c.ended_at, last))
    moved_labels = set(db.scalars(moved.returning(batches.c.label)))
    begun_before = select(*BATCH_COLUMNS).where(of_vessel(vessel_id), batches.c.opened_at <= after)
    entries = 0
    if row := db.execute(begun_before.order_by(batches.c.opened_at.desc()).limit(1)).first():
        batch = LiveBatch(*row)
        if not batch.over_at(after + 1):
            entries = _move_the_rest(db, batch, aside, after, last)
        save_batch_change(db, vessel_id, batch, _cut(batch, after, kept, last, moved_labels, bool(in_a_gap)))
    names = db.scalars(select(batches.c.name).where(batches.c.vessel_id == aside).order_by(batches.c.opened_at))
    return Moved(count, list(names), entries)


def _move_the_rest(db: Connection, batch: LiveBatch, aside: int, after: int, last: int) -> int:
    """Give the late frames of a batch that stays a batch of their own. Return how many entries went with them."""
    started_at = batch.opened_at if batch.started_at is None else batch.started_at
    ended_at = max(started_at, batch.ended_at or last)
    name = f"{batch.name}~aside"
    rest = LiveBatch(uuid.uuid4().hex, name, None, batch.recipe, batch.opened_at, started_at, ended_at, False)
    save_batch_change(db, aside, None, rest)
    moves = (update(time.table).where(time.table.c.batch_id == batch.id, time > after) for time in _ENTRY_TIMES)
    return sum(db.execute(move.values(batch_id=rest.id)).rowcount for move in moves)


def _cut(
    batch: LiveBatch, after: int, kept: int | None, last: int, moved_labels: set[str | None], in_a_gap: bool
) -> LiveBatch:
    """Return the last batch that stays, without what the late frames did to it."""
    if batch.started_at is not None and batch.started_at > after:
        batch = replace(batch, started_at=None)
    if batch.ended_at is not None and (kept or after) <= batch.ended_at <= last:
        # If its id went on in another batch, only the leap of the clock had ended it.
        was_split = batch.label is not None and batch.label in moved_labels
        batch = replace(batch, ended_at=None if was_split else min(batch.ended_at, after))
    if batch.running_at(after + 1) and not in_a_gap:
        # A leap forward leaves a gap. Without one, the batch's start was dated by the wrong clock as well.
        batch = replace(batch, start_known=False)
    return batch


def save_last_frame(db: Connection, vessel_id: int, last_frame: int | None, memory: bytes) -> None:
    db.execute(update(vessels).where(vessels.c.id == vessel_id).values(last_frame=last_frame, memory=memory))
