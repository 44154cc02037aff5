"""How the model commands describe sensors: what each is live for, and what is wrong with it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from softassay.cli.common import say

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from softassay.config.plant import Plant
    from softassay.sensors.modes import Outcome
    from softassay.sensors.queries import DeployedSensor


def faults_of(db: "Connection", plant: "Plant", sensors: "Iterable[DeployedSensor]") -> dict[int, str]:
    from softassay.sensors.faults import find_faults
    from softassay.sensors.models.cache import ModelCache

    return find_faults(db, plant, ModelCache(), sensors)


def state_of(sensor: "DeployedSensor", faults: Mapping[int, str]) -> str:
    """Return the sensor's mode, with its live analytes if those are not all, and whether it is failing."""
    state: str = sensor.mode
    if sensor.mode == "live" and sensor.live_analytes != sensor.analytes:
        state = f"live for {' and '.join(sensor.live_analytes)}"
    return f"{state}, failing" if sensor.id in faults else state


def say_faults(sensors: "Iterable[DeployedSensor]", faults: Mapping[int, str]) -> None:
    for sensor in sensors:
        if sensor.id in faults:
            say(f"warning: {sensor}: {faults[sensor.id]}")


def say_outcome(outcome: "Outcome", heading: str) -> None:
    """Name the live sensor of each analyte after an action, and the analytes that have none."""
    vessel, analytes_by_sensor = outcome.sensor.vessel, dict[str, list[str]]()
    for analyte, _, after in outcome.handovers:
        live = after.version_name if after else "nothing, so there is no estimate"
        analytes_by_sensor.setdefault(live, []).append(analyte)
    for live, analytes in analytes_by_sensor.items():
        say(f"{heading} on {vessel}: {live} for {', '.join(analytes)}")
