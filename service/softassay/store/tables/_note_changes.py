"""Corrections of notes."""

from sqlalchemy import BigInteger, Column, ForeignKey, Table, Text

from softassay.store.tables._columns import id_column, metadata, required

# Rows are only added. A note's newest row says how it stands.
note_changes = Table(
    "note_changes",
    metadata,
    id_column(),
    Column("note_id", ForeignKey("notes.id", ondelete="CASCADE"), nullable=False, index=True),
    required("text", Text),
    required("status", Text, comment="valid or void"),
    required("reason", Text),
    required("entered_at", BigInteger),
    required("entered_by", Text),
)
