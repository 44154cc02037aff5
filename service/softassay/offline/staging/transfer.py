"""Filling and clearing staging vessels in short transactions, between which a running service can write.

Nothing shows a staging vessel until a batch points to it, so an import still takes effect all at once.
"""

import time
from collections.abc import Sequence
from itertools import islice

from softassay.batches.spectra.reading import INTENSITIES_AT_ONCE
from softassay.offline.spectra_import import ImportedSpectra
from softassay.offline.staging import queries
from softassay.store.database import Database
from softassay.store.frames import PAGE_FRAMES, Frames, Layout
from softassay.store.spectra import add_spectra
from softassay.trends.tiles import store_all_tiles

# SQLite has no queue of writers: each one that waits tries again, at first after milliseconds and later after 0.1 s.
PAUSE_S = 0.01


def new_vessel(database: Database, layout: Layout) -> int:
    with database.writing() as db:
        layout.store(db)
        return queries.add_vessel(db)


def fill(database: Database, vessel_id: int, frames: Frames, layout: Layout) -> None:
    for first in range(0, len(frames), PAGE_FRAMES):
        with database.writing() as db:
            queries.add_frames(db, vessel_id, frames[first : first + PAGE_FRAMES], layout)
        store_all_tiles(database, vessel_id)


def fill_spectra(database: Database, vessel_id: int, probe: str, spectra: ImportedSpectra) -> None:
    waiting = iter(spectra)
    while page := list(islice(waiting, max(INTENSITIES_AT_ONCE // len(spectra.axis), 1))):
        with database.writing() as db:
            add_spectra(db, vessel_id, probe, page)
        time.sleep(PAUSE_S)


def discard(database: Database, vessel_ids: Sequence[int] = ()) -> None:
    """Delete those of the vessels that were not claimed, and whatever an import that was killed left behind."""
    with database.writing() as db:
        marked = queries.mark_for_deletion(db, vessel_ids)
    for vessel_id in marked:
        while True:
            with database.writing() as db:
                if queries.delete_part(db, vessel_id):
                    break
            time.sleep(PAUSE_S)
