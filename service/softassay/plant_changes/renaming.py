"""Renaming an analyte, a vessel or a tag in the store. plant.toml is the person's to edit, before or afterwards."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.config.fields import Column, Name
from softassay.lab.profiles import editing as profiles
from softassay.plant_changes.queries import renaming, usage
from softassay.preparation.conditions import analyte_of, condition_name
from softassay.preparation.names import find_name
from softassay.sensors import queries as sensors
from softassay.sensors.queries import Bindings
from softassay.store import molar_masses
from softassay.store.home import Home, HomeInUse

# A rename may work on a large table between two statements.
IDLE_S = 600


@contextmanager
def while_stopped(home: Home) -> Iterator[Connection]:
    """Begin a writing transaction during which no service can run, since one would go on storing the old names."""
    database = home.stored_database
    with home.owned(), database.writing(IDLE_S) as db:
        if not database.is_sqlite and not renaming.keep_services_out(db):
            raise HomeInUse("a service is running on this database; stop every instance first")
        yield db


def _check_new_name(kind: str, old: str, new: str) -> None:
    if new == old:
        raise UserError(f"the new name is the same as the old one, {old!r}")
    try:
        TypeAdapter(Name if kind == "vessel" else Column).validate_python(new)
    except ValidationError:
        raise UserError(
            f"plant.toml cannot have {new!r} as the name of any {kind}; use up to 100 letters, digits, spaces and "
            "._()+-, and not the name of a standard column such as time"
        ) from None


def require_stored(kind: str, name: str, stored: Collection[str]) -> None:
    if name not in stored:
        raise NotFound(f"nothing is stored for the {kind} {name!r} (stored: {', '.join(stored) or 'none'})")


def _taken(kind: str, name: str) -> Conflict:
    return Conflict(f"the {kind} {name!r} has stored data of its own; choose another name, or rename that one first")


def _rebound(bindings: Bindings, old: str, new: str) -> Bindings:
    return {key: replace(each, name=new) if each.name == old else each for key, each in bindings.items()}


def rename_vessel(db: Connection, old: str, new: str, who: str, reason: str | None = None) -> None:
    """Rename a vessel with its batches, frames, sensors, limits and alarms."""
    _check_new_name("vessel", old, new)
    in_use = usage.vessels_in_use(db)
    require_stored("vessel", old, in_use)
    if new in in_use:
        raise _taken("vessel", new)
    renaming.rename_vessel(db, old, new)
    audit.record(db, who, "vessel renamed", new, {"name": old}, {"name": new}, reason)


def rename_analyte(db: Connection, old: str, new: str, who: str, reason: str | None = None) -> None:
    """Rename an analyte in its assays, additions, conditions, sensors, estimates, limits, alarms and profiles."""
    _check_new_name("analyte", old, new)
    in_use = usage.analyte_uses(db, with_withdrawn=True)
    stored_conditions = usage.condition_names(db)
    conditions = {
        name: condition_name(found[0] + new) for name in stored_conditions if (found := analyte_of(name, [old]))
    }
    if not conditions and not profiles.naming(db, old):
        require_stored("analyte", old, in_use)
    if other := find_name(new, in_use.keys() - {old}):
        raise _taken("analyte", other)
    for name in stored_conditions - conditions.keys():
        if conditions and analyte_of(name, [new]):
            raise _taken("condition", name)
    estimating = [sensor for sensor in sensors.list_sensors(db) if old in sensor.analytes]
    for sensor in estimating:
        sensors.save_bindings(db, replace(sensor, outputs=_rebound(sensor.outputs, old, new)))
    renaming.rename_analyte(db, old, new, {sensor.vessel_id for sensor in estimating})
    renaming.rename_conditions(db, conditions)
    profiles.rename_analyte(db, old, new, who, reason)
    if molar_mass := molar_masses.recorded(db).get(old):
        molar_masses.record(db, {new: molar_mass}, who)
    audit.record(db, who, audit.ANALYTE_RENAMED, new, {"name": old}, {"name": new}, reason)


def rename_tag(
    db: Connection, old: str, new: str, who: str, reason: str | None = None, vessels: Collection[str] = ()
) -> list[str]:
    """Rename a tag on these vessels or, if none is given, on all vessels and imported batches. Say where it was."""
    _check_new_name("tag", old, new)
    in_use = usage.vessels_in_use(db)
    for vessel in vessels:
        require_stored("vessel", vessel, in_use)
    layouts = [each for each in usage.layouts_with_tag(db, old) if not vessels or each.vessel in vessels]
    reading = [
        sensor
        for sensor in sensors.list_sensors(db)
        if old in sensor.tags and (not vessels or sensor.vessel in vessels)
    ]
    found: dict[int, str | None] = {each.vessel_id: each.vessel for each in layouts}
    found |= {sensor.vessel_id: sensor.vessel for sensor in reading}
    if not found:
        raise NotFound(f"nothing is stored for the tag {old!r}" + (f" on {', '.join(vessels)}" if vessels else ""))
    if any(new in each.layout.names for each in layouts) or any(new in sensor.tags for sensor in reading):
        raise _taken("tag", new)

    for each in layouts:
        renaming.rename_tag_in_frames(db, each, old, new)
    for sensor in reading:
        sensors.save_bindings(db, replace(sensor, inputs=_rebound(sensor.inputs, old, new)))
    renaming.rename_probe_in_spectra(db, found.keys(), old, new)
    renaming.rename_tag_in_exclusions(db, found.keys(), old, new)
    renaming.rename_tag_in_state(db, found.keys(), old, new)
    places = sorted({name or "imported batches" for name in found.values()})
    audit.record(db, who, "tag renamed", new, {"name": old}, {"name": new, "on": ", ".join(places)}, reason)
    return places
