"""Starting, ending, correcting and confirming batches by hand."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches import periods, queries
from softassay.batches.clock import last_frame, vessel_now
from softassay.batches.conditions import entry as conditions
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.batch_names import name_problem, tidy_name
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.store import events
from softassay.store.vessels import find_vessel


def check_new_name(db: Connection, given: str, batch: StoredBatch | None = None) -> str:
    """Return the name as it is stored for a new batch, or for `batch`. Refuse one that is unusable or taken."""
    name = tidy_name(given)
    if problem := name_problem(name):
        raise UserError(f"{given!r} cannot name a batch; {problem}")
    for other in queries.named(db, name):
        if batch is None or other.id != batch.id:
            raise Conflict(f"there is already a batch {other.name!r}; choose another name")
    return name


def tell_engine(db: Connection, batch: StoredBatch, who: str) -> None:
    """Record an event for the batch's vessel. An imported batch has no engine to tell."""
    if batch.vessel is not None:
        events.record(db, batch.vessel_id, "batch", batch.id, who)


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
    at = periods.start_for_now(db, plant, vessel) if at is None else at
    name, recipe = check_new_name(db, name), _tidy_recipe(recipe)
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
    queries.add(db, periods.make_room(db, plant, batch))
    tell_engine(db, batch, who)
    new = {"vessel": vessel, "started_at": at, "ended_at": end, "recipe": recipe}
    audit.record(db, who, "batch started", f"batch {name}", new=for_audit(plant, new), batch_id=batch.id)
    conditions.enter(db, plant, batch, given_conditions or {}, who, None)
    conditions.follow_recipe(db, plant, batch, who)
    return batch


def end_now(db: Connection, plant: Plant, batch: StoredBatch, who: str) -> StoredBatch:
    if batch.ended_at is not None or batch.vessel is None:
        raise Conflict(f"batch {batch.name} has already ended")
    # The vessel's clock may not have passed the start yet.
    return edit(db, plant, batch, who, None, ended_at=max(vessel_now(db, plant, batch.vessel), batch.first + 1))


def reopen(db: Connection, plant: Plant, batch: StoredBatch, who: str, reason: str) -> StoredBatch:
    """Take back the batch's end. The frames that came since then are a part of it again."""
    if batch.ended_at is None:
        raise Conflict(f"batch {batch.name} has not ended")
    return edit(db, plant, batch, who, reason, ended_at=None)


def edit(db: Connection, plant: Plant, batch: StoredBatch, who: str, reason: str | None, **given: Any) -> StoredBatch:
    """Set `name`, `vessel`, `started_at`, `ended_at` or `recipe`. None empties the end or the recipe.

    Changing what was already known needs a reason. Samples, assays and additions that were given by age keep their
    age, and the others keep their clock time.
    """
    batch.refuse_if_discarded()
    if not (new := _changes(db, batch, given)):
        return batch
    old = {key: getattr(batch, key) for key in new}
    known = {key for key in new if old[key] is not None and (key != "started_at" or batch.start_known)}
    if batch.vessel is None and new.keys() - {"name", "recipe"}:
        raise Conflict(f"batch {batch.name} was imported; it has no vessel, and its times come from its file")
    if known and not reason:
        raise UserError(f"batch {batch.name} already has that value set; give a reason for the correction")

    changed = _with_changes(db, plant, batch, new)
    if "started_at" in new and "vessel" not in new:
        _end_previous_in_outage(db, plant, batch, new["started_at"], who)
    if new.keys() & {"vessel", "started_at", "ended_at"}:
        changed = periods.make_room(db, plant, changed)
    queries.save(db, changed)
    if batch.started_at is not None and (shift := changed.first - batch.started_at):
        moved = queries.shift_entries_by_age(db, batch, shift)
        new |= {f"{kind} that keep their age": count for kind, count in moved.items() if count}
    tell_engine(db, changed, who)
    if "vessel" in new:
        tell_engine(db, batch, who)
    values = for_audit(plant, old), for_audit(plant, new)
    audit.record(db, who, _action(old, new), f"batch {changed.name}", *values, reason, batch_id=batch.id)
    if "recipe" in new:
        conditions.follow_recipe(db, plant, changed, who)
    return changed


def _tidy_recipe(recipe: str | None) -> str | None:
    return (recipe or "").strip() or None


def _changes(db: Connection, batch: StoredBatch, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the given values that change something, as they are to be stored. A guess that is confirmed counts."""
    new = {key: value for key, value in given.items() if value != getattr(batch, key)}
    for key, word in (("name", "name"), ("vessel", "vessel"), ("started_at", "inoculation")):
        if key in new and new[key] is None:
            raise UserError(f"the {word} of batch {batch.name} cannot be emptied; correct it, or discard the batch")
    if "name" in new:
        new["name"] = check_new_name(db, new["name"], batch)
    if "recipe" in new:
        new["recipe"] = _tidy_recipe(new["recipe"])
    new = {key: value for key, value in new.items() if value != getattr(batch, key)}
    if given.get("started_at") is not None and not batch.start_known:
        new["started_at"] = given["started_at"]
    return new


def _with_changes(db: Connection, plant: Plant, batch: StoredBatch, new: Mapping[str, Any]) -> StoredBatch:
    """Return the batch with the new values, and with what follows from them."""
    changed = replace(batch, **{key: new[key] for key in new.keys() - {"started_at"}})
    if "vessel" in new:
        plant.vessel(new["vessel"])
        # What the signals of the old vessel showed says nothing about the new one.
        changed = replace(
            changed,
            vessel_id=find_vessel(db, new["vessel"]).id,
            opened_at=batch.first,
            label=None,
            outages=(),
            reopened_at=None,
            recipe_emptied_at=None,
        )
    if "started_at" in new:
        changed = periods.with_start(db, changed, new["started_at"])
    if "ended_at" in new and changed.ended_at is None:
        changed = replace(changed, reopened_at=last_frame(db, changed.vessel))
    if "recipe" in new and changed.recipe is None:
        changed = replace(changed, recipe_emptied_at=last_frame(db, changed.vessel))
    return changed


def _action(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    if old == {"ended_at": None}:
        return "batch ended"
    return "batch reopened" if new == {"ended_at": None} else "batch corrected"


def _end_previous_in_outage(db: Connection, plant: Plant, batch: StoredBatch, inoculation: int, who: str) -> None:
    """Make room for an inoculation inside an outage, if the previous batch ended unseen in that same outage."""
    previous = queries.previous(db, batch)
    if previous and any(each.after < inoculation <= previous.last < each.until for each in previous.outages):
        edit(db, plant, previous, who, f"batch {batch.name} was inoculated then", ended_at=inoculation - 1)


def confirm(db: Connection, plant: Plant, batch: StoredBatch, who: str, reason: str | None) -> StoredBatch:
    """Record that the batch went on through its outages. Confirming it again changes nothing."""
    batch.refuse_if_discarded()
    if not (answered := batch.open_outages):
        return batch
    confirmed = replace(batch, outages=tuple(each for each in batch.outages if each not in answered))
    queries.save(db, confirmed)
    tell_engine(db, batch, who)
    spans = [" to ".join(times.show(time, plant.timezone) for time in outage) for outage in answered]
    new = {"one batch across": "; ".join(spans)}
    audit.record(db, who, "batch confirmed", f"batch {batch.name}", new=new, reason=reason, batch_id=batch.id)
    return confirmed


def for_audit(plant: Plant, values: dict[str, Any]) -> dict[str, Any]:
    """Return the values with each time written as the plant's clock shows it."""
    return {
        key.removesuffix("_at"): times.show(value, plant.timezone) if value and key.endswith("_at") else value
        for key, value in values.items()
    }
