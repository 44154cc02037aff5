"""Tie audit entries to their batch, sample and assay, and store the text in which they are searched."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

LINKS = {"batch_id": sa.Text, "other_batch_id": sa.Text, "sample_id": sa.BigInteger, "assay_id": sa.BigInteger}
ROWS_PER_UPDATE = 5000

audit = sa.table(
    "audit",
    *map(sa.column, ("id", "who", "action", "subject", "reason", "search_text", *LINKS)),
    sa.column("old", sa.JSON),
    sa.column("new", sa.JSON),
)


def upgrade() -> None:
    for name, kind in LINKS.items():
        op.add_column("audit", sa.Column(name, kind(), nullable=True))
        op.create_index(op.f(f"ix_audit_{name}"), "audit", [name])
    op.add_column("audit", sa.Column("search_text", sa.Text(), nullable=True, comment="all its words, in folded form"))

    # Only the new columns are filled while the trigger is off.
    db = op.get_bind()
    if db.dialect.name == "sqlite":
        trigger = db.scalar(sa.text("SELECT sql FROM sqlite_master WHERE name = 'audit_no_update'"))
        op.execute("DROP TRIGGER audit_no_update")
        _fill(db)
        op.execute(trigger)
    else:
        op.execute("ALTER TABLE audit DISABLE TRIGGER audit_append_only")
        _fill(db)
        op.execute("ALTER TABLE audit ENABLE TRIGGER audit_append_only")


def _fill(db: sa.Connection) -> None:
    """Until now a batch kept its name, and no two samples had the same one. So an entry's names say what it is of."""
    batch_ids = {row.name: row.id for row in db.execute(sa.text("SELECT name, id FROM batches"))}
    sample_ids = {f"sample {row.name}": row.id for row in db.execute(sa.text("SELECT name, id FROM samples"))}
    assay_ids, last_id = _assay_ids(db), 0
    following = sa.select(audit).order_by(audit.c.id).limit(ROWS_PER_UPDATE)
    while entries := db.execute(following.where(audit.c.id > last_id)).all():
        rows = [
            {
                "entry": entry.id,
                "batch_id": batch_ids.get(_batch_name(entry)),
                "sample_id": sample_ids.get(entry.subject) if entry.action.startswith("sample ") else None,
                "assay_id": assay_ids.get(entry.id),
                "search_text": _search_text(entry),
            }
            for entry in entries
        ]
        db.execute(audit.update().where(audit.c.id == sa.bindparam("entry")), rows)
        last_id = entries[-1].id


def _batch_name(entry: sa.Row[Any]) -> Any:
    kind = entry.action.split()[0]
    if kind == "sample":
        return entry.new["batch"]
    if kind in ("assay", "addition", "condition"):
        return entry.subject.partition(" of batch ")[2]
    return entry.subject.removeprefix("batch ") if kind in ("batch", "batches", "note") else None


def _assay_ids(db: sa.Connection) -> dict[int, int]:
    """Return the assay's id by the entry's. Each entry was written with one row of assays or events, in one order."""
    written_with = {
        ("assay entered", "assay corrected"): "SELECT id FROM assays ORDER BY id",
        ("assay voided",): "SELECT subject FROM events WHERE kind = 'void' ORDER BY id",
        ("assay accepted",): "SELECT subject FROM events WHERE kind = 'accept' ORDER BY id",
    }
    found: dict[int, int] = {}
    for actions, query in written_with.items():
        entries = db.scalars(sa.select(audit.c.id).where(audit.c.action.in_(actions)).order_by(audit.c.id)).all()
        assays = db.scalars(sa.text(query)).all()
        if len(entries) == len(assays):
            found.update(zip(entries, map(int, assays), strict=True))
    return found


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        value = [list(pair) for pair in value.items() if pair[1] not in (None, "", [], {})]
    if isinstance(value, list):
        yield from (leaf for each in value for leaf in _leaves(each))
    elif value is not None:
        yield value


def _search_text(entry: sa.Row[Any]) -> str:
    text = " ".join(map(str, _leaves([entry.who, entry.action, entry.subject, entry.old, entry.new, entry.reason])))
    folded = unicodedata.normalize("NFKC", text).casefold()
    return folded.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("\0", " ")
