"""Reading stored estimates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from softassay.batches.queries import StoredBatch
from softassay.config.analytes import Conversion
from softassay.store.tables import estimates, frames, gaps, sensors


class StoredEstimate(NamedTuple):
    """One sensor's estimate of one analyte at one frame, as it was shown. A bad one has no numbers."""

    sensor_id: int
    time: int
    analyte: str
    age_h: float
    live: bool
    value: float | None
    lower: float | None
    upper: float | None
    uncorrected: float | None
    quality: int
    reason: str

    def converted(self, conversion: Conversion) -> "StoredEstimate":
        return self._replace(
            value=conversion.optional(self.value),
            lower=conversion.optional(self.lower),
            upper=conversion.optional(self.upper),
            uncorrected=conversion.optional(self.uncorrected),
        )


_SELECT = select(*(estimates.c[name] for name in StoredEstimate._fields))


def page_of_batch(
    db: Connection, batch: StoredBatch, after: int | None, frame_count: int, sensor_id: int | None, analyte: str | None
) -> tuple[Sequence[Sequence[Any]], int | None]:
    """Return the estimates of the batch's next frames, and the time after which the next page begins, if there is one.

    Without a sensor, they are the estimates that were live. The rows have the fields of `StoredEstimate`.
    """
    first = batch.first if after is None else max(after + 1, batch.first)
    times = select(frames.c.time).where(frames.c.vessel_id == batch.vessel_id, frames.c.time.between(first, batch.last))
    last_and_next = db.scalars(times.order_by(frames.c.time).offset(frame_count - 1).limit(2)).all()
    last = last_and_next[0] if len(last_and_next) == 2 else None
    where: list[ColumnElement[bool]] = [
        estimates.c.sensor_id.in_(select(sensors.c.id).where(sensors.c.vessel_id == batch.vessel_id)),
        estimates.c.time.between(first, last or batch.last),
        estimates.c.live if sensor_id is None else estimates.c.sensor_id == sensor_id,
    ]
    if analyte:
        where.append(estimates.c.analyte == analyte)
    rows = db.execute(_SELECT.where(*where).order_by(estimates.c.time, estimates.c.analyte))
    return rows.all(), last


def last_between(
    db: Connection, sensor_id: int, analyte: str, first: int, last: int, *, valued: bool = False, live: bool = False
) -> StoredEstimate | None:
    """Return a sensor's last estimate in a span of time: if asked, the last that has a value, or that was live."""
    query = _SELECT.where(
        estimates.c.sensor_id == sensor_id, estimates.c.analyte == analyte, estimates.c.time.between(first, last)
    )
    if valued:
        query = query.where(estimates.c.value.is_not(None))
    if live:
        query = query.where(estimates.c.live)
    row = db.execute(query.order_by(estimates.c.time.desc()).limit(1)).first()
    return None if row is None else StoredEstimate(*row)


def standing_frame(db: Connection, vessel_id: int, time: int) -> int | None:
    """Return the time of the frame whose estimates stood at `time`, or None if that was during an outage.

    A frame stands until the next one. Where an outage follows, or nothing yet, it stands for two steps. The step is
    read from the stored frames, since plant.toml may have another one by now.
    """
    own_frames = select(frames.c.time).where(frames.c.vessel_id == vessel_id)
    latest = db.scalars(own_frames.where(frames.c.time <= time).order_by(frames.c.time.desc()).limit(2)).all()
    if not latest:
        return None
    frame: int = latest[0]
    own_gaps = select(gaps.c.after).where(gaps.c.vessel_id == vessel_id)
    before_outage = set(db.scalars(own_gaps.where(gaps.c.after.in_(latest))))
    step = frame - latest[1] if len(latest) == 2 and latest[1] not in before_outage else 0
    if time - frame <= 2 * step:
        return frame
    next_frame = db.scalar(own_frames.where(frames.c.time > time).limit(1))
    return frame if next_frame is not None and frame not in before_outage else None


def first_time(db: Connection, sensor_id: int) -> int | None:
    first: int | None = db.scalar(select(func.min(estimates.c.time)).where(estimates.c.sensor_id == sensor_id))
    return first
