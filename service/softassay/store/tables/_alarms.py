"""Alarms, their limits and their deliveries."""

from sqlalchemy import BigInteger, Column, Double, Table, Text

from softassay.store.tables._columns import link, metadata, required

# The alarm limits of estimates.
limits = Table(
    "limits",
    metadata,
    Column("vessel", Text, primary_key=True, comment="empty for every vessel that has no row of its own"),
    Column("analyte", Text, primary_key=True),
    required("unit", Text),
    Column("low", Double),
    Column("high", Double),
    Column("widest", Double),
    required("dead_band", Double),
    required("delay_s", Double),
    required("from_h", Double),
)

alarms = Table(
    "alarms",
    metadata,
    Column("id", Text, primary_key=True),
    required("kind", Text),
    required("source", Text),
    Column("vessel", Text),
    Column("analyte", Text),
    required("message", Text),
    required("raised_at", BigInteger, index=True),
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
    link("alarm_id", "alarms", primary_key=True),
    Column("recipient", Text, primary_key=True, comment="a slow hash of the address, which holds a secret"),
    Column("due_at", BigInteger, primary_key=True, comment="when the alarm was raised, or its shelving ran out"),
)
