"""Saying that an analyte, a vessel or a tag was taken out of plant.toml on purpose. Nothing stored is deleted."""

from typing import Literal

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import Conflict, NotFound
from softassay.config.plant import Plant
from softassay.plant_changes.queries import usage
from softassay.plant_changes.renaming import require_stored
from softassay.sensors import modes
from softassay.sensors import queries as sensors
from softassay.sensors.queries import RUNNING, DeployedSensor

Kind = Literal["analyte", "vessel", "tag"]


def _action(kind: Kind) -> str:
    return f"{kind} removed"


def removed_on_purpose(db: Connection, kind: Kind) -> set[str]:
    return usage.audited_subjects(db, _action(kind))


def remove(
    db: Connection, plant: Plant, kind: Kind, name: str, who: str, reason: str | None = None
) -> list[DeployedSensor]:
    """Record the removal, and retire the sensors that need what was removed. Return those sensors."""
    find_needing = {"analyte": _needing_analyte, "vessel": _needing_vessel, "tag": _needing_tag}[kind]
    needing = find_needing(db, plant, name)
    if needing or name not in removed_on_purpose(db, kind):
        audit.record(db, who, _action(kind), name, reason=reason)
    return [
        modes.act(db, plant, sensor.id, "retire", who, f"the {kind} {name} was removed").sensor for sensor in needing
    ]


def _still_there(kind: Kind, name: str) -> Conflict:
    return Conflict(f"plant.toml still has the {kind} {name!r}; take it out of the file first")


def _needing_analyte(db: Connection, plant: Plant, name: str) -> list[DeployedSensor]:
    if name in plant.analytes:
        raise _still_there("analyte", name)
    require_stored("analyte", name, usage.analyte_uses(db))
    return [sensor for sensor in sensors.list_sensors(db, modes=RUNNING) if name in sensor.analytes]


def _needing_vessel(db: Connection, plant: Plant, name: str) -> list[DeployedSensor]:
    if name in plant.vessels:
        raise _still_there("vessel", name)
    require_stored("vessel", name, usage.vessels_in_use(db))
    return sensors.list_sensors(db, vessel=name, modes=RUNNING)


def _needing_tag(db: Connection, plant: Plant, name: str) -> list[DeployedSensor]:
    """Return the sensors that read the tag on a vessel which no longer has it. Other vessels may keep it."""
    without = [vessel for vessel, config in plant.vessels.items() if name not in config.tags]
    if not without:
        raise _still_there("tag", name)
    needing = [each for each in sensors.list_sensors(db, modes=RUNNING) if each.vessel in without and name in each.tags]
    if not needing and not usage.layouts_with_tag(db, name):
        raise NotFound(f"nothing is stored for the tag {name!r}")
    return needing
