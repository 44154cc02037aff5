"""Tiles: stretches of a vessel's frames and live estimates, thinned once and stored, so that a trend reads little."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, func, insert, select
from sqlalchemy.exc import SQLAlchemyError

from softassay.batches.queries import FOREVER
from softassay.common.units import linear
from softassay.live.status import PlantStatus
from softassay.sensors import queries as sensors
from softassay.store import tables
from softassay.store.database import Database
from softassay.store.frames import Frames, Layout, Slot, last_layout, read_frames
from softassay.store.tables import estimates, gaps, tiles, vessels
from softassay.trends.thinning import runs, thin
from softassay_models.data.arrays import Floats, Ints

TILE_FRAMES, RUN_FRAMES = 256, 32
TILES_A_TURN = 32
PARTS = ("value", "lower", "upper", "quality")
PAUSE_S, ROUND_S = 0.05, 2.0

_ESTIMATES = select(
    estimates.c.sensor_id, estimates.c.analyte, estimates.c.time, *(estimates.c[p] for p in PARTS)
).where(
    estimates.c.sensor_id.in_(bindparam("sensors")),
    estimates.c.time.between(bindparam("first"), bindparam("last")),
    estimates.c.live,
)


def _frames(time: Ints, table: Floats) -> Frames:
    return Frames(time, table, np.zeros(table.shape, np.uint8))


class Traces:
    """One vessel's tags and live estimates, side by side in one layout."""

    def __init__(self, db: Connection, vessel_id: int, until: int) -> None:
        self.db, self.vessel_id, self.tags = db, vessel_id, last_layout(db, vessel_id, until)
        self.sensors = {each.id: each for each in sensors.listed(db, tables.sensors.c.vessel_id == vessel_id)}
        self.units = {name: each.unit_of(name) for each in self.sensors.values() for name in each.analytes}
        slots = [
            Slot(f"{name}:{part}", None if part == "quality" else unit, "level")
            for name, unit in self.units.items()
            for part in PARTS
        ]
        self.layout = Layout((*self.tags.slots, *slots))

    def column(self, analyte: str) -> int:
        """The first of its PARTS."""
        return self.layout.names.index(f"{analyte}:{PARTS[0]}")

    def gaps(self, first: int, last: int) -> Sequence[Row[Any]]:
        own = gaps.c.vessel_id == self.vessel_id, gaps.c.until > first, gaps.c.after < last
        return self.db.execute(select(gaps).where(*own).order_by(gaps.c.after)).all()

    def whole(self, first: int, last: int) -> Iterator[Frames]:
        """Every frame, in pages."""
        for page in read_frames(self.db, self.vessel_id, self.tags, first, last, TILE_FRAMES * TILES_A_TURN):
            table = np.full((len(page), len(self.layout.slots)), np.nan)
            table[:, : len(self.tags.slots)] = page.values
            span = {"sensors": list(self.sensors), "first": int(page.time[0]), "last": int(page.time[-1])}
            found: dict[tuple[int, str], list[tuple[Any, ...]]] = {}
            for row in self.db.execute(_ESTIMATES, span).all():
                found.setdefault(row[:2], []).append(row[2:])
            for (sensor, analyte), rows in found.items():
                numbers, column = np.array(rows, float), self.column(analyte)
                scale, offset = linear(self.sensors[sensor].unit_of(analyte), self.units[analyte])
                numbers[:, 1:4] = numbers[:, 1:4] * scale + offset
                table[np.searchsorted(page.time, numbers[:, 0]), column : column + len(PARTS)] = numbers[:, 1:]
            yield _frames(page.time, table)

    def tiled(self, first: int, last: int, fewest: int) -> list[Frames]:
        """From the tiles inside the span if they hold `fewest` rows, and from the frames beside them."""
        inside = tiles.c.vessel_id == self.vessel_id, tiles.c.first >= first, tiles.c.last.between(first, last)
        found = self.db.execute(select(tiles).where(*inside).order_by(tiles.c.last)).all()
        if len(found) * 2 * TILE_FRAMES // RUN_FRAMES < fewest:
            return list(self.whole(first, last))
        parts = list(self.whole(first, found[0].first - 1))
        for layout_id, group in groupby(found, key=lambda row: row.layout_id):
            layout = self.layout if layout_id == self.layout.id else Layout.load(self.db, layout_id)
            table = np.frombuffer(b"".join([row.content for row in group]), "<f8").reshape(-1, len(layout.slots) + 1)
            part = _frames(table[:, 0].astype(np.int64), table[:, 1:])
            parts.append(part if layout is self.layout else part.relaid(layout, self.layout))
        return [*parts, *self.whole(found[-1].last + 1, last)]


def _tiled_until(db: Connection, vessel_id: int) -> int:
    found: int | None = db.scalar(select(func.max(tiles.c.last)).where(tiles.c.vessel_id == vessel_id))
    return -1 if found is None else found


def next_tiles(db: Connection, vessel_id: int) -> tuple[int, Layout, list[dict[str, Any]]]:
    """Where the vessel's tiles end, and the next that its frames fill. A tile ends where its tags change."""
    after, frames = _tiled_until(db, vessel_id), tables.frames.c
    query = select(frames.time, frames.layout_id).where(frames.vessel_id == vessel_id, frames.time > after)
    waiting = db.execute(query.order_by(frames.time).limit(TILE_FRAMES * TILES_A_TURN)).all()
    alike = next((index for index, row in enumerate(waiting) if row.layout_id != waiting[0].layout_id), None)
    if not (count := alike or len(waiting) - len(waiting) % TILE_FRAMES):
        return after, Layout(()), []
    until = waiting[count - 1].time
    traces, rows = Traces(db, vessel_id, until), []
    page, resumed = next(traces.whole(after + 1, until)), [gap.until for gap in traces.gaps(after, until)]
    for part in (page[first : first + TILE_FRAMES] for first in range(0, count, TILE_FRAMES)):
        time, table = thin(part.time, part.values, runs(part.time, np.arange(0, len(part), RUN_FRAMES), resumed))
        span = {"vessel_id": vessel_id, "first": int(time[0]), "last": int(time[-1]), "layout_id": traces.layout.id}
        rows.append(span | {"content": np.column_stack([time, table]).astype("<f8").tobytes()})
    return after, traces.layout, rows


def store_tiles(db: Connection, after: int, layout: Layout, rows: list[dict[str, Any]]) -> bool:
    if rows and _tiled_until(db, rows[0]["vessel_id"]) == after:
        layout.store(db)
        db.execute(insert(tiles), rows)
    return bool(rows)


async def keep_tiled(database: Database, board: PlantStatus, step: int) -> None:
    """One vessel at a time and with pauses, since all of a plant's vessels fill their tiles together."""

    def turn(name: str) -> tuple[int, bool]:
        with database.reading() as db:
            made = next_tiles(db, db.execute(select(vessels.c.id).where(vessels.c.name == name)).scalar_one())
        if not made[2]:
            return made[0], False
        with database.writing() as db:
            return made[2][-1]["last"], store_tiles(db, *made)

    due: dict[str, int] = {}
    while True:
        for name, posting in list(board.items()):
            with suppress(SQLAlchemyError):  # The writer reports a database that is away.
                while (now := posting.time or -FOREVER) >= due.get(name, 0):
                    until, more = await asyncio.to_thread(turn, name)
                    due[name] = 0 if more else max(until + TILE_FRAMES * step, now + RUN_FRAMES * step)
                    await asyncio.sleep(PAUSE_S)
        await asyncio.sleep(ROUND_S)
