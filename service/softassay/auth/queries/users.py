"""Adding, finding and changing users."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from softassay.audit import queries as audit
from softassay.auth import names
from softassay.auth.roles import Role
from softassay.common.errors import Conflict, NotFound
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


def _select(db: Connection, *where: ColumnElement[bool]) -> list[StoredUser]:
    rows = db.execute(select(users).where(*where).order_by(users.c.key))
    return [StoredUser(row.id, row.name, Role(row.role), row.password, row.disabled) for row in rows]


def list_users(db: Connection) -> list[StoredUser]:
    return _select(db)


def get(db: Connection, name: str) -> StoredUser | None:
    return next(iter(_select(db, users.c.key == names.key_of(name))), None)


def find(db: Connection, name: str) -> StoredUser:
    if user := get(db, name):
        return user
    raise NotFound(f"there is no user {name!r}")


def add(db: Connection, name: str, role: Role, who: str) -> StoredUser:
    name = names.user_name(name)
    if known := get(db, name):
        cure = "enable that user" if known.disabled else "make a password link for that user"
        raise Conflict(f"there is already a user {known.name!r}; {cure}, or choose another name")
    db.execute(insert(users).values(name=name, key=names.key_of(name), role=role, disabled=False))
    audit.record(db, who, "user added", name, new={"role": role})
    return find(db, name)


def administrators_with_password(db: Connection) -> list[StoredUser]:
    """Return the administrators who can sign in. One who has only been invited may never do so."""
    return [user for user in list_users(db) if user.is_active_administrator and user.password_hash]


def _keep_an_administrator(db: Connection, user: StoredUser) -> None:
    """Refuse to take the rights of the last administrator who can get in.

    The database has one writer at a time, so two requests cannot each count on the other's administrator.
    """
    # The demo's administrator has no password, and is signed in by a link.
    can_get_in = user.password_hash or db.scalar(select(logins.c.user_id).where(logins.c.user_id == user.id).limit(1))
    others = [each for each in administrators_with_password(db) if each.id != user.id]
    if user.is_active_administrator and can_get_in and not others:
        raise Conflict(
            f"{user.name} is the only administrator who can sign in; appoint another, who must first set a password"
        )


def change(
    db: Connection, user: StoredUser, who: str, role: Role | None, disabled: bool | None, reason: str | None = None
) -> StoredUser:
    """Set a user's role or disable them. No user is ever deleted, so a name in the audit trail means one person."""
    given = {"role": role, "disabled": disabled}
    if new := {key: value for key, value in given.items() if value not in (None, getattr(user, key))}:
        _keep_an_administrator(db, user)
        db.execute(update(users).where(users.c.id == user.id).values(new))
        if disabled:
            _end_sign_ins_and_links(db, user)
        audit.record(db, who, "user changed", user.name, {key: getattr(user, key) for key in new}, new, reason)
    return find(db, user.name)


def set_password(db: Connection, user: StoredUser, password_hash: str) -> None:
    """Store a new password, which ends the user's sign-ins and links."""
    db.execute(update(users).where(users.c.id == user.id).values(password=password_hash))
    _end_sign_ins_and_links(db, user)
    audit.record(db, user.name, "password set", user.name)


def _end_sign_ins_and_links(db: Connection, user: StoredUser) -> None:
    for table in (logins, links):
        db.execute(delete(table).where(table.c.user_id == user.id))
