"""Sign-ins: the secret in a browser's cookie, stored hashed."""

from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from softassay.audit import queries as audit
from softassay.auth.roles import Caller, Role
from softassay.auth.tokens.queries import digest, new_secret
from softassay.common import times
from softassay.store.tables import logins, users

# Long enough for a shift with its handover. A viewer can change nothing, and may be a wall screen.
SHIFT, WALL_SCREEN = 14 * times.HOUR, 365 * 24 * times.HOUR


def begin(db: Connection, user: Row[Any]) -> tuple[str, int]:
    """The cookie's secret, and how long it lasts."""
    secret, now, life = new_secret(), times.now(), _life(user.role)
    db.execute(delete(logins).where(logins.c.created_at < now - WALL_SCREEN))
    db.execute(insert(logins).values(sha256=digest(secret), user_id=user.id, created_at=now))
    audit.record(db, user.name, "signed in", user.name)
    return secret, life


def end(db: Connection, secret: str) -> None:
    db.execute(delete(logins).where(logins.c.sha256 == digest(secret)))


def _life(role: str) -> int:
    return WALL_SCREEN if role == Role.VIEWER else SHIFT


def callers(db: Connection) -> dict[str, Caller]:
    """By digest."""
    lasting = (users.c.role == Role.VIEWER) | (logins.c.created_at > times.now() - SHIFT)
    rows = db.execute(select(logins, users.c.name, users.c.role).join(users).where(lasting))
    return {row.sha256: Caller(row.name, Role(row.role), row.user_id, row.created_at + _life(row.role)) for row in rows}
