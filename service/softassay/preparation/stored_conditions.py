"""A plant's conditions: checking a value against plant.toml, and turning stored rows into records for a model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from softassay.common.errors import UserError
from softassay.common.times import HOUR
from softassay.common.units import converted
from softassay.config.plant import Plant
from softassay.config.vessels import ConditionTag
from softassay.preparation.conditions import ConditionRecord, analyte_of, clean_condition, same_value
from softassay.preparation.possible_values import check_added_concentration, possible_result
from softassay.store.conditions import Origin, StoredCondition, known_at, standing
from softassay_models.data.conditions import INITIAL_PREFIX

# The age at which something takes effect that no frame has seen yet.
NOT_YET_H = 1e9


def _cleaned(plant: Plant, heading: str, value: object, unit: str | None, as_a_word: bool) -> ConditionRecord:
    """Clean one condition. The concentration of one of the plant's analytes needs a unit that fits the analyte's."""
    units = {name: analyte.unit for name, analyte in plant.analytes.items()}
    # JSON does not tell 185 from 185.0, and only the first is the name of a strain or a group.
    whole_or_given = int(value) if isinstance(value, float) and value.is_integer() else value
    record = clean_condition(heading, whole_or_given, unit, units, as_a_word)
    if found := analyte_of(record.name, units):
        analyte = plant.analytes[found[1]]
        if isinstance(record.value, str):
            raise UserError(f"the condition {record.name} must be a number, not {record.value!r}")
        if not analyte.conversion_from(record.unit):
            needs_molar_mass = analyte.needs_molar_mass_for(record.unit)
            cure = f"{found[1]} has no molar mass, so give it in that unit" if needs_molar_mass else "check the unit"
            raise UserError(f"the condition {record.name} in {record.unit} does not fit {analyte.unit}; {cure}")
    return record


def plant_condition(
    plant: Plant, heading: str, value: object, unit: str | None = None, as_a_word: bool = False
) -> ConditionRecord:
    """Clean one condition, and refuse a concentration that one of the plant's analytes cannot have."""
    record = _cleaned(plant, heading, value, unit, as_a_word)
    if found := analyte_of(record.name, plant.analytes):
        prefix, analyte = found[0], plant.analytes[found[1]]
        number = converted(float(record.value), record.unit, analyte.unit, analyte.molar_mass)
        if prefix == INITIAL_PREFIX:
            possible_result(record.name, analyte, number, largest=0)
        else:
            check_added_concentration(record.name, analyte, number)
    return record


def tag_condition(plant: Plant, name: str, tag: ConditionTag, value: object) -> ConditionRecord:
    """Clean the value that a source gives for one of a vessel's conditions."""
    return plant_condition(plant, name, value, tag.unit, as_a_word=tag.kind == "word")


def condition_unit(plant: Plant, name: str, tag: ConditionTag) -> str | None:
    """Return the unit of the numbers that a source gives for a condition. Raises UserError if it cannot be right."""
    any_number = 1
    return _cleaned(plant, name, any_number, tag.unit, as_a_word=tag.kind == "word").unit


def recipe_defaults(plant: Plant, recipe: str | None) -> list[ConditionRecord]:
    """Return the conditions that plant.toml gives a recipe."""
    if recipe is None or recipe not in plant.recipes:
        return []
    try:
        return [plant_condition(plant, name, value) for name, value in plant.recipes[recipe].conditions.items()]
    except UserError as error:
        raise UserError(f"recipes.{recipe}.conditions: {error}") from None


def new_row(
    record: ConditionRecord, batch_id: str, origin: Origin, who: str, reason: str | None = None
) -> StoredCondition:
    """Return the row that would store a record."""
    return StoredCondition(
        batch_id=batch_id,
        name=record.name,
        value=record.value,
        unit=record.unit,
        origin=origin,
        entered_by=who,
        reason=reason,
    )


def default_rows(defaults: Iterable[ConditionRecord], batch_id: str, recipe: str, who: str) -> list[StoredCondition]:
    """Return the rows that copy a recipe's defaults into a batch, out of reach of later edits of plant.toml."""
    return [new_row(record, batch_id, "recipe", who, f"the default of recipe {recipe}") for record in defaults]


def has_value(row: StoredCondition | None, record: ConditionRecord) -> bool:
    """Say whether a row already says what the record says."""
    return row is not None and row.value is not None and same_value(_record(row), record)


def _record(row: StoredCondition) -> ConditionRecord:
    assert row.value is not None
    return ConditionRecord(row.name, row.value, row.unit)


def standing_records(rows: Iterable[StoredCondition]) -> list[ConditionRecord]:
    """Return one batch's conditions as they stand."""
    return [_record(row) for row in standing(rows)]


def record_history(rows: Sequence[StoredCondition], start: int) -> list[ConditionRecord]:
    """Return every value that has counted in a batch, with the ages between which the engine used it."""
    frames = sorted({row.first_frame for row in rows if row.first_frame is not None})
    periods = [((time - start) / HOUR, standing(known_at(rows, time))) for time in frames]
    ages: dict[StoredCondition, tuple[float, float]] = {}
    before: list[StoredCondition] = []
    for age_h, counting in (*periods, (NOT_YET_H, standing(rows))):
        ages |= {row: (ages[row][0], age_h) for row in before if row not in counting}
        ages |= {row: (age_h, math.inf) for row in counting if row not in before}
        before = counting
    return [
        replace(_record(row), known_h=known_h if known_h > 0 else -math.inf, withdrawn_h=withdrawn_h)
        for row, (known_h, withdrawn_h) in ages.items()
        if withdrawn_h > 0
    ]


def checked_for_plant(plant: Plant, record: ConditionRecord) -> ConditionRecord:
    """Check a file's record against the plant's analytes, which also give it their unit if it has none."""
    try:
        checked = plant_condition(plant, record.name, record.value, record.unit, isinstance(record.value, str))
    except UserError as error:
        raise record.error(error) from None
    return replace(record, unit=checked.unit)
