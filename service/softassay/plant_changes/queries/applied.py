"""Which plant.toml is applied, and what each running instance says about its own."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from softassay.cluster.queries.locks import DATABASE_NOW
from softassay.common import times
from softassay.store.tables import applied_plant, instances

# An instance that has not reported for this long counts as stopped.
REPORT_LIFETIME = 10 * times.SECOND


class Pause(NamedTuple):
    """A request that every instance stop some vessels, so that what is stored of them can be renamed."""

    id: str
    vessels: list[str]
    analyte: str | None
    """The analyte that is being renamed, for which nothing may be entered meanwhile."""
    until: int
    """When the request lapses, on the database's clock."""


class Applied(NamedTuple):
    fingerprint: str
    applied_at: int
    applied_by: str
    pause: Pause | None


@dataclass(frozen=True)
class Instance:
    """The last report of a running instance."""

    id: str
    name: str
    running: str
    """The fingerprint of the plant.toml that it runs."""
    on_disk: str | None
    """The fingerprint of its copy of the file, or None if that is invalid."""
    problem: str | None = None
    """Why it does not run the applied file."""
    pause_id: str | None = None
    """The pause for which it has stopped the vessels and stored their frames."""


def now(db: Connection) -> int:
    """Return the time on a clock that all instances share. SQLite's are all on this computer."""
    return times.now() if db.dialect.name == "sqlite" else db.execute(select(DATABASE_NOW)).scalar_one()


def applied(db: Connection) -> Applied | None:
    own = applied_plant.c
    row = db.execute(select(own.fingerprint, own.applied_at, own.applied_by, own.pause)).first()
    if row is None:
        return None
    return Applied(row.fingerprint, row.applied_at, row.applied_by, Pause(*row.pause) if row.pause else None)


def applied_settings(db: Connection) -> dict[str, Any] | None:
    settings: dict[str, Any] | None = db.scalar(select(applied_plant.c.settings))
    return settings


def set_applied(db: Connection, fingerprint: str, settings: dict[str, Any], who: str) -> None:
    """Replace the applied settings. This ends any pause."""
    db.execute(delete(applied_plant))
    values = {"fingerprint": fingerprint, "settings": settings, "applied_at": times.now(), "applied_by": who}
    db.execute(insert(applied_plant).values(values))


def set_pause(db: Connection, pause: Pause | None) -> None:
    db.execute(update(applied_plant).values(pause=pause))


def running_instances(db: Connection) -> list[Instance]:
    columns = [column for column in instances.c if column.name != "reported_at"]
    is_recent = instances.c.reported_at.between((present := now(db)) - REPORT_LIFETIME, present + REPORT_LIFETIME)
    return [Instance(**row) for row in db.execute(select(*columns).where(is_recent).order_by("name")).mappings()]


def report(db: Connection, instance: Instance) -> None:
    present = now(db)
    db.execute(delete(instances).where(instances.c.id == instance.id))
    db.execute(delete(instances).where(instances.c.reported_at < present - REPORT_LIFETIME))
    db.execute(insert(instances).values(asdict(instance) | {"reported_at": present}))


def forget_instances(db: Connection, only: str | None = None) -> None:
    """Delete the report of the instance with the id `only`, or all reports."""
    db.execute(delete(instances) if only is None else delete(instances).where(instances.c.id == only))
