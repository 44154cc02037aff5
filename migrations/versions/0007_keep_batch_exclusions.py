"""Keep what is left out of training, and each training's heartbeat and cancellation."""

import sqlalchemy as sa
from alembic import op

from softassay.store.upgrades.operations import alter_table

revision = "0007"
down_revision = "0006"

HEARTBEAT = "when the job last reported, by the clock of its own machine"


def upgrade() -> None:
    op.create_table(
        "exclusions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False, comment="what of the batch is left out"),
        sa.Column("tag", sa.Text(), nullable=True),
        sa.Column("from_time", sa.BigInteger(), nullable=True, comment="empty for a stretch from the start"),
        sa.Column("to_time", sa.BigInteger(), nullable=True, comment="empty for a stretch to the end"),
        sa.Column("assay_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("entered_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_by", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False, comment="valid or void"),
        sa.Column("voided_at", sa.BigInteger(), nullable=True),
        sa.Column("voided_by", sa.Text(), nullable=True),
        sa.Column("void_reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["assay_id"], ["assays.id"], name=op.f("fk_exclusions_assay_id")),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_exclusions_batch_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_exclusions")),
    )
    op.create_index(op.f("ix_exclusions_assay_id"), "exclusions", ["assay_id"])
    op.create_index(op.f("ix_exclusions_batch_id"), "exclusions", ["batch_id"])
    with alter_table("trainings") as batch_op:
        batch_op.add_column(sa.Column("heartbeat_at", sa.BigInteger(), nullable=True, comment=HEARTBEAT))
        batch_op.add_column(sa.Column("cancelled_by", sa.Text(), nullable=True))
