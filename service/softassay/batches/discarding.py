"""Discarding a batch that should never have been there, and restoring it.

Nothing is deleted. A discarded batch gives up its name and its place in the vessel, and can still be looked at.
"""

from dataclasses import replace

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches import periods, queries
from softassay.batches.clock import last_frame
from softassay.batches.editing import check_new_name, tell_engine
from softassay.batches.queries import StoredBatch
from softassay.common.errors import Conflict
from softassay.config.plant import Plant
from softassay.store.batch_names import free_name


def discard(db: Connection, batch: StoredBatch, who: str, reason: str) -> StoredBatch:
    if batch.is_discarded:
        raise Conflict(f"batch {batch.name} is already discarded")
    discarded = replace(
        batch,
        name=free_name(db, batch.name, "~discarded"),
        discarded_at=max(last_frame(db, batch.vessel) or 0, batch.first),
        discarded_name=batch.name,
        discard_reason=reason,
    )
    queries.save(db, discarded)
    tell_engine(db, batch, who)
    new = {"kept as": discarded.name}
    audit.record(db, who, "batch discarded", f"batch {batch.name}", new=new, reason=reason, batch_id=batch.id)
    return discarded


def restore(db: Connection, plant: Plant, batch: StoredBatch, name: str | None, who: str, reason: str) -> StoredBatch:
    """Bring a batch back as it was, under its former name unless another is given."""
    if batch.discarded_name is None:
        raise Conflict(f"batch {batch.name} is not discarded")
    name = check_new_name(db, name or batch.discarded_name, batch)
    restored = replace(batch, name=name, discarded_at=None, discarded_name=None, discard_reason=None)
    if restored.vessel is not None:
        restored = periods.make_room(db, plant, restored)
    queries.save(db, restored)
    tell_engine(db, restored, who)
    old, new = {"name": batch.name}, {"name": name}
    audit.record(db, who, "batch restored", f"batch {name}", old, new, reason, batch_id=batch.id)
    return restored
