"""Why a deployed sensor gives no estimates. It is found from the store, so a command or any instance can tell."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from softassay.config.plant import Plant
from softassay.sensors.catalog import load_sensor
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.queries import DeployedSensor
from softassay.store.frames import Layout
from softassay.store.tables import estimates, sensors, vessels
from softassay_models.data.estimates import Quality


def find_faults(db: Connection, plant: Plant, models: ModelCache, deployed: Iterable[DeployedSensor]) -> dict[int, str]:
    """Say, by id, what is wrong with each running sensor that cannot be loaded or whose last estimates are all bad."""
    running = {sensor.id: sensor for sensor in deployed if not sensor.retired}
    faults = _failing_at_last_frame(db, running)
    for sensor in running.values():
        if sensor.vessel not in plant.vessels:
            faults[sensor.id] = f"the sensor cannot run: plant.toml no longer has the vessel {sensor.vessel}"
        elif fault := load_sensor(db, models, sensor, Layout.of(plant.vessels[sensor.vessel])).fault:
            faults[sensor.id] = fault
    return faults


def _failing_at_last_frame(db: Connection, sensor_ids: Collection[int]) -> dict[int, str]:
    query = (
        select(estimates.c.sensor_id, estimates.c.quality, estimates.c.reason)
        .select_from(estimates.join(sensors).join(vessels))
        .where(sensors.c.id.in_(sensor_ids), estimates.c.time == vessels.c.last_frame)
    )
    rows = db.execute(query).all()
    working = {row.sensor_id for row in rows if row.quality != Quality.BAD}
    return {row.sensor_id: f"its last estimates are bad: {row.reason}" for row in rows if row.sensor_id not in working}
