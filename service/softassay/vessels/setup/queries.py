"""What a home has of the things that a live estimate needs."""

from sqlalchemy import Connection, select

from softassay.store.tables import assays, batches, vessels


def has_past_batch(db: Connection) -> bool:
    """Whether a batch that has ended, and is not discarded, has an assay to learn from."""
    usable = batches.c.ended_at.is_not(None), batches.c.discarded_at.is_(None), assays.c.status == "valid"
    return db.scalar(select(assays.c.id).join(batches).where(*usable).limit(1)) is not None


def vessels_with_frames(db: Connection) -> set[str]:
    """The vessels from which data has arrived at some time."""
    return set(db.scalars(select(vessels.c.name).where(vessels.c.last_frame.is_not(None))))
