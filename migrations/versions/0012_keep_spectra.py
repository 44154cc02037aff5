"""Keep the raw spectra of probes, with each axis stored once."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "axes",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False, comment="a hash of positions"),
        sa.Column(
            "positions", sa.LargeBinary(), nullable=False, comment="a little-endian double for each channel, rising"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_axes")),
    )
    op.create_table(
        "spectra",
        sa.Column("vessel_id", ID, nullable=False),
        sa.Column("probe", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("axis_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "intensities",
            sa.LargeBinary(),
            nullable=False,
            comment="little-endian floats, regrouped by byte and compressed with zlib",
        ),
        sa.ForeignKeyConstraint(["axis_id"], ["axes.id"], name=op.f("fk_spectra_axis_id")),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_spectra_vessel_id")),
        sa.PrimaryKeyConstraint("vessel_id", "probe", "time", name=op.f("pk_spectra")),
    )
