"""API tokens. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from softassay import times
from softassay.errors import Conflict, NotFound
from softassay.roles import Role
from softassay.store.tables import tokens


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role


def digest(token: str) -> str:
    # A token is 256 random bits, so a fast hash protects it as well as a slow one.
    return hashlib.sha256(token.encode()).hexdigest()


def create(db: Connection, name: str, role: Role) -> str:
    if db.scalar(select(tokens.c.id).where(tokens.c.name == name)):
        raise Conflict(f"there is already a token named {name!r}; revoke it or choose another name")
    token = f"sa_{secrets.token_urlsafe(32)}"
    db.execute(insert(tokens).values(name=name, role=role, sha256=digest(token), created_at=times.now()))
    return token


def revoke(db: Connection, name: str) -> None:
    if not db.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
        raise NotFound(f"there is no token named {name!r}")


def callers(db: Connection) -> dict[str, Caller]:
    """By digest."""
    return {row.sha256: Caller(row.name, Role(row.role)) for row in db.execute(select(tokens).order_by(tokens.c.name))}
