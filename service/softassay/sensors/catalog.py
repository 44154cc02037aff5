"""Deployed sensors in the form that the engine runs."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from softassay.lab.ledgers import ledger_of
from softassay.live.faults import describe
from softassay.live.sensor import Sensor, WiredModel
from softassay.preparation.condition_binding import ConditionBinding
from softassay.sensors import queries
from softassay.sensors.conditions import binding_of
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.queries import RUNNING, DeployedSensor
from softassay.store.frames import Layout
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Ledger
from softassay_models.data.raw_inputs import all_conditions


def _sensor(deployed: DeployedSensor, wired: WiredModel | None = None, fault: str = "") -> Sensor:
    live, outputs = frozenset(deployed.live_analytes), tuple(deployed.outputs.values())
    return Sensor(deployed.id, deployed.model, deployed.version, live, deployed.correction, outputs, wired, fault)


def load_sensor(db: Connection, models: ModelCache, deployed: DeployedSensor, layout: Layout) -> Sensor:
    """Load one sensor. If its model is damaged or plant.toml no longer fits, each estimate will say so."""
    try:
        model = models.get(db, deployed.model_id)
        return _sensor(deployed, WiredModel(model, deployed.wiring(model.card, layout)))
    except SQLAlchemyError:
        raise
    except Exception as error:
        return _sensor(deployed, fault=f"the sensor cannot run: {describe(error)}")


class StoredSensors:
    """The engine's SensorCatalog, read from the store."""

    def __init__(self) -> None:
        self.models = ModelCache()

    def load_sensors(self, db: Connection, vessel_id: int, layout: Layout) -> list[Sensor]:
        return [
            load_sensor(db, self.models, deployed, layout) for deployed in queries.on_vessel(db, vessel_id, RUNNING)
        ]

    def live_sensors(self, db: Connection, vessel_ids: Collection[int]) -> list[tuple[int, Sensor]]:
        live = queries.list_sensors(db, vessel_ids=vessel_ids, modes=["live"])
        return [(deployed.vessel_id, _sensor(deployed)) for deployed in live]

    def ledger(self, db: Connection, batch_id: str, started_at: int, sensor: Sensor) -> Ledger:
        analytes = [Variable(output.name, output.model_unit) for output in sensor.outputs]
        ledger = ledger_of(db, batch_id, started_at, analytes)
        return ledger if sensor.correction else Ledger((), ledger.additions)

    def condition_bindings(self, db: Connection, sensors: Iterable[Sensor]) -> dict[int, ConditionBinding]:
        with_conditions = (sensor for sensor in sensors if sensor.wired and all_conditions(sensor.wired.model.card))
        return {sensor.id: binding_of(db, queries.find(db, sensor.id)) for sensor in with_conditions}
