"""A stored batch's frames as a model takes them, with totalisers that count from inoculation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.preparation.stored_frames import counted_from
from softassay.store.frames import PAGE_FRAMES, Frames, Layout, last_layout, read_frames
from softassay_models.data.arrays import Floats


@dataclass(frozen=True)
class BatchFrames:
    layout: Layout
    pages: Iterator[Frames]


def without_probes(layout: Layout) -> Layout:
    """Return the layout of the process values alone."""
    return Layout(tuple(tag for tag in layout.tags if tag.name not in layout.probes))


def totaliser_origins(db: Connection, batch: StoredBatch, layout: Layout, before: int) -> Floats:
    """Return each totaliser's first value in the batch, or NaN if it has had none before the time `before`."""
    origins = np.full(len(layout.totals), np.nan)
    pages = read_frames(db, batch.vessel_id, layout, batch.started_at or 0, before - 1, page=64)
    while np.isnan(origins).any() and (frames := next(pages, None)):
        counted_from(frames, origins, layout)
    return origins


def batch_frames(db: Connection, batch: StoredBatch, after: int | None = None, page: int = PAGE_FRAMES) -> BatchFrames:
    """Read the batch's frames from inoculation, or from after the time `after`, in pages of `page` frames.

    They have only process values, so those of a batch whose only source is a probe have no columns.
    """
    stored = last_layout(db, batch.vessel_id, batch.last)
    layout = without_probes(stored)
    if batch.started_at is None or not stored.tags:
        return BatchFrames(layout, iter(()))
    first = batch.started_at if after is None else max(after + 1, batch.started_at)
    origins = totaliser_origins(db, batch, layout, first)
    pages = read_frames(db, batch.vessel_id, layout, first, batch.last, page)
    return BatchFrames(layout, (counted_from(frames, origins, layout) for frames in pages))
