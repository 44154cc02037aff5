"""Training jobs."""

from sqlalchemy import JSON, BigInteger, Column, Double, Integer, Table, Text

from softassay.store.tables._columns import id_column, metadata, required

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
)
