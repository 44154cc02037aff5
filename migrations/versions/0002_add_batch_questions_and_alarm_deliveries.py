"""Add batch questions, alarm deliveries, conditions and profiles."""

import sqlalchemy as sa
from alembic import op

from softassay.store.upgrades.operations import alter_table

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "deliveries",
        sa.Column("alarm_id", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False, comment="a slow hash of the address, which holds a secret"),
        sa.Column(
            "due_at", sa.BigInteger(), nullable=False, comment="when the alarm was raised, or its shelving ran out"
        ),
        sa.ForeignKeyConstraint(["alarm_id"], ["alarms.id"], name=op.f("fk_deliveries_alarm_id")),
        sa.PrimaryKeyConstraint("alarm_id", "recipient", "due_at", name=op.f("pk_deliveries")),
    )
    op.create_table(
        "conditions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("number", sa.Double(), nullable=True),
        sa.Column(
            "word", sa.Text(), nullable=True, comment="a row with neither a number nor a word removes the condition"
        ),
        sa.Column("unit", sa.Text(), nullable=True),
        sa.Column("origin", sa.Text(), nullable=False, comment="recipe, source, file or person"),
        sa.Column("entered_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_by", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column(
            "event_id",
            sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
            nullable=True,
            comment="empty for an imported batch, which no engine runs",
        ),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_conditions_batch_id")),
        sa.ForeignKeyConstraint(["event_id"], ["events.id"], name=op.f("fk_conditions_event_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_conditions")),
    )
    op.create_index(op.f("ix_conditions_batch_id"), "conditions", ["batch_id"], unique=False)
    op.create_table(
        "profiles",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("headings", sa.JSON(), nullable=False, comment="the headings by which a file of this kind is known"),
        sa.Column("answers", sa.JSON(), nullable=False, comment="the keys of a mapping"),
        sa.Column("saved_at", sa.BigInteger(), nullable=False),
        sa.Column("saved_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_profiles")),
        sa.UniqueConstraint("name", name=op.f("uq_profiles_name")),
    )
    with alter_table("alarms") as batch_op:
        batch_op.add_column(
            sa.Column("batch", sa.Text(), nullable=True, comment="the name of the batch that it asks about")
        )

    with alter_table("batches") as batch_op:
        batch_op.add_column(
            sa.Column(
                "outages",
                sa.JSON(),
                nullable=True,
                comment="long outages across which it is not confirmed to be one batch",
            )
        )
