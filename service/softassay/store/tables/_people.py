"""Users, their credentials, and the audit trail."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Table, Text

from softassay.store.audit_text import search_text
from softassay.store.tables._columns import id_column, link, metadata, required

tokens = Table(
    "tokens",
    metadata,
    id_column(),
    required("name", Text, unique=True),
    required("role", Text),
    required("sha256", Text, unique=True),
    required("created_at", BigInteger),
)

users = Table(
    "users",
    metadata,
    id_column(),
    required("name", Text),
    required("key", Text, unique=True, comment="the name without regard to case"),
    required("role", Text),
    Column("password", Text, comment="an Argon2id hash"),
    required("disabled", Boolean),
)

logins = Table(
    "logins",
    metadata,
    Column("sha256", Text, primary_key=True),
    link("user_id", "users"),
    required("created_at", BigInteger),
)

# One-time links that set a password or sign a person in.
links = Table(
    "links",
    metadata,
    Column("sha256", Text, primary_key=True),
    required("purpose", Text),
    link("user_id", "users", nullable=True),
    required("expires_at", BigInteger),
)

audit = Table(
    "audit",
    metadata,
    id_column(),
    required("time", BigInteger),
    required("who", Text),
    required("action", Text),
    required("subject", Text),
    Column("old", JSON),
    Column("new", JSON),
    Column("reason", Text),
    # These are no foreign keys, because an entry outlives a batch that is merged away.
    Column("batch_id", Text, index=True),
    Column("other_batch_id", Text, index=True),
    Column("sample_id", BigInteger, index=True),
    Column("assay_id", BigInteger, index=True),
    Column("search_text", Text, default=search_text, comment="all its words, in folded form"),
    comment="triggers refuse to update or delete a row",
)

# The triggers that the revisions create, each with its table. An upgrade that loses one is rolled back.
TRIGGERS = {
    "sqlite": [("audit", "audit_no_update"), ("audit", "audit_no_delete")],
    "postgresql": [("audit", "audit_append_only")],
}
