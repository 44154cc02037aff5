"""Let batches be corrected and discarded."""

import re
import unicodedata

import sqlalchemy as sa
from alembic import op

from softassay.store.upgrades.operations import alter_table

revision = "0003"
down_revision = "0002"

# A name that no web address can reach: a part is only dots, or it ends like one of the routes below a batch.
UNREACHABLE = re.compile(
    r"(^|/)\.\.?(/|$)"
    r"|/(additions|assays|comparison|conditions|estimates|explanation|forecast|frames|notes|trend)$"
)
BIG, TEXT = sa.BigInteger(), sa.Text()


def upgrade() -> None:
    with alter_table("batches") as batch_op:
        for name, kind, comment in (
            ("name_key", TEXT, "the name without regard to case and spaces"),
            ("reopened_at", BIG, "signals up to this frame do not end it"),
            ("recipe_emptied_at", BIG, "signals up to this frame do not give it a recipe"),
            ("discarded_at", BIG, "the vessel's last frame when it was discarded"),
            ("discarded_name", TEXT, "the name that it gave up, and gets back when it is restored"),
            ("discard_reason", TEXT, None),
        ):
            batch_op.add_column(sa.Column(name, kind, nullable=True, comment=comment))
    _fill_keys()
    with alter_table("batches") as batch_op:
        batch_op.alter_column("name_key", existing_type=TEXT, nullable=False)
        batch_op.create_index(batch_op.f("ix_batches_name_key"), ["name_key"], unique=False)


def _fill_keys() -> None:
    """Names that differ only in case or spaces stay as they are, and so may share a key."""
    db, batches = op.get_bind(), sa.table("batches", sa.column("id"), sa.column("name"), sa.column("name_key"))
    rows = db.execute(sa.select(batches.c.id, batches.c.name)).all()
    taken = {name for _, name in rows}
    for batch_id, old_name in rows:
        name = old_name
        if UNREACHABLE.search(name):
            name = name.replace("/", "_") if "/" in name else f"_{name}"
            while name in taken:
                name += "_"
            taken.add(name)
        key = unicodedata.normalize("NFC", " ".join(name.split())).casefold()
        db.execute(sa.update(batches).where(batches.c.id == batch_id).values(name=name, name_key=key))
