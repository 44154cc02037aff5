"""The names under which a model's card may know a stored batch."""

from sqlalchemy import Connection, select

from softassay.batches.queries import StoredBatch
from softassay.store.tables import audit, batches


def names_ever(db: Connection, batch: StoredBatch) -> set[str]:
    """Return every name that the batch has had, and those of the batches that it was split from or merged with."""
    names: set[str] = set()
    seen: set[str] = set()
    ids = {batch.id}
    while ids:
        seen |= ids
        for name, discarded_name in db.execute(
            select(batches.c.name, batches.c.discarded_name).where(batches.c.id.in_(ids))
        ):
            names |= {name, discarded_name}
        own = audit.c.batch_id.in_(ids) | audit.c.other_batch_id.in_(ids)
        related = set()
        for entry in db.execute(select(audit).where(own, audit.c.action.startswith("batch"))):
            old = entry.old or {}
            names |= {old.get("name", ""), old.get("second batch", "")}
            if entry.other_batch_id:
                related |= {entry.batch_id, entry.other_batch_id}
            elif entry.action == "batch discarded":
                names.add(entry.subject.removeprefix("batch "))
        ids = related - seen
    return set(filter(None, names))
