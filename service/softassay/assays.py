"""Lab results: placing each in its batch, and correcting one without losing the original."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, bindparam, insert, select, update

from softassay import audit, batches, times
from softassay.batches import StoredBatch
from softassay.errors import Conflict, NotFound, UserError
from softassay.plant import Plant
from softassay.replicates import Replicate, combine
from softassay.store import events, tables
from softassay.store.tables import assays, vessels
from softassay.units import concentration

# The harvest sample is often drawn a little after the batch is marked as ended.
AFTER_HARVEST = times.HOUR
# An age with six digits, as spreadsheets keep it, still means the same sample.
SAME_SAMPLE = 2 * times.SECOND

STANDING = ("valid", "undecided")
# The assays that a model may learn from or be judged by.
EXACT = (assays.c.status == "valid") & assays.c.bound.is_(None)

Outcome = Literal["added", "unchanged", "corrected"]

# Built once, since an upload runs them for each result while it keeps other writers waiting.
_ALL = select(assays, tables.batches.c.name.label("batch"), *tables.batches.c["started_at", "dated", "vessel_id"]).join(
    tables.batches
)
_BY_SAMPLING = assays.c.sampled_at.asc(), assays.c.id.asc()
_BY_ID = _ALL.where(assays.c.id == bindparam("id"))
_OF_SAMPLE = _ALL.where(
    assays.c.batch_id == bindparam("batch"),
    assays.c.analyte == bindparam("analyte"),
    assays.c.sampled_at > bindparam("after"),
    assays.c.sampled_at < bindparam("before"),
).order_by(*_BY_SAMPLING)
_INSERT = insert(assays).returning(assays.c.id)


@dataclass(frozen=True)
class Place:
    """A batch with an age or a time, or a vessel with a time."""

    batch: str | None = None
    vessel: str | None = None
    time: int | None = None
    time_h: float | None = None

    def after_feed(self) -> "Place":
        time_h = None if self.time_h is None else self.time_h + times.AFTER_FEED / times.HOUR
        return Place(self.batch, self.vessel, self.time and self.time + times.AFTER_FEED, time_h)


@dataclass(frozen=True)
class Result:
    place: Place
    analyte: str
    replicates: Sequence[Replicate]


def listed(
    db: Connection, *where: ColumnElement[bool], limit: int | None = None, offset: int = 0, last_entered: bool = False
) -> Sequence[Row[Any]]:
    """Assays with their batch's name, start and whether it is dated, in the order of sampling unless `last_entered`."""
    order = [assays.c.id.desc()] if last_entered else _BY_SAMPLING
    return db.execute(_ALL.where(*where).order_by(*order).limit(limit).offset(offset)).all()


def find(db: Connection, assay_id: int) -> Row[Any]:
    if found := db.execute(_BY_ID, {"id": assay_id}).first():
        return found
    raise NotFound(f"there is no assay {assay_id}")


def place(db: Connection, plant: Plant, given: Place) -> tuple[StoredBatch, int]:
    """The batch that a sample was drawn from, and when. A timestamp outranks an age."""
    if given.batch is not None:
        batch = batches.find(db, given.batch)
    elif given.vessel is not None and given.time is not None:
        plant.vessel(given.vessel)
        begun = vessels.c.name == given.vessel, tables.batches.c.started_at <= given.time
        if not (found := batches.listed(db, *begun, limit=1)):
            raise UserError(f"no batch was running in {given.vessel} at {times.show(given.time, plant.timezone)}")
        batch = found[0]
    else:
        raise UserError("say where the sample is from: a batch with time or time_h, or a vessel with time")
    if given.vessel is not None and batch.vessel not in (None, given.vessel):
        raise UserError(f"batch {batch.name} is in {batch.vessel}, not in {given.vessel}")
    if batch.started_at is None:
        raise UserError(f"batch {batch.name} has not been inoculated; enter its start first")
    if given.time is not None and batch.dated:
        time = given.time
    elif given.time_h is not None:
        time = batch.started_at + round(max(-1e9, min(given.time_h, 1e9)) * times.HOUR)
    else:
        raise UserError("give the sample's age as time_h" + (", or its time" if batch.dated else ""))
    if not batch.started_at <= time <= min(batch.last + AFTER_HARVEST, batch.started_at + 100_000 * times.HOUR):
        lasted = "" if batch.ended_at is None else f", which lasted {batch.age_h(batch.ended_at):.2f} h"
        raise UserError(f"a sample at {batch.age_h(time):.2f} h is outside batch {batch.name}{lasted}")
    batches.refuse_future(plant, batch.vessel, time)
    return batch, time


def enter(
    db: Connection, plant: Plant, result: Result, who: str, reason: str | None = None, upload_id: int | None = None
) -> tuple[int, Outcome]:
    """Store one result. The same one again changes nothing; another value for its sample is a correction."""
    analyte = plant.analyte(result.analyte)
    unit = plant.analytes[analyte].unit
    molar_mass = plant.analytes[analyte].molar_mass
    replicates = [
        replace(each, value=concentration(each.value, each.unit or unit, unit, molar_mass))
        for each in result.replicates
    ]
    combined = combine(replicates)
    if not math.isfinite(value := combined.value):
        raise UserError(f"{value} is not a number that an assay can have")
    batch, time = place(db, plant, result.place)
    sample = {"batch": batch.id, "analyte": analyte, "after": time - SAME_SAMPLE, "before": time + SAME_SAMPLE}
    known = db.execute(_OF_SAMPLE, sample).all()
    earlier = [row for row in known if math.isclose(row.value, value, rel_tol=1e-9) and row.bound == combined.bound]
    earlier = [row for row in earlier if (row.status != "undecided" or not combined.decided)]
    current = next((row for row in known if row.status in STANDING), None)
    # An old file uploaded again does not undo what was corrected or voided since.
    if earlier and (current in earlier or not reason):
        return (current or earlier[-1]).id, "unchanged"
    if current:
        if not reason and current.status == "valid":
            raise Conflict(
                f"{analyte} at {batch.age_h(time):.2f} h of batch {batch.name} is already {current.value:g} {unit}; "
                f"give a reason to correct it to {value:g}"
            )
        db.execute(update(assays).where(assays.c.id == current.id).values(status="replaced", held=False))
    row = {
        "batch_id": batch.id,
        "analyte": analyte,
        "sampled_at": time,
        "value": value,
        "unit": unit,
        "status": "valid" if combined.decided else "undecided",
    }
    row |= {"bound": combined.bound, "replicates": [[each.value, each.flag] for each in replicates]}
    row |= {"entered_at": times.now(), "entered_by": who, "upload_id": upload_id}
    row |= {"replaces_id": current.id, "reason": reason} if current else {}
    assay_id: int = db.execute(_INSERT, row).scalar_one()
    if batch.vessel:
        events.record(db, batch.vessel_id, "assay", assay_id, who)
    subject = _subject(analyte, batch.name, batch.age_h(time))
    new = _values(row) | ({"upload": upload_id} if upload_id else {})
    if current:
        audit.record(db, who, "assay corrected", subject, _values(current._asdict()), new, reason)
        return assay_id, "corrected"
    audit.record(db, who, "assay entered", subject, new=new)
    return assay_id, "added"


def _subject(analyte: str, batch: str, age_h: float) -> str:
    return f"{analyte} at {age_h:.2f} h of batch {batch}"


def _values(row: Mapping[str, Any]) -> dict[str, object]:
    return {"value": f"{row['bound'] or ''}{row['value']:.12g} {row['unit']}", "status": row["status"]}


def _audit(db: Connection, assay: Row[Any], who: str, action: str, reason: str | None, **new: object) -> None:
    subject = _subject(assay.analyte, assay.batch, (assay.sampled_at - assay.started_at) / times.HOUR)
    audit.record(db, who, action, subject, _values(assay._asdict()), _values(assay._asdict()) | new, reason)


def _valid(db: Connection, assay_id: int) -> Row[Any]:
    if (assay := find(db, assay_id)).status not in STANDING:
        raise Conflict(f"assay {assay_id} is already {assay.status}")
    return assay


def void(db: Connection, assay_id: int, who: str, reason: str) -> None:
    assay = _valid(db, assay_id)
    db.execute(update(assays).where(assays.c.id == assay_id).values(status="void", held=False))
    events.record(db, assay.vessel_id, "void", assay_id, who)
    _audit(db, assay, who, "assay voided", reason, status="void")


def accept(db: Connection, assay_id: int, who: str) -> None:
    """Vouch for an assay, however implausible a sensor finds it."""
    if not (assay := _valid(db, assay_id)).accepted:
        db.execute(update(assays).where(assays.c.id == assay_id).values(accepted=True, held=False))
        events.record(db, assay.vessel_id, "accept", assay_id, who)
        _audit(db, assay, who, "assay accepted", None, status="accepted")


Latest = dict[str, tuple[dict[str, Any], ...]]
"""By batch id."""


class LatestAssays:
    """The last assay of each analyte in each running batch. It is read again only after a change."""

    def __init__(self) -> None:
        self._seen: object = None
        self._latest: Latest = {}

    def read(self, db: Connection) -> tuple[int, Latest]:
        """With the audit trail's revision."""
        revision = audit.revision(db)
        if (seen := (revision, db.scalars(select(assays.c.id).where(assays.c.held)).all())) != self._seen:
            other, running = assays.alias(), select(tables.batches.c.id).where(tables.batches.c.ended_at.is_(None))
            same = other.c.batch_id == assays.c.batch_id, other.c.analyte == assays.c.analyte, other.c.status == "valid"
            later = select(other.c.id).where(*same, other.c.sampled_at > assays.c.sampled_at).exists()
            latest: Latest = {}
            for row in listed(db, assays.c.batch_id.in_(running), assays.c.status == "valid", ~later):
                shown = {key: getattr(row, key) for key in ("analyte", "value", "unit", "bound", "held")}
                shown["time_h"] = (row.sampled_at - row.started_at) / times.HOUR
                latest[row.batch_id] = *latest.get(row.batch_id, ()), shown
            self._seen, self._latest = seen, latest
        return revision, self._latest
