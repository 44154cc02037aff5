"""Reading what key figures and reports need. A query serves any number of batches, unless it takes just one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Row, case, func, literal, select

from softassay.batches.queries import StoredBatch
from softassay.common.times import FOREVER
from softassay.store.frames import PAGE_FRAMES, Frames, frames_of
from softassay.store.tables import additions, assays, batches, estimates, frames, gaps, sensors
from softassay_models.data.arrays import Ints
from softassay_models.data.estimates import Quality

_LAST = func.coalesce(batches.c.ended_at, batches.c.discarded_at, FOREVER)
Unread = Mapping[str, int | None]
"""By batch id, the time up to which the batch has been read before, if it has."""


def _by_batch(rows: Sequence[Any]) -> dict[str, list[Row[Any]]]:
    found: dict[str, list[Row[Any]]] = {}
    for row in rows:
        found.setdefault(row[0], []).append(row)
    return found


def usable_assays(db: Connection, batch_ids: Collection[str], analytes: Collection[str]) -> dict[str, list[Row[Any]]]:
    """Return each batch's valid assays that are not held, in the order of sampling."""
    column = assays.c
    query = select(column.batch_id, column.analyte, column.sampled_at, column.value, column.unit, column.bound)
    query = query.where(column.batch_id.in_(batch_ids), column.analyte.in_(analytes), column.status == "valid")
    return _by_batch(db.execute(query.where(~column.held).order_by(column.sampled_at, column.id)).all())


def counting_additions(db: Connection, batch_ids: Collection[str]) -> dict[str, list[Row[Any]]]:
    """Return each batch's valid additions between its inoculation and its end, in the order of time."""
    column = additions.c
    query = select(column.batch_id, column.time, column.volume, column.broth_volume, column.concentrations, column.note)
    query = query.join(batches).where(column.batch_id.in_(batch_ids), column.status == "valid")
    order = column.time, func.coalesce(column.original_id, column.id)
    return _by_batch(db.execute(query.where(column.time.between(batches.c.started_at, _LAST)).order_by(*order)).all())


def gaps_in(db: Connection, batch_ids: Collection[str]) -> dict[str, list[Row[Any]]]:
    """Return each batch's outages, oldest first."""
    inside = (gaps.c.vessel_id == batches.c.vessel_id) & (gaps.c.until > batches.c.started_at) & (gaps.c.after < _LAST)
    query = select(batches.c.id, gaps.c.after, gaps.c.until).join(gaps, inside).where(batches.c.id.in_(batch_ids))
    return _by_batch(db.execute(query.order_by(gaps.c.after)).all())


def _is_unread(time: Column[int], unread: Unread) -> ColumnElement[bool]:
    resumed = {key: literal(last + 1, BigInteger) for key, last in unread.items() if last is not None}
    first = case(resumed, value=batches.c.id, else_=batches.c.started_at) if resumed else batches.c.started_at
    return batches.c.id.in_(unread) & time.between(first, _LAST)


def unread_frames(db: Connection, unread: Unread) -> Iterator[tuple[str, int, Frames]]:
    """Yield pages of frames, each with the ids of its batch and its layout. A batch's pages follow one another."""
    query = select(batches.c.id, frames.c.time, frames.c.layout_id, frames.c.readings, frames.c.statuses)
    query = query.join(frames, frames.c.vessel_id == batches.c.vessel_id).where(_is_unread(frames.c.time, unread))
    with db.execute(query.order_by(batches.c.id, frames.c.time).execution_options(yield_per=PAGE_FRAMES)) as result:
        for (batch_id, layout_id), rows in groupby(result, key=lambda row: (row[0], row[2])):
            while page := list(islice(rows, PAGE_FRAMES)):
                yield batch_id, layout_id, frames_of(page)


def notable_estimates(db: Connection, unread: Unread, analytes: Collection[str]) -> dict[str, list[Row[Any]]]:
    """Return each batch's last and highest live estimates: for each sensor, analyte and quality that has a value."""
    column = estimates.c
    keys = column.sensor_id, column.analyte, column.quality
    extremes = (
        select(batches.c.id, *keys, func.max(column.value).label("highest"))
        .add_columns(func.min(column.time).label("first"), func.max(column.time).label("last"))
        .join_from(batches, sensors, sensors.c.vessel_id == batches.c.vessel_id)
        .join(estimates, column.sensor_id == sensors.c.id)
        .where(_is_unread(column.time, unread), column.live, column.analyte.in_(analytes), column.value.is_not(None))
        .group_by(batches.c.id, *keys)
        .subquery()
    )
    own = *(key == extremes.c[key.name] for key in keys), column.time.between(extremes.c.first, extremes.c.last)
    # Each subquery stops at its first row, which the primary key finds.
    at_highest = select(column.time).where(*own, column.value == extremes.c.highest).order_by(column.time).limit(1)
    at_last = select(column.value).where(*own[:2], column.time == extremes.c.last)
    query = select(
        extremes, at_highest.scalar_subquery().label("highest_at"), at_last.scalar_subquery().label("last_value")
    )
    return _by_batch(db.execute(query).all())


def _of_batch(batch: StoredBatch) -> list[ColumnElement[bool]]:
    on_vessel = select(sensors.c.id).where(sensors.c.vessel_id == batch.vessel_id)
    return [estimates.c.sensor_id.in_(on_vessel), estimates.c.time.between(batch.first, batch.last)]


def frame_times(db: Connection, batch: StoredBatch) -> Ints:
    own = frames.c.vessel_id == batch.vessel_id, frames.c.time.between(batch.first, batch.last)
    return np.fromiter(db.scalars(select(frames.c.time).where(*own).order_by(frames.c.time)), np.int64)


def not_good_estimates(db: Connection, batch: StoredBatch) -> Iterator[tuple[str, int, int, str]]:
    """Yield the analyte, time, quality and reason of each live estimate of one batch that was not good."""
    column = estimates.c
    query = select(column.analyte, column.time, column.quality, column.reason).where(*_of_batch(batch), column.live)
    query = query.where(column.quality != Quality.GOOD).order_by(column.sensor_id, column.time)
    return chain.from_iterable(db.execute(query.execution_options(yield_per=PAGE_FRAMES)).partitions())


class SensorSpan(NamedTuple):
    """The first and last time at which a sensor estimated an analyte, live or in shadow."""

    sensor_id: int
    analyte: str
    live: bool
    first: int
    last: int


def sensor_spans(db: Connection, batch: StoredBatch) -> list[SensorSpan]:
    keys = estimates.c.sensor_id, estimates.c.analyte, estimates.c.live
    spans = []
    # Grouping would sort all of the batch's estimates. Each of these queries stops at its first row.
    for sensor_id, analyte, live in sorted(db.execute(select(*keys).where(*_of_batch(batch)).distinct())):
        own = (key == value for key, value in zip(keys, (sensor_id, analyte, live), strict=True))
        times = select(estimates.c.time).where(*own, estimates.c.time.between(batch.first, batch.last)).limit(1)
        first, last = (db.scalars(times.order_by(order)).one() for order in (estimates.c.time, estimates.c.time.desc()))
        spans.append(SensorSpan(sensor_id, analyte, live, first, last))
    return spans


def recipes(db: Connection) -> list[str]:
    return sorted(db.scalars(select(batches.c.recipe).where(batches.c.recipe.is_not(None)).distinct()))
