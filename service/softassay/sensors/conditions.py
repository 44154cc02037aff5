"""The conditions that deployed sensors take."""

from dataclasses import replace

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.config.mapping import key_of
from softassay.live.wiring import Binding
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.conditions import analyte_of, condition_name
from softassay.preparation.stored_conditions import standing_records
from softassay.sensors import queries
from softassay.sensors.models import queries as models
from softassay.sensors.queries import RUNNING, DeployedSensor
from softassay.store import conditions, molar_masses
from softassay_models.data.conditions import Condition, Conditions


def binding_of(db: Connection, sensor: DeployedSensor) -> ConditionBinding:
    """Return the conversion of the plant's conditions into the names and units of the sensor's model."""
    model = models.find(db, sensor.model, sensor.version)
    # A model may take the initial value of an analyte that it does not estimate, and so has no binding for.
    plant_names = _analytes_renamed_since(db, model.created_at)
    plant_names |= {name: output.name for name, output in sensor.outputs.items()}
    binding = ConditionBinding.for_card(model.card, molar_masses.recorded(db), plant_names)
    return replace(binding, condition_names=present_condition_names(db, sensor))


def present_condition_names(db: Connection, sensor: DeployedSensor) -> dict[str, str]:
    """Return the sensor's `condition_names` as they are now. A concentration is renamed with its analyte."""
    renamed = _analytes_renamed_since(db, sensor.created_at) if sensor.condition_names else {}
    return {
        condition: condition_name(found[0] + renamed[found[1]]) if (found := analyte_of(name, renamed)) else name
        for condition, name in sensor.condition_names.items()
    }


def condition_bindings(db: Connection, sensor: DeployedSensor) -> dict[str, Binding]:
    """Return the binding of each of the model's conditions. The plant's unit is left out: each value has its own."""
    binding = binding_of(db, sensor)
    return {
        each.name: Binding(condition_name(binding.record_name(each)), None, each.unit) for each in binding.conditions
    }


def _analytes_renamed_since(db: Connection, time: int) -> dict[str, str]:
    """Return the present name of each analyte that had another at that time."""
    names: dict[str, str] = {}
    for entry in audit.entries_of_action(db, audit.ANALYTE_RENAMED, since=time):
        old, new = (entry.old or {})["name"], entry.subject
        first_name = next((first for first, present in names.items() if present == old), old)
        names[first_name] = new
    return names


def conditions_used(db: Connection, sensor: DeployedSensor, batch_id: str, time: int) -> Conditions:
    """Return the conditions with which the sensor estimated a batch's frame at `time`, as its model takes them."""
    known = conditions.known_at(conditions.of_batch(db, batch_id), time)
    return binding_of(db, sensor).values(standing_records(known), skip_unfit=True)


def needed_on(db: Connection, vessel: str | None) -> list[Condition]:
    """Return the conditions of the sensors that run on a vessel, or on any, under the plant's names.

    Where several sensors have one, its unit and the values seen are those of a live sensor.
    """
    running = queries.list_sensors(db, vessel=vessel, modes=RUNNING)
    # The same model on many vessels is read once.
    distinct = {(sensor.model_id, *sensor.analytes): sensor for sensor in running if sensor.mode == "live"}
    for sensor in running:
        distinct.setdefault((sensor.model_id, *sensor.analytes), sensor)
    needed: dict[str, Condition] = {}
    for sensor in distinct.values():
        binding = binding_of(db, sensor)
        for condition in binding.conditions:
            name = condition_name(binding.record_name(condition))
            needed.setdefault(key_of(name), replace(condition, name=name))
    return sorted(needed.values(), key=lambda condition: condition.name)
