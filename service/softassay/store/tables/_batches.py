"""Batches, with their conditions and notes."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Table, Text

from softassay.store.outages import OutageList
from softassay.store.tables._columns import id_column, link, metadata, required

# A batch's frames are its vessel's frames from started_at to ended_at, so correcting either moves no rows.
batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    required("name", Text, unique=True),
    Column("label", Text, comment="the id that the control system gave, which it may use again"),
    link("vessel_id", "vessels"),
    Column("recipe", Text),
    required("opened_at", BigInteger),
    Column("started_at", BigInteger),
    Column("ended_at", BigInteger),
    required("start_known", Boolean, comment="false while the inoculation time is only a guess"),
    required("dated", Boolean, comment="false where a file gave only ages; started_at is then 0"),
    Column("outages", OutageList, comment="long outages across which it is not confirmed to be one batch"),
    # Not unique, since format 0001 could hold names that differ only in case or spaces.
    required("name_key", Text, index=True, comment="the name without regard to case and spaces"),
    Column("reopened_at", BigInteger, comment="signals up to this frame do not end it"),
    Column("recipe_emptied_at", BigInteger, comment="signals up to this frame do not give it a recipe"),
    Column("discarded_at", BigInteger, comment="the vessel's last frame when it was discarded"),
    Column("discarded_name", Text, comment="the name that it gave up, and gets back when it is restored"),
    Column("discard_reason", Text),
    Index(None, "vessel_id", "opened_at"),
)

# Rows are only added. Which of a condition's rows counts follows from their origins and order.
conditions = Table(
    "conditions",
    metadata,
    id_column(),
    link("batch_id", "batches", index=True),
    required("name", Text),
    Column("number", Double),
    Column("word", Text, comment="a row with neither a number nor a word removes the condition"),
    Column("unit", Text),
    required("origin", Text, comment="recipe, source, file or person"),
    required("entered_at", BigInteger),
    required("entered_by", Text),
    Column("reason", Text),
    link("event_id", "events", nullable=True, comment="empty for an imported batch, which no engine runs"),
)

notes = Table(
    "notes",
    metadata,
    id_column(),
    link("batch_id", "batches", index=True),
    required("time", BigInteger),
    required("text", Text),
    required("entered_at", BigInteger),
    required("entered_by", Text),
)
