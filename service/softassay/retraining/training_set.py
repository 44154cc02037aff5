"""Stored batches as training material, with a reason for each one that is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.config.plant import Plant
from softassay.lab.assays import queries as assays
from softassay.lab.ledgers import ledger_of
from softassay.sensors import queries as sensors
from softassay.sensors.estimates import queries as history
from softassay.sensors.models import queries as models
from softassay.store import tables
from softassay.store.frames import Frames, last_layout
from softassay_models.analysis.influence import coarse
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import DEFAULT_METHOD, Variable

# Features are in hours, so more frames than this teach a model nothing more.
MAX_FRAMES = 4000


@dataclass(frozen=True)
class Order:
    """What to train. Whatever is left out is as in the name's newest version."""

    name: str
    method: str | None = None
    analytes: list[str] | None = None
    inputs: list[str] | None = None
    recipe: str | None = None
    leave_out: dict[str, str] = field(default_factory=dict)
    """Batches, each with its reason."""


@dataclass(frozen=True)
class Plan:
    method: str
    inputs: list[Variable]
    analytes: list[Variable]
    uses_age: bool
    plant_names: Mapping[str, str]
    """For those of the model's names that the plant spells otherwise."""
    chosen: list[StoredBatch]
    left_out: dict[str, str]


def _predecessor(db: Connection, name: str) -> tuple[models.Stored | None, dict[str, sensors.Binding]]:
    found = models.listed(db, tables.models.c.name == name, limit=1)
    deployed = sensors.listed(db, tables.models.c.name == name)
    return found[0] if found else None, {
        key: bound for each in deployed for key, bound in (each.inputs | each.outputs).items()
    }


def make_plan(db: Connection, plant: Plant, order: Order) -> Plan:
    models.check_name(order.name)
    before, bindings = _predecessor(db, order.name)
    plant_names = {name: binding.name for name, binding in bindings.items()}
    units = {name: binding.model_unit for name, binding in bindings.items()}
    if before:
        units |= {each.name: each.unit for each in (*before.card.inputs, *before.card.analytes) if each.unit}
    if not (wanted := order.analytes or (before and before.card.analyte_names)):
        raise UserError(f"there is no model {order.name!r} to follow; name the analytes of a new one")
    plant_names |= {name: plant.analyte(plant_names.get(name, name)) for name in wanted}
    analytes = [Variable(name, units.get(name) or plant.analytes[plant_names[name]].unit) for name in wanted]
    recipes = {order.recipe} if order.recipe else set(before.card.recipes if before else ())
    left_out = {batches.find(db, name).name: reason for name, reason in order.leave_out.items()}
    offered = order.inputs or (before and before.card.input_names)
    inputs: list[Variable] = []
    chosen = []
    for batch in batches.listed(db):
        layout = last_layout(db, batch.vessel_id, batch.last)
        slots = {slot.name.casefold(): slot for slot in layout.slots}
        needed = [each.name for each in inputs] or offered or layout.names
        found = {
            name: slots.get(plant_names.get(name, name).casefold()) or slots.get(name.casefold()) for name in needed
        }
        own = tables.assays.c.batch_id == batch.id, assays.EXACT, ~tables.assays.c.held
        problems = (
            (batch.name in left_out, left_out.get(batch.name, "")),
            (batch.started_at is None or batch.ended_at is None, "it has not run to its end"),
            (not batch.start_known, "its inoculation time is a guess"),
            (recipes and batch.recipe not in recipes, f"its recipe is {batch.recipe or 'not given'}"),
            (
                not found or None in found.values(),
                f"it lacks {', '.join(n for n, slot in found.items() if not slot) or 'frames'}",
            ),
            (
                not assays.listed(db, *own, tables.assays.c.analyte.in_(plant_names[each] for each in wanted), limit=1),
                "it has no assays",
            ),
        )
        if reason := next((text for applies, text in problems if applies), None):
            left_out[batch.name] = reason
        else:
            inputs = inputs or [Variable(name, units.get(name) or slot.unit) for name, slot in found.items() if slot]
            chosen.append(batch)
    if not chosen:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(left_out.items())[:10])
        raise UserError(f"no stored batch can be trained on ({reasons or 'there is none'})")
    method = order.method or (before.card.method if before else DEFAULT_METHOD)
    return Plan(method, inputs, analytes, before.card.uses_age if before else True, plant_names, chosen[::-1], left_out)


def load_batch(db: Connection, plan: Plan, stored: StoredBatch) -> Batch:
    source, start = history.batch_frames(db, stored), stored.started_at or 0
    names = [name.casefold() for name in source.layout.names]
    bound = (plan.plant_names.get(each.name, each.name).casefold() for each in plan.inputs)
    columns = [
        names.index(name if name in names else each.name.casefold())
        for name, each in zip(bound, plan.inputs, strict=True)
    ]
    scale, offset = np.array(
        [linear(source.layout.slots[c].unit, each.unit) for c, each in zip(columns, plan.inputs, strict=True)]
    ).T
    nothing = Frames(np.empty(0, np.int64), np.empty((0, len(names))), np.empty((0, len(names)), np.uint8))
    frames = Frames.joined([nothing, *source.pages])
    ages: Floats = (frames.time - start) / times.HOUR
    values = frames.values[:, columns] * scale + offset
    if len(ages) > MAX_FRAMES:
        ages, values = coarse(Batch("", ages, values, np.empty(0), np.empty(0)), MAX_FRAMES)
    ledger = ledger_of(db, stored.id, start, _as_the_plant_names(plan))
    held = {row.id for row in assays.listed(db, tables.assays.c.batch_id == stored.id, tables.assays.c.held)}
    results = [assay for assay in ledger.assays if assay.key not in held]
    sampled_h = np.unique([assay.time_h for assay in results])
    table = np.full((len(sampled_h), len(plan.analytes)), np.nan)
    for assay in results:
        table[np.searchsorted(sampled_h, assay.time_h), assay.analyte] = assay.value
    return Batch(stored.name, ages, values, sampled_h, table, stored.recipe, additions=ledger.additions)


def _as_the_plant_names(plan: Plan) -> Sequence[Variable]:
    return [Variable(plan.plant_names[each.name], each.unit) for each in plan.analytes]
