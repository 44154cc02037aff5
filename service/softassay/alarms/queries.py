"""Stored alarms, and what people do about them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, insert, select, union, update

from softassay.audit import queries as audit
from softassay.common import times
from softassay.common.errors import Conflict, NotFound
from softassay.store.tables import alarms

Kind = Literal["high", "low", "source", "quality", "sample"]
State = Literal["unacknowledged", "acknowledged", "returned", "shelved", "closed"]

ACTIONS: dict[Kind, str] = {
    "high": "Check the batch, and confirm with a sample.",
    "low": "Check the batch, and confirm with a sample.",
    "source": "Go by the control system until data is back. The Sources page says what is wrong.",
    "quality": "Check the probes, or go by the lab until the estimate is back.",
    "sample": "Take a sample; its result narrows the interval.",
}


class Key(NamedTuple):
    kind: Kind
    source: str
    vessel: str | None = None
    analyte: str | None = None


@dataclass(frozen=True)
class Alarm:
    id: str
    kind: Kind
    source: str
    vessel: str | None
    analyte: str | None
    message: str
    raised_at: int
    cleared_at: int | None = None
    acknowledged_at: int | None = None
    shelved_until: int | None = None
    answered_by: str | None = None

    @property
    def key(self) -> Key:
        return Key(self.kind, self.source, self.vessel, self.analyte)

    @property
    def course(self) -> dict[str, object]:
        """The fields that the monitor writes. The others are people's."""
        return {"message": self.message, "raised_at": self.raised_at, "cleared_at": self.cleared_at}

    def state(self, now: int) -> State:
        """An alarm whose cause is gone stays, as returned, until someone has seen it."""
        if now < (self.shelved_until or 0):
            return "shelved"
        if self.cleared_at is None:
            return "acknowledged" if self.acknowledged_at else "unacknowledged"
        return "closed" if self.acknowledged_at or self.cleared_at <= (self.shelved_until or 0) else "returned"


def listed(db: Connection, *where: ColumnElement[bool], limit: int | None = None, offset: int = 0) -> list[Alarm]:
    """Newest first."""
    query = select(alarms).where(*where).order_by(alarms.c.raised_at.desc(), alarms.c.id)
    return [Alarm(**row._asdict()) for row in db.execute(query.limit(limit).offset(offset))]


def standing(db: Connection) -> list[Alarm]:
    """Those that are not closed."""
    now, column = times.now(), alarms.c
    reasons = column.cleared_at.is_(None), column.answered_by.is_(None), column.shelved_until > 0
    maybe = union(*(select(column.id).where(reason) for reason in reasons))
    unseen = column.acknowledged_at.is_(None) | column.cleared_at.is_(None)
    return [alarm for alarm in listed(db, column.id.in_(maybe), unseen) if alarm.state(now) != "closed"]


def save(db: Connection, changed: Sequence[Alarm]) -> None:
    for alarm in changed:
        if not db.execute(update(alarms).where(alarms.c.id == alarm.id).values(alarm.course)).rowcount:
            db.execute(insert(alarms).values(asdict(alarm)))


def find(db: Connection, alarm_id: str) -> Alarm:
    if found := listed(db, alarms.c.id == alarm_id):
        return found[0]
    raise NotFound(f"there is no alarm {alarm_id!r}")


def _answer(db: Connection, alarm: Alarm, who: str, action: str, reason: str | None, **values: int | None) -> Alarm:
    db.execute(update(alarms).where(alarms.c.id == alarm.id).values(answered_by=who, **values))
    now, changed = times.now(), find(db, alarm.id)
    until = {"until": times.show(changed.shelved_until or 0)} if changed.state(now) == "shelved" else {}
    audit.record(
        db, who, action, alarm.message, {"state": alarm.state(now)}, {"state": changed.state(now)} | until, reason
    )
    return changed


def acknowledge(db: Connection, alarm: Alarm, who: str) -> Alarm:
    """Also takes it off the shelf."""
    if alarm.acknowledged_at:
        return alarm
    return _answer(db, alarm, who, "alarm acknowledged", None, acknowledged_at=times.now(), shelved_until=None)


def shelve(db: Connection, alarm: Alarm, hours: float, who: str, reason: str) -> Alarm:
    """Silence it and its recurrences. If its cause is there when the time is up, it asks again."""
    if alarm.state(now := times.now()) == "closed":
        raise Conflict("this alarm is already closed")
    until = now + round(hours * times.HOUR)
    return _answer(db, alarm, who, "alarm shelved", reason, acknowledged_at=None, shelved_until=until)
