"""Reading a batch back: its frames, its estimates, and each assay beside the estimate that it judges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, select

from softassay.batches.queries import StoredBatch
from softassay.common.errors import UserError
from softassay.common.units import converted
from softassay.config.plant import Plant
from softassay.lab.additions import queries as additions
from softassay.lab.assays import queries as assays
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.store import tables
from softassay.store.frames import PAGE_FRAMES, Frames, Layout, Slot, last_layout, read_frames
from softassay.store.tables import estimates
from softassay_models.data.arrays import Floats


@dataclass(frozen=True)
class BatchFrames:
    """A batch's frames as `predict` takes them: totalisers count from inoculation."""

    layout: Layout
    pages: Iterator[Frames]


def origin_of(db: Connection, batch: StoredBatch, layout: Layout, before: int) -> Floats:
    """Each totaliser's first value in the batch, or NaN if it has had none by then."""
    origin = np.full(len(layout.totals), np.nan)
    pages = read_frames(db, batch.vessel_id, layout, batch.started_at or 0, before - 1, page=64)
    while np.isnan(origin).any() and (frames := next(pages, None)):
        frames.counted_from(origin, layout)
    return origin


def batch_frames(
    db: Connection, batch: StoredBatch, after: int | None = None, sensor_id: int | None = None, page: int = PAGE_FRAMES
) -> BatchFrames:
    """With `sensor_id`, in the names and units of that sensor's model."""
    layout = last_layout(db, batch.vessel_id, batch.last)
    if batch.started_at is None or not layout.slots:
        return BatchFrames(layout, iter(()))
    first = batch.started_at if after is None else max(after + 1, batch.started_at)
    origin = origin_of(db, batch, layout, first)
    pages = (
        part.counted_from(origin, layout) for part in read_frames(db, batch.vessel_id, layout, first, batch.last, page)
    )
    if sensor_id is None:
        return BatchFrames(layout, pages)
    sensor = sensors.find(db, sensor_id)
    if sensor.vessel_id != batch.vessel_id:
        raise UserError(f"sensor {sensor_id} is on {sensor.vessel}, where batch {batch.name} is not")
    card = models.find(db, sensor.model, sensor.version).card
    wiring = sensors.Wiring.of(sensor, card, layout)
    return BatchFrames(
        Layout(tuple(Slot(variable.name, variable.unit, "level") for variable in card.inputs)),
        (Frames(part.time, wiring.inputs(part.values), part.statuses[:, wiring.columns]) for part in pages),
    )


def batch_estimates(
    db: Connection, batch: StoredBatch, after: int | None, frames: int, sensor_id: int | None, analyte: str | None
) -> tuple[list[Row[Any]], int | None]:
    """The estimates of the next `frames` frames, and the time to go on after. Without a sensor, the live ones."""
    first = batch.opened_at if after is None else max(after + 1, batch.opened_at)
    stamps = select(tables.frames.c.time).where(tables.frames.c.vessel_id == batch.vessel_id)
    stamps = stamps.where(tables.frames.c.time.between(first, batch.last)).order_by(tables.frames.c.time)
    edge = db.scalars(stamps.offset(frames - 1).limit(2)).all()
    last = edge[0] if len(edge) == 2 else None
    on_vessel = select(tables.sensors.c.id).where(tables.sensors.c.vessel_id == batch.vessel_id)
    where: list[ColumnElement[bool]] = [
        estimates.c.sensor_id.in_(on_vessel),
        estimates.c.time.between(first, last or batch.last),
    ]
    where.append(estimates.c.live if sensor_id is None else estimates.c.sensor_id == sensor_id)
    where += [estimates.c.analyte == analyte] if analyte else []
    return list(db.execute(select(estimates).where(*where).order_by(estimates.c.time, estimates.c.analyte))), last


@dataclass(frozen=True)
class Pair:
    assay: Row[Any]
    sensor: sensors.Deployed | None
    estimate: Row[Any] | None

    @property
    def unit(self) -> str:
        """The estimate's, which differs from the assay's only if plant.toml changed between the two."""
        return str((self.sensor and self.sensor.unit_of(self.assay.analyte)) or self.assay.unit)

    @property
    def value(self) -> float:
        return converted(self.assay.value, self.assay.unit, self.unit)


def estimate_units(db: Connection, batch: StoredBatch) -> dict[tuple[int, str], str | None]:
    deployed = sensors.listed(db, tables.sensors.c.vessel_id == batch.vessel_id)
    return {(sensor.id, analyte): sensor.unit_of(analyte) for sensor in deployed for analyte in sensor.analytes}


def estimate_at(
    db: Connection, plant: Plant, batch: StoredBatch, sensor_id: int, analyte: str, time: int
) -> Row[Any] | None:
    """The estimate that stood at `time`. In an outage none did."""
    time = min(time, batch.last)
    recent = estimates.c.time.between(max(batch.opened_at, time - 2 * plant.step), time)
    query = select(estimates).where(estimates.c.sensor_id == sensor_id, estimates.c.analyte == analyte, recent)
    return db.execute(query.order_by(estimates.c.time.desc()).limit(1)).first()


def comparison(db: Connection, plant: Plant, batch: StoredBatch) -> Sequence[Pair]:
    """Each valid assay beside each sensor's estimate at its sampling time, or alone where there was none."""
    deployed = sensors.listed(db, tables.sensors.c.vessel_id == batch.vessel_id)
    feeds = [row.time for row in additions.listed(db, batch.id) if row.status == "valid"]
    pairs: list[Pair] = []
    for assay in assays.listed(db, tables.assays.c.batch_id == batch.id, tables.assays.c.status == "valid"):
        pairs += [
            Pair(assay, sensor, estimate)
            for sensor in deployed
            if assay.analyte in sensor.analytes
            and (estimate := estimate_at(db, plant, batch, sensor.id, assay.analyte, assay.sampled_at))
            # A sample drawn just after a feed says nothing about the frame before it.
            and not any(estimate.time <= feed < assay.sampled_at for feed in feeds)
        ] or [Pair(assay, None, None)]
    return pairs
