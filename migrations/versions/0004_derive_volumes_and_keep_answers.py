"""Derive broth volumes, correct additions and notes, and keep the answers to writes."""

import sqlalchemy as sa
from alembic import op

from softassay.store.upgrades.operations import alter_table

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "keyed_requests",
        sa.Column("id", sa.Text(), nullable=False, comment="a hash of the caller's name and the key"),
        sa.Column("fingerprint", sa.Text(), nullable=False, comment="a hash of the method, address and body"),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("answer", sa.LargeBinary(), nullable=True, comment="encrypted with the caller's token or cookie"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_keyed_requests")),
    )
    op.create_index(op.f("ix_keyed_requests_created_at"), "keyed_requests", ["created_at"])
    op.create_table(
        "note_changes",
        sa.Column("id", ID, nullable=False),
        sa.Column("note_id", ID, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False, comment="valid or void"),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("entered_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["note_id"], ["notes.id"], name=op.f("fk_note_changes_note_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_note_changes")),
    )
    op.create_index(op.f("ix_note_changes_note_id"), "note_changes", ["note_id"])
    with alter_table("additions") as batch_op:
        batch_op.alter_column(
            "broth_volume", existing_type=sa.Double(), nullable=True, comment="litres before it, if they were stated"
        )
        batch_op.alter_column("status", existing_type=sa.Text(), comment="valid, replaced or void")
        batch_op.add_column(sa.Column("original_id", sa.BigInteger(), comment="the first row that this one corrects"))
        batch_op.add_column(sa.Column("reason", sa.Text(), comment="why it was voided or replaced"))
    _clear_derived_volumes()


def _clear_derived_volumes() -> None:
    """Empty each broth volume that was filled in from the addition before, so that it follows later corrections.

    Earlier formats do not say which volumes were stated. One is cleared only if deriving it gives the same number, so
    no volume changes.
    """
    columns = "id", "batch_id", "time", "volume", "broth_volume", "status"
    additions = sa.table("additions", *map(sa.column, columns))
    db = op.get_bind()
    last_valid: dict[str, tuple[int, float]] = {}
    derived = []
    for row in db.execute(sa.select(additions).order_by(additions.c.time, additions.c.id)).all():
        earlier_id, litres_left = last_valid.get(row.batch_id, (row.id, 0.0))
        if earlier_id < row.id and row.broth_volume == litres_left:
            derived.append({"key": row.id})
        if row.status == "valid":
            last_valid[row.batch_id] = row.id, row.broth_volume + row.volume
    if derived:
        db.execute(additions.update().where(additions.c.id == sa.bindparam("key")).values(broth_volume=None), derived)
