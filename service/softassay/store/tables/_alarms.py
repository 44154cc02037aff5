"""Alarms, their limits and their deliveries."""

from sqlalchemy import JSON, BigInteger, Column, Double, Table, Text

from softassay.store.tables._columns import id_column, link, metadata, required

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
    required("off", JSON, comment="those of low, high and widest that the vessel does not inherit"),
)

# Kept so that a removal can be undone.
removed_limits = Table(
    "removed_limits",
    metadata,
    id_column(),
    required("vessel", Text),
    required("analyte", Text),
    required("settings", JSON, comment="the other columns of its row in limits"),
)

# From these follows how long a vessel may be silent before its source counts as lost.
push_rhythms = Table(
    "push_rhythms",
    metadata,
    link("vessel_id", "vessels", primary_key=True),
    required("arrived_at", BigInteger),
    required("pauses", JSON, comment="between the arrivals of the last pushes"),
    required("spacings", JSON, comment="between the readings of consecutive pushes"),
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
    Column("batch_id", Text, index=True, comment="no foreign key, as it may be stored first"),
)

# An alarm that waits for a person and has no row here is still to be sent.
deliveries = Table(
    "deliveries",
    metadata,
    link("alarm_id", "alarms", primary_key=True),
    Column("recipient", Text, primary_key=True, comment="a slow hash of the address, which holds a secret"),
    Column("due_at", BigInteger, primary_key=True, comment="when the alarm was raised, or its shelving ran out"),
)
