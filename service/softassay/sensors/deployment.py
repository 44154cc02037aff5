"""Deploying a model version on a vessel, with each input bound to a tag in a unit that fits."""

from collections.abc import Iterable, Mapping
from typing import Literal

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.sensors import modes, queries, succession
from softassay.sensors.bindings import Binder, variables_of
from softassay.sensors.conditions import condition_bindings, present_condition_names
from softassay.sensors.models import queries as models
from softassay.sensors.models.queries import ModelVersion
from softassay.sensors.queries import SPECTRA, DeployedSensor
from softassay.store.vessels import find_vessel
from softassay_models.data.card import Card
from softassay_models.data.raw_inputs import raw_tags


def _add_in_shadow(
    db: Connection, binder: Binder, model: ModelVersion, confirm_units: bool, correction: bool
) -> tuple[DeployedSensor, list[str]]:
    """Store a sensor whose bindings all fit. Also list the units that a person has confirmed."""
    modes.check_correction(model.card, correction)
    bound_inputs = {each.name: binder.input(each) for each in raw_tags(model.card.inputs)}
    if model.card.spectra:
        bound_inputs[SPECTRA] = binder.probe(model.card.spectra)
    bound_outputs = {each.name: binder.output(each) for each in model.card.analytes}
    inputs, outputs = ({name: each.binding for name, each in own.items()} for own in (bound_inputs, bound_outputs))
    if len({output.name for output in outputs.values()}) < len(outputs):
        raise UserError("two of the model's analytes are bound to the same one of the plant's")
    conditions = binder.renamed_conditions()
    bound = [*bound_inputs.items(), *bound_outputs.items()]
    unchecked = [f"{name} ({each.unchecked})" for name, each in bound if each.unchecked]
    if unchecked and not confirm_units:
        raise UserError(f"these units cannot be checked: {'; '.join(unchecked)}. If they agree, confirm the units")
    vessel_id = find_vessel(db, binder.vessel).id
    modes.check_not_deployed(queries.on_vessel(db, vessel_id), model.id, inputs, outputs, conditions)
    return queries.add(db, vessel_id, model.id, inputs, outputs, conditions, correction), unchecked


def _names_by_variable(sensor: DeployedSensor) -> dict[str, str]:
    return {name: binding.name for name, binding in (sensor.inputs | sensor.outputs).items()}


def deploy(
    db: Connection,
    plant: Plant,
    vessel: str,
    model: ModelVersion,
    who: str,
    mode: Literal["live", "shadow"] | None = None,
    plant_names: Mapping[str, str] | None = None,
    confirm_units: bool = False,
    correction: bool = True,
) -> DeployedSensor:
    """Run a model on a vessel. `plant_names` has the plant's name for each variable that it spells otherwise.

    Without a mode, the sensor is live unless that would displace another, since promotion is for a person.
    A refusal stores nothing, so the caller's transaction can go on to other vessels.
    """
    binder = Binder(plant, vessel, model.card, plant_names or {})
    sensor, unchecked = _add_in_shadow(db, binder, model, confirm_units, correction)
    before = modes.unchanged(db, sensor.id).before
    would_displace = succession.live_by_analyte(before.values()).keys() & sensor.analytes
    goes_live = mode == "live" or (mode is None and not would_displace)
    outcome = modes.Outcome(sensor.id, before, succession.promote(before, sensor) if goes_live else before)
    modes.save(db, outcome, who)
    old, new = modes.audited_values(outcome)
    del old["mode"]  # The sensor did not exist before.
    renamed = {variable: name for variable, name in _names_by_variable(sensor).items() if variable != name}
    new |= {"bindings": renamed | sensor.condition_names, "units confirmed": unchecked}
    audit.record(db, who, "sensor deployed", str(sensor), old or None, new)
    return outcome.sensor


def correct_bindings(
    db: Connection,
    plant: Plant,
    old: DeployedSensor,
    changed_names: Mapping[str, str],
    confirm_units: bool,
    who: str,
    reason: str,
) -> DeployedSensor:
    """Retire a sensor, and put one with other bindings in its place. Stored estimates keep the bindings they had."""
    if old.retired:
        raise Conflict(f"{old} is retired; reinstate it, or deploy the model again")
    model = models.find(db, old.model, old.version)
    binder = Binder(plant, old.vessel, model.card, plant_names_of(db, [old], model.card)).with_names(changed_names)
    try:
        sensor, unchecked = _add_in_shadow(db, binder, model, confirm_units, old.correction)
    except modes.AlreadyDeployed as error:
        raise Conflict(f"with these bindings, {error}; nothing was changed") from None
    before = modes.unchanged(db, sensor.id).before
    outcome = modes.Outcome(sensor.id, before, succession.supersede(before, old, sensor))
    modes.save(db, outcome, who)
    names_before, names_after = (
        _names_by_variable(each) | {name: own.name for name, own in condition_bindings(db, each).items()}
        for each in (old, sensor)
    )
    changed = [variable for variable, name in names_after.items() if name != names_before[variable]]
    was = {"sensor": old.id, "mode": old.mode, "bindings": {each: names_before[each] for each in changed}}
    now = {"sensor": sensor.id, "mode": outcome.sensor.mode, "bindings": {each: names_after[each] for each in changed}}
    audit.record(db, who, "sensor bindings corrected", str(sensor), was, now | {"units confirmed": unchecked}, reason)
    return outcome.sensor


def plant_names_of(db: Connection, sensors: Iterable[DeployedSensor], card: Card) -> dict[str, str]:
    """Return the names to which sensors bind the variables of `card`. The one that was promoted last decides."""
    variables = variables_of(card)
    names: dict[str, str] = {}
    for sensor in sorted(sensors, key=lambda sensor: sensor.last_promotion):
        names |= _names_by_variable(sensor) | present_condition_names(db, sensor)
    return {variable: name for variable, name in names.items() if variable in variables}


def deploy_beside_live(db: Connection, plant: Plant, model: ModelVersion, who: str) -> str:
    """Run a version in shadow on each vessel where one of its name is live, and say what came of that."""
    live_by_vessel: dict[str, list[DeployedSensor]] = {}
    for sensor in queries.list_sensors(db, model=model.name, modes=["live"]):
        live_by_vessel.setdefault(sensor.vessel, []).append(sensor)
    results, names = [], {*(tag.name for tag in raw_tags(model.card.inputs)), *model.card.analyte_names}
    for vessel, live in live_by_vessel.items():
        live.sort(key=lambda sensor: sensor.last_promotion)
        plant_names = plant_names_of(db, live, model.card)
        # A unit that cannot be checked was confirmed for the same tag when the live version was deployed.
        confirmed = names <= plant_names.keys()
        try:
            deploy(db, plant, vessel, model, who, "shadow", plant_names, confirmed, live[-1].correction)
            results.append(f"in shadow on {vessel}")
        except modes.AlreadyDeployed:
            results.append(f"it was already running on {vessel}")
        except UserError as error:
            results.append(f"not deployed on {vessel}: {error}")
    return "; ".join(results)
