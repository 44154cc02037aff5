"""Stored models, the sensors that run them, and their estimates."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
)

from softassay.store.tables._columns import id_column, link, metadata, required

models = Table(
    "models",
    metadata,
    id_column(),
    required("name", Text),
    required("version", Integer),
    required("sha256", Text),
    required("card", JSON),
    required("created_at", BigInteger),
    required("created_by", Text),
    required("content", LargeBinary),
    UniqueConstraint("name", "version"),
)

sensors = Table(
    "sensors",
    metadata,
    id_column(),
    link("vessel_id", "vessels", index=True),
    link("model_id", "models"),
    required("mode", Text, comment="live, shadow or retired"),
    required("inputs", JSON, comment="each input's tag, and the tag's unit when it was bound"),
    required("outputs", JSON, comment="each output's analyte, and the analyte's unit when it was bound"),
    required("correction", Boolean, comment="whether assays correct its estimates"),
    required("created_at", BigInteger),
    required("chosen_for", JSON, comment="the outputs for which it is live, or would be if it were not retired"),
    required(
        "promotions",
        JSON,
        comment="by output, the numbers of its promotions that were not rolled back; they rise within a vessel",
    ),
    Column("condition_names", JSON, comment="the plant's name for each condition that was bound to another one"),
)

estimates = Table(
    "estimates",
    metadata,
    link("sensor_id", "sensors", primary_key=True),
    Column("time", BigInteger, primary_key=True),
    Column("analyte", Text, primary_key=True),
    required("age_h", Double),
    required("live", Boolean),
    Column("value", Double),
    Column("lower", Double),
    Column("upper", Double),
    Column("uncorrected", Double),
    required("quality", SmallInteger, comment="0 good, 1 uncertain, 2 bad"),
    required("reason", Text),
    sqlite_with_rowid=False,
)

# A rate's estimates are rows of `estimates`, with its name as their analyte.
rates = Table(
    "rates",
    metadata,
    Column("name", Text, primary_key=True),
    required("unit", Text, comment="that of its estimates; it never changes"),
    required("settings", JSON, comment="empty once plant.toml no longer declares it"),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    link("sensor_id", "sensors", primary_key=True),
    required("batch_id", Text),
    required("time", BigInteger),
    required("state", LargeBinary),
    comment="disposable: a sensor's state can always be made again from the frames",
)
