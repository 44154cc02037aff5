## The template of a new revision. There is no downgrade: the way back is a backup.
<%
    steps = (upgrades or "pass").replace("op.batch_alter_table(", "alter_table(").replace(", schema=None) as", ") as")
    steps = "\n".join(line for line in steps.splitlines() if "# ###" not in line).strip()
%>\
"""${message.rstrip(".")}."""

import sqlalchemy as sa
from alembic import op
% if imports:
${imports}
% endif

from softassay.store.upgrades.operations import alter_table

revision = "${up_revision}"
down_revision = "${down_revision}"


def upgrade() -> None:
    ${steps}
