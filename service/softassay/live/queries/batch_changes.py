"""Storing what a vessel's signals did to its batches."""

from dataclasses import asdict
from itertools import chain, count

from sqlalchemy import Connection, insert, select, update

from softassay.live.lifecycle import LiveBatch
from softassay.store.tables import (
    batches,
)


def save_batch_change(db: Connection, vessel_id: int, old: LiveBatch | None, new: LiveBatch) -> None:
    if old is None:
        # A control system may use an id again; two runs are never one batch.
        taken = set(db.scalars(select(batches.c.name).where(batches.c.name.startswith(new.name, autoescape=True))))
        candidates = chain([new.name], (f"{new.name}~{number}" for number in count(2)))
        name = next(candidate for candidate in candidates if candidate not in taken)
        db.execute(insert(batches).values(asdict(new) | {"name": name, "vessel_id": vessel_id, "dated": True}))
        return
    changed = {key: value for key, value in asdict(new).items() if value != getattr(old, key)}
    # What a person entered meanwhile outranks the signals.
    untouched = [batches.c[key].is_not_distinct_from(getattr(old, key)) for key in changed]
    db.execute(update(batches).where(batches.c.id == new.id, *untouched).values(changed))
