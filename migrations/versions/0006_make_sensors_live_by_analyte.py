"""Make sensors live by analyte, and keep the history of promotions that a rollback walks back."""

import sqlalchemy as sa
from alembic import op

from softassay.store.upgrades.operations import alter_table

revision = "0006"
down_revision = "0005"

CHOSEN_FOR = "the outputs for which it is live, or would be if it were not retired"
PROMOTIONS = "by output, the numbers of its promotions that were not rolled back; they rise within a vessel"

sensors = sa.table(
    "sensors",
    sa.column("id"),
    sa.column("mode"),
    sa.column("outputs", sa.JSON),
    sa.column("chosen_for", sa.JSON),
    sa.column("promotions", sa.JSON),
)
events = sa.table("events", sa.column("id"), sa.column("kind"), sa.column("subject"), sa.column("details", sa.JSON))


def upgrade() -> None:
    with alter_table("sensors") as batch_op:
        batch_op.add_column(sa.Column("chosen_for", sa.JSON(), nullable=True, comment=CHOSEN_FOR))
        batch_op.add_column(sa.Column("promotions", sa.JSON(), nullable=True, comment=PROMOTIONS))

    db = op.get_bind()
    stored = db.execute(sa.select(sensors.c.id, sensors.c.mode, sensors.c.outputs)).all()
    in_order = [*_promoted_in_order(db), *(row.id for row in stored if row.mode == "live")]
    last_promotion = {sensor_id: number for number, sensor_id in enumerate(in_order, start=1)}
    for row in stored:
        outputs = [name for name, *_ in row.outputs]
        chosen_for = outputs if row.mode == "live" else []
        promotions = {name: [last_promotion[row.id]] for name in outputs if row.id in last_promotion}
        db.execute(sensors.update().where(sensors.c.id == row.id).values(chosen_for=chosen_for, promotions=promotions))

    with alter_table("sensors") as batch_op:
        batch_op.alter_column("chosen_for", existing_type=sa.JSON(), nullable=False)
        batch_op.alter_column("promotions", existing_type=sa.JSON(), nullable=False)


def _promoted_in_order(db: sa.Connection) -> list[int]:
    """Return the ids of the sensors that displaced one another, oldest first, without those that were rolled back.

    The events do not tell a rollback from a promotion. So a sensor counts as rolled back if one that it had displaced
    took its place again.
    """
    in_order: list[int] = []
    displacements: set[tuple[int, int]] = set()
    query = sa.select(events.c.subject, events.c.details).where(events.c.kind == "sensor").order_by(events.c.id)
    for subject, details in db.execute(query):
        old, new = int(subject), details.get("displaced_by")
        if (new, old) in displacements:
            displacements.remove((new, old))
            in_order = [each for each in in_order if each != old]
        elif new is not None:
            displacements.add((old, new))
            in_order += [old, new]
    return in_order
