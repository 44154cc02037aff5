"""Starting, ending, correcting and confirming batches by hand."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches import queries
from softassay.batches.clock import refuse_future, vessel_now
from softassay.batches.conditions import entry as conditions
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.store import events
from softassay.store.vessels import find_vessel


def check_new_name(db: Connection, name: str) -> None:
    if not name.strip() or len(name) > 200 or not name.isprintable():
        raise UserError(f"{name!r} cannot name a batch; use 1 to 200 printable characters")
    if queries.with_exact_name(db, name):
        raise Conflict(f"there is already a batch {name!r}")


def _check_period(db: Connection, plant: Plant, batch: StoredBatch) -> None:
    for time in (batch.started_at, batch.ended_at):
        if time is not None:
            refuse_future(plant, batch.vessel, time)
    if batch.last <= (batch.started_at or batch.opened_at):
        raise UserError("a batch must end after it starts")
    if other := queries.overlapping(db, batch):
        cure = "end it first, or correct its start" if other.ended_at is None else "correct one of their times"
        raise Conflict(f"batch {other.name} is in {batch.vessel} at that time; {cure}")


def start(
    db: Connection,
    plant: Plant,
    name: str,
    vessel: str,
    who: str,
    at: int | None,
    end: int | None,
    recipe: str | None,
    given_conditions: Mapping[str, object] | None = None,
) -> StoredBatch:
    """Enter a batch that is inoculated at the time `at`, or now."""
    plant.vessel(vessel)
    at = vessel_now(db, plant, vessel) if at is None else at
    check_new_name(db, name)
    batch = StoredBatch(
        id=uuid.uuid4().hex,
        name=name,
        label=None,
        vessel_id=find_vessel(db, vessel).id,
        vessel=vessel,
        recipe=recipe,
        opened_at=at,
        started_at=at,
        ended_at=end,
        start_known=True,
        dated=True,
    )
    _check_period(db, plant, batch)
    queries.add(db, batch)
    events.record(db, batch.vessel_id, "batch", batch.id, who)
    new = {"vessel": vessel, "started_at": at, "ended_at": end, "recipe": recipe}
    audit.record(db, who, "batch started", f"batch {name}", new=for_audit(plant, new))
    conditions.enter(db, plant, batch, given_conditions or {}, who, None)
    conditions.follow_recipe(db, plant, batch, who)
    return batch


def end_now(db: Connection, plant: Plant, batch: StoredBatch, who: str) -> StoredBatch:
    if batch.ended_at is not None or batch.vessel is None:
        raise Conflict(f"batch {batch.name} has already ended")
    return edit(db, plant, batch, who, None, ended_at=vessel_now(db, plant, batch.vessel))


def edit(db: Connection, plant: Plant, batch: StoredBatch, who: str, reason: str | None, **new: Any) -> StoredBatch:
    """Set `started_at`, `ended_at` or `recipe`. Changing what was already known needs a reason.

    Samples, assays and additions that were given by age keep their age, and the others keep their clock time.
    """
    old = {key: getattr(batch, key) for key in new}
    overwritten = {key for key in new if old[key] not in (None, new[key])}
    if not batch.start_known:
        overwritten.discard("started_at")
    if overwritten and not reason:
        raise UserError(f"batch {batch.name} already has that value set; give a reason for the correction")
    if batch.vessel is None and new.keys() - {"recipe"}:
        raise Conflict(f"batch {batch.name} was imported; its times come from its file")
    changed = replace(batch, **new)
    if "started_at" in new:
        changed = replace(changed, start_known=True, opened_at=min(batch.opened_at, new["started_at"]))
        _end_previous_in_outage(db, plant, batch, new["started_at"], who)
    if changed != batch:
        _check_period(db, plant, changed)
        queries.save(db, changed)
        if batch.started_at is not None and (shift := new.get("started_at", batch.started_at) - batch.started_at):
            moved = queries.shift_entries_by_age(db, batch, shift)
            new |= {f"{kind} that keep their age": count for kind, count in moved.items() if count}
        events.record(db, batch.vessel_id, "batch", batch.id, who)
        action = "batch ended" if old == {"ended_at": None} else "batch corrected"
        audit.record(db, who, action, f"batch {batch.name}", for_audit(plant, old), for_audit(plant, new), reason)
    if changed.recipe != batch.recipe:
        conditions.follow_recipe(db, plant, changed, who)
    return changed


def _end_previous_in_outage(db: Connection, plant: Plant, batch: StoredBatch, inoculation: int, who: str) -> None:
    """Make room for an inoculation inside an outage, if the previous batch ended unseen in that same outage."""
    previous = queries.previous(db, batch)
    if previous and any(each.after < inoculation <= previous.last < each.until for each in previous.outages):
        edit(db, plant, previous, who, f"batch {batch.name} was inoculated then", ended_at=inoculation - 1)


def confirm(db: Connection, plant: Plant, batch: StoredBatch, who: str, reason: str | None) -> StoredBatch:
    """Record that the batch went on through its outages. Confirming it again changes nothing."""
    if not (answered := batch.open_outages):
        return batch
    confirmed = replace(batch, outages=tuple(each for each in batch.outages if each not in answered))
    queries.save(db, confirmed)
    events.record(db, batch.vessel_id, "batch", batch.id, who)
    spans = [" to ".join(times.show(time, plant.timezone) for time in outage) for outage in answered]
    new = {"one batch across": "; ".join(spans)}
    audit.record(db, who, "batch confirmed", f"batch {batch.name}", new=new, reason=reason)
    return confirmed


def for_audit(plant: Plant, values: dict[str, Any]) -> dict[str, Any]:
    """Return the values with each time written as the plant's clock shows it."""
    return {
        key.removesuffix("_at"): times.show(value, plant.timezone) if value and key.endswith("_at") else value
        for key, value in values.items()
    }
