"""Keep the rates that plant.toml declares, with the unit of their stored estimates."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "rates",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=False, comment="that of its estimates; it never changes"),
        sa.Column("settings", sa.JSON(), nullable=False, comment="empty once plant.toml no longer declares it"),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_rates")),
    )
