"""The nameless vessel rows that carry imported frames.

Nothing shows a carrier until a batch points to it. So it is filled in short transactions, between which a running
service can write, and the import still takes effect all at once.
"""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from softassay.common import times
from softassay.common.errors import Conflict
from softassay.store.database import Database
from softassay.store.frames import PAGE_FRAMES, Frames, Layout
from softassay.store.tables import frames, tiles, vessels
from softassay.trends.queries import next_tiles, store_tiles

ABANDONED_AFTER = 24 * times.HOUR
DOOMED = 0
# SQLite has no queue of writers: each one that waits tries again, at first after milliseconds and later after 0.1 s.
PAUSE_S = 0.01


def new(database: Database, layout: Layout) -> int:
    with database.writing() as db:
        layout.store(db)
        key: int = db.execute(insert(vessels).values(staged_at=times.now()).returning(vessels.c.id)).scalar_one()
    return key


def fill(database: Database, carrier: int, content: Frames, layout: Layout) -> None:
    for first in range(0, len(content), PAGE_FRAMES):
        rows = content[first : first + PAGE_FRAMES].rows(carrier, layout)
        with database.writing() as db:
            db.execute(insert(frames), rows)
        with database.reading() as db:
            made = next_tiles(db, carrier)
        with database.writing() as db:
            store_tiles(db, *made)


def claim(db: Connection, carrier: int) -> None:
    """In the transaction that gives it its batch."""
    staged = update(vessels).where(vessels.c.id == carrier, vessels.c.staged_at > DOOMED)
    if not db.execute(staged.values(staged_at=None)).rowcount:
        raise Conflict("this import took over a day, and another one has cleared its frames away; run it again")


def discard(database: Database, own: Sequence[int] = ()) -> None:
    """Delete those of `own` that were not claimed, and whatever an import that was killed left behind."""
    unwanted = vessels.c.id.in_(own) | (vessels.c.staged_at < times.now() - ABANDONED_AFTER)
    with database.writing() as db:
        doom = update(vessels).where(vessels.c.staged_at.is_not(None), unwanted).values(staged_at=DOOMED)
        doomed = db.scalars(doom.returning(vessels.c.id)).all()
    for carrier in doomed:
        page = select(frames.c.time).where(frames.c.vessel_id == carrier).limit(PAGE_FRAMES).correlate(None)
        while True:
            with database.writing() as db:
                if not db.execute(
                    delete(frames).where(frames.c.vessel_id == carrier, frames.c.time.in_(page))
                ).rowcount:
                    db.execute(delete(tiles).where(tiles.c.vessel_id == carrier))
                    db.execute(delete(vessels).where(vessels.c.id == carrier))
                    break
            time.sleep(PAUSE_S)
