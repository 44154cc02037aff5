"""Why a deployed sensor gives no estimates. It is found from the store, so a command or any instance can tell."""

from collections.abc import Iterable

from sqlalchemy import Connection

from softassay.config.plant import Plant
from softassay.sensors.loading import load_sensor
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.queries import DeployedSensor, bad_at_last_frame
from softassay.store.frames import Layout


def _why_missing(plant: Plant, vessel: str) -> str:
    missing = f"plant.toml no longer has the vessel {vessel}"
    return plant.unapplied.explain(f"the vessel {vessel}", lambda file: vessel in file.vessels, missing)


def find_faults(db: Connection, plant: Plant, models: ModelCache, deployed: Iterable[DeployedSensor]) -> dict[int, str]:
    """Say, by id, what is wrong with each running sensor that cannot be loaded or whose last estimates are all bad."""
    running = {sensor.id: sensor for sensor in deployed if not sensor.retired}
    faults = {key: f"its last estimates are bad: {reason}" for key, reason in bad_at_last_frame(db, running).items()}
    for sensor in running.values():
        if sensor.vessel not in plant.vessels:
            faults[sensor.id] = f"the sensor cannot run: {_why_missing(plant, sensor.vessel)}"
        elif fault := load_sensor(db, models, sensor, Layout.of(plant.vessels[sensor.vessel])).fault:
            faults[sensor.id] = fault
    return faults
