"""Renaming stored data while the service runs. The rename and the edited plant.toml are applied as one change."""

import uuid
from collections.abc import Callable, Collection
from pathlib import Path

from sqlalchemy import Connection

from softassay.common import times
from softassay.common.errors import Conflict
from softassay.config.plant import Plant
from softassay.plant_changes import applying, check
from softassay.plant_changes.applying import Outcome, Plan
from softassay.plant_changes.queries import applied as queries
from softassay.plant_changes.queries.applied import Pause
from softassay.plant_changes.removal import Kind
from softassay.plant_changes.renaming import IDLE_S
from softassay.plant_changes.settings import PlantFile, analytes_of_conditions
from softassay.sensors import queries as sensors
from softassay.sensors.queries import RUNNING
from softassay.store.database import Database
from softassay.store.home import PLANT

# If the command dies, the paused vessels go on after this long.
MAX_PAUSE = 30 * times.SECOND


def _names(plant: Plant, kind: Kind) -> Collection[str]:
    if kind == "tag":
        return {tag for vessel in plant.vessels.values() for tag in vessel.tags}
    return plant.vessels if kind == "vessel" else plant.analytes


def vessels_using(db: Connection, kind: Kind, old: str, new: str, only: Collection[str]) -> list[str]:
    """Return the vessels whose engine would go on storing the old name. `only` limits a tag's to some."""
    if kind == "vessel":
        return [old, new]
    settings = queries.applied_settings(db) or {}
    vessels = settings.get("vessels", {})
    if kind == "tag":
        return [name for name, vessel in vessels.items() if old in vessel["tags"] and (not only or name in only)]
    estimating = {sensor.vessel for sensor in sensors.list_sensors(db, modes=RUNNING) if old in sensor.analytes}
    return [name for name in vessels if name in estimating or old in analytes_of_conditions(settings, name)]


class LiveRename:
    """One rename, which `rename` makes in a transaction. Only the vessels that use the name pause for it."""

    def __init__(self, database: Database, folder: Path, rename: Callable[[Connection], object]) -> None:
        self._database, self._folder, self._rename = database, folder, rename
        self._file = PlantFile.read(folder / PLANT)

    def run(self, kind: Kind, old: str, new: str, only: Collection[str], who: str, reason: str | None) -> Outcome:
        """Rename and apply, or raise and change nothing."""
        if new not in _names(self._file.plant, kind):
            raise Conflict(
                f"a service is running, and would go on storing the old name. Give the {kind} the name {new} in "
                "plant.toml and run this again, which also applies the file; or stop every instance first"
            )
        if not applying.wait_for_instances(self._database, lambda each: each.on_disk == self._file.fingerprint):
            raise Conflict("a process that does not answer is running the vessels; stop every instance first")
        with self._database.writing(IDLE_S) as db:
            # A trial that is rolled back, so that no vessel pauses for a rename that will be refused.
            with db.begin_nested() as trial:
                before = self._rename_and_check(db).applied
                trial.rollback()
            applying.require_no_other_change(db, before)
            vessels, analyte = vessels_using(db, kind, old, new, only), old if kind == "analyte" else None
            queries.set_pause(db, pause := Pause(uuid.uuid4().hex, vessels, analyte, queries.now(db) + MAX_PAUSE))
        try:
            applying.wait_for_instances(self._database, lambda each: each.pause_id == pause.id)
            with self._database.writing(IDLE_S) as db:
                late = [each.name for each in queries.running_instances(db) if each.pause_id != pause.id]
                if late or not _stands(db, pause):
                    raise Conflict(f"{', '.join(late) or 'the service'} did not pause in time. Nothing was renamed")
                plan = self._rename_and_check(db)
                applying.record(db, self._file, who, reason)
        except BaseException:
            with self._database.writing() as db:
                if _stands(db, pause):
                    queries.set_pause(db, None)
            raise
        return applying.await_outcome(self._database, plan)

    def _rename_and_check(self, db: Connection) -> Plan:
        self._rename(db)
        plan = applying.make_plan(db, self._file, self._folder)
        check.refuse_misfits(plan.effects, self._folder / PLANT)
        applying.require_same_copies(db, self._file)
        return plan


def _stands(db: Connection, pause: Pause) -> bool:
    applied = queries.applied(db)
    return applied is not None and applied.pause == pause
