"""Replacing a name wherever it is stored. The audit trail and the texts of past alarms keep the old name."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from msgspec import msgpack
from sqlalchemy import Connection, Integer, cast, delete, func, select, update

from softassay.live.condition_signals import condition_channel, is_condition, name_and_unit_of
from softassay.live.pushed_rows import JournalRow
from softassay.plant_changes.queries.usage import VesselLayout
from softassay.store.database import INSTANCE_LOCK, LOCK_CLASS
from softassay.store.frames import Layout
from softassay.store.tables import (
    additions,
    batches,
    checkpoints,
    conditions,
    exclusions,
    frames,
    journal,
    metadata,
    sensors,
    spectra,
    tiles,
    vessels,
)

T = TypeVar("T")


def keep_services_out(db: Connection) -> bool:
    """On PostgreSQL, take the lock that running services hold, until the transaction ends. False if one holds it."""
    lock = func.pg_try_advisory_xact_lock(cast(LOCK_CLASS, Integer), cast(INSTANCE_LOCK, Integer))
    return bool(db.scalar(select(lock)))


def _with_key_renamed(by_name: Mapping[str, T], old: str, new: str) -> dict[str, T]:
    return {new if name == old else name: value for name, value in by_name.items()}


def _rename_in_columns(db: Connection, column: str, old: str, new: str) -> None:
    """Replace the name in every table that has a column of this name."""
    for table in metadata.sorted_tables:
        if column in table.c:
            db.execute(update(table).where(table.c[column] == old).values({column: new}))


def _discard_derived(db: Connection, vessel_ids: Collection[int]) -> None:
    """Delete the tiles and checkpoints, which the service makes again from the frames."""
    db.execute(delete(tiles).where(tiles.c.vessel_id.in_(vessel_ids)))
    own_sensors = select(sensors.c.id).where(sensors.c.vessel_id.in_(vessel_ids))
    db.execute(delete(checkpoints).where(checkpoints.c.sensor_id.in_(own_sensors)))


def rename_vessel(db: Connection, old: str, new: str) -> None:
    """Rename a vessel. If there is a row for the new name, nothing must be stored for it."""
    db.execute(delete(vessels).where(vessels.c.name == new))
    db.execute(update(vessels).where(vessels.c.name == old).values(name=new))
    _rename_in_columns(db, "vessel", old, new)


def rename_analyte(db: Connection, old: str, new: str, vessel_ids: Collection[int]) -> None:
    """Rename an analyte in all but the sensors' bindings. `vessel_ids` are the vessels that have a sensor of it."""
    _rename_in_columns(db, "analyte", old, new)
    for key, concentrations in db.execute(select(additions.c.id, additions.c.concentrations)).all():
        if old in concentrations:
            renamed = _with_key_renamed(concentrations, old, new)
            db.execute(update(additions).where(additions.c.id == key).values(concentrations=renamed))
    _discard_derived(db, vessel_ids)


def rename_tag_in_frames(db: Connection, used: VesselLayout, old: str, new: str) -> None:
    """Give frames a layout with the new name. Layouts are shared between vessels, so none is changed."""
    renamed = Layout(tuple(tag._replace(name=new) if tag.name == old else tag for tag in used.layout.tags))
    renamed.store(db)
    own = frames.c.vessel_id == used.vessel_id, frames.c.layout_id == used.layout.id
    db.execute(update(frames).where(*own).values(layout_id=renamed.id))


def rename_probe_in_spectra(db: Connection, vessel_ids: Collection[int], old: str, new: str) -> None:
    db.execute(update(spectra).where(spectra.c.vessel_id.in_(vessel_ids), spectra.c.probe == old).values(probe=new))


def rename_tag_in_exclusions(db: Connection, vessel_ids: Collection[int], old: str, new: str) -> None:
    own = exclusions.c.batch_id.in_(select(batches.c.id).where(batches.c.vessel_id.in_(vessel_ids)))
    db.execute(update(exclusions).where(own, exclusions.c.tag == old).values(tag=new))


def rename_conditions(db: Connection, new_names: Mapping[str, str]) -> None:
    """Rename conditions in the batches, and among the signals that the engine holds or has yet to read."""
    if not new_names:
        return
    for old, new in new_names.items():
        db.execute(update(conditions).where(conditions.c.name == old).values(name=new))

    def renamed(signals: Mapping[str, T]) -> dict[str, T]:
        for channel in filter(is_condition, list(signals)):
            name, unit = name_and_unit_of(channel)
            signals = _with_key_renamed(signals, channel, condition_channel(new_names.get(name, name), unit))
        return dict(signals)

    vessel_ids = db.scalars(select(vessels.c.id).where(vessels.c.name.is_not(None))).all()
    _change_memory(db, vessel_ids, {"signals"}, renamed)
    _change_journal(db, vessel_ids, lambda row: row._replace(signals=renamed(row.signals)))


def rename_tag_in_state(db: Connection, vessel_ids: Collection[int], old: str, new: str) -> None:
    """Rename a tag in what the engine goes on from: held values, totalisers' counts and readings in the journal."""

    def renamed(row: JournalRow) -> JournalRow:
        uncertain = [new if name == old else name for name in row.uncertain]
        return row._replace(values=_with_key_renamed(row.values, old, new), uncertain=uncertain)

    _change_memory(db, vessel_ids, {"tags", "carried"}, lambda part: _with_key_renamed(part, old, new))
    _change_journal(db, vessel_ids, renamed)
    _discard_derived(db, vessel_ids)


def _change_memory(
    db: Connection, vessel_ids: Collection[int], parts: set[str], change: Callable[[dict[str, Any]], dict[str, Any]]
) -> None:
    remembered = select(vessels.c.id, vessels.c.memory).where(
        vessels.c.id.in_(vessel_ids), vessels.c.memory.is_not(None)
    )
    for key, stored in db.execute(remembered).all():
        memory = json.loads(stored)
        for part in memory.keys() & parts:
            memory[part] = change(memory[part])
        db.execute(update(vessels).where(vessels.c.id == key).values(memory=json.dumps(memory).encode()))


def _change_journal(db: Connection, vessel_ids: Collection[int], change: Callable[[JournalRow], JournalRow]) -> None:
    waiting = select(journal.c.id, journal.c.readings).where(journal.c.vessel_id.in_(vessel_ids))
    for key, readings in db.execute(waiting).all():
        rows = [change(JournalRow(*row)) for row in msgpack.decode(readings)]
        db.execute(update(journal).where(journal.c.id == key).values(readings=msgpack.encode(rows)))
