"""Add batch questions, alarm deliveries, conditions and profiles."""

import sqlalchemy as sa
from alembic import op

from softassay.store.upgrades.operations import alter_table

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
BY_AGE = "it keeps its age when the inoculation is corrected"
SAME_SAMPLE_MS = 2000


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

    _number_samples()
    _add_columns_for_corrections()
    _tie_assays_to_samples()
    _copy_reasons_of_voids()


def _number_samples() -> None:
    """Give samples a number as their primary key, so that a name can be used again."""
    db = op.get_bind()
    query = sa.text("SELECT name, batch_id, sampled_at, entered_at, entered_by FROM samples ORDER BY entered_at, name")
    rows = [dict(row) for row in db.execute(query).mappings()]
    op.drop_table("samples")
    samples = op.create_table(
        "samples",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False, comment="the id on the tube, which a lab may use again"),
        sa.Column("key", sa.Text(), nullable=False, comment="the name without regard to case and spaces"),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("sampled_at", sa.BigInteger(), nullable=False),
        sa.Column("by_age", sa.Boolean(), nullable=False, comment=BY_AGE),
        sa.Column("after_feed", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False, comment="valid or void"),
        sa.Column("void_reason", sa.Text(), nullable=True),
        sa.Column("entered_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_samples_batch_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_samples")),
    )
    op.create_index(op.f("ix_samples_batch_id"), "samples", ["batch_id"], unique=False)
    op.create_index(op.f("ix_samples_key"), "samples", ["key"], unique=False)
    added = {"by_age": False, "after_feed": False, "status": "valid"}
    if rows:
        db.execute(samples.insert(), [row | added | {"key": "".join(row["name"].split()).casefold()} for row in rows])


def _add_columns_for_corrections() -> None:
    """Format 0001 did not record whether an age or a time was given, so its rows keep their clock time."""
    with alter_table("assays") as batch_op:
        batch_op.add_column(sa.Column("sample_id", ID, nullable=True))
        stated = "the age or time that was given, by which a file's row is known again"
        batch_op.add_column(sa.Column("stated", sa.Text(), nullable=True, comment=stated))
        void_reason = "why it was voided, or where its sample was moved"
        batch_op.add_column(sa.Column("void_reason", sa.Text(), nullable=True, comment=void_reason))
        batch_op.create_foreign_key(op.f("fk_assays_sample_id"), "samples", ["sample_id"], ["id"])
        batch_op.create_index(op.f("ix_assays_sample_id"), ["sample_id"], unique=False)
    for table in ("assays", "additions"):
        op.add_column(table, sa.Column("by_age", sa.Boolean(), nullable=True, comment=BY_AGE))
        op.execute(sa.table(table, sa.column("by_age", sa.Boolean())).update().values(by_age=False))
        with alter_table(table) as batch_op:
            batch_op.alter_column("by_age", existing_type=sa.Boolean(), existing_comment=BY_AGE, nullable=False)


def _tie_assays_to_samples() -> None:
    """In format 0001, an assay belonged to the sample of its batch and time."""
    op.execute(
        "UPDATE assays SET sample_id = (SELECT min(samples.id) FROM samples WHERE samples.batch_id = assays.batch_id "
        f"AND abs(samples.sampled_at - assays.sampled_at) < {SAME_SAMPLE_MS})"
    )


def _copy_reasons_of_voids() -> None:
    """Each void wrote one event, which has the assay's id, and one audit entry, which has the reason."""
    db = op.get_bind()
    ids = db.scalars(sa.text("SELECT subject FROM events WHERE kind = 'void' ORDER BY id")).all()
    reasons = db.scalars(sa.text("SELECT reason FROM audit WHERE action = 'assay voided' ORDER BY id")).all()
    if ids and len(ids) == len(reasons):
        rows = [{"id": int(key), "reason": reason} for key, reason in zip(ids, reasons, strict=True)]
        db.execute(sa.text("UPDATE assays SET void_reason = :reason WHERE id = :id"), rows)
