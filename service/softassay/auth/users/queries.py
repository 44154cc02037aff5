"""Users. Each sets their own password through a one-time link, so nobody else ever knows it."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, Row, delete, insert, select, update

from softassay.audit import queries as audit
from softassay.auth.roles import Role
from softassay.auth.tokens.queries import digest, new_secret
from softassay.common import times
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.store.tables import links, logins, users

SHORTEST_PASSWORD = 10
LINK_LIFE = 72 * times.HOUR

Purpose = Literal["welcome", "password", "enter"]
"""A link makes the first administrator, sets a user's password, or signs the demo's user in."""

_hasher = PasswordHasher()


def hashed(password: str) -> str:
    """Slow on purpose: call it outside a transaction."""
    if len(password) < SHORTEST_PASSWORD:
        raise UserError(f"a password needs at least {SHORTEST_PASSWORD} characters; a few words are easy to remember")
    return _hasher.hash(unicodedata.normalize("NFKC", password))


@cache
def _decoy() -> str:
    return hashed(new_secret())


def verifies(user: Row[Any] | None, password: str) -> bool:
    """Takes as long for an unknown name as for a known one."""
    stored = user.password if user and not user.disabled else None
    with suppress(VerificationError):
        return _hasher.verify(stored or _decoy(), unicodedata.normalize("NFKC", password))
    return False


def key_of(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def listed(db: Connection) -> Sequence[Row[Any]]:
    return db.execute(select(users).order_by(users.c.key)).all()


def named(db: Connection, name: str) -> Row[Any] | None:
    return db.execute(select(users).where(users.c.key == key_of(name))).first()


def find(db: Connection, name: str) -> Row[Any]:
    if user := named(db, name):
        return user
    raise NotFound(f"there is no user {name!r}")


def add(db: Connection, name: str, role: Role, who: str) -> Row[Any]:
    # No brackets, so that nobody passes for a token or the command line in the audit trail.
    if not re.fullmatch(r"\w[\w .@'-]{0,99}", name := name.strip()):
        raise UserError(f"{name!r} cannot name a user; use up to 100 letters, digits, spaces and . @ ' -")
    if named(db, name):
        raise Conflict(f"there is already a user {name!r}")
    db.execute(insert(users).values(name=name, key=key_of(name), role=role, disabled=False))
    audit.record(db, who, "user added", name, new={"role": role})
    return find(db, name)


def change(db: Connection, user: Row[Any], who: str, role: Role | None, disabled: bool | None) -> Row[Any]:
    """A user is disabled and never deleted, so that a name in the audit trail means one person."""
    given = {"role": role, "disabled": disabled}
    if new := {key: value for key, value in given.items() if value not in (None, getattr(user, key))}:
        others = [each for each in _administrators(db) if each != user.id]
        if user.role == Role.ADMINISTRATOR and not user.disabled and not others:
            raise Conflict(f"{user.name} is the only administrator; appoint another first")
        db.execute(update(users).where(users.c.id == user.id).values(new))
        if disabled:
            _lock_out(db, user.id)
        audit.record(db, who, "user changed", user.name, {key: getattr(user, key) for key in new}, new)
    return find(db, user.name)


def _administrators(db: Connection) -> Sequence[int]:
    return db.scalars(select(users.c.id).where(users.c.role == Role.ADMINISTRATOR, ~users.c.disabled)).all()


def _lock_out(db: Connection, user_id: int) -> None:
    for table in (logins, links):
        db.execute(delete(table).where(table.c.user_id == user_id))


def set_password(db: Connection, user: Row[Any], password_hash: str) -> None:
    """Ends the user's sign-ins and links."""
    db.execute(update(users).where(users.c.id == user.id).values(password=password_hash))
    _lock_out(db, user.id)
    audit.record(db, user.name, "password set", user.name)


def new_link(db: Connection, purpose: Purpose, user_id: int | None) -> str:
    """What follows the console's address. A browser sends nothing after "#", so no proxy logs the secret."""
    secret = new_secret()
    if user_id is not None:
        db.execute(delete(links).where(links.c.user_id == user_id))
    row = {"sha256": digest(secret), "purpose": purpose, "user_id": user_id, "expires_at": times.now() + LINK_LIFE}
    db.execute(insert(links).values(row))
    return f"#/{purpose}/{secret}"


def invite(db: Connection, user: Row[Any], who: str) -> str:
    if user.disabled:
        raise Conflict(f"{user.name} is disabled; enable the user first")
    audit.record(db, who, "password link made", user.name)
    return new_link(db, "password", user.id)


def _someone_is_in_charge(db: Connection) -> bool:
    return any(each.role == Role.ADMINISTRATOR and each.password and not each.disabled for each in listed(db))


def welcome(db: Connection) -> str | None:
    """The link that makes the first administrator, while none can sign in."""
    return None if _someone_is_in_charge(db) else new_link(db, "welcome", None)


def find_link(db: Connection, secret: str) -> Row[Any]:
    query = select(links, users.c.name).outerjoin(users)
    link = db.execute(query.where(links.c.sha256 == digest(secret), links.c.expires_at > times.now())).first()
    if link is None or (link.purpose == "welcome" and _someone_is_in_charge(db)):
        raise NotFound("this link has been used or is too old; sign in, or ask an administrator for a new one")
    return link


def follow_link(db: Connection, secret: str, name: str | None, password_hash: str | None) -> Row[Any]:
    """The user whom the link lets in."""
    link = find_link(db, secret)
    if link.purpose == "enter":
        return find(db, link.name)
    if password_hash is None:
        raise UserError("choose a password")
    user = find(db, link.name) if link.name else add(db, name or "", Role.ADMINISTRATOR, name or "")
    set_password(db, user, password_hash)
    db.execute(delete(links).where(links.c.sha256 == link.sha256))
    return user
