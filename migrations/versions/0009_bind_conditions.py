"""Let a sensor take a model's condition from one that the plant names otherwise."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    comment = "the plant's name for each condition that was bound to another one"
    op.add_column("sensors", sa.Column("condition_names", sa.JSON(), nullable=True, comment=comment))
