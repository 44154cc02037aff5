"""Promoting, rolling back and retiring sensors, and switching their lab correction."""

from dataclasses import replace

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import Conflict
from softassay.sensors import queries
from softassay.sensors.queries import DeployedSensor, Mode
from softassay.store import events


def live_rivals(db: Connection, sensor: DeployedSensor) -> list[DeployedSensor]:
    """Return the other live sensors that estimate any of the same analytes on the vessel."""
    live = queries.on_vessel(db, sensor.vessel_id, ["live"])
    return [other for other in live if other.id != sensor.id and set(other.analytes) & set(sensor.analytes)]


def set_mode(
    db: Connection,
    sensor: DeployedSensor,
    mode: Mode,
    who: str,
    reason: str | None = None,
    displaced_by: int | None = None,
) -> DeployedSensor:
    """Set the mode. An analyte has one live sensor on a vessel, so going live moves the rivals into shadow."""
    if mode == "live":
        for rival in live_rivals(db, sensor):
            set_mode(db, rival, "shadow", who, f"displaced by {sensor}", sensor.id)
    changed = replace(sensor, mode=mode)
    if changed != sensor:
        queries.save_settings(db, changed)
        events.record(db, sensor.vessel_id, "sensor", sensor.id, who, displaced_by=displaced_by)
        audit.record(db, who, "sensor changed", str(sensor), {"mode": sensor.mode}, {"mode": mode}, reason)
    return changed


def roll_back(db: Connection, sensor: DeployedSensor, who: str, reason: str | None = None) -> list[DeployedSensor]:
    """Make those sensors live again that this one displaced, and that still run in shadow."""
    subjects = [str(each.id) for each in queries.on_vessel(db, sensor.vessel_id)]
    last_changes = {int(event.subject): event.details for event in events.about(db, ["sensor"], subjects)}
    displaced = [key for key, change in last_changes.items() if change["displaced_by"] == sensor.id]
    if sensor.mode != "live" or not displaced:
        raise Conflict(f"{sensor.model} version {sensor.version} displaced no running sensor on {sensor.vessel}")
    return [set_mode(db, queries.find(db, key), "live", who, reason or "rolled back") for key in displaced]


def set_correction(
    db: Connection, sensor: DeployedSensor, on: bool, who: str, reason: str | None = None
) -> DeployedSensor:
    changed = replace(sensor, correction=on)
    if changed != sensor:
        queries.save_settings(db, changed)
        events.record(db, sensor.vessel_id, "correction", sensor.id, who)
        old, new = {"correction": sensor.correction}, {"correction": on}
        audit.record(db, who, "sensor changed", str(sensor), old, new, reason)
    return changed
