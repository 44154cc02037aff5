"""Entering, correcting and removing a batch's conditions by hand, from files and from its recipe."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common.errors import UserError
from softassay.config.mapping import key_of
from softassay.config.plant import Plant
from softassay.config.vessels import ConditionTag
from softassay.preparation.conditions import ConditionRecord, check_count, name_and_unit
from softassay.preparation.names import look_up
from softassay.preparation.stored_conditions import default_rows, has_value, new_row, plant_condition, recipe_defaults
from softassay.store import conditions
from softassay.store.conditions import PRECEDENCE, StoredCondition, deciding, standing


class FileOutcome(NamedTuple):
    stored: int
    notes: list[str]


def enter(
    db: Connection, plant: Plant, batch: StoredBatch, given: Mapping[str, object], who: str, reason: str | None
) -> None:
    """Store what a person gave, where None removes a condition. Changing what was already known needs a reason."""
    batch.refuse_if_discarded()
    rows = conditions.of_batch(db, batch.id)
    counting, keys, new = deciding(rows), set(), []
    for heading, value in given.items():
        name, _ = name_and_unit(heading)
        if key_of(name) in keys:
            raise UserError(f"the condition {name} is given twice; keep one")
        keys.add(key_of(name))
        old = counting.get(key_of(name))
        record = None if value is None else _cleaned(plant, batch, heading, value, old)
        is_same = record is not None and has_value(old, record)
        if old and old.value is not None and not is_same and not reason:
            raise UserError(f"batch {batch.name} already has {old.name} {old.text}; give a reason for the correction")
        if record is None:
            if old and old.value is not None:
                new.append(_removal(old, "person", who, reason))
        # A value that a person repeats becomes theirs, so that the source can no longer change it.
        elif not (is_same and old and old.origin == "person"):
            new.append(new_row(replace(record, name=old.name if old else name), batch.id, "person", who, reason))
    _add(db, rows, new)


def _cleaned(
    plant: Plant, batch: StoredBatch, heading: str, value: object, old: StoredCondition | None
) -> ConditionRecord:
    """Clean a value. A number without a unit has that of the value that it corrects, or else that in plant.toml."""
    tags = plant.vessels[batch.vessel].conditions if batch.vessel in plant.vessels and batch.vessel else {}
    tag = look_up(name_and_unit(heading)[0], tags) or ConditionTag()
    record = plant_condition(plant, heading, value, as_a_word=tag.kind == "word")
    if record.unit is None and not isinstance(record.value, str):
        return replace(record, unit=(old and old.unit) or tag.unit)
    return record


def enter_from_file(db: Connection, batch: StoredBatch, records: Iterable[ConditionRecord], who: str) -> FileOutcome:
    """Store the checked values of a file. They replace those of an earlier file, but not those of a person."""
    rows = conditions.of_batch(db, batch.id)
    from_files = deciding(row for row in rows if row.origin == "file")
    new, notes = [], []
    for record in records:
        if not has_value(from_files.get(key_of(record.name)), record):
            new.append(new_row(record, batch.id, "file", who, record.origin or None))
        counting = deciding([*rows, *new])[key_of(record.name)]
        if not has_value(counting, record):
            notes.append(f"{counting.name} of batch {batch.name} stays as {counting.entered_by} corrected it")
    _add(db, rows, new)
    return FileOutcome(len(new), notes)


def follow_recipe(db: Connection, plant: Plant, batch: StoredBatch, who: str) -> None:
    """Give a batch the defaults of the recipe that it has just been given, in place of those of any other."""
    rows = conditions.of_batch(db, batch.id)
    new = default_rows(recipe_defaults(plant, batch.recipe), batch.id, batch.recipe or "", who)
    replaced = {row.key for row in new}
    new += [
        _removal(row, "recipe", who, f"the recipe is now {batch.recipe or 'empty'}")
        for row in standing(row for row in rows if row.origin == "recipe")
        if row.key not in replaced
    ]
    _add(db, rows, new)


def merge(db: Connection, first: StoredBatch, second: StoredBatch, who: str) -> dict[str, str | None]:
    """Give `first` those conditions of `second` that it lacks or has from a lower origin, and delete those of `second`.

    Return the values that `second` had.
    """
    rows, theirs = conditions.of_batch(db, first.id), standing(conditions.of_batch(db, second.id))
    ranks = {key: PRECEDENCE[row.origin] for key, row in deciding(rows).items()}
    reason = f"from batch {second.name}, which was merged into this one"
    taken = [
        StoredCondition(
            batch_id=first.id,
            name=row.name,
            value=row.value,
            unit=row.unit,
            origin=row.origin,
            entered_by=who,
            reason=reason,
        )
        for row in theirs
        # The first batch keeps its recipe, so it has no use for the defaults of another.
        if PRECEDENCE[row.origin] > ranks.get(row.key, -1) and not (row.origin == "recipe" and first.recipe)
    ]
    _add(db, rows, taken)
    conditions.remove_all(db, second.id)
    return {row.name: row.text for row in theirs}


def _removal(old: StoredCondition, origin: conditions.Origin, who: str, reason: str | None) -> StoredCondition:
    return StoredCondition(
        batch_id=old.batch_id, name=old.name, value=None, unit=old.unit, origin=origin, entered_by=who, reason=reason
    )


def _add(db: Connection, rows: Sequence[StoredCondition], new: Sequence[StoredCondition]) -> None:
    check_count(len(standing([*rows, *new])))
    conditions.add(db, new)
