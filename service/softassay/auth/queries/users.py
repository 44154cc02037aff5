"""Adding, finding and changing users."""

import re
import unicodedata
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from softassay.audit import queries as audit
from softassay.auth.roles import Role
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.store.tables import links, logins, users


@dataclass(frozen=True)
class StoredUser:
    id: int
    name: str
    role: Role
    password_hash: str | None
    disabled: bool

    @property
    def is_active_administrator(self) -> bool:
        return self.role is Role.ADMINISTRATOR and not self.disabled


def normalised_name(name: str) -> str:
    """Return the form in which names are compared, so that letter case does not matter."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _select(db: Connection, *where: ColumnElement[bool]) -> list[StoredUser]:
    rows = db.execute(select(users).where(*where).order_by(users.c.key))
    return [StoredUser(row.id, row.name, Role(row.role), row.password, row.disabled) for row in rows]


def list_users(db: Connection) -> list[StoredUser]:
    return _select(db)


def get(db: Connection, name: str) -> StoredUser | None:
    return next(iter(_select(db, users.c.key == normalised_name(name))), None)


def find(db: Connection, name: str) -> StoredUser:
    if user := get(db, name):
        return user
    raise NotFound(f"there is no user {name!r}")


def add(db: Connection, name: str, role: Role, who: str) -> StoredUser:
    # A name has no brackets, so that nobody passes for a token or the command line in the audit trail.
    if not re.fullmatch(r"\w[\w .@'-]{0,99}", name := name.strip()):
        raise UserError(f"{name!r} cannot name a user; use up to 100 letters, digits, spaces and . @ ' -")
    if get(db, name):
        raise Conflict(f"there is already a user {name!r}")
    db.execute(insert(users).values(name=name, key=normalised_name(name), role=role, disabled=False))
    audit.record(db, who, "user added", name, new={"role": role})
    return find(db, name)


def change(db: Connection, user: StoredUser, who: str, role: Role | None, disabled: bool | None) -> StoredUser:
    """Set a user's role or disable them. No user is ever deleted, so a name in the audit trail means one person."""
    given = {"role": role, "disabled": disabled}
    if new := {key: value for key, value in given.items() if value not in (None, getattr(user, key))}:
        others = [each for each in list_users(db) if each.is_active_administrator and each.id != user.id]
        if user.is_active_administrator and not others:
            raise Conflict(f"{user.name} is the only administrator; appoint another first")
        db.execute(update(users).where(users.c.id == user.id).values(new))
        if disabled:
            _end_sign_ins_and_links(db, user)
        audit.record(db, who, "user changed", user.name, {key: getattr(user, key) for key in new}, new)
    return find(db, user.name)


def set_password(db: Connection, user: StoredUser, password_hash: str) -> None:
    """Store a new password, which ends the user's sign-ins and links."""
    db.execute(update(users).where(users.c.id == user.id).values(password=password_hash))
    _end_sign_ins_and_links(db, user)
    audit.record(db, user.name, "password set", user.name)


def _end_sign_ins_and_links(db: Connection, user: StoredUser) -> None:
    for table in (logins, links):
        db.execute(delete(table).where(table.c.user_id == user.id))
