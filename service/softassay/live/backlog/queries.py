"""Storing a filled gap."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from softassay.live.backlog.batches import BatchChange
from softassay.live.backlog.conditions import FilledConditions
from softassay.live.lifecycle import LiveBatch
from softassay.live.queries.batch_changes import save_batch_change
from softassay.live.queries.loading import BATCH_COLUMNS, of_vessel
from softassay.live.queries.saving import discard_derived, insert_estimates, save_spectra
from softassay.live.state import SensorEstimates
from softassay.store import conditions
from softassay.store.frames import PAGE_FRAMES, Frames, Gap, Layout, insert_frames
from softassay.store.tables import batches, fills, frames, gaps, vessels


@dataclass(frozen=True)
class Fill:
    """All that a backlog does to one gap. It is stored whole or not at all."""

    gap: Gap
    frames: Frames
    gaps_left: list[tuple[int, int]]
    runs: list[tuple[int, int]]
    """The first and last of each run of the new frames."""
    batch_changes: list[BatchChange]
    conditions: FilledConditions
    estimated: list[SensorEstimates]
    later_values: dict[str, dict[int, float]]
    """By tag and time, the corrected totals and probes' numbers of frames after the gap."""
    memory: bytes


def batches_by_opening(db: Connection, vessel_id: int, time: int) -> tuple[list[LiveBatch], list[LiveBatch]]:
    """Return the last two batches that were opened by `time`, newest first, and those opened since, oldest first."""
    query = select(*BATCH_COLUMNS).where(of_vessel(vessel_id))
    earlier = db.execute(query.where(batches.c.opened_at <= time).order_by(batches.c.opened_at.desc()).limit(2)).all()
    later = db.execute(query.where(batches.c.opened_at > time).order_by(batches.c.opened_at))
    return [LiveBatch(*row) for row in earlier], [LiveBatch(*row) for row in later]


def save_fill(db: Connection, vessel_id: int, layout: Layout, fill: Fill) -> None:
    for old, new in fill.batch_changes:
        if old != new:
            save_batch_change(db, vessel_id, old, new)
    conditions.set_first_frames(db, fill.conditions.earlier)
    conditions.add(db, fill.conditions.new)
    db.execute(delete(gaps).where(gaps.c.vessel_id == vessel_id, gaps.c.until == fill.gap.until))
    insert_frames(db, [(vessel_id, layout, fill.frames)])
    insert_estimates(db, fill.estimated)
    for table, rows in (
        (gaps, [{"vessel_id": vessel_id, "after": after, "until": until} for after, until in fill.gaps_left]),
        (fills, [{"vessel_id": vessel_id, "first": first, "last": last} for first, last in fill.runs]),
    ):
        if rows:
            db.execute(insert(table), rows)
    save_spectra(db, vessel_id, layout, fill.frames.spectra)
    for tag, values in fill.later_values.items():
        _replace_values(db, vessel_id, tag, values)
    discard_derived(db, vessel_id, after=fill.gap.after)
    last_frame = int(fill.frames.time[-1]) if fill.gap.is_open else vessels.c.last_frame
    db.execute(update(vessels).where(vessels.c.id == vessel_id).values(memory=fill.memory, last_frame=last_frame))


def _replace_values(db: Connection, vessel_id: int, tag: str, values: dict[int, float]) -> None:
    layout_of, own, stamps = cache(partial(Layout.load, db)), frames.c.vessel_id == vessel_id, sorted(values)
    for first in range(0, len(stamps), PAGE_FRAMES):
        page, changed = stamps[first : first + PAGE_FRAMES], []
        for row in db.execute(select(frames).where(own, frames.c.time.between(page[0], page[-1]))).all():
            if row.time in values and tag in layout_of(row.layout_id).names:
                readings = np.frombuffer(row.readings, "<f8").copy()
                readings[layout_of(row.layout_id).names.index(tag)] = values[row.time]
                changed.append({"key": row.time, "readings": readings.tobytes()})
        if changed:
            db.execute(update(frames).where(own, frames.c.time == bindparam("key")), changed)
