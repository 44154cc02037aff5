"""The status of vessels and sources as their owner last stored it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from softassay.cluster.queries.locks import DATABASE_NOW
from softassay.cluster.reports import SourceReport
from softassay.common import times
from softassay.config.plant import Plant
from softassay.live.catalog import SensorCatalog
from softassay.live.lifecycle import LiveBatch
from softassay.live.queries.loading import BATCH_COLUMNS
from softassay.live.sensor import Sensor
from softassay.live.state import SensorEstimates
from softassay.live.status import VesselStatus
from softassay.store.frames import Layout, frames_of
from softassay.store.tables import batches, duties, estimates, frames, sensors, vessels
from softassay.store.vessels import StoredVessel
from softassay_models.data.estimates import Estimates


@dataclass(frozen=True)
class Published:
    """The last report on a source, if its owner has made one, and how old that is."""

    source: str
    report: SourceReport | None
    age_s: float


def published_reports(db: Connection, sources: Collection[str]) -> list[Published]:
    query = select(duties.c.name, duties.c.report, DATABASE_NOW - duties.c.reported_at)
    return [
        Published(name, SourceReport.from_stored(stored) if stored else None, (age or 0) / times.SECOND)
        for name, stored, age in db.execute(query.where(duties.c.name.in_(sources)))
    ]


def vessel_statuses(
    db: Connection, plant: Plant, catalog: SensorCatalog, wanted: Sequence[StoredVessel]
) -> dict[str, VesselStatus]:
    """Return each vessel's batch, last frame and live estimates, by name."""
    statuses = {vessel.id: VesselStatus(time=vessel.last_frame) for vessel in wanted}
    is_wanted = vessels.c.id.in_(statuses)

    is_current = batches.c.ended_at.is_(None), batches.c.discarded_at.is_(None)
    current = select(batches.c.vessel_id, *BATCH_COLUMNS).join(vessels).where(is_wanted, *is_current)
    for vessel_id, *columns in db.execute(current.order_by(batches.c.opened_at)):
        statuses[vessel_id].batch = LiveBatch(*columns)

    is_last = (vessels.c.id == frames.c.vessel_id) & (vessels.c.last_frame == frames.c.time)
    for row in db.execute(select(vessels.c.name, frames).join_from(frames, vessels, is_last).where(is_wanted)):
        if row.layout_id == Layout.of(plant.vessels[row.name]).id:
            statuses[row.vessel_id].frames = frames_of([row])

    query = select(estimates).select_from(estimates.join(sensors).join(vessels))
    latest = db.execute(query.where(is_wanted, estimates.c.time == vessels.c.last_frame))
    by_key = {(row.sensor_id, row.analyte): row for row in latest}
    for vessel_id, sensor in catalog.live_sensors(db, statuses):
        statuses[vessel_id].sensors += (sensor,)
        if rows := [by_key[key] for name in sensor.analytes if (key := (sensor.id, name)) in by_key]:
            stored_rates = tuple(rate for rate in sensor.rates if (sensor.id, rate.name) in by_key)
            statuses[vessel_id].latest += (_as_estimates(replace(sensor, rates=stored_rates), rows),)
    return {vessel.name: statuses[vessel.id] for vessel in wanted}


def _as_estimates(sensor: Sensor, rows: list[Row[Any]]) -> SensorEstimates:
    """Turn one frame's rows, one for each analyte, into arrays of shape (1, analytes)."""
    types = {"quality": int, "reason": object}
    arrays: Iterator[Any] = (
        np.array([[getattr(row, each.name) for row in rows]], types.get(each.name, float)) for each in fields(Estimates)
    )
    return SensorEstimates(sensor, np.array([rows[0].time]), np.array([rows[0].age_h]), Estimates(*arrays))
