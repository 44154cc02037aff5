"""The raw spectra of probes, and their axes."""

from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text

from softassay.store.tables._columns import link, metadata, required

axes = Table(
    "axes",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False, comment="a hash of positions"),
    required("positions", LargeBinary, comment="a little-endian double for each channel, rising"),
)

# A frame's number for a probe is the time of the spectrum that it holds.
spectra = Table(
    "spectra",
    metadata,
    link("vessel_id", "vessels", primary_key=True),
    Column("probe", Text, primary_key=True),
    Column("time", BigInteger, primary_key=True),
    link("axis_id", "axes"),
    required("intensities", LargeBinary, comment="little-endian floats, regrouped by byte and compressed with zlib"),
)
