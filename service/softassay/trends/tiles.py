"""Tiles: stretches of a vessel's frames and live estimates, thinned once and stored, so that a trend reads little."""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from sqlalchemy import Connection

from softassay.common.supervision import FaultLog
from softassay.common.times import FOREVER
from softassay.lab.units import AnalyteUnits
from softassay.live.faults import is_outage
from softassay.live.status import PlantStatus
from softassay.sensors import queries as sensors
from softassay.store.database import ROUTINE_IDLE_S, Database
from softassay.store.frames import Frames, Layout, LayoutTag, count_frames, gaps_between, last_layout, read_frames
from softassay.store.vessels import find_vessel
from softassay.trends import queries
from softassay.trends.queries import PARTS, Tile
from softassay.trends.thinning import run_starts, thin
from softassay_models.data.arrays import Floats, Ints

log = logging.getLogger(__name__)
# A tile covers TILE_FRAMES frames, and keeps two rows of every RUN_FRAMES.
TILE_FRAMES, RUN_FRAMES = 256, 32
TILES_PER_TRANSACTION = 8
PAUSE_S, INTERVAL_S = 0.05, 2.0
# How many intervals in a row tiling gives way to a vessel's backlog.
MAX_POSTPONEMENTS = 15


def _as_frames(time: Ints, table: Floats) -> Frames:
    return Frames(time, table, np.zeros(table.shape, np.uint8))


class Traces:
    """Reads one vessel's tags and live estimates side by side, in one layout."""

    def __init__(self, db: Connection, vessel_id: int, until: int) -> None:
        self._db, self._vessel_id = db, vessel_id
        self._sensors = {sensor.id: sensor for sensor in sensors.on_vessel(db, vessel_id)}
        self.tag_layout = last_layout(db, vessel_id, until)
        self._analyte_units = AnalyteUnits(db)
        # An analyte has the unit of its first sensor, so that stored tiles keep theirs whatever is deployed later.
        self.units: dict[str, str | None] = {}
        for sensor in self._sensors.values():
            for name in sensor.analytes:
                self.units.setdefault(name, sensor.unit_of(name))
        self.units |= self._analyte_units.of_rates
        estimate_columns = [
            LayoutTag(f"{name}:{part}", None if part == "quality" else unit, "level")
            for name, unit in self.units.items()
            for part in PARTS
        ]
        self.layout = Layout((*self.tag_layout.tags, *estimate_columns))

    def column(self, analyte: str) -> int:
        """Return the column of the first of the analyte's PARTS."""
        return self.layout.names.index(f"{analyte}:{PARTS[0]}")

    def every_frame(self, first: int, last: int) -> Iterator[Frames]:
        for page in read_frames(
            self._db, self._vessel_id, self.tag_layout, first, last, TILE_FRAMES * TILES_PER_TRANSACTION
        ):
            table = np.full((len(page), len(self.layout.tags)), np.nan)
            table[:, : len(self.tag_layout.tags)] = page.values
            found = queries.live_estimates(self._db, self._sensors, int(page.time[0]), int(page.time[-1]))
            for (sensor_id, analyte), numbers in found.items():
                stored_unit = self._analyte_units.of_rates.get(analyte) or self._sensors[sensor_id].unit_of(analyte)
                conversion = self._analyte_units.require(analyte, stored_unit, self.units[analyte])
                numbers[:, 1:4] = numbers[:, 1:4] * conversion.scale + conversion.offset
                rows, column = np.searchsorted(page.time, numbers[:, 0]), self.column(analyte)
                table[rows, column : column + len(PARTS)] = numbers[:, 1:]
            yield _as_frames(page.time, table)

    def tiled(self, first: int, last: int, min_rows: int) -> list[Frames]:
        """Read a span from its tiles and the frames beside them, or from frames alone if that gives too few rows."""
        tiles = queries.tiles_inside(self._db, self._vessel_id, first, last)
        if len(tiles) * 2 * TILE_FRAMES // RUN_FRAMES < min_rows:
            return list(self.every_frame(first, last))
        parts = list(self.every_frame(first, tiles[0].first - 1))
        for layout_id, group in groupby(tiles, key=lambda tile: tile.layout_id):
            layout = self.layout if layout_id == self.layout.id else Layout.load(self._db, layout_id)
            table = np.frombuffer(b"".join([tile.content for tile in group]), "<f8").reshape(-1, len(layout.tags) + 1)
            part = _as_frames(table[:, 0].astype(np.int64), table[:, 1:])
            parts.append(part if layout is self.layout else part.in_layout(layout, self.layout))
        return [*parts, *self.every_frame(tiles[-1].last + 1, last)]


@dataclass(frozen=True)
class NewTiles:
    """Tiles that follow on those which end at the time `after`. They are made outside the writing transaction."""

    after: int
    layout: Layout = field(default_factory=lambda: Layout(()))
    tiles: list[Tile] = field(default_factory=list)
    frame_count: int = 0

    def store(self, db: Connection) -> None:
        """Store the tiles, unless someone else has meanwhile, or a backlog has changed their frames."""
        if not self.tiles or queries.tiled_until(db, vessel_id := self.tiles[0].vessel_id) != self.after:
            return
        if count_frames(db, vessel_id, self.after, self.tiles[-1].last) == self.frame_count:
            self.layout.store(db)
            queries.add_tiles(db, self.tiles)


def next_tiles(db: Connection, vessel_id: int) -> NewTiles:
    """Make the next tiles that the vessel's frames fill. A tile ends early where the vessel's tags change."""
    after = queries.tiled_until(db, vessel_id)
    waiting = queries.frame_layouts_after(db, vessel_id, after, TILE_FRAMES * TILES_PER_TRANSACTION)
    layout_change = next((index for index, (_, layout_id) in enumerate(waiting) if layout_id != waiting[0][1]), None)
    if not (count := layout_change or len(waiting) - len(waiting) % TILE_FRAMES):
        return NewTiles(after)
    until, _ = waiting[count - 1]
    traces, tiles = Traces(db, vessel_id, until), []
    page = next(traces.every_frame(after + 1, until))
    gap_ends = [gap.until for gap in gaps_between(db, vessel_id, after, until)]
    for part in (page[first : first + TILE_FRAMES] for first in range(0, count, TILE_FRAMES)):
        time, table = thin(part.time, part.values, run_starts(part.time, np.arange(0, len(part), RUN_FRAMES), gap_ends))
        content = np.column_stack([time, table]).astype("<f8").tobytes()
        tiles.append(Tile(vessel_id, int(time[-1]), int(time[0]), traces.layout.id, content))
    return NewTiles(after, traces.layout, tiles, count)


@dataclass
class Pace:
    """Watches how fast a vessel's frames come. Tiling a backlog while it is worked off would delay its estimates."""

    time: int | None
    postponements: int = 0

    def postpones_tiling(self, time: int | None, step: int) -> bool:
        """Take the vessel's time, once in each interval. Say whether it has moved on by more than a tile."""
        is_racing, self.time = (time or 0) - (self.time or 0) > TILE_FRAMES * step, time
        self.postponements = self.postponements + 1 if is_racing else 0
        return 0 < self.postponements <= MAX_POSTPONEMENTS


def store_next_tiles(database: Database, vessel_id: int) -> NewTiles:
    with database.reading() as db:
        new = next_tiles(db, vessel_id)
    if new.tiles:
        with database.writing(ROUTINE_IDLE_S, only=["tiles"]) as db:
            new.store(db)
    return new


def store_all_tiles(database: Database, vessel_id: int) -> None:
    """Tile all of the vessel's frames that fill a tile, in short transactions."""
    while store_next_tiles(database, vessel_id).tiles:
        pass


async def keep_tiled(database: Database, status: PlantStatus, step: int) -> None:
    """Tile new frames, one vessel at a time and with pauses, since all vessels fill their tiles at the same time."""

    def tile(name: str) -> NewTiles:
        with database.reading() as db:
            vessel_id = find_vessel(db, name).id
        return store_next_tiles(database, vessel_id)

    due: dict[str, int] = {}
    faults = {name: FaultLog(log, f"trends of {name}") for name in status.vessels}
    paces = {name: Pace(vessel.time) for name, vessel in status.vessels.items()}
    while True:
        for name, vessel in list(status.vessels.items()):
            if paces[name].postpones_tiling(vessel.time, step):
                continue
            if due.get(name, 0) > (vessel.time or 0) + TILE_FRAMES * step:
                due[name] = 0  # Its frames were set aside, so its time has gone back.
            try:
                while (now := vessel.time or -FOREVER) >= due.get(name, 0):
                    new = await asyncio.to_thread(tile, name)
                    due[name] = 0 if new.tiles else max(new.after + TILE_FRAMES * step, now + RUN_FRAMES * step)
                    faults[name].clear()
                    await asyncio.sleep(PAUSE_S)
            except Exception as error:
                # The writer reports an outage. Any other fault leaves only this vessel's trends slow to read.
                if not is_outage(error):
                    faults[name].report(error, traceback=True)
                    due[name] = now + RUN_FRAMES * step
        await asyncio.sleep(INTERVAL_S)
