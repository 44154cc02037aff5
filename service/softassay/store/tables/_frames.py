"""Vessels, their frames, and what the engine needs to go on after a restart."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table, Text

from softassay.store.tables._columns import id_column, link, metadata, required

# Frames belong to a vessel, so each imported batch gets a vessel row of its own, without a name.
vessels = Table(
    "vessels",
    metadata,
    id_column(),
    Column("name", Text, unique=True),
    Column("last_frame", BigInteger),
    Column("memory", LargeBinary, comment="JSON: held values and batch signals as they stood at last_frame"),
    Column("staged_at", BigInteger, comment="set while an import fills it and no batch has it yet"),
    sqlite_autoincrement=True,  # The id of a deleted vessel is never given again.
)

# A layout is the list of tags in a frame. It changes when plant.toml does.
layouts = Table(
    "layouts",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False, comment="a hash of tags"),
    required("tags", JSON, comment="name, unit and kind of each value in a frame"),
)

frames = Table(
    "frames",
    metadata,
    link("vessel_id", "vessels", primary_key=True),
    Column("time", BigInteger, primary_key=True),
    link("layout_id", "layouts"),
    required("readings", LargeBinary, comment="a little-endian double for each tag"),
    required("statuses", LargeBinary, comment="a byte for each tag: 0 good, 1 uncertain, 2 bad"),
    sqlite_with_rowid=False,
)

gaps = Table(
    "gaps",
    metadata,
    link("vessel_id", "vessels", primary_key=True),
    Column("after", BigInteger, primary_key=True, comment="the last frame before the outage"),
    required("until", BigInteger, comment="the first frame after it"),
)

fills = Table(
    "fills",
    metadata,
    link("vessel_id", "vessels", primary_key=True),
    Column("first", BigInteger, primary_key=True),
    required("last", BigInteger),
    comment="frames that were made from the source's history, after an outage",
)

# A duty is work that only one instance may do at a time: running a source, or the housekeeping.
duties = Table(
    "duties",
    metadata,
    id_column(),
    required("name", Text, unique=True, comment="a source, or (housekeeping)"),
    required("epoch", Integer, default=0, comment="rises with each new owner"),
    required("busy", Boolean, default=False, comment="its last owner has not said that it stopped"),
    Column("report", JSON, comment="the owner's word on the source, for the other instances"),
    Column("reported_at", BigInteger, comment="on the database's clock"),
    Column("probed_at", BigInteger, comment="written to find out whether writing works"),
)

# The plant.toml that every instance is to run. There is at most one row.
applied_plant = Table(
    "applied_plant",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    required("settings", JSON, comment="to show a difference; the settings of a log-in are only digests"),
    required("applied_at", BigInteger),
    required("applied_by", Text),
    Column("pause", JSON, comment="a request to stop some vessels for a rename"),
)

# What each running instance says about its plant.toml.
instances = Table(
    "instances",
    metadata,
    Column("id", Text, primary_key=True),
    required("name", Text),
    required("running", Text, comment="the fingerprint of the file that it runs"),
    Column("on_disk", Text, comment="the fingerprint of its copy, if that is valid"),
    Column("problem", Text),
    Column("pause_id", Text),
    required("reported_at", BigInteger, comment="on the database's clock"),
)

# What people did, in the form in which it reaches the engine.
events = Table(
    "events",
    metadata,
    id_column(),
    link("vessel_id", "vessels"),
    required("kind", Text),
    required("subject", Text, comment="the id of the assay, addition, batch or sensor"),
    required("details", JSON),
    required("created_at", BigInteger),
    required("created_by", Text),
    Column("first_frame", BigInteger, index=True, comment="the first frame that the event affected"),
    Index(None, "kind", "subject"),
)

journal = Table(
    "journal",
    metadata,
    id_column(),
    link("vessel_id", "vessels"),
    required("newest", BigInteger),
    required("readings", LargeBinary, comment="MessagePack: time, values, doubted tags and signals of each row"),
    comment="pushed readings, kept until their frames are stored",
    sqlite_autoincrement=True,
)

tiles = Table(
    "tiles",
    metadata,
    link("vessel_id", "vessels", primary_key=True),
    Column("last", BigInteger, primary_key=True),
    required("first", BigInteger),
    link("layout_id", "layouts"),
    required("content", LargeBinary, comment="rows of little-endian doubles: a time, then the layout's values"),
    comment="disposable: frames and live estimates from first to last, thinned for drawing",
)
