"""Storing alarm limits, and those that were removed."""

from dataclasses import asdict

from sqlalchemy import Connection, delete, insert, select

from softassay.alarms.limits.limit import Limit, Limits
from softassay.store.tables import limits, removed_limits


def list_limits(db: Connection) -> Limits:
    rows = db.execute(select(limits).order_by(limits.c.analyte, limits.c.vessel))
    return {(row.vessel, row.analyte): Limit(**row._asdict()) for row in rows}


def list_removed(db: Connection) -> Limits:
    """Return the limits that were removed and have not been set again, the last removed first."""
    found: Limits = {}
    for row in db.execute(select(removed_limits).order_by(removed_limits.c.id.desc())):
        found.setdefault((row.vessel, row.analyte), Limit(row.vessel, row.analyte, **row.settings))
    return found


def _delete(db: Connection, limit: Limit) -> None:
    for table in (limits, removed_limits):
        db.execute(delete(table).where(table.c.vessel == limit.vessel, table.c.analyte == limit.analyte))


def save(db: Connection, limit: Limit) -> None:
    _delete(db, limit)
    db.execute(insert(limits).values(asdict(limit)))


def remove(db: Connection, limit: Limit) -> None:
    _delete(db, limit)
    settings = asdict(limit)
    names = {key: settings.pop(key) for key in ("vessel", "analyte")}
    db.execute(insert(removed_limits).values(settings=settings, **names))
