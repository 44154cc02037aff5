"""Choosing the stored batches for a training, with a reason for each one that is left out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.exclusions import entry as exclusions
from softassay.batches.exclusions.queries import list_exclusions
from softassay.batches.queries import StoredBatch
from softassay.common.errors import Conflict, UserError
from softassay.common.folding import fold
from softassay.common.wording import first_few
from softassay.config.plant import Plant
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.conditions import ConditionRecord, as_word
from softassay.preparation.exclusions import for_model
from softassay.preparation.names import find_name, look_up
from softassay.preparation.stored_conditions import standing_records
from softassay.retraining.calculated_inputs import with_calculated_tags, with_formulas
from softassay.retraining.choosing import Candidate, count_inputs, default_inputs, find_candidates
from softassay.retraining.excluding import excludable_names
from softassay.retraining.order import Order
from softassay.retraining.probes import ProbeChoice, choose_probe, count_probes
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.store import conditions, molar_masses
from softassay.store.frames import LayoutTag
from softassay_models.data.card import DEFAULT_METHOD, Card, Variable
from softassay_models.data.conditions import Conditions
from softassay_models.data.exclusions import Exclusion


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
    candidates: int
    """How many batches could be used if they had the inputs."""
    offered_inputs: Mapping[str, int]
    """Every input that could be chosen, with the number of candidates that have it."""
    exclusions: tuple[Exclusion, ...]
    """What people have left out, in the model's names."""
    probe: ProbeChoice | None
    """None if the model is to use no spectra."""
    offered_probes: Mapping[str, int]
    """Every probe that could be chosen, with the number of candidates that have spectra from it."""
    probe_names: Mapping[str, str]
    """By the id of each chosen batch that has spectra from the probe, its name for that."""


def make_plan(db: Connection, plant: Plant, order: Order) -> Plan:
    """Return the plan of an order that can be carried out. Raises UserError if no batch has its inputs."""
    plan = draft_plan(db, plant, order)
    if not plan.chosen:
        raise _no_batch(plan.left_out)
    if plan.probe and not plan.probe_names:
        raise UserError(
            f"none of the batches with these inputs has spectra of {plan.probe.name}; leave the spectra out"
        )
    return plan


def draft_plan(db: Connection, plant: Plant, order: Order) -> Plan:
    """Fill in the order from the name's newest version and its sensors, and go through the stored batches.

    The plan has no batches if none has all the inputs, but still says which inputs there are to choose from.
    """
    models.check_name(order.name)
    if order.new:
        refuse_used_name(order.name, [key.name for key in models.list_keys(db)])
    previous = newest.card if (newest := models.get(db, order.name)) else None
    deployed = sensors.list_sensors(db, model=order.name)
    bindings = {name: binding for each in deployed for name, binding in (each.inputs | each.outputs).items()}
    plant_names = {name: binding.name for name, binding in bindings.items()}
    units = {name: binding.model_unit for name, binding in bindings.items()}
    if previous:
        units |= {each.name: each.unit for each in (*previous.inputs, *previous.analytes) if each.unit}
    if not (analyte_names := order.analytes or (previous.analyte_names if previous else None)):
        raise UserError(f"there is no model {order.name!r} to follow; name the analytes of a new one")
    if previous and previous.formula:
        previous = None  # A formula hands on only its analyte. Its terms are too few inputs, and it has no method.
    plant_names |= {name: plant.analyte(plant_names.get(name, name)) for name in analyte_names}
    analytes = [Variable(name, units.get(name) or plant.analytes[plant_names[name]].unit) for name in analyte_names]
    recipes = {order.recipe} if order.recipe else set(previous.recipes if previous else ())

    excluded = exclusions.reasons_by_batch(db)
    if order.batch_ids is None:
        excluded |= {batches.find(db, name).id: reason for name, reason in order.leave_out.items()}
    candidates, left_out = find_candidates(db, [plant_names[name] for name in analyte_names], recipes, excluded)
    if not candidates:
        raise _no_batch(left_out)
    candidates = with_calculated_tags(candidates, plant, previous, plant_names)
    previous_inputs = previous.input_names if previous else []
    probe = choose_probe(order, previous, [each.probe for each in deployed[::-1] if each.probe], candidates)
    input_names = _input_names(order, previous, probe, candidates)
    offered = count_inputs(candidates, [*previous_inputs, *input_names], plant_names)

    wanted = _wanted_ids(db, order)
    inputs: list[Variable] = []
    chosen = []
    input_by_tag: dict[str, str] = {}
    probe_names = {}
    for candidate in candidates:
        tags = {name: tag for name in input_names if (tag := candidate.tag_of(name, plant_names))}
        # The newest batch that is used says what the inputs are, where neither the model nor plant.toml does.
        described = inputs or with_formulas(_describe_inputs(tags, plant, units, previous), candidate)
        reason = _why_inputs_unfit(input_names, described, tags)
        if reason := reason or (probe.why_unfit(candidate, bool(input_names)) if probe else None):
            left_out[candidate.batch.name] = reason
        elif wanted is not None and candidate.batch.id not in wanted:
            left_out[candidate.batch.name] = "it was not among the batches ordered"
        else:
            inputs = described
            chosen.append(candidate.batch)
            if probe and (own_name := probe.of(candidate)):
                probe_names[candidate.batch.id] = own_name
            input_by_tag |= {plant_names.get(name, name): name for name in excludable_names(inputs)}
            input_by_tag |= {tag.name: name for name, tag in tags.items()}
    _refuse_unusable(db, (wanted or set()) - {batch.id for batch in chosen}, left_out)

    method = order.method or (previous.method if previous else DEFAULT_METHOD)
    uses_age = previous.uses_age if previous else True
    records = _condition_records(db, chosen, previous)
    analyte_names_here = {name: plant_names[name] for name in analyte_names}
    every_record = [record for own in records.values() for record in own]
    binding = ConditionBinding.for_training(every_record, analytes, molar_masses.recorded(db), analyte_names_here)
    values = {batch_id: binding.values(own) for batch_id, own in records.items()}
    return Plan(
        method=method,
        inputs=inputs or [Variable(name) for name in input_names],
        analytes=analytes,
        uses_age=uses_age,
        plant_names=plant_names,
        chosen=chosen[::-1],
        left_out=left_out,
        conditions=binding,
        condition_values=values,
        candidates=len(candidates),
        offered_inputs=offered,
        exclusions=for_model(
            _standing_exclusions(db, chosen, recipes), input_by_tag, {plant_names[name]: name for name in analyte_names}
        ),
        probe=probe,
        offered_probes=count_probes(candidates),
        probe_names=probe_names,
    )


def _input_names(
    order: Order, previous: Card | None, probe: ProbeChoice | None, candidates: list[Candidate]
) -> list[str]:
    """Return the ordered tags, or else the previous version's, or else the usual ones. Spectra need none."""
    previous_inputs = previous.input_names if previous else None
    if probe and (previous_inputs if order.inputs is None else order.inputs) == []:
        return []
    names = list(dict.fromkeys(order.inputs or previous_inputs or default_inputs(candidates)))
    if not names and not probe:
        raise UserError("the batches have no tags, so the model needs their spectra")
    return names


def _standing_exclusions(db: Connection, chosen: list[StoredBatch], recipes: set[str]) -> list[Exclusion]:
    """Return the exclusions within the chosen batches, and those of whole batches of the same recipes."""
    chosen_ids = {batch.id for batch in chosen}
    of_recipes = {batch.id for batch in batches.list_batches(db) if not recipes or batch.recipe in recipes}
    return [
        each.by_age
        for each in list_exclusions(db, status="valid")
        if each.batch_id in (of_recipes if each.kind == "batch" else chosen_ids)
    ]


def refuse_used_name(name: str, used: Iterable[str]) -> None:
    """Refuse the name of a new model if it is one of `used`, in any letter case."""
    for other in used:
        if fold(other) == fold(name):
            raise Conflict(f"the name {other!r} is in use; choose another, or train the next version of that model")


def _no_batch(left_out: Mapping[str, str]) -> UserError:
    reasons = first_few([f"{name}: {reason}" for name, reason in left_out.items()])
    return UserError(f"no stored batch can be trained on ({reasons or 'there is none'})")


def _wanted_ids(db: Connection, order: Order) -> set[str] | None:
    """Return the ids of the only batches to use, or None if the order takes all that can be used."""
    if order.batch_ids is not None:
        return set(order.batch_ids)
    return None if order.batches is None else {batches.find(db, name).id for name in order.batches}


def _refuse_unusable(db: Connection, batch_ids: set[str], left_out: Mapping[str, str]) -> None:
    """Refuse to go on without batches that were ordered, since the model would not be the one that was asked for."""
    if not batch_ids:
        return
    names = sorted(batch.name for batch in batches.by_id(db, batch_ids).values())
    reasons = [f"{name}: {left_out.get(name, 'it was discarded')}" for name in names]
    if len(names) < len(batch_ids):
        reasons.append("a batch was merged into another")
    raise Conflict(f"not every batch that was ordered can be used ({first_few(reasons)}); choose the batches again")


def _describe_inputs(
    tags: Mapping[str, LayoutTag], plant: Plant, units: Mapping[str, str | None], previous: Card | None
) -> list[Variable]:
    """Describe each input by its tag. The model is to run on this plant, so plant.toml says what is a totaliser."""
    mapping = plant.mapping()
    previous_roles = {each.name: each.role for each in previous.inputs} if previous else {}
    return [
        Variable(
            name,
            units.get(name) or tag.unit,
            totaliser=(look_up(tag.name, mapping.kinds) or tag.kind) == "total",
            role=look_up(tag.name, mapping.roles) or previous_roles.get(name),
        )
        for name, tag in tags.items()
    ]


def _why_inputs_unfit(names: list[str], inputs: list[Variable], tags: Mapping[str, LayoutTag]) -> str | None:
    if missing := [name for name in names if name not in tags]:
        return f"it lacks {', '.join(missing)}"
    if raw_values_lost := [each.name for each in inputs if tags[each.name].kind == "total" and not each.totaliser]:
        return f"it has {', '.join(raw_values_lost)} as a totaliser, which it no longer is"
    return None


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
