"""Applying plant.toml: checking it, and recording it as the file that every instance is to run.

The database never hands the file out. Each instance reads its own copy, and changes to it when that copy has the
recorded fingerprint (see `following.py`). The functions here block.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common.errors import Conflict
from softassay.plant_changes import check
from softassay.plant_changes.check import Effect
from softassay.plant_changes.queries import applied as queries
from softassay.plant_changes.queries.applied import Applied, Instance
from softassay.plant_changes.settings import Difference, PlantFile, changed_vessels, differences, digest
from softassay.store.database import Database
from softassay.store.home import PLANT, add_plant

ACTION = "plant.toml applied"
POLL_S = 0.1
# A running instance notices an edit within a second. This also outlasts the last report of one that was killed.
MAX_WAIT_S = 12.0


@dataclass(frozen=True)
class Plan:
    """What applying a file would do."""

    file: PlantFile
    applied: Applied | None
    """None if no service has ever run on the database, and nothing was applied."""
    differences: list[Difference]
    interrupted: list[str]
    """The vessels that are taken up anew. Added and removed ones are not among them."""
    effects: list[Effect]
    instances: list[Instance]

    @property
    def is_change(self) -> bool:
        return self.applied is None or self.applied.fingerprint != self.file.fingerprint

    @property
    def confirmation(self) -> str:
        """A text that changes with the file, and with what it is compared with."""
        return digest([self.applied and self.applied.fingerprint, self.file.fingerprint])


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    instances: list[Instance]
    """The running instances, afterwards."""

    @property
    def failures(self) -> list[str]:
        """A sentence for each instance that does not run the file."""
        return [
            f"{each.name} still runs the earlier file: {each.problem or 'it has not answered; see its log'}."
            for each in self.instances
            if each.running != self.plan.file.fingerprint
        ]


def make_plan(db: Connection, file: PlantFile, folder: Path) -> Plan:
    """Compare the file with the applied one and with the stored data. Nothing is changed."""
    old = queries.applied_settings(db) or file.settings
    kept = old.get("vessels", {}).keys() & file.plant.vessels.keys()
    return Plan(
        file,
        queries.applied(db),
        list(differences(old, file.settings)),
        [name for name in changed_vessels(old, file.settings) if name in kept],
        check.effects(db, file.plant, folder),
        queries.running_instances(db),
    )


def wait_for_instances(database: Database, is_ready: Callable[[Instance], bool]) -> list[Instance]:
    """Return the running instances as soon as all are ready, or else after MAX_WAIT_S."""
    deadline = time.monotonic() + MAX_WAIT_S
    while True:
        with database.reading() as db:
            found = queries.running_instances(db)
        if all(map(is_ready, found)) or time.monotonic() > deadline:
            return found
        time.sleep(POLL_S)


def require_same_copies(db: Connection, file: PlantFile) -> None:
    """Refuse a file that some running instance could not change to."""
    if others := [
        f"the copy of {each.name} {'differs' if each.on_disk else 'is invalid'}"
        for each in queries.running_instances(db)
        if each.on_disk != file.fingerprint
    ]:
        raise Conflict(
            f"Every running instance must have this plant.toml, but {', and '.join(others)}. Nothing was applied. "
            "Put the same file in the home of each, and try again"
        )


def require_no_other_change(db: Connection, compared_with: Applied | None) -> None:
    """Refuse if another file was applied since the plan was made, or a rename is under way."""
    present = queries.applied(db)
    if present != compared_with or (present and present.pause and queries.now(db) < present.pause.until):
        raise Conflict("someone else is changing the plant just now. Nothing was applied; try again")


def record(db: Connection, file: PlantFile, who: str, reason: str | None = None) -> None:
    """Make the file the applied one, and audit the difference. The very first file has no difference."""
    require_same_copies(db, file)
    if found := list(differences(queries.applied_settings(db) or file.settings, file.settings)):
        old, new = {each.key: each.old for each in found}, {each.key: each.new for each in found}
        audit.record(db, who, ACTION, PLANT, old, new, reason)
    add_plant(db, file.plant)
    queries.set_applied(db, file.fingerprint, file.settings, who)


def await_outcome(database: Database, plan: Plan) -> Outcome:
    """Wait until the instances run the file that was just recorded."""
    return Outcome(plan, wait_for_instances(database, lambda each: each.running == plan.file.fingerprint))


def apply(
    database: Database, file: PlantFile, folder: Path, who: str, reason: str | None = None, shown: str | None = None
) -> Outcome:
    """Apply the file, or raise and change nothing. `shown` is the confirmation of the plan that a person has seen."""
    with database.reading() as db:
        plan = make_plan(db, file, folder)
    if plan.is_change:
        if shown not in (None, plan.confirmation):
            raise Conflict("plant.toml has changed since its difference was shown. Nothing was applied; look again")
        check.refuse_misfits(plan.effects, folder / PLANT)
        wait_for_instances(database, lambda each: each.on_disk == file.fingerprint)
        with database.writing() as db:
            require_no_other_change(db, plan.applied)
            record(db, file, who, reason)
    return await_outcome(database, plan)
