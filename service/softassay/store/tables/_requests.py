"""The writes that came with an idempotency key."""

from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text

from softassay.store.tables._columns import metadata, required

keyed_requests = Table(
    "keyed_requests",
    metadata,
    Column("id", Text, primary_key=True, comment="a hash of the caller's name and the key"),
    required("fingerprint", Text, comment="a hash of the method, address and body"),
    required("created_at", BigInteger, index=True),
    Column("answer", LargeBinary, comment="encrypted with the caller's token or cookie"),
)
