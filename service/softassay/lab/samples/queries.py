"""Logging and finding samples."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict
from softassay.lab.assays.queries import CURRENT
from softassay.lab.batch_lookup import SAME_SAMPLE
from softassay.store.paging import sliced
from softassay.store.tables import assays, batches, samples


@dataclass(frozen=True)
class StoredSample:
    name: str
    batch_id: str
    sampled_at: int
    entered_at: int
    entered_by: str
    results: int
    """How many assays it has."""


def log(db: Connection, name: str, batch: StoredBatch, time: int, who: str) -> None:
    """Record where and when a sample was drawn. The same sample again changes nothing."""
    known = db.execute(select(samples).where(samples.c.name == name)).first()
    if known is None:
        row = {"name": name, "batch_id": batch.id, "sampled_at": time, "entered_at": times.now(), "entered_by": who}
        db.execute(insert(samples).values(row))
        new = {"batch": batch.name, "time_h": round(batch.age_h(time), 4)}
        audit.record(db, who, "sample logged", f"sample {name}", new=new)
    elif (known.batch_id, known.sampled_at) != (batch.id, time):
        raise Conflict(f"a sample {name!r} is already logged; give this one another id")


def list_samples(db: Connection, rows: slice) -> list[StoredSample]:
    """Return samples, last entered first."""
    same_time = func.abs(assays.c.sampled_at - samples.c.sampled_at) < SAME_SAMPLE
    results = select(func.count()).where(
        assays.c.batch_id == samples.c.batch_id, same_time, assays.c.status.in_(CURRENT)
    )
    query = select(samples, results.scalar_subquery().label("results")).order_by(samples.c.entered_at.desc())
    return [StoredSample(**row._asdict()) for row in db.execute(sliced(query, rows))]


def batches_and_ages(db: Connection, names: Collection[str]) -> dict[str, tuple[str, float]]:
    """Return the batch's name and the age in hours for each of the sample ids that is logged."""
    query = select(samples.c.name, batches.c.name, samples.c.sampled_at - batches.c.started_at).join(batches)
    rows = db.execute(query.where(samples.c.name.in_(names)))
    return {sample: (batch, age / times.HOUR) for sample, batch, age in rows}
