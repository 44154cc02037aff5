"""Samples, assays and additions, and the files that they came from."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, LargeBinary, Table, Text

from softassay.store.tables._columns import by_age, id_column, link, metadata, required

uploads = Table(
    "uploads",
    metadata,
    id_column(),
    required("name", Text),
    required("sha256", Text, index=True),
    required("created_at", BigInteger),
    required("created_by", Text),
    required("content", LargeBinary),
)

# What an analyst answered about one kind of lab file. Two analysers may write files with the same headings.
profiles = Table(
    "profiles",
    metadata,
    id_column(),
    required("name", Text, unique=True),
    required("headings", JSON, comment="the headings by which a file of this kind is known"),
    required("answers", JSON, comment="the keys of a mapping"),
    required("saved_at", BigInteger),
    required("saved_by", Text),
)

assays = Table(
    "assays",
    metadata,
    id_column(),
    link("batch_id", "batches"),
    required("analyte", Text),
    required("sampled_at", BigInteger),
    required("value", Double),
    required("unit", Text),
    Column("bound", Text, comment="< or >, where the value is a limit of the range"),
    required("replicates", JSON, comment="value and flag of each measurement"),
    required("status", Text, comment="valid, undecided, replaced or void"),
    required("held", Boolean, default=False, index=True, comment="a live sensor finds it implausible"),
    required("accepted", Boolean, default=False, comment="a person vouched for it"),
    required("entered_at", BigInteger),
    required("entered_by", Text),
    link("replaces_id", "assays", nullable=True),
    Column("reason", Text),
    link("upload_id", "uploads", nullable=True),
    link("sample_id", "samples", nullable=True, index=True),
    by_age(),
    Column("stated", Text, comment="the age or time that was given, by which a file's row is known again"),
    Column("void_reason", Text, comment="why it was voided, or where its sample was moved"),
    Index(None, "batch_id", "analyte", "sampled_at"),
)

samples = Table(
    "samples",
    metadata,
    id_column(),
    required("name", Text, comment="the id on the tube, which a lab may use again"),
    required("key", Text, index=True, comment="the name without regard to case and spaces"),
    link("batch_id", "batches", index=True),
    required("sampled_at", BigInteger),
    by_age(),
    required("after_feed", Boolean),
    required("status", Text, comment="valid or void"),
    Column("void_reason", Text),
    required("entered_at", BigInteger),
    required("entered_by", Text),
)

additions = Table(
    "additions",
    metadata,
    id_column(),
    link("batch_id", "batches", index=True),
    required("time", BigInteger),
    required("volume", Double, comment="litres; negative for a withdrawal"),
    Column("broth_volume", Double, comment="litres before it, if they were stated"),
    required("concentrations", JSON, comment="value and unit by analyte"),
    Column("note", Text),
    required("status", Text, comment="valid, replaced or void"),
    required("entered_at", BigInteger),
    required("entered_by", Text),
    by_age(),
    Column("original_id", BigInteger, comment="the first row that this one corrects"),
    Column("reason", Text, comment="why it was voided or replaced"),
)
