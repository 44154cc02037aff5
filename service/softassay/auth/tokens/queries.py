"""API tokens. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from softassay.audit import queries as audit
from softassay.auth.roles import Caller, Role
from softassay.common import times
from softassay.common.errors import Conflict, NotFound
from softassay.store.tables import tokens


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    # A secret is 256 random bits, so a fast hash protects it as well as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


def create(db: Connection, name: str, role: Role, who: str) -> str:
    if db.scalar(select(tokens.c.id).where(tokens.c.name == name)):
        raise Conflict(f"there is already a token named {name!r}; revoke it or choose another name")
    token = f"sa_{new_secret()}"
    db.execute(insert(tokens).values(name=name, role=role, sha256=digest(token), created_at=times.now()))
    audit.record(db, who, "token created", name, new={"role": role})
    return token


def revoke(db: Connection, name: str, who: str) -> None:
    if not (role := db.scalar(delete(tokens).where(tokens.c.name == name).returning(tokens.c.role))):
        raise NotFound(f"there is no token named {name!r}")
    audit.record(db, who, "token revoked", name, old={"role": role})


def listed(db: Connection) -> Sequence[Row[Any]]:
    return db.execute(select(tokens).order_by(tokens.c.name)).all()


def callers(db: Connection) -> dict[str, Caller]:
    """By digest."""
    return {row.sha256: Caller(f"{row.name} (token)", Role(row.role)) for row in listed(db)}
