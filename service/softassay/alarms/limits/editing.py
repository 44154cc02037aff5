"""Setting, removing and restoring alarm limits, each with its entry in the audit trail."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from softassay.alarms.limits import queries
from softassay.alarms.limits.limit import BOUNDS, EVERY_VESSEL, Limit, Limits, in_force, subject_of
from softassay.audit import queries as audit
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.config.plant import Plant

BOUND_NAMES = {"low": "low limit", "high": "high limit", "widest": "widest interval"}


def change(
    db: Connection, plant: Plant, vessel: str, analyte: str, changes: Mapping[str, Any], who: str, reason: str | None
) -> Limit:
    """Change the given fields of a row, which is made if there is none. The other fields stay as they are."""
    analyte, stored = plant.analyte_or_rate(analyte), _stored(db, plant)
    old = stored.get((vessel, analyte))
    new = replace(old or Limit(vessel, analyte, plant.estimated[analyte].unit), **changes)
    # Of a number and its switch, the one that is given now outranks the one that was stored.
    if both := [name for name in changes.get("off", ()) if changes.get(name) is not None]:
        raise UserError(f"the {BOUND_NAMES[both[0]]} is both given and switched off; leave out one of the two")
    off = [name for name in BOUNDS if name in new.off and changes.get(name) is None]
    cleared: dict[str, Any] = {str(name): None for name in off}
    new = replace(new, off=off, **cleared)
    if new != old:
        _save(db, plant, stored, new)
        action = "limits changed" if old else "limits set"
        audit.record(db, who, action, new.subject, _for_audit(old) if old else None, _for_audit(new), reason)
    return new


def remove(db: Connection, plant: Plant, vessel: str, analyte: str, who: str, reason: str | None) -> None:
    stored = _stored(db, plant)
    # Limits can be removed after their analyte has left plant.toml.
    old = stored.get((vessel, analyte)) or stored.get((vessel, plant.analyte_or_rate(analyte)))
    if old is None:
        raise NotFound(f"there are no limits for {subject_of(vessel, analyte)}")
    queries.remove(db, old)
    audit.record(db, who, "limits removed", old.subject, _for_audit(old), reason=reason)


def restore(db: Connection, plant: Plant, vessel: str, analyte: str, who: str, reason: str | None) -> Limit:
    """Put back the limits that were removed last from this vessel and analyte."""
    key, stored = (vessel, plant.analyte_or_rate(analyte)), _stored(db, plant)
    if key in stored:
        raise Conflict(f"{subject_of(*key)} has limits already; change those")
    if (removed := queries.list_removed(db).get(key)) is None:
        raise NotFound(f"no limits of {subject_of(*key)} have been removed")
    new = removed.in_present_unit(plant)
    _save(db, plant, stored, new)
    audit.record(db, who, "limits restored", new.subject, None, _for_audit(new), reason)
    return new


def _stored(db: Connection, plant: Plant) -> Limits:
    return {key: limit.in_present_unit(plant) for key, limit in queries.list_limits(db).items()}


def _save(db: Connection, plant: Plant, stored: Limits, new: Limit) -> None:
    if new.vessel:
        plant.vessel(new.vessel)
    elif new.off:
        raise UserError("a limit can be switched off only for one vessel; for every vessel, empty it")
    if new.unit != (unit := plant.estimated[new.analyte].unit):
        raise UserError(f"these limits are in {new.unit}, which cannot be converted to {unit}; set new ones")
    if not new.off and all(new.bound(name) is None for name in BOUNDS):
        raise UserError("give a low limit, a high limit or a widest interval; to have none, remove the limits")
    _check_order(stored | {(new.vessel, new.analyte): new}, new)
    queries.save(db, new)


def _check_order(limits: Limits, new: Limit) -> None:
    """Refuse a row that leaves any vessel without a normal range, also together with what that vessel inherits."""
    for vessel, analyte in limits:
        bounds = in_force(limits, vessel, analyte)
        low, high = bounds.get("low"), bounds.get("high")
        if not (low and high and new in (low.row, high.row)):
            continue
        if low.value + max(low.row.dead_band, high.row.dead_band) >= high.value:
            raise UserError(
                f"for {subject_of(vessel, analyte)}, the high limit ({high.value:g} {new.unit}) must be above "
                f"the low one ({low.value:g} {new.unit}) by more than the dead band"
            )


def _for_audit(limit: Limit) -> dict[str, str]:
    described = {}
    for name in BOUNDS:
        if name in limit.off:
            described[BOUND_NAMES[name]] = "switched off"
        elif (value := limit.bound(name)) is not None:
            described[BOUND_NAMES[name]] = f"{value:.12g} {limit.unit}"
        else:
            described[BOUND_NAMES[name]] = "none" if limit.vessel == EVERY_VESSEL else "as for every vessel"
    return described | {
        "dead band": f"{limit.dead_band:.12g} {limit.unit}",
        "delay": f"{limit.delay_s:g} s",
        "from age": f"{limit.from_h:g} h",
    }
