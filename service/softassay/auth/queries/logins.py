"""Beginning and ending sign-ins."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from softassay.audit import queries as audit
from softassay.auth.queries.users import StoredUser
from softassay.auth.roles import Caller, Role
from softassay.auth.secrets import digest, new_secret
from softassay.common import times
from softassay.store.tables import logins, users

# A sign-in lasts for a shift and its handover. A viewer's lasts longer: it changes nothing, and may be a wall screen.
LIFETIME, VIEWER_LIFETIME = 14 * times.HOUR, 365 * 24 * times.HOUR


@dataclass(frozen=True)
class Login:
    user: StoredUser
    secret: str
    """The value of the browser's cookie."""
    lifetime: int


def _lifetime(role: str) -> int:
    return VIEWER_LIFETIME if role == Role.VIEWER else LIFETIME


def begin(db: Connection, user: StoredUser) -> Login:
    secret, now = new_secret(), times.now()
    db.execute(delete(logins).where(logins.c.created_at < now - VIEWER_LIFETIME))
    db.execute(insert(logins).values(sha256=digest(secret), user_id=user.id, created_at=now))
    audit.record(db, user.name, "signed in", user.name)
    return Login(user, secret, _lifetime(user.role))


def end(db: Connection, secret: str) -> None:
    own = logins.c.sha256 == digest(secret)
    if name := db.scalar(select(users.c.name).join(logins).where(own)):
        db.execute(delete(logins).where(own))
        audit.record(db, name, "signed out", name)


def callers(db: Connection) -> dict[str, Caller]:
    """Return the caller behind each sign-in, by the hash of its secret."""
    current = (users.c.role == Role.VIEWER) | (logins.c.created_at > times.now() - LIFETIME)
    rows = db.execute(select(logins, users.c.name, users.c.role).join(users).where(current))
    return {
        row.sha256: Caller(row.name, Role(row.role), row.user_id, row.created_at + _lifetime(row.role)) for row in rows
    }
