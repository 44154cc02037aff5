"""A deployed sensor in the form that the engine runs."""

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from softassay.live.faults import describe
from softassay.live.sensor import Sensor, WiredModel
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.queries import DeployedSensor
from softassay.store.frames import Layout


def as_sensor(deployed: DeployedSensor, wired: WiredModel | None = None, fault: str = "") -> Sensor:
    live, outputs = frozenset(deployed.live_analytes), tuple(deployed.outputs.values())
    return Sensor(deployed.id, deployed.model, deployed.version, live, deployed.correction, outputs, wired, fault)


def load_sensor(db: Connection, models: ModelCache, deployed: DeployedSensor, layout: Layout) -> Sensor:
    """Load one sensor. If its model is damaged or plant.toml no longer fits, each estimate will say so."""
    try:
        model = models.get(db, deployed.model_id)
        return as_sensor(deployed, WiredModel(model, deployed.wiring(model.card, layout)))
    except SQLAlchemyError:
        raise
    except Exception as error:
        return as_sensor(deployed, fault=f"the sensor cannot run: {describe(error)}")
