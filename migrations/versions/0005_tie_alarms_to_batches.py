"""Tie alarms to batches, let a vessel inherit each limit, keep removed limits, and learn the rhythm of pushes."""

import sqlalchemy as sa
from alembic import op

from softassay.store.upgrades.operations import alter_table

revision = "0005"
down_revision = "0004"

BOUNDS = "low", "high", "widest"
SWITCHED_OFF = "those of low, high and widest that the vessel does not inherit"


def upgrade() -> None:
    _tie_alarms_to_batches()
    _mark_limits_that_are_off()
    op.create_table(
        "removed_limits",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("vessel", sa.Text(), nullable=False),
        sa.Column("analyte", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False, comment="the other columns of its row in limits"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_removed_limits")),
    )
    op.create_table(
        "push_rhythms",
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("arrived_at", sa.BigInteger(), nullable=False),
        sa.Column("pauses", sa.JSON(), nullable=False, comment="between the arrivals of the last pushes"),
        sa.Column("spacings", sa.JSON(), nullable=False, comment="between the readings of consecutive pushes"),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_push_rhythms_vessel_id")),
        sa.PrimaryKeyConstraint("vessel_id", name=op.f("pk_push_rhythms")),
    )


def _tie_alarms_to_batches() -> None:
    """Give each alarm the batch that it names, or else the last that its vessel had while the cause was present."""
    with alter_table("alarms") as batch_op:
        batch_op.add_column(
            sa.Column("batch_id", sa.Text(), nullable=True, comment="no foreign key, as it may be stored first")
        )
        batch_op.create_index(op.f("ix_alarms_batch_id"), ["batch_id"])
    op.execute("UPDATE alarms SET batch_id = (SELECT id FROM batches WHERE name = alarms.batch)")
    op.execute(
        """
        UPDATE alarms SET batch_id = (
            SELECT batches.id FROM batches JOIN vessels ON vessels.id = batches.vessel_id
            WHERE vessels.name = alarms.vessel
                AND (alarms.cleared_at IS NULL OR batches.opened_at <= alarms.raised_at)
                AND (batches.ended_at IS NULL OR batches.ended_at >= alarms.raised_at)
            ORDER BY batches.opened_at DESC LIMIT 1
        ) WHERE batch IS NULL
        """
    )
    with alter_table("alarms") as batch_op:
        batch_op.drop_column("batch")


def _mark_limits_that_are_off() -> None:
    """A vessel's row used to hide the whole row for every vessel. What it hid stays off, and now says so."""
    with alter_table("limits") as batch_op:
        batch_op.add_column(sa.Column("off", sa.JSON(), nullable=True, comment=SWITCHED_OFF))
    limits = sa.table("limits", *map(sa.column, ("vessel", "analyte", *BOUNDS)), sa.column("off", sa.JSON()))
    rows = op.get_bind().execute(sa.select(limits)).mappings().all()
    plant_wide = {row["analyte"]: row for row in rows if not row["vessel"]}
    for row in rows:
        inherited = plant_wide.get(row["analyte"], row)
        off = [bound for bound in BOUNDS if row[bound] is None and inherited[bound] is not None]
        own = limits.c.vessel == row["vessel"], limits.c.analyte == row["analyte"]
        op.execute(limits.update().where(*own).values(off=off))
    with alter_table("limits") as batch_op:
        batch_op.alter_column("off", existing_type=sa.JSON(), existing_comment=SWITCHED_OFF, nullable=False)
