"""Making, listing and revoking API tokens."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from softassay.audit import queries as audit
from softassay.auth import names
from softassay.auth.roles import Caller, Role
from softassay.auth.secrets import digest, new_secret
from softassay.common import times
from softassay.common.errors import Conflict, NotFound
from softassay.store.tables import tokens


@dataclass(frozen=True)
class StoredToken:
    name: str
    role: Role
    sha256: str
    created_at: int


def create(db: Connection, name: str, role: Role, who: str) -> str:
    """Store a new token and return its secret, which cannot be read back later."""
    name = names.token_name(name)
    if db.scalar(select(tokens.c.id).where(tokens.c.name == name)):
        raise Conflict(f"there is already a token named {name!r}; revoke it or choose another name")
    token = f"sa_{new_secret()}"
    db.execute(insert(tokens).values(name=name, role=role, sha256=digest(token), created_at=times.now()))
    audit.record(db, who, "token created", name, new={"role": role})
    return token


def revoke(db: Connection, name: str, who: str) -> None:
    # An earlier release stored a name as it was typed.
    if not db.scalar(select(tokens.c.id).where(tokens.c.name == name)):
        name = names.token_name(name)
    if not (role := db.scalar(delete(tokens).where(tokens.c.name == name).returning(tokens.c.role))):
        raise NotFound(f"there is no token named {name!r}")
    audit.record(db, who, "token revoked", name, old={"role": role})


def list_tokens(db: Connection) -> list[StoredToken]:
    rows = db.execute(select(tokens).order_by(tokens.c.name))
    return [StoredToken(row.name, Role(row.role), row.sha256, row.created_at) for row in rows]


def callers(db: Connection) -> dict[str, Caller]:
    """Return the caller that each token stands for, by the token's hash."""
    return {token.sha256: Caller(f"{token.name} (token)", token.role) for token in list_tokens(db)}
