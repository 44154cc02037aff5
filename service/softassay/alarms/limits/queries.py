"""Setting, listing and removing alarm limits."""

from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, delete, insert, select

from softassay.audit import queries as audit
from softassay.common.errors import NotFound, UserError
from softassay.config.plant import Plant
from softassay.store.tables import limits

EVERY_VESSEL = ""


@dataclass(frozen=True)
class Limit:
    """The limits of one analyte on one vessel, or on EVERY_VESSEL. `widest` limits the width of the interval."""

    vessel: str
    analyte: str
    unit: str
    low: float | None
    high: float | None
    widest: float | None
    dead_band: float
    delay_s: float
    from_h: float


Limits = dict[tuple[str, str], Limit]
"""By vessel and analyte."""


def list_limits(db: Connection) -> Limits:
    rows = db.execute(select(limits).order_by(limits.c.analyte, limits.c.vessel))
    return {(row.vessel, row.analyte): Limit(**row._asdict()) for row in rows}


def _for_audit(limit: Limit | None) -> dict[str, object] | None:
    return None if limit is None else {k: v for k, v in asdict(limit).items() if k not in ("vessel", "analyte")}


def _delete(db: Connection, vessel: str, analyte: str) -> tuple[Limit | None, str]:
    """Delete a limit. Return it, if there was one, and its name for the audit trail."""
    old = list_limits(db).get((vessel, analyte))
    db.execute(delete(limits).where(limits.c.vessel == vessel, limits.c.analyte == analyte))
    return old, f"{analyte} on {vessel or 'every vessel'}"


def put(db: Connection, plant: Plant, limit: Limit, who: str, reason: str | None) -> Limit:
    if limit.vessel:
        plant.vessel(limit.vessel)
    analyte = plant.analyte(limit.analyte)
    limit = replace(limit, analyte=analyte, unit=plant.analytes[analyte].unit)
    if limit.low is not None and limit.high is not None and limit.low + limit.dead_band >= limit.high:
        raise UserError("the high limit must be above the low one by more than the dead band")
    old, subject = _delete(db, limit.vessel, analyte)
    db.execute(insert(limits).values(asdict(limit)))
    if old != limit:
        audit.record(db, who, "limits set", subject, _for_audit(old), _for_audit(limit), reason)
    return limit


def remove(db: Connection, vessel: str, analyte: str, who: str, reason: str | None) -> None:
    old, subject = _delete(db, vessel, analyte)
    if old is None:
        raise NotFound(f"there are no limits for {subject}")
    audit.record(db, who, "limits removed", subject, _for_audit(old), reason=reason)
