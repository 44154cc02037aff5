"""The initial schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "alarms",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("vessel", sa.Text(), nullable=True),
        sa.Column("analyte", sa.Text(), nullable=True),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("raised_at", sa.BigInteger(), nullable=False),
        sa.Column("cleared_at", sa.BigInteger(), nullable=True),
        sa.Column("acknowledged_at", sa.BigInteger(), nullable=True),
        sa.Column("shelved_until", sa.BigInteger(), nullable=True),
        sa.Column("answered_by", sa.Text(), nullable=True, comment="who acknowledged or shelved it"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alarms")),
    )
    op.create_index(op.f("ix_alarms_answered_by"), "alarms", ["answered_by"], unique=False)
    op.create_index(op.f("ix_alarms_cleared_at"), "alarms", ["cleared_at"], unique=False)
    op.create_index(op.f("ix_alarms_raised_at"), "alarms", ["raised_at"], unique=False)
    op.create_index(op.f("ix_alarms_shelved_until"), "alarms", ["shelved_until"], unique=False)
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("old", sa.JSON(), nullable=True),
        sa.Column("new", sa.JSON(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit")),
        comment="triggers refuse to update or delete a row",
    )
    op.create_table(
        "duties",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False, comment="a source, or (housekeeping)"),
        sa.Column("epoch", sa.Integer(), nullable=False, comment="rises with each new owner"),
        sa.Column("busy", sa.Boolean(), nullable=False, comment="its last owner has not said that it stopped"),
        sa.Column(
            "report", sa.JSON(), nullable=True, comment="the owner's word on the source, for the other instances"
        ),
        sa.Column("reported_at", sa.BigInteger(), nullable=True, comment="on the database's clock"),
        sa.Column("probed_at", sa.BigInteger(), nullable=True, comment="written to find out whether writing works"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_duties")),
        sa.UniqueConstraint("name", name=op.f("uq_duties_name")),
    )
    op.create_table(
        "layouts",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False, comment="a hash of tags"),
        sa.Column("tags", sa.JSON(), nullable=False, comment="name, unit and kind of each value in a frame"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_layouts")),
    )
    op.create_table(
        "limits",
        sa.Column("vessel", sa.Text(), nullable=False, comment="empty for every vessel that has no row of its own"),
        sa.Column("analyte", sa.Text(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=False),
        sa.Column("low", sa.Double(), nullable=True),
        sa.Column("high", sa.Double(), nullable=True),
        sa.Column("widest", sa.Double(), nullable=True),
        sa.Column("dead_band", sa.Double(), nullable=False),
        sa.Column("delay_s", sa.Double(), nullable=False),
        sa.Column("from_h", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("vessel", "analyte", name=op.f("pk_limits")),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("card", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_models")),
        sa.UniqueConstraint("name", "version", name=op.f("uq_models_name_version")),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("name", name=op.f("uq_tokens_name")),
        sa.UniqueConstraint("sha256", name=op.f("uq_tokens_sha256")),
    )
    op.create_table(
        "trainings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("order", sa.JSON(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("left_out", sa.JSON(), nullable=False, comment="each stored batch that was not used, and why"),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("message", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_trainings")),
    )
    op.create_index(op.f("ix_trainings_status"), "trainings", ["status"], unique=False)
    op.create_table(
        "uploads",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_uploads")),
    )
    op.create_index(op.f("ix_uploads_sha256"), "uploads", ["sha256"], unique=False)
    op.create_table(
        "users",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False, comment="the name without regard to case"),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password", sa.Text(), nullable=True, comment="an Argon2id hash"),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
        sa.UniqueConstraint("key", name=op.f("uq_users_key")),
    )
    op.create_table(
        "vessels",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("last_frame", sa.BigInteger(), nullable=True),
        sa.Column(
            "memory",
            sa.LargeBinary(),
            nullable=True,
            comment="JSON: held values and batch signals as they stood at last_frame",
        ),
        sa.Column(
            "staged_at", sa.BigInteger(), nullable=True, comment="set while an import fills it and no batch has it yet"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_vessels")),
        sa.UniqueConstraint("name", name=op.f("uq_vessels_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "batches",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column(
            "label", sa.Text(), nullable=True, comment="the id that the control system gave, which it may use again"
        ),
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("recipe", sa.Text(), nullable=True),
        sa.Column("opened_at", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.Column("ended_at", sa.BigInteger(), nullable=True),
        sa.Column(
            "start_known", sa.Boolean(), nullable=False, comment="false while the inoculation time is only a guess"
        ),
        sa.Column(
            "dated", sa.Boolean(), nullable=False, comment="false where a file gave only ages; started_at is then 0"
        ),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_batches_vessel_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_batches")),
        sa.UniqueConstraint("name", name=op.f("uq_batches_name")),
    )
    op.create_index(op.f("ix_batches_vessel_id_opened_at"), "batches", ["vessel_id", "opened_at"], unique=False)
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False, comment="the id of the assay, addition, batch or sensor"),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("first_frame", sa.BigInteger(), nullable=True, comment="the first frame that the event affected"),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_events_vessel_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
    )
    op.create_index(op.f("ix_events_first_frame"), "events", ["first_frame"], unique=False)
    op.create_index(op.f("ix_events_kind_subject"), "events", ["kind", "subject"], unique=False)
    op.create_table(
        "fills",
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_fills_vessel_id")),
        sa.PrimaryKeyConstraint("vessel_id", "first", name=op.f("pk_fills")),
        comment="frames that were made from the source's history, after an outage",
    )
    op.create_table(
        "frames",
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("layout_id", sa.BigInteger(), nullable=False),
        sa.Column("readings", sa.LargeBinary(), nullable=False, comment="a little-endian double for each tag"),
        sa.Column(
            "statuses", sa.LargeBinary(), nullable=False, comment="a byte for each tag: 0 good, 1 uncertain, 2 bad"
        ),
        sa.ForeignKeyConstraint(["layout_id"], ["layouts.id"], name=op.f("fk_frames_layout_id")),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_frames_vessel_id")),
        sa.PrimaryKeyConstraint("vessel_id", "time", name=op.f("pk_frames")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "gaps",
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("after", sa.BigInteger(), nullable=False, comment="the last frame before the outage"),
        sa.Column("until", sa.BigInteger(), nullable=False, comment="the first frame after it"),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_gaps_vessel_id")),
        sa.PrimaryKeyConstraint("vessel_id", "after", name=op.f("pk_gaps")),
    )
    op.create_table(
        "journal",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("newest", sa.BigInteger(), nullable=False),
        sa.Column(
            "readings",
            sa.LargeBinary(),
            nullable=False,
            comment="MessagePack: time, values, doubted tags and signals of each row",
        ),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_journal_vessel_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_journal")),
        comment="pushed readings, kept until their frames are stored",
        sqlite_autoincrement=True,
    )
    op.create_table(
        "links",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("user_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_links_user_id")),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_links")),
    )
    op.create_table(
        "logins",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("user_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_logins_user_id")),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_logins")),
    )
    op.create_table(
        "sensors",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("model_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False, comment="live, shadow or retired"),
        sa.Column(
            "inputs", sa.JSON(), nullable=False, comment="each input's tag, and the tag's unit when it was bound"
        ),
        sa.Column(
            "outputs",
            sa.JSON(),
            nullable=False,
            comment="each output's analyte, and the analyte's unit when it was bound",
        ),
        sa.Column("correction", sa.Boolean(), nullable=False, comment="whether assays correct its estimates"),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name=op.f("fk_sensors_model_id")),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_sensors_vessel_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sensors")),
    )
    op.create_index(op.f("ix_sensors_vessel_id"), "sensors", ["vessel_id"], unique=False)
    op.create_table(
        "tiles",
        sa.Column("vessel_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("last", sa.BigInteger(), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("layout_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "content",
            sa.LargeBinary(),
            nullable=False,
            comment="rows of little-endian doubles: a time, then the layout's values",
        ),
        sa.ForeignKeyConstraint(["layout_id"], ["layouts.id"], name=op.f("fk_tiles_layout_id")),
        sa.ForeignKeyConstraint(["vessel_id"], ["vessels.id"], name=op.f("fk_tiles_vessel_id")),
        sa.PrimaryKeyConstraint("vessel_id", "last", name=op.f("pk_tiles")),
        comment="disposable: frames and live estimates from first to last, thinned for drawing",
    )
    op.create_table(
        "additions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("volume", sa.Double(), nullable=False, comment="litres; negative for a withdrawal"),
        sa.Column("broth_volume", sa.Double(), nullable=False, comment="litres, before the addition"),
        sa.Column("concentrations", sa.JSON(), nullable=False, comment="value and unit by analyte"),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False, comment="valid or void"),
        sa.Column("entered_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_additions_batch_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_additions")),
    )
    op.create_index(op.f("ix_additions_batch_id"), "additions", ["batch_id"], unique=False)
    op.create_table(
        "assays",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("analyte", sa.Text(), nullable=False),
        sa.Column("sampled_at", sa.BigInteger(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=False),
        sa.Column("bound", sa.Text(), nullable=True, comment="< or >, where the value is a limit of the range"),
        sa.Column("replicates", sa.JSON(), nullable=False, comment="value and flag of each measurement"),
        sa.Column("status", sa.Text(), nullable=False, comment="valid, undecided, replaced or void"),
        sa.Column("held", sa.Boolean(), nullable=False, comment="a live sensor finds it implausible"),
        sa.Column("accepted", sa.Boolean(), nullable=False, comment="a person vouched for it"),
        sa.Column("entered_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_by", sa.Text(), nullable=False),
        sa.Column("replaces_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("upload_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=True),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_assays_batch_id")),
        sa.ForeignKeyConstraint(["replaces_id"], ["assays.id"], name=op.f("fk_assays_replaces_id")),
        sa.ForeignKeyConstraint(["upload_id"], ["uploads.id"], name=op.f("fk_assays_upload_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_assays")),
    )
    op.create_index(
        op.f("ix_assays_batch_id_analyte_sampled_at"), "assays", ["batch_id", "analyte", "sampled_at"], unique=False
    )
    op.create_index(op.f("ix_assays_held"), "assays", ["held"], unique=False)
    op.create_table(
        "checkpoints",
        sa.Column("sensor_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["sensor_id"], ["sensors.id"], name=op.f("fk_checkpoints_sensor_id")),
        sa.PrimaryKeyConstraint("sensor_id", name=op.f("pk_checkpoints")),
        comment="disposable: a sensor's state can always be made again from the frames",
    )
    op.create_table(
        "estimates",
        sa.Column("sensor_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("analyte", sa.Text(), nullable=False),
        sa.Column("age_h", sa.Double(), nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("lower", sa.Double(), nullable=True),
        sa.Column("upper", sa.Double(), nullable=True),
        sa.Column("uncorrected", sa.Double(), nullable=True),
        sa.Column("quality", sa.SmallInteger(), nullable=False, comment="0 good, 1 uncertain, 2 bad"),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["sensor_id"], ["sensors.id"], name=op.f("fk_estimates_sensor_id")),
        sa.PrimaryKeyConstraint("sensor_id", "time", "analyte", name=op.f("pk_estimates")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "notes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("entered_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_notes_batch_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notes")),
    )
    op.create_index(op.f("ix_notes_batch_id"), "notes", ["batch_id"], unique=False)
    op.create_table(
        "samples",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("batch_id", sa.Text(), nullable=False),
        sa.Column("sampled_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_at", sa.BigInteger(), nullable=False),
        sa.Column("entered_by", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name=op.f("fk_samples_batch_id")),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_samples")),
    )
    op.create_index(op.f("ix_samples_entered_at"), "samples", ["entered_at"], unique=False)
    _make_audit_append_only()


def _make_audit_append_only() -> None:
    refusal = "the audit trail cannot be changed"
    if op.get_bind().dialect.name == "sqlite":
        for change in ("UPDATE", "DELETE"):
            action = f"BEGIN SELECT RAISE(ABORT, '{refusal}'); END"
            op.execute(f"CREATE TRIGGER audit_no_{change.lower()} BEFORE {change} ON audit {action}")
    else:
        action = f"$$ BEGIN RAISE EXCEPTION '{refusal}'; END $$"
        op.execute(f"CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS {action}")
        changes = "BEFORE UPDATE OR DELETE OR TRUNCATE ON audit"
        op.execute(f"CREATE TRIGGER audit_append_only {changes} EXECUTE FUNCTION refuse_audit_change()")
