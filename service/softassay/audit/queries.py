"""Writing and searching the audit trail. The database refuses to change or delete a row of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, insert, or_, select

from softassay.common import times
from softassay.store.tables import audit

Values = Mapping[str, object] | None
ANALYTE_RENAMED = "analyte renamed"


class Change(NamedTuple):
    """What a person did to something, with its values before and after."""

    action: str
    subject: str
    old: Values = None
    new: Values = None
    reason: str | None = None


@dataclass(frozen=True)
class AuditEntry:
    id: int
    time: int
    who: str
    action: str
    subject: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    reason: str | None


def record(
    db: Connection,
    who: str,
    action: str,
    subject: str,
    old: Values = None,
    new: Values = None,
    reason: str | None = None,
) -> None:
    """Add an entry, in the transaction that makes the change."""
    record_many(db, who, [Change(action, subject, old, new, reason)])


def record_many(db: Connection, who: str, changes: Sequence[Change]) -> None:
    shared = {"time": times.now(), "who": who}
    db.execute(insert(audit), [shared | change._asdict() for change in changes])


def search_entries(db: Connection, search: str | None, before_id: int | None, limit: int) -> list[AuditEntry]:
    """Return the entries that hold each word of `search`, newest first."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    searched = audit.c.who, audit.c.action, audit.c.subject, audit.c.reason
    for word in (search or "").split():
        query = query.where(or_(*(column.icontains(word, autoescape=True) for column in searched)))
    if before_id:
        query = query.where(audit.c.id < before_id)
    return [AuditEntry(**row._asdict()) for row in db.execute(query)]


def entries_of_action(db: Connection, action: str, since: int) -> list[AuditEntry]:
    """Return the entries of one action from a time on, oldest first."""
    query = select(audit).where(audit.c.action == action, audit.c.time >= since).order_by(audit.c.id)
    return [AuditEntry(**row._asdict()) for row in db.execute(query)]
