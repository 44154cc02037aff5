"""Storing alarms, and what people do about them."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, insert, or_, select, union, update

from softassay.alarms.alarm import Alarm
from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict, NotFound
from softassay.store.paging import ALL_ROWS, sliced
from softassay.store.tables import alarms, batches


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[Alarm]:
    query = select(alarms, batches.c.name.label("batch")).outerjoin(batches, batches.c.id == alarms.c.batch_id)
    query = query.where(*where).order_by(alarms.c.raised_at.desc(), alarms.c.id)
    return [Alarm(**row._asdict()) for row in db.execute(sliced(query, rows))]


def list_alarms(db: Connection, rows: slice) -> list[Alarm]:
    """Return open and closed alarms, newest first."""
    return _select(db, rows=rows)


def of_batch(db: Connection, batch: StoredBatch, source: str | None) -> list[Alarm]:
    """Return a batch's open and closed alarms, with those that its whole `source` had meanwhile, newest first."""
    column = alarms.c
    of_source = column.vessel.is_(None) & (column.source == source)
    meanwhile = (column.raised_at <= batch.last) & or_(
        column.cleared_at.is_(None), column.cleared_at >= batch.opened_at
    )
    return _select(db, or_(column.batch_id == batch.id, of_source & meanwhile))


def open_alarms(db: Connection) -> list[Alarm]:
    """Return the alarms that are not closed, newest first."""
    now, column = times.now(), alarms.c
    # Each of these conditions has an index, so the query does not grow with the closed alarms.
    conditions = column.cleared_at.is_(None), column.answered_by.is_(None), column.shelved_until > 0
    candidates = union(*(select(column.id).where(condition) for condition in conditions))
    unfinished = column.acknowledged_at.is_(None) | column.cleared_at.is_(None)
    return [alarm for alarm in _select(db, column.id.in_(candidates), unfinished) if alarm.state(now) != "closed"]


def save(db: Connection, changed: Sequence[Alarm]) -> None:
    """Store what the monitor found. What people did about an alarm meanwhile is left as it is."""
    for alarm in changed:
        found = {"message": alarm.message, "raised_at": alarm.raised_at, "cleared_at": alarm.cleared_at}
        if not db.execute(update(alarms).where(alarms.c.id == alarm.id).values(found)).rowcount:
            db.execute(insert(alarms).values({column.name: getattr(alarm, column.name) for column in alarms.c}))


def find(db: Connection, alarm_id: str) -> Alarm:
    if found := _select(db, alarms.c.id == alarm_id):
        return found[0]
    raise NotFound(f"there is no alarm {alarm_id!r}")


def _answer(db: Connection, alarm: Alarm, who: str, action: str, reason: str | None, **values: object) -> Alarm:
    db.execute(update(alarms).where(alarms.c.id == alarm.id).values({"answered_by": who, **values}))
    now, changed = times.now(), find(db, alarm.id)
    new: dict[str, str] = {"state": changed.state(now)}
    if changed.state(now) == "shelved":
        new["until"] = times.show(changed.shelved_until or 0)
    audit.record(db, who, action, alarm.message, {"state": alarm.state(now)}, new, reason, batch_id=alarm.batch_id)
    return changed


def acknowledge(db: Connection, alarm: Alarm, who: str) -> Alarm:
    """Acknowledge an alarm, which also takes it off the shelf."""
    if alarm.acknowledged_at:
        return alarm
    return _answer(db, alarm, who, "alarm acknowledged", None, acknowledged_at=times.now(), shelved_until=None)


def shelve(db: Connection, alarm: Alarm, hours: float, who: str, reason: str) -> Alarm:
    """Silence an alarm and its recurrences. If its cause is there when the time is up, it is unacknowledged again."""
    if alarm.state(now := times.now()) == "closed":
        raise Conflict("this alarm is already closed")
    until = now + round(hours * times.HOUR)
    return _answer(db, alarm, who, "alarm shelved", reason, acknowledged_at=None, shelved_until=until)


def unshelve(db: Connection, alarm: Alarm, who: str, reason: str | None) -> Alarm:
    """Take an alarm off the shelf before its time. It then waits to be acknowledged."""
    if alarm.state(times.now()) != "shelved":
        return alarm
    return _answer(db, alarm, who, "alarm unshelved", reason, shelved_until=None, answered_by=None)
