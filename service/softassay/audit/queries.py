"""The audit trail: who changed what, when and why. The database refuses to change or delete a row of it."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, insert, or_, select

from softassay.common import times
from softassay.store.tables import audit

Values = Mapping[str, object] | None


def entry(
    who: str, action: str, subject: str, old: Values = None, new: Values = None, reason: str | None = None
) -> dict[str, Any]:
    return {
        "time": times.now(),
        "who": who,
        "action": action,
        "subject": subject,
        "old": old,
        "new": new,
        "reason": reason,
    }


def record(
    db: Connection,
    who: str,
    action: str,
    subject: str,
    old: Values = None,
    new: Values = None,
    reason: str | None = None,
) -> None:
    """In the transaction that makes the change."""
    db.execute(insert(audit), entry(who, action, subject, old, new, reason))


def listed(db: Connection, search: str | None, before: int | None, limit: int) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    for word in (search or "").split():
        columns = audit.c.who, audit.c.action, audit.c.subject, audit.c.reason
        query = query.where(or_(*(column.icontains(word, autoescape=True) for column in columns)))
    return db.execute(query.where(audit.c.id < before) if before else query).all()


def revision(db: Connection) -> int:
    """Rises whenever a person changes anything."""
    return db.scalar(select(func.max(audit.c.id))) or 0
