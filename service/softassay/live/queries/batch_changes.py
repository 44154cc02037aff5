"""Storing what a vessel's signals did to its batches."""

from dataclasses import asdict

from sqlalchemy import Connection, insert, select, update

from softassay.common.batch_names import name_key
from softassay.live.lifecycle import LiveBatch
from softassay.live.queries.loading import of_vessel
from softassay.store.batch_names import free_name
from softassay.store.tables import batches


def save_batch_change(db: Connection, vessel_id: int, old: LiveBatch | None, new: LiveBatch) -> None:
    """Store a new batch, or a change to one. What a person entered meanwhile outranks the signals."""
    if old is None:
        _add(db, vessel_id, new)
        return
    changed = {key: value for key, value in asdict(new).items() if value != getattr(old, key)}
    if changed.pop("outages", None) is not None:
        _change_outages(db, old, new)
    if changed:
        untouched = [batches.c[key].is_not_distinct_from(getattr(old, key)) for key in changed]
        db.execute(update(batches).where(batches.c.id == new.id, of_vessel(vessel_id), *untouched).values(changed))


def _add(db: Connection, vessel_id: int, new: LiveBatch) -> None:
    # The engine has ended the batches that it knows, but a person may have made another a moment ago by a split.
    still_running = of_vessel(vessel_id), batches.c.ended_at.is_(None), batches.c.started_at < new.opened_at
    db.execute(update(batches).where(*still_running).values(ended_at=new.opened_at - 1))
    # A control system may use an id again; two runs are never one batch.
    name = free_name(db, new.name)
    stored = {"name": name, "name_key": name_key(name), "vessel_id": vessel_id, "dated": True}
    db.execute(insert(batches).values(asdict(new) | stored))


def _change_outages(db: Connection, old: LiveBatch, new: LiveBatch) -> None:
    """Store only the difference, so that an outage that a person has just confirmed does not come back."""
    stored = db.scalar(select(batches.c.outages).where(batches.c.id == new.id)) or ()
    added, removed = set(new.outages) - set(old.outages), set(old.outages) - set(new.outages)
    outages = tuple(sorted((set(stored) | added) - removed))
    db.execute(update(batches).where(batches.c.id == new.id).values(outages=outages))
