"""Storing what the engine did, off the event loop and through a database outage."""

import asyncio
import logging
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import SQLAlchemyError

from softassay.health import Trouble
from softassay.live.engine import Advance, Estimated
from softassay.live.lifecycle import BatchState
from softassay.store.database import Database
from softassay.store.tables import assays, batches, checkpoints, estimates, events, frames, gaps, journal, vessels

log = logging.getLogger(__name__)

MOST_WAITING_FRAMES = 200_000
RETRY_S = 1.0


class Writer:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.trouble = Trouble(log, "storing frames")
        self.waiting_frames = 0
        self.dropped_frames = 0
        self._waiting: list[Advance] = []
        self._turn = asyncio.Lock()
        self._work = asyncio.Event()

    def put(self, advances: Sequence[Advance]) -> None:
        for step in advances:
            if self.waiting_frames + len(step.frames) > MOST_WAITING_FRAMES:
                self.dropped_frames += len(step.frames)
                if not (step.batch_changes or step.events or step.journal or step.held):
                    continue
            self._waiting.append(step)
            self.waiting_frames += len(step.frames)
            self._work.set()

    async def flush(self) -> None:
        """Return once all that was put before the call is stored."""
        await asyncio.shield(self._flush())

    async def _flush(self) -> None:
        async with self._turn:
            if taken := self._waiting[:]:
                await asyncio.to_thread(self._store, taken)
                del self._waiting[: len(taken)]
                self.waiting_frames -= sum(len(step.frames) for step in taken)

    async def run(self) -> None:
        while await self._work.wait():
            self._work.clear()
            try:
                await self.flush()
                self.trouble.clear()
            except SQLAlchemyError as error:
                self.trouble.report(error)
                await asyncio.sleep(RETRY_S)
                self._work.set()

    def _store(self, advances: list[Advance]) -> None:
        with self.database.writing() as db:
            store(db, advances)


def store(db: Connection, advances: Sequence[Advance]) -> None:
    for step in advances:
        for old, new in step.batch_changes:
            _store_batch(db, step.vessel.id, old, new)
        if step.held:
            own = (assays.c.batch_id == step.held[0]) & (assays.c.status == "valid") & ~assays.c.accepted
            db.execute(update(assays).where(own).values(held=assays.c.id.in_(step.held[1])))
        if step.events:
            waiting = events.c.id.in_(step.events) & events.c.first_frame.is_(None)
            db.execute(update(events).where(waiting).values(first_frame=int(step.frames.time[0])))
    saved = {point["sensor_id"]: point for step in advances for point in step.checkpoints}
    if saved:
        db.execute(delete(checkpoints).where(checkpoints.c.sensor_id.in_(saved)))
    for table, rows in (
        (frames, [row for step in advances for row in step.frames.rows(step.vessel.id, step.vessel.layout)]),
        (gaps, [{"vessel_id": step.vessel.id, "after": a, "until": b} for step in advances for a, b in step.gaps]),
        (estimates, [row for step in advances for made in step.estimated for row in estimate_rows(made)]),
        (checkpoints, list(saved.values())),
    ):
        if rows:
            db.execute(insert(table), rows)
    newest = {step.vessel.id: step for step in advances}
    db.execute(
        update(vessels).where(vessels.c.id == bindparam("key")),
        [{"key": key, "last_frame": int(step.frames.time[-1]), "memory": step.memory} for key, step in newest.items()],
    )
    if framed := [entry for step in advances for entry in step.journal]:
        db.execute(delete(journal).where(journal.c.id == bindparam("key")), [{"key": entry} for entry in framed])


def estimate_rows(made: Estimated, frames: slice = slice(None)) -> list[dict[str, Any]]:
    sensor, numbers = made.sensor, made.estimates[frames]
    columns = {name: array.ravel().tolist() for name, array in vars(numbers).items()}
    for name in ("value", "lower", "upper", "uncorrected"):
        columns[name] = [None if math.isnan(number) else number for number in columns[name]]
    places = (
        {"sensor_id": sensor.id, "live": sensor.live, "time": time, "age_h": age_h, "analyte": analyte}
        for time, age_h in zip(made.time[frames].tolist(), made.age_h[frames].tolist(), strict=True)
        for analyte in sensor.analytes
    )
    return [place | dict(zip(columns, row, strict=True)) for place, *row in zip(places, *columns.values(), strict=True)]


def _store_batch(db: Connection, vessel_id: int, old: BatchState | None, new: BatchState) -> None:
    if old is None:
        # A control system may use an id again; two runs are never one batch.
        taken = set(db.scalars(select(batches.c.name).where(batches.c.name.startswith(new.name, autoescape=True))))
        name = next(
            name for n in range(1, len(taken) + 2) if (name := f"{new.name}~{n}" if n > 1 else new.name) not in taken
        )
        db.execute(insert(batches).values(asdict(new) | {"name": name, "vessel_id": vessel_id, "dated": True}))
        return
    changed = {key: value for key, value in asdict(new).items() if value != getattr(old, key)}
    # What a person entered meanwhile outranks the signals.
    untouched = [batches.c[key].is_not_distinct_from(getattr(old, key)) for key in changed]
    db.execute(update(batches).where(batches.c.id == new.id, *untouched).values(changed))
