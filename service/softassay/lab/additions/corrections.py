"""Voiding, restoring and correcting additions.

A row's values never change, because stored estimates were made with them. A new row replaces it instead.
"""

from dataclasses import replace
from itertools import takewhile

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict, NotFound
from softassay.config.plant import Plant
from softassay.lab.additions import queries, volumes
from softassay.lab.additions.entry import AdditionEntry, ReportedAddition, check_volumes, for_audit, subject
from softassay.lab.additions.queries import Status, StoredAddition
from softassay.lab.bulk_entry import Outcome, is_by_age
from softassay.store import events

_STANDING = {
    "valid": "is not void",
    "void": "is void; restore it first",
    "replaced": "has been replaced by a newer one",
}


def find(db: Connection, batch: StoredBatch, addition_id: int, status: Status) -> StoredAddition:
    """Return an addition of the batch, which must have this status."""
    addition = next((each for each in queries.of_batch(db, batch.id) if each.id == addition_id), None)
    if addition is None:
        raise NotFound(f"batch {batch.name} has no addition {addition_id}")
    if addition.status != status:
        raise Conflict(f"the {subject(batch, addition)} {_STANDING[addition.status]}")
    return addition


def void(db: Connection, batch: StoredBatch, addition: StoredAddition, who: str, reason: str) -> None:
    _withdraw(db, batch, addition, "void", who, reason)
    audit.record(
        db,
        who,
        "addition voided",
        subject(batch, addition),
        {"status": "valid"},
        {"status": "void"},
        reason,
        batch_id=batch.id,
    )


def restore(db: Connection, plant: Plant, batch: StoredBatch, old: StoredAddition, who: str, reason: str) -> None:
    """Undo a void."""
    _withdraw(db, batch, old, "replaced", who, reason)
    new = replace(old, id=0, status="valid", reason=None, entered_at=times.now(), entered_by=who)
    change = audit.Change("addition restored", subject(batch, old), {"status": "void"}, {"status": "valid"}, reason)
    _store_successor(AdditionEntry(db, plant, who), batch, old, new, change)


def correct(
    db: Connection,
    plant: Plant,
    batch: StoredBatch,
    old: StoredAddition,
    given: ReportedAddition,
    who: str,
    reason: str,
) -> Outcome:
    """Replace an addition. It keeps its time unless the origin has a time or an age."""
    entry, time, by_age = AdditionEntry(db, plant, who), old.time, old.by_age
    if given.origin.time is not None or given.origin.time_h is not None:
        time, by_age = entry.lookup.resolve(given.origin)[1], is_by_age(given.origin, batch)
    new = entry.row(batch, time, by_age, given)
    same_feed = entry.is_same_feed(old, new)
    if same_feed and (new.time, new.broth_volume, new.note) == (old.time, old.broth_volume, old.note):
        return "unchanged"
    _withdraw(db, batch, old, "replaced", who, reason)
    before, after = ({"age": f"{batch.age_h(each.time):.2f} h"} | for_audit(each) for each in (old, new))
    _store_successor(
        entry, batch, old, new, audit.Change("addition corrected", subject(batch, old), before, after, reason)
    )
    if (new.time, new.volume, new.broth_volume) != (old.time, old.volume, old.broth_volume):
        earlier = takewhile(lambda each: each.id != new.id, queries.of_batch(db, batch.id))
        litres = volumes.broth_after(db, batch, earlier).before(batch.age_h(time), new.broth_volume)
        check_volumes(new.volume, litres, given.volume_confirmed)
    return "corrected"


def _withdraw(db: Connection, batch: StoredBatch, old: StoredAddition, status: Status, who: str, reason: str) -> None:
    queries.set_status(db, old.id, status, reason)
    if old.status == "valid" and batch.vessel:
        events.record(db, batch.vessel_id, "addition voided", old.id, who)


def _store_successor(
    entry: AdditionEntry, batch: StoredBatch, old: StoredAddition, new: StoredAddition, change: audit.Change
) -> None:
    new.original_id = old.original_id or old.id
    if entry.is_stored(batch, new, only_valid=True):
        raise Conflict(f"the same {subject(batch, new)} is already stored; it would count twice")
    with entry:
        entry.add(batch, new, change)
