"""Splitting and merging batches. Frames and estimates belong to the vessel, so only people's records have to move."""

import uuid
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.batches.clock import refuse_future
from softassay.batches.conditions import entry as condition_entry
from softassay.batches.editing import check_new_name, for_audit
from softassay.batches.exclusions import following as exclusions
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.lab.additions import queries as additions
from softassay.lab.additions import volumes
from softassay.lab.assays import queries as assays
from softassay.lab.batch_lookup import AFTER_HARVEST
from softassay.lab.splitting.queries import move_alarms, move_records
from softassay.store import conditions, events
from softassay.store.batch_names import free_name


@dataclass(frozen=True)
class SplitPoint:
    """Where a batch is to be split, and what the second batch is."""

    end: int
    """The end of the first batch."""
    start: int
    """The inoculation of the second batch."""
    name: str | None = None
    recipe: str | None = None


@dataclass(frozen=True)
class Split:
    first: StoredBatch
    second: StoredBatch
    moved: dict[str, int]
    """How many records of each kind went to the second batch."""
    notices: list[str]


def split(db: Connection, plant: Plant, batch: StoredBatch, point: SplitPoint, who: str, reason: str) -> Split:
    """Make two batches of one. The second takes over the control system's id, and so goes on if the batch runs."""
    _check_times(plant, batch, point)
    _refuse_records_between(db, plant, batch, point)
    name = check_new_name(db, point.name or free_name(db, batch.label or batch.name))
    end = min(point.end, point.start - 1)
    # An outage between the two is kept, so that its question returns if they are merged again.
    first = replace(batch, ended_at=end, outages=tuple(each for each in batch.outages if each.after < point.start))
    second = replace(
        batch,
        id=uuid.uuid4().hex,
        name=name,
        recipe=point.recipe or batch.recipe,
        opened_at=point.start,
        started_at=point.start,
        start_known=True,
        outages=tuple(each for each in batch.outages if each.after >= point.start),
    )
    batches.save(db, first)
    batches.add(db, second)
    moved = move_records(db, first.id, second.id, since=point.start)
    events.record(db, batch.vessel_id, "batch", second.id, who)
    old = for_audit(plant, {"ended_at": batch.ended_at})
    new = for_audit(plant, {"ended_at": end, "second batch": name, "second batch started_at": point.start})
    new |= _moved_for_audit(moved)
    subject = f"batch {batch.name}"
    audit.record(db, who, "batch split", subject, old, new, reason, batch_id=first.id, other_batch_id=second.id)
    condition_entry.follow_recipe(db, plant, second, who)
    notices = [*(f"Note that {each}." for each in volumes.problems(db, second)), *_condition_notices(db, first, second)]
    notices += exclusions.follow_split(db, first, second, who)
    return Split(first, second, moved, notices)


def merge(db: Connection, plant: Plant, first: StoredBatch, second: StoredBatch, who: str, reason: str) -> StoredBatch:
    """Make `second` a part of the batch before it, which keeps its name, inoculation and recipe."""
    _refuse_unless_inoculated_here(first)
    second.refuse_if_discarded()
    if batches.previous(db, second) != first:
        raise Conflict(
            f"batch {second.name} does not directly follow {first.name} in {first.vessel}; name its neighbour"
        )
    merged = replace(
        first,
        label=second.label,
        recipe=first.recipe or second.recipe,
        ended_at=second.ended_at,
        reopened_at=second.reopened_at,
        outages=(*first.outages, *second.outages),
    )
    moved = move_records(db, second.id, first.id)
    second_conditions = condition_entry.merge(db, first, second, who)
    exclusions.follow_merge(db, first, second, who)
    move_alarms(db, second.id, first.id)
    batches.remove(db, second)
    batches.save(db, merged)
    events.record(db, first.vessel_id, "batch", first.id, who)
    old = {
        "ended_at": first.ended_at,
        "second batch": second.name,
        "second batch started_at": second.started_at,
        "second batch recipe": second.recipe,
    }
    if second_conditions:
        old["second batch conditions"] = "; ".join(f"{name} {text}" for name, text in second_conditions.items())
    new = for_audit(plant, {"ended_at": merged.ended_at}) | _moved_for_audit(moved)
    subject, old = f"batch {first.name}", for_audit(plant, old)
    audit.record(db, who, audit.BATCHES_MERGED, subject, old, new, reason, batch_id=first.id, other_batch_id=second.id)
    return merged


def _refuse_unless_inoculated_here(batch: StoredBatch) -> None:
    batch.refuse_if_discarded()
    if batch.vessel is None:
        raise Conflict(f"batch {batch.name} was imported; its times come from its file")
    if batch.started_at is None:
        raise Conflict(f"batch {batch.name} has not been inoculated; enter its start first")


def _check_times(plant: Plant, batch: StoredBatch, point: SplitPoint) -> None:
    _refuse_unless_inoculated_here(batch)
    if point.start < point.end:
        raise UserError("the second batch cannot be inoculated before the first has ended; check both times")
    if batch.age_h(point.end) <= 0:
        inoculation = times.show(batch.started_at or 0, plant.timezone)
        raise UserError(f"the first batch must end after its inoculation at {inoculation}")
    if point.start >= batch.last:
        end = times.show(batch.last, plant.timezone)
        raise UserError(f"the second batch must be inoculated before its end at {end}")
    refuse_future(plant, batch.vessel, point.start)


def _refuse_records_between(db: Connection, plant: Plant, batch: StoredBatch, point: SplitPoint) -> None:
    """Refuse a split that would leave an assay or an addition in neither batch."""
    records = [
        (each.sampled_at, f"an assay of {each.analyte}")
        for each in assays.list_assays(db, batch.id)
        if each.status in assays.CURRENT
    ]
    records += [(each.time, "an addition") for each in additions.of_batch(db, batch.id) if each.status == "valid"]
    for time, what in records:
        if point.end + AFTER_HARVEST < time < point.start:
            raise Conflict(
                f"{what} at {times.show(time, plant.timezone)} would belong to neither batch; "
                "change the times, or void it first"
            )


def _condition_notices(db: Connection, first: StoredBatch, second: StoredBatch) -> list[str]:
    """Say so if the first batch has conditions of its own. They describe its inoculation, so they stay with it."""
    own = [row.name for row in conditions.standing(conditions.of_batch(db, first.id)) if row.origin != "recipe"]
    if own:
        return [f"The conditions of {first.name} ({', '.join(own)}) stay with it. Check those of {second.name}."]
    return []


def _moved_for_audit(moved: dict[str, int]) -> dict[str, int]:
    return {f"{kind} moved": count for kind, count in moved.items() if count}
