"""Samples logged as they are drawn, so that an analyser's results find their way back by id."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, insert, select

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict
from softassay.config.plant import Plant
from softassay.lab.assays import queries as assays
from softassay.lab.batch_lookup import SAME_SAMPLE, BatchLookup, Place
from softassay.store.tables import assays as results
from softassay.store.tables import batches, samples


def log(db: Connection, plant: Plant, name: str, place: Place, who: str) -> tuple[StoredBatch, int]:
    batch, time = BatchLookup(db, plant).place(place)
    known = db.execute(select(samples).where(samples.c.name == name)).first()
    if known is None:
        db.execute(
            insert(samples).values(
                name=name, batch_id=batch.id, sampled_at=time, entered_at=times.now(), entered_by=who
            )
        )
        audit.record(
            db, who, "sample logged", f"sample {name}", new={"batch": batch.name, "time_h": round(batch.age_h(time), 4)}
        )
    elif (known.batch_id, known.sampled_at) != (batch.id, time):
        raise Conflict(f"a sample {name!r} is already logged; give this one another id")
    return batch, time


def listed(db: Connection, limit: int, offset: int) -> Sequence[Row[Any]]:
    """Last entered first, with their batch and how many results each has."""
    own = (
        results.c.batch_id == samples.c.batch_id,
        func.abs(results.c.sampled_at - samples.c.sampled_at) < SAME_SAMPLE,
    )
    count = select(func.count()).where(*own, results.c.status.in_(assays.STANDING)).scalar_subquery()
    query = select(
        samples, batches.c.name.label("batch"), batches.c.started_at, batches.c.dated, count.label("results")
    )
    return db.execute(query.join(batches).order_by(samples.c.entered_at.desc()).limit(limit).offset(offset)).all()


def logged(db: Connection, names: Collection[str]) -> dict[str, tuple[str, float]]:
    """The batch and age of each of the names that is known."""
    query = (
        select(samples, batches.c.name.label("batch"), batches.c.started_at)
        .join(batches)
        .where(samples.c.name.in_(names))
    )
    return {row.name: (row.batch, (row.sampled_at - row.started_at) / times.HOUR) for row in db.execute(query)}
