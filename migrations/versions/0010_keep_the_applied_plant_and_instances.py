"""Keep the applied plant.toml, and what each running instance says about its own."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "applied_plant",
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column(
            "settings",
            sa.JSON(),
            nullable=False,
            comment="to show a difference; the settings of a log-in are only digests",
        ),
        sa.Column("applied_at", sa.BigInteger(), nullable=False),
        sa.Column("applied_by", sa.Text(), nullable=False),
        sa.Column("pause", sa.JSON(), nullable=True, comment="a request to stop some vessels for a rename"),
        sa.PrimaryKeyConstraint("fingerprint", name=op.f("pk_applied_plant")),
    )
    op.create_table(
        "instances",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("running", sa.Text(), nullable=False, comment="the fingerprint of the file that it runs"),
        sa.Column("on_disk", sa.Text(), nullable=True, comment="the fingerprint of its copy, if that is valid"),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("pause_id", sa.Text(), nullable=True),
        sa.Column("reported_at", sa.BigInteger(), nullable=False, comment="on the database's clock"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_instances")),
    )
