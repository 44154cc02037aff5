"""Deploying a model version on a vessel, with each input bound to a tag in a unit that fits."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import Conflict, UserError
from softassay.common.units import UnknownUnit, conversion
from softassay.config.analytes import Analyte
from softassay.config.plant import Plant
from softassay.config.vessels import Tag
from softassay.live.wiring import Binding
from softassay.preparation.names import find_name
from softassay.preparation.totalisers import check_kind
from softassay.sensors import queries
from softassay.sensors.models.queries import ModelVersion
from softassay.sensors.modes import live_rivals, set_mode
from softassay.sensors.queries import RUNNING, Bindings, DeployedSensor, Mode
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
                f"the model needs {wanted!r}, which is not among {what} ({', '.join(offered)}); bind it to one"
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


def check_analytes(plant: Plant, sensor: DeployedSensor) -> None:
    """Refuse to run a retired sensor again if assays could no longer reach it."""
    for output in sensor.outputs.values():
        analyte = plant.analytes.get(output.name)
        if analyte is None or not analyte.conversion_from(output.unit):
            raise Conflict(
                f"{sensor} estimates {output.name} in {output.unit}, and plant.toml no longer has such an analyte; "
                "put it back, or deploy the model again and bind it to another"
            )


def deploy(
    db: Connection,
    plant: Plant,
    vessel: str,
    model: ModelVersion,
    who: str,
    mode: Mode | None = None,
    plant_names: Mapping[str, str] | None = None,
    confirm_units: bool = False,
    correction: bool = True,
) -> DeployedSensor:
    """Run a model on a vessel. `plant_names` has the plant's name for each input or analyte that it spells otherwise.

    Without a mode, the sensor is live unless that would displace another, since promotion is for a person.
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
    for other in queries.on_vessel(db, vessel_id, RUNNING):
        if (other.model_id, other.inputs, other.outputs) == (model.id, inputs, outputs):
            raise Conflict(f"{model.name} version {model.version} already runs on {vessel} as sensor {other.id}")
    sensor = queries.add(db, vessel_id, model.id, inputs, outputs, correction)
    renamed = {name: binding.name for name, binding in (inputs | outputs).items() if name != binding.name}
    audit.record(db, who, "sensor deployed", str(sensor), new={"bindings": renamed, "units confirmed": unchecked})
    return set_mode(db, sensor, mode or ("shadow" if live_rivals(db, sensor) else "live"), who)
