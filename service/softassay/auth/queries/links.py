"""One-time links, which make the first administrator, set a user's password, or sign the demo's user in."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from softassay.audit import queries as audit
from softassay.auth import names
from softassay.auth.queries import users
from softassay.auth.queries.users import StoredUser
from softassay.auth.roles import Role
from softassay.auth.secrets import digest, new_secret
from softassay.common import times
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.store import tables
from softassay.store.tables import links

LIFETIME = 72 * times.HOUR
Purpose = Literal["welcome", "password", "enter"]


@dataclass(frozen=True)
class StoredLink:
    sha256: str
    purpose: Purpose
    user_name: str | None
    """None for the link that makes the first administrator."""


def create(db: Connection, purpose: Purpose, user_id: int | None) -> str:
    """Return the part of a new link that follows the console's address. The user's earlier links stop working.

    The secret comes after "#". A browser does not send that part, so no proxy logs it.
    """
    secret = new_secret()
    if user_id is not None:
        db.execute(delete(links).where(links.c.user_id == user_id))
    row = {"sha256": digest(secret), "purpose": purpose, "user_id": user_id, "expires_at": times.now() + LIFETIME}
    db.execute(insert(links).values(row))
    return f"#/{purpose}/{secret}"


def invite(db: Connection, user: StoredUser, who: str) -> str:
    """Return a link with which the user sets their password. Until they do, the old one works."""
    if user.disabled:
        raise Conflict(f"{user.name} is disabled; enable the user first")
    audit.record(db, who, "password link made", user.name)
    return create(db, "password", user.id)


def welcome(db: Connection) -> str | None:
    """Return a link that makes the first administrator, unless one can sign in already."""
    return None if users.administrators_with_password(db) else create(db, "welcome", None)


def find(db: Connection, secret: str) -> StoredLink:
    query = select(links.c.sha256, links.c.purpose, tables.users.c.name).outerjoin(tables.users)
    row = db.execute(query.where(links.c.sha256 == digest(secret), links.c.expires_at > times.now())).first()
    if row is None or (row.purpose == "welcome" and users.administrators_with_password(db)):
        raise NotFound("this link has been used or is too old; sign in, or ask an administrator for a new one")
    return StoredLink(*row)


def follow(db: Connection, secret: str, name: str | None, password_hash: str | None) -> StoredUser:
    """Do what the link is for, and return the user whom it lets in."""
    link = find(db, secret)
    user = users.find(db, link.user_name) if link.user_name else None
    if user and link.purpose == "enter":
        return user
    if password_hash is None:
        raise UserError("choose a password")
    if user is None:
        name = names.user_name(name or "")
        user = users.add(db, name, Role.ADMINISTRATOR, who=name)
    users.set_password(db, user, password_hash)
    db.execute(delete(links).where(links.c.sha256 == link.sha256))
    return user
