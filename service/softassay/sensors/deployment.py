"""Deploying a model version on a vessel, with each input bound to a tag in a unit that fits."""

from collections.abc import Mapping, Sequence
from typing import Literal

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import UserError
from softassay.common.units import UnknownUnit, conversion
from softassay.config.analytes import Analyte
from softassay.config.plant import Plant
from softassay.config.vessels import Tag
from softassay.live.wiring import Binding
from softassay.preparation.names import find_name
from softassay.preparation.totalisers import check_kind
from softassay.sensors import modes, queries, succession
from softassay.sensors.models.queries import ModelVersion
from softassay.sensors.queries import Bindings, DeployedSensor
from softassay.store.vessels import find_vessel
from softassay_models.data.card import Variable


def _bind(
    variables: Sequence[Variable], offered: Mapping[str, Tag | Analyte], plant_names: Mapping[str, str], what: str
) -> tuple[Bindings, list[str]]:
    """Bind each variable to one of the names in `offered`. Also list the units that a person has to confirm."""
    bindings, unchecked = {}, []
    for variable in variables:
        wanted = plant_names.get(variable.name, variable.name)
        name = find_name(wanted, offered)
        if name is None:
            raise UserError(
                f"the model needs {wanted!r}, which is not among {what} ({', '.join(offered)}); "
                "bind it to one by giving its name in the plant"
            )
        config = offered[name]
        unit, model_unit = config.unit, variable.unit
        try:
            if unit is None or model_unit is None:
                raise UnknownUnit
            conversion(unit, model_unit)
        except UnknownUnit as error:
            units = f"model: {model_unit or 'no unit'}, plant: {unit or 'no unit'}"
            unchecked.append(
                f"{variable.name} ({units}; {error})" if unit and model_unit else f"{variable.name} ({units})"
            )
            model_unit = unit
        except UserError:
            if not isinstance(config, Analyte) or not config.conversion_from(model_unit):
                lacks_molar_mass = isinstance(config, Analyte) and config.needs_molar_mass_for(model_unit)
                cure = f"; give {name} its molar_mass in plant.toml" if lacks_molar_mass else ""
                raise UserError(
                    f"{name} is in {unit}, which does not fit the model's {variable.name} in {model_unit}{cure}"
                ) from None
            # The estimates are stored in the model's unit, so that a molar mass can be corrected afterwards.
            unit = model_unit
        bindings[variable.name] = Binding(name, unit, model_unit)
    return bindings, unchecked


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
    """Run a model on a vessel. `plant_names` has the plant's name for each input or analyte that it spells otherwise.

    Without a mode, the sensor is live unless that would displace another, since promotion is for a person.
    A refusal stores nothing, so the caller's transaction can go on to other vessels.
    """
    card, plant_names = model.card, plant_names or {}
    tags = plant.vessel(vessel).tags
    if unknown := plant_names.keys() - {*card.input_names, *card.analyte_names}:
        raise UserError(f"the model has no input or analyte {', '.join(sorted(unknown))}")
    inputs, unchecked_inputs = _bind(card.inputs, tags, plant_names, f"the tags of {vessel}")
    for variable in card.inputs:
        tag = inputs[variable.name].name
        check_kind(variable, tag, tags[tag].kind)
    outputs, unchecked_outputs = _bind(card.analytes, plant.analytes, plant_names, "the analytes in plant.toml")
    if len({output.name for output in outputs.values()}) < len(outputs):
        raise UserError("two of the model's analytes are bound to the same one of the plant's")
    if (unchecked := unchecked_inputs + unchecked_outputs) and not confirm_units:
        raise UserError(f"these units cannot be checked: {'; '.join(unchecked)}. If they agree, confirm the units")

    vessel_id = find_vessel(db, vessel).id
    modes.check_not_deployed(queries.on_vessel(db, vessel_id), model.id, inputs, outputs)
    sensor = queries.add(db, vessel_id, model.id, inputs, outputs, correction)
    before = {each.id: each for each in queries.on_vessel(db, vessel_id)}
    would_displace = succession.live_by_analyte(before.values()).keys() & sensor.analytes
    goes_live = mode == "live" or (mode is None and not would_displace)
    outcome = modes.Outcome(sensor.id, before, succession.promote(before, sensor) if goes_live else before)
    modes.save(db, outcome, who)
    old, new = modes.audited_values(outcome)
    del old["mode"]  # The sensor did not exist before.
    renamed = {name: binding.name for name, binding in (inputs | outputs).items() if name != binding.name}
    new |= {"bindings": renamed, "units confirmed": unchecked}
    audit.record(db, who, "sensor deployed", str(sensor), old or None, new)
    return outcome.sensor


def deploy_beside_live(db: Connection, plant: Plant, model: ModelVersion, who: str) -> str:
    """Run a version in shadow on each vessel where one of its name is live, and say what came of that."""
    live_by_vessel: dict[str, list[DeployedSensor]] = {}
    for sensor in queries.list_sensors(db, model=model.name, modes=["live"]):
        live_by_vessel.setdefault(sensor.vessel, []).append(sensor)
    results, names = [], {*model.card.input_names, *model.card.analyte_names}
    for vessel, live in live_by_vessel.items():
        live.sort(key=lambda sensor: sensor.last_promotion)
        bindings = (pair for sensor in live for pair in (sensor.inputs | sensor.outputs).items())
        plant_names = {name: binding.name for name, binding in bindings if name in names}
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
