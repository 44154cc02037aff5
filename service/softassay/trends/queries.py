"""Reading and storing what trends are drawn from."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, func, insert, select

from softassay.store.tables import estimates, frames, tiles
from softassay_models.data.arrays import Floats

PARTS = ("value", "lower", "upper", "quality")
_LIVE_ESTIMATES = select(
    estimates.c.sensor_id, estimates.c.analyte, estimates.c.time, *(estimates.c[part] for part in PARTS)
).where(
    estimates.c.sensor_id.in_(bindparam("sensors")),
    estimates.c.time.between(bindparam("first"), bindparam("last")),
    estimates.c.live,
)


class Tile(NamedTuple):
    """A vessel's frames and live estimates from `first` to `last`, thinned for drawing."""

    vessel_id: int
    last: int
    first: int
    layout_id: int
    content: bytes
    """Rows of little-endian doubles: a time, then the layout's values."""


def live_estimates(db: Connection, sensor_ids: Collection[int], first: int, last: int) -> dict[tuple[int, str], Floats]:
    """Return, by sensor id and analyte, a table whose columns are the time and the PARTS."""
    found: dict[tuple[int, str], list[tuple[object, ...]]] = {}
    for row in db.execute(_LIVE_ESTIMATES, {"sensors": list(sensor_ids), "first": first, "last": last}).all():
        found.setdefault(row[:2], []).append(row[2:])
    return {key: np.array(rows, float) for key, rows in found.items()}


def frame_layouts_after(db: Connection, vessel_id: int, after: int, limit: int) -> list[tuple[int, int]]:
    """Return the time and layout id of the vessel's next frames."""
    query = select(frames.c.time, frames.c.layout_id).where(frames.c.vessel_id == vessel_id, frames.c.time > after)
    return [(time, layout_id) for time, layout_id in db.execute(query.order_by(frames.c.time).limit(limit))]


def tiles_inside(db: Connection, vessel_id: int, first: int, last: int) -> list[Tile]:
    query = select(*(tiles.c[name] for name in Tile._fields)).where(tiles.c.vessel_id == vessel_id)
    query = query.where(tiles.c.first >= first, tiles.c.last.between(first, last)).order_by(tiles.c.last)
    return [Tile(*row) for row in db.execute(query)]


def tiled_until(db: Connection, vessel_id: int) -> int:
    """Return the time at which the vessel's last tile ends, or -1 if it has none."""
    found: int | None = db.scalar(select(func.max(tiles.c.last)).where(tiles.c.vessel_id == vessel_id))
    return -1 if found is None else found


def add_tiles(db: Connection, new: Sequence[Tile]) -> None:
    db.execute(insert(tiles), [tile._asdict() for tile in new])
