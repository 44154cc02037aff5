"""Add batch questions and alarm deliveries."""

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
