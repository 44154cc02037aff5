"""Which of a vessel's sensors is live for each analyte, and how each action changes that. Nothing here is stored.

An analyte has at most one live sensor on a vessel, and a history of the promotions that gave it one. A promotion adds
to the history, and a rollback takes from its end, so repeated rollbacks walk back through it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from softassay.common.errors import Conflict
from softassay.sensors.queries import DeployedSensor

Sensors = Mapping[int, DeployedSensor]
"""All the sensors of one vessel, the retired ones too, by id."""


def live_by_analyte(sensors: Iterable[DeployedSensor]) -> dict[str, DeployedSensor]:
    """Return the live sensor of each analyte that has one, among the sensors of one vessel."""
    return {analyte: sensor for sensor in sensors for analyte in sensor.live_analytes}


def promote(sensors: Sensors, sensor: DeployedSensor) -> Sensors:
    """Make a sensor live for all its analytes. Those that it replaces stay live for their other analytes."""
    return _promote_for(sensors, sensor, [each for each in sensor.analytes if each not in sensor.live_analytes])


def supersede(sensors: Sensors, old: DeployedSensor, new: DeployedSensor) -> Sensors:
    """Retire a sensor for another of the same model, which is live for the same outputs but displaces no third one."""
    remaining = retire(sensors, old)
    analytes = [new.outputs[name].name for name, output in old.outputs.items() if output.name in old.live_analytes]
    taken = live_by_analyte(remaining.values())
    return _promote_for(remaining, new, [analyte for analyte in analytes if analyte not in taken])


def _promote_for(sensors: Sensors, sensor: DeployedSensor, gained: list[str]) -> Sensors:
    number = 1 + max(each.last_promotion for each in sensors.values())
    promotions = sensor.promotions | {analyte: [*sensor.promotions.get(analyte, ()), number] for analyte in gained}
    changed: Sensors = {**sensors, sensor.id: replace(sensor, retired=False, promotions=promotions)}
    for analyte in gained:
        changed = _hand_over(changed, analyte, sensor.id)
    return changed


def roll_back(sensors: Sensors, sensor: DeployedSensor) -> Sensors:
    """Undo the promotion by which a sensor is live. Each analyte goes to the last sensor before it that still runs."""
    if not sensor.live_analytes:
        raise Conflict(f"{sensor} is not live, so it cannot be rolled back")
    number = max(sensor.promotions[analyte][-1] for analyte in sensor.live_analytes)
    given_up = [analyte for analyte in sensor.live_analytes if sensor.promotions[analyte][-1] == number]
    earlier = {analyte: _last_promoted(sensors, analyte, other_than=sensor) for analyte in given_up}
    if not any(earlier.values()):
        raise Conflict(
            f"there is nothing to go back to: no sensor that was live before {sensor} still runs; "
            "promote another sensor, or undo a retirement"
        )
    # The promotion also leaves the history of analytes that have passed to later sensors, or they would come back here.
    remaining = {
        analyte: [each for each in numbers if each != number] for analyte, numbers in sensor.promotions.items()
    }
    changed: Sensors = {**sensors, sensor.id: replace(sensor, promotions=remaining)}
    for analyte, promotion in earlier.items():
        last_kept, successor = promotion or (0, None)
        changed = {key: _without_promotions_after(each, analyte, last_kept) for key, each in changed.items()}
        changed = _hand_over(changed, analyte, successor)
    return changed


def put_in_shadow(sensors: Sensors, sensor: DeployedSensor) -> Sensors:
    """Run a sensor without showing its estimates. No other becomes live, since promotion is for a person."""
    return {**sensors, sensor.id: replace(sensor, retired=False, chosen_for=frozenset())}


def retire(sensors: Sensors, sensor: DeployedSensor) -> Sensors:
    """Stop a sensor. No other becomes live, since promotion is for a person."""
    return {**sensors, sensor.id: replace(sensor, retired=True)}


def reinstate(sensors: Sensors, sensor: DeployedSensor) -> Sensors:
    """Undo a retirement. The sensor is live again for those of its analytes that no other has been given since."""
    return {**sensors, sensor.id: replace(sensor, retired=False)}


def _hand_over(sensors: Sensors, analyte: str, successor: int | None) -> Sensors:
    return {
        key: replace(each, chosen_for=each.chosen_for | {analyte} if key == successor else each.chosen_for - {analyte})
        for key, each in sensors.items()
    }


def _last_promoted(sensors: Sensors, analyte: str, other_than: DeployedSensor) -> tuple[int, int] | None:
    """Return the number and the sensor's id of the analyte's last promotion of another sensor that runs."""
    others = (each for each in sensors.values() if each.id != other_than.id and not each.retired)
    return max(((number, each.id) for each in others for number in each.promotions.get(analyte, ())), default=None)


def _without_promotions_after(sensor: DeployedSensor, analyte: str, last_kept: int) -> DeployedSensor:
    if analyte not in sensor.promotions:
        return sensor
    kept = [number for number in sensor.promotions[analyte] if number <= last_kept]
    return replace(sensor, promotions=sensor.promotions | {analyte: kept})
