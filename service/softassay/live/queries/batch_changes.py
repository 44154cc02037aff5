"""Storing what a vessel's signals did to its batches."""

from dataclasses import asdict
from itertools import chain, count

from sqlalchemy import Connection, insert, select, update

from softassay.live.lifecycle import LiveBatch
from softassay.store.tables import batches


def free_name(db: Connection, wanted: str) -> str:
    """Return `wanted` or, if a batch has that name, the first of `wanted~2`, `wanted~3`, … that none has."""
    taken = set(db.scalars(select(batches.c.name).where(batches.c.name.startswith(wanted, autoescape=True))))
    candidates = chain([wanted], (f"{wanted}~{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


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
        db.execute(update(batches).where(batches.c.id == new.id, *untouched).values(changed))


def _add(db: Connection, vessel_id: int, new: LiveBatch) -> None:
    # The engine has ended the batches that it knows, but a person may have made another a moment ago by a split.
    still_running = batches.c.vessel_id == vessel_id, batches.c.ended_at.is_(None), batches.c.started_at < new.opened_at
    db.execute(update(batches).where(*still_running).values(ended_at=new.opened_at - 1))
    # A control system may use an id again; two runs are never one batch.
    name = free_name(db, new.name)
    db.execute(insert(batches).values(asdict(new) | {"name": name, "vessel_id": vessel_id, "dated": True}))


def _change_outages(db: Connection, old: LiveBatch, new: LiveBatch) -> None:
    """Store only the difference, so that an outage that a person has just confirmed does not come back."""
    stored = db.scalar(select(batches.c.outages).where(batches.c.id == new.id)) or ()
    added, removed = set(new.outages) - set(old.outages), set(old.outages) - set(new.outages)
    outages = tuple(sorted((set(stored) | added) - removed))
    db.execute(update(batches).where(batches.c.id == new.id).values(outages=outages))
