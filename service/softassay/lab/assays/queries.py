"""Lab results: entering them, and correcting one without losing the original."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, select, update

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.common.units import concentration
from softassay.config.plant import Plant
from softassay.lab.batch_lookup import Place
from softassay.lab.bulk_entry import Entry, Intake, Outcome
from softassay.preparation.replicates import Replicate, combine
from softassay.store import events, tables
from softassay.store.tables import assays

STANDING = ("valid", "undecided")
# The assays that a model may learn from or be judged by.
EXACT = (assays.c.status == "valid") & assays.c.bound.is_(None)


@dataclass(frozen=True)
class Result:
    place: Place
    analyte: str
    replicates: Sequence[Replicate]


def listed(
    db: Connection, *where: ColumnElement[bool], limit: int | None = None, offset: int = 0, last_entered: bool = False
) -> Sequence[Row[Any]]:
    """Assays with their batch's name, start and whether it is dated, in the order of sampling unless `last_entered`."""
    batch = tables.batches.c
    query = select(assays, batch.name.label("batch"), batch.started_at, batch.dated, batch.vessel_id)
    order = [assays.c.id.desc()] if last_entered else [assays.c.sampled_at.asc(), assays.c.id.asc()]
    return db.execute(query.join(tables.batches).where(*where).order_by(*order).limit(limit).offset(offset)).all()


def find(db: Connection, assay_id: int) -> Row[Any]:
    if found := listed(db, assays.c.id == assay_id):
        return found[0]
    raise NotFound(f"there is no assay {assay_id}")


class AssayIntake(Intake):
    def __init__(
        self, db: Connection, plant: Plant, who: str, reason: str | None = None, upload_id: int | None = None
    ) -> None:
        super().__init__(db, plant, who, "assay", assays.c.sampled_at)
        self._reason, self._upload_id, self._analyte = reason, upload_id, cache(plant.analyte)
        self._replaced: list[dict[str, int]] = []

    def enter(self, result: Result) -> tuple[StoredBatch, Entry, Outcome]:
        """The same result again changes nothing; another value for its sample is a correction."""
        new = self._measured(result)
        batch, new["sampled_at"] = self.placer.place(result.place)
        known = [row for row in self.timeline(batch).at(new["sampled_at"]) if row["analyte"] == new["analyte"]]
        earlier = [row for row in known if _repeats(new, row)]
        current = next((row for row in known if row["status"] in STANDING), None)
        # An old file uploaded again does not undo what was corrected or voided since.
        if earlier and (current in earlier or not self._reason):
            return batch, current or earlier[-1], "unchanged"
        subject = _subject(new["analyte"], batch.name, batch.age_h(new["sampled_at"]))
        values = _values(new) | ({"upload": self._upload_id} if self._upload_id else {})
        if not current:
            self.add(batch, new, "assay entered", subject, new=values)
            return batch, new, "added"
        if not self._reason and current["status"] == "valid":
            raise Conflict(
                f"{subject} is already {current['value']:g} {new['unit']}; "
                f"give a reason to correct it to {new['value']:g}"
            )
        if "id" not in current:
            self.store()
        new |= {"replaces_id": current["id"], "reason": self._reason}
        self.add(batch, new, "assay corrected", subject, old=_values(current), new=values, reason=self._reason)
        current["status"] = "replaced"
        self._replaced.append({"key": current["id"]})
        return batch, new, "corrected"

    def _measured(self, result: Result) -> Entry:
        config = self.plant.analytes[analyte := self._analyte(result.analyte)]
        replicates = [
            replace(each, value=concentration(each.value, each.unit or config.unit, config.unit, config.molar_mass))
            for each in result.replicates
        ]
        if not math.isfinite((combined := combine(replicates)).value):
            raise UserError(f"{combined.value} is not a number that an assay can have")
        return {
            "analyte": analyte,
            "value": combined.value,
            "unit": config.unit,
            "bound": combined.bound,
            "status": "valid" if combined.decided else "undecided",
            "replicates": [[each.value, each.flag] for each in replicates],
            "upload_id": self._upload_id,
            "replaces_id": None,
            "reason": None,
        }

    def store(self) -> None:
        if replaced := self._replaced:
            retire = update(assays).where(assays.c.id == bindparam("key")).values(status="replaced", held=False)
            self.db.execute(retire, replaced)
            self._replaced = []
        super().store()


def _repeats(new: Entry, known: Entry) -> bool:
    """Entering the mean of undecided replicates is a decision, and so no repetition."""
    same = math.isclose(known["value"], new["value"], rel_tol=1e-9) and known["bound"] == new["bound"]
    return same and (known["status"] != "undecided" or new["status"] == "undecided")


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
