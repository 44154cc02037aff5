"""Training jobs, and what people have left out of training."""

from sqlalchemy import JSON, BigInteger, Column, Double, Integer, Table, Text

from softassay.store.tables._columns import id_column, link, metadata, required

trainings = Table(
    "trainings",
    metadata,
    id_column(),
    required("order", JSON),
    required("status", Text, index=True),
    required("progress", Double),
    required("left_out", JSON, comment="each stored batch that was not used, and why"),
    Column("version", Integer),
    Column("message", Text),
    required("created_at", BigInteger),
    required("created_by", Text),
    Column("heartbeat_at", BigInteger, comment="when the job last reported, by the clock of its own machine"),
    Column("cancelled_by", Text),
)

exclusions = Table(
    "exclusions",
    metadata,
    id_column(),
    link("batch_id", "batches", index=True),
    required("kind", Text, comment="what of the batch is left out"),
    Column("tag", Text),
    Column("from_time", BigInteger, comment="empty for a stretch from the start"),
    Column("to_time", BigInteger, comment="empty for a stretch to the end"),
    link("assay_id", "assays", nullable=True, index=True),
    required("reason", Text),
    required("entered_at", BigInteger),
    required("entered_by", Text),
    required("status", Text, comment="valid or void"),
    Column("voided_at", BigInteger),
    Column("voided_by", Text),
    Column("void_reason", Text),
)
