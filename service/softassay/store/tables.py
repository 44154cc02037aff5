"""The tables of the database. Every time is in whole milliseconds since 1970 UTC.

A change here needs a migration (see docs/storage.md). So does a change to a `comment`, which PostgreSQL stores.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
)

from softassay.store.outages import OutageList

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _id() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _by_age() -> Column[bool]:
    return _required("by_age", Boolean, default=False, comment="it keeps its age when the inoculation is corrected")


def _link(name: str, table: str, *, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, ForeignKey(f"{table}.id"), nullable=nullable, **options)


# Frames belong to a vessel, so each imported batch gets a vessel row of its own, without a name.
vessels = Table(
    "vessels",
    metadata,
    _id(),
    Column("name", Text, unique=True),
    Column("last_frame", BigInteger),
    Column("memory", LargeBinary, comment="JSON: held values and batch signals as they stood at last_frame"),
    Column("staged_at", BigInteger, comment="set while an import fills it and no batch has it yet"),
    sqlite_autoincrement=True,  # The id of a deleted vessel is never given again.
)

# A layout is the list of tags in a frame. It changes when plant.toml does.
layouts = Table(
    "layouts",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False, comment="a hash of tags"),
    _required("tags", JSON, comment="name, unit and kind of each value in a frame"),
)

frames = Table(
    "frames",
    metadata,
    _link("vessel_id", "vessels", primary_key=True),
    Column("time", BigInteger, primary_key=True),
    _link("layout_id", "layouts"),
    _required("readings", LargeBinary, comment="a little-endian double for each tag"),
    _required("statuses", LargeBinary, comment="a byte for each tag: 0 good, 1 uncertain, 2 bad"),
    sqlite_with_rowid=False,
)

gaps = Table(
    "gaps",
    metadata,
    _link("vessel_id", "vessels", primary_key=True),
    Column("after", BigInteger, primary_key=True, comment="the last frame before the outage"),
    _required("until", BigInteger, comment="the first frame after it"),
)

fills = Table(
    "fills",
    metadata,
    _link("vessel_id", "vessels", primary_key=True),
    Column("first", BigInteger, primary_key=True),
    _required("last", BigInteger),
    comment="frames that were made from the source's history, after an outage",
)


# A duty is work that only one instance may do at a time: running a source, or the housekeeping.
duties = Table(
    "duties",
    metadata,
    _id(),
    _required("name", Text, unique=True, comment="a source, or (housekeeping)"),
    _required("epoch", Integer, default=0, comment="rises with each new owner"),
    _required("busy", Boolean, default=False, comment="its last owner has not said that it stopped"),
    Column("report", JSON, comment="the owner's word on the source, for the other instances"),
    Column("reported_at", BigInteger, comment="on the database's clock"),
    Column("probed_at", BigInteger, comment="written to find out whether writing works"),
)

# A batch's frames are its vessel's frames from started_at to ended_at, so correcting either moves no rows.
batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text, unique=True),
    Column("label", Text, comment="the id that the control system gave, which it may use again"),
    _link("vessel_id", "vessels"),
    Column("recipe", Text),
    _required("opened_at", BigInteger),
    Column("started_at", BigInteger),
    Column("ended_at", BigInteger),
    _required("start_known", Boolean, comment="false while the inoculation time is only a guess"),
    _required("dated", Boolean, comment="false where a file gave only ages; started_at is then 0"),
    Column("outages", OutageList, comment="long outages across which it is not confirmed to be one batch"),
    Index(None, "vessel_id", "opened_at"),
)

models = Table(
    "models",
    metadata,
    _id(),
    _required("name", Text),
    _required("version", Integer),
    _required("sha256", Text),
    _required("card", JSON),
    _required("created_at", BigInteger),
    _required("created_by", Text),
    _required("content", LargeBinary),
    UniqueConstraint("name", "version"),
)

sensors = Table(
    "sensors",
    metadata,
    _id(),
    _link("vessel_id", "vessels", index=True),
    _link("model_id", "models"),
    _required("mode", Text, comment="live, shadow or retired"),
    _required("inputs", JSON, comment="each input's tag, and the tag's unit when it was bound"),
    _required("outputs", JSON, comment="each output's analyte, and the analyte's unit when it was bound"),
    _required("correction", Boolean, comment="whether assays correct its estimates"),
    _required("created_at", BigInteger),
)

trainings = Table(
    "trainings",
    metadata,
    _id(),
    _required("order", JSON),
    _required("status", Text, index=True),
    _required("progress", Double),
    _required("left_out", JSON, comment="each stored batch that was not used, and why"),
    Column("version", Integer),
    Column("message", Text),
    _required("created_at", BigInteger),
    _required("created_by", Text),
)

estimates = Table(
    "estimates",
    metadata,
    _link("sensor_id", "sensors", primary_key=True),
    Column("time", BigInteger, primary_key=True),
    Column("analyte", Text, primary_key=True),
    _required("age_h", Double),
    _required("live", Boolean),
    Column("value", Double),
    Column("lower", Double),
    Column("upper", Double),
    Column("uncorrected", Double),
    _required("quality", SmallInteger, comment="0 good, 1 uncertain, 2 bad"),
    _required("reason", Text),
    sqlite_with_rowid=False,
)

checkpoints = Table(
    "checkpoints",
    metadata,
    _link("sensor_id", "sensors", primary_key=True),
    _required("batch_id", Text),
    _required("time", BigInteger),
    _required("state", LargeBinary),
    comment="disposable: a sensor's state can always be made again from the frames",
)

uploads = Table(
    "uploads",
    metadata,
    _id(),
    _required("name", Text),
    _required("sha256", Text, index=True),
    _required("created_at", BigInteger),
    _required("created_by", Text),
    _required("content", LargeBinary),
)

# What an analyst answered about one kind of lab file. Two analysers may write files with the same headings.
profiles = Table(
    "profiles",
    metadata,
    _id(),
    _required("name", Text, unique=True),
    _required("headings", JSON, comment="the headings by which a file of this kind is known"),
    _required("answers", JSON, comment="the keys of a mapping"),
    _required("saved_at", BigInteger),
    _required("saved_by", Text),
)

assays = Table(
    "assays",
    metadata,
    _id(),
    _link("batch_id", "batches"),
    _required("analyte", Text),
    _required("sampled_at", BigInteger),
    _required("value", Double),
    _required("unit", Text),
    Column("bound", Text, comment="< or >, where the value is a limit of the range"),
    _required("replicates", JSON, comment="value and flag of each measurement"),
    _required("status", Text, comment="valid, undecided, replaced or void"),
    _required("held", Boolean, default=False, index=True, comment="a live sensor finds it implausible"),
    _required("accepted", Boolean, default=False, comment="a person vouched for it"),
    _required("entered_at", BigInteger),
    _required("entered_by", Text),
    _link("replaces_id", "assays", nullable=True),
    Column("reason", Text),
    _link("upload_id", "uploads", nullable=True),
    _link("sample_id", "samples", nullable=True, index=True),
    _by_age(),
    Column("stated", Text, comment="the age or time that was given, by which a file's row is known again"),
    Column("void_reason", Text, comment="why it was voided, or where its sample was moved"),
    Index(None, "batch_id", "analyte", "sampled_at"),
)

samples = Table(
    "samples",
    metadata,
    _id(),
    _required("name", Text, comment="the id on the tube, which a lab may use again"),
    _required("key", Text, index=True, comment="the name without regard to case and spaces"),
    _link("batch_id", "batches", index=True),
    _required("sampled_at", BigInteger),
    _by_age(),
    _required("after_feed", Boolean),
    _required("status", Text, comment="valid or void"),
    Column("void_reason", Text),
    _required("entered_at", BigInteger),
    _required("entered_by", Text),
)

additions = Table(
    "additions",
    metadata,
    _id(),
    _link("batch_id", "batches", index=True),
    _required("time", BigInteger),
    _required("volume", Double, comment="litres; negative for a withdrawal"),
    _required("broth_volume", Double, comment="litres, before the addition"),
    _required("concentrations", JSON, comment="value and unit by analyte"),
    Column("note", Text),
    _required("status", Text, comment="valid or void"),
    _required("entered_at", BigInteger),
    _required("entered_by", Text),
    _by_age(),
)

# What people did, in the form in which it reaches the engine.
events = Table(
    "events",
    metadata,
    _id(),
    _link("vessel_id", "vessels"),
    _required("kind", Text),
    _required("subject", Text, comment="the id of the assay, addition, batch or sensor"),
    _required("details", JSON),
    _required("created_at", BigInteger),
    _required("created_by", Text),
    Column("first_frame", BigInteger, index=True, comment="the first frame that the event affected"),
    Index(None, "kind", "subject"),
)

# Rows are only added. Which of a condition's rows counts follows from their origins and order.
conditions = Table(
    "conditions",
    metadata,
    _id(),
    _link("batch_id", "batches", index=True),
    _required("name", Text),
    Column("number", Double),
    Column("word", Text, comment="a row with neither a number nor a word removes the condition"),
    Column("unit", Text),
    _required("origin", Text, comment="recipe, source, file or person"),
    _required("entered_at", BigInteger),
    _required("entered_by", Text),
    Column("reason", Text),
    _link("event_id", "events", nullable=True, comment="empty for an imported batch, which no engine runs"),
)

journal = Table(
    "journal",
    metadata,
    _id(),
    _link("vessel_id", "vessels"),
    _required("newest", BigInteger),
    _required("readings", LargeBinary, comment="MessagePack: time, values, doubted tags and signals of each row"),
    comment="pushed readings, kept until their frames are stored",
    sqlite_autoincrement=True,
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    _required("name", Text, unique=True),
    _required("role", Text),
    _required("sha256", Text, unique=True),
    _required("created_at", BigInteger),
)

users = Table(
    "users",
    metadata,
    _id(),
    _required("name", Text),
    _required("key", Text, unique=True, comment="the name without regard to case"),
    _required("role", Text),
    Column("password", Text, comment="an Argon2id hash"),
    _required("disabled", Boolean),
)

logins = Table(
    "logins",
    metadata,
    Column("sha256", Text, primary_key=True),
    _link("user_id", "users"),
    _required("created_at", BigInteger),
)

# One-time links that set a password or sign a person in.
links = Table(
    "links",
    metadata,
    Column("sha256", Text, primary_key=True),
    _required("purpose", Text),
    _link("user_id", "users", nullable=True),
    _required("expires_at", BigInteger),
)

audit = Table(
    "audit",
    metadata,
    _id(),
    _required("time", BigInteger),
    _required("who", Text),
    _required("action", Text),
    _required("subject", Text),
    Column("old", JSON),
    Column("new", JSON),
    Column("reason", Text),
    comment="triggers refuse to update or delete a row",
)

# The triggers that the revisions create, each with its table. An upgrade that loses one is rolled back.
TRIGGERS = {
    "sqlite": [("audit", "audit_no_update"), ("audit", "audit_no_delete")],
    "postgresql": [("audit", "audit_append_only")],
}

notes = Table(
    "notes",
    metadata,
    _id(),
    _link("batch_id", "batches", index=True),
    _required("time", BigInteger),
    _required("text", Text),
    _required("entered_at", BigInteger),
    _required("entered_by", Text),
)

# The alarm limits of estimates.
limits = Table(
    "limits",
    metadata,
    Column("vessel", Text, primary_key=True, comment="empty for every vessel that has no row of its own"),
    Column("analyte", Text, primary_key=True),
    _required("unit", Text),
    Column("low", Double),
    Column("high", Double),
    Column("widest", Double),
    _required("dead_band", Double),
    _required("delay_s", Double),
    _required("from_h", Double),
)

alarms = Table(
    "alarms",
    metadata,
    Column("id", Text, primary_key=True),
    _required("kind", Text),
    _required("source", Text),
    Column("vessel", Text),
    Column("analyte", Text),
    _required("message", Text),
    _required("raised_at", BigInteger, index=True),
    Column("cleared_at", BigInteger, index=True),
    Column("acknowledged_at", BigInteger),
    Column("shelved_until", BigInteger, index=True),
    Column("answered_by", Text, index=True, comment="who acknowledged or shelved it"),
    Column("batch", Text, comment="the name of the batch that it asks about"),
)

# An alarm that waits for a person and has no row here is still to be sent.
deliveries = Table(
    "deliveries",
    metadata,
    _link("alarm_id", "alarms", primary_key=True),
    Column("recipient", Text, primary_key=True, comment="a slow hash of the address, which holds a secret"),
    Column("due_at", BigInteger, primary_key=True, comment="when the alarm was raised, or its shelving ran out"),
)

tiles = Table(
    "tiles",
    metadata,
    _link("vessel_id", "vessels", primary_key=True),
    Column("last", BigInteger, primary_key=True),
    _required("first", BigInteger),
    _link("layout_id", "layouts"),
    _required("content", LargeBinary, comment="rows of little-endian doubles: a time, then the layout's values"),
    comment="disposable: frames and live estimates from first to last, thinned for drawing",
)
