"""Samples logged as they are drawn, so that an analyser's results find their way back by id."""

from collections.abc import Collection

from sqlalchemy import Connection, insert, select

from softassay import assays, times
from softassay.batches import StoredBatch
from softassay.errors import Conflict
from softassay.plant import Plant
from softassay.store.tables import batches, samples


def log(db: Connection, plant: Plant, name: str, place: assays.Place, who: str) -> tuple[StoredBatch, int]:
    batch, time = assays.place(db, plant, place)
    known = db.execute(select(samples).where(samples.c.name == name)).first()
    if known is None:
        db.execute(insert(samples).values(name=name, batch_id=batch.id, sampled_at=time, entered_by=who))
    elif (known.batch_id, known.sampled_at) != (batch.id, time):
        raise Conflict(f"a sample {name!r} is already logged; give this one another id")
    return batch, time


def logged(db: Connection, names: Collection[str]) -> dict[str, tuple[str, float]]:
    """The batch and age of each of the names that is known."""
    query = (
        select(samples, batches.c.name.label("batch"), batches.c.started_at)
        .join(batches)
        .where(samples.c.name.in_(names))
    )
    return {row.name: (row.batch, (row.sampled_at - row.started_at) / times.HOUR) for row in db.execute(query)}
