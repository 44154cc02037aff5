"""Choosing the stored batches for a training, with a reason for each one that is left out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common.errors import UserError
from softassay.config.plant import Plant
from softassay.lab.assays import queries as assays
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.conditions import ConditionRecord, as_word
from softassay.preparation.names import find_name, look_up
from softassay.preparation.stored_conditions import standing_records
from softassay.retraining.order import Order
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.store import conditions, molar_masses
from softassay.store.frames import last_layout
from softassay_models.data.card import DEFAULT_METHOD, Card, Variable
from softassay_models.data.conditions import Conditions


@dataclass(frozen=True)
class Plan:
    """An order with all its defaults filled in, and the batches that it will train on."""

    method: str
    inputs: list[Variable]
    analytes: list[Variable]
    uses_age: bool
    plant_names: Mapping[str, str]
    """The plant's name for each analyte, and for those inputs that it spells otherwise."""
    chosen: list[StoredBatch]
    left_out: dict[str, str]
    conditions: ConditionBinding
    condition_values: Mapping[str, Conditions]
    """By the id of each chosen batch, as the new model takes them."""


def _why_unfit(batch: StoredBatch, recipes: set[str]) -> str | None:
    if batch.started_at is None or batch.ended_at is None:
        return "it has not run to its end"
    if not batch.start_known:
        return "its inoculation time is a guess"
    if batch.open_outages:
        return "it may be two batches; confirm or split it"
    if recipes and batch.recipe not in recipes:
        return f"its recipe is {batch.recipe or 'not given'}"
    return None


def make_plan(db: Connection, plant: Plant, order: Order) -> Plan:
    """Fill in the order from the name's newest version and its sensors, and go through the stored batches."""
    models.check_name(order.name)
    previous = newest.card if (newest := models.get(db, order.name)) else None
    deployed = sensors.list_sensors(db, model=order.name)
    bindings = {name: binding for each in deployed for name, binding in (each.inputs | each.outputs).items()}
    plant_names = {name: binding.name for name, binding in bindings.items()}
    units = {name: binding.model_unit for name, binding in bindings.items()}
    if previous:
        units |= {each.name: each.unit for each in (*previous.inputs, *previous.analytes) if each.unit}
    if not (analyte_names := order.analytes or (previous.analyte_names if previous else None)):
        raise UserError(f"there is no model {order.name!r} to follow; name the analytes of a new one")
    plant_names |= {name: plant.analyte(plant_names.get(name, name)) for name in analyte_names}
    analytes = [Variable(name, units.get(name) or plant.analytes[plant_names[name]].unit) for name in analyte_names]
    recipes = {order.recipe} if order.recipe else set(previous.recipes if previous else ())
    input_names = order.inputs or (previous.input_names if previous else None)

    left_out = {batches.find(db, name).name: reason for name, reason in order.leave_out.items()}
    mapping = plant.mapping()
    previous_roles = {each.name: each.role for each in previous.inputs} if previous else {}
    inputs: list[Variable] = []
    chosen = []
    for batch in batches.list_batches(db):
        layout = last_layout(db, batch.vessel_id, batch.last)
        tags = {tag.name: tag for tag in layout.tags}
        # Unless they are named, the inputs are the tags of the newest batch that can be used.
        needed = [each.name for each in inputs] or input_names or layout.names
        found = {name: look_up(plant_names.get(name, name), tags) or look_up(name, tags) for name in needed}
        missing = [name for name, tag in found.items() if tag is None]
        # The new model is to run on this plant, so plant.toml says what is a totaliser, if it has the tag.
        batch_inputs = inputs or [
            Variable(
                name,
                units.get(name) or tag.unit,
                totaliser=(look_up(tag.name, mapping.kinds) or tag.kind) == "total",
                role=look_up(tag.name, mapping.roles) or previous_roles.get(name),
            )
            for name, tag in found.items()
            if tag
        ]
        stored_as_totals = {name for name, tag in found.items() if tag and tag.kind == "total"}
        raw_values_lost = [each.name for each in batch_inputs if each.name in stored_as_totals and not each.totaliser]
        if reason := left_out.get(batch.name) or _why_unfit(batch, recipes):
            left_out[batch.name] = reason
        elif missing or not found:
            left_out[batch.name] = f"it lacks {', '.join(missing) or 'frames'}"
        elif raw_values_lost:
            left_out[batch.name] = f"it has {', '.join(raw_values_lost)} as a totaliser, which it no longer is"
        elif not assays.any_to_train_on(db, batch.id, [plant_names[name] for name in analyte_names]):
            left_out[batch.name] = "it has no assays"
        else:
            inputs = batch_inputs
            chosen.append(batch)
    if not chosen:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(left_out.items())[:10])
        raise UserError(f"no stored batch can be trained on ({reasons or 'there is none'})")
    method = order.method or (previous.method if previous else DEFAULT_METHOD)
    uses_age = previous.uses_age if previous else True
    records = _condition_records(db, chosen, previous)
    analyte_names_here = {name: plant_names[name] for name in analyte_names}
    every_record = [record for own in records.values() for record in own]
    binding = ConditionBinding.for_training(every_record, analytes, molar_masses.recorded(db), analyte_names_here)
    values = {batch_id: binding.values(own) for batch_id, own in records.items()}
    return Plan(method, inputs, analytes, uses_age, plant_names, chosen[::-1], left_out, binding, values)


def _condition_records(
    db: Connection, chosen: list[StoredBatch], previous: Card | None
) -> dict[str, list[ConditionRecord]]:
    """Return each batch's conditions as they stand. A code that the previous version took as a word stays one."""
    words = [each.name for each in previous.conditions if each.words] if previous else []
    rows = conditions.of_batches(db, [batch.id for batch in chosen])
    records: dict[str, list[ConditionRecord]] = {batch.id: [] for batch in chosen}
    for batch in chosen:
        for record in standing_records(rows[batch.id]):
            value = as_word(record.value) if find_name(record.name, words) and not record.unit else record.value
            records[batch.id].append(replace(record, value=value, origin=f"batch {batch.name}"))
    return records
