"""Correcting the totals after a gap, where its backlog shows a reset that was missed or misjudged."""

import math
from collections.abc import Iterable

from softassay.live.framing import Framer
from softassay.store.frames import Frames


def recount(framer: Framer, stored: Framer, column: int, later: Iterable[Frames]) -> dict[int, float]:
    """Let the backlog's totaliser go on through the raw counts of the `later` frames.

    If it agrees with the first stored total, nothing changes. Otherwise return the new totals by time, and hand its
    state to `stored`, which is the vessel's own framer.
    """
    held, record, stored_record = framer.held[column], framer.carried[column], stored.carried[column]
    totals: dict[int, float] = {}
    for page in later:
        for time, total, status in _rows(page, column):
            if math.isnan(total) or (carried := stored_record.at(time)) is None:
                held.set(time, None, status, time)
                held.close(time, time)
                continue
            held.set(time, total - carried, status, time)
            held.close(time, time)
            if not totals and record.now == carried:
                return {}
            record.note(time)
            totals[time] = total - carried + record.now
    if totals:
        stamp = stored.held[column].stamp
        stored.held[column].load_state(held.save_state())
        stored.held[column].stamp = stamp
        if not stored.linked:
            stored.end_held_values()
        stored_record.continue_as(record, min(totals))
    return totals


def _rows(frames: Frames, column: int) -> Iterable[tuple[int, float, int]]:
    return zip(
        frames.time.tolist(), frames.values[:, column].tolist(), frames.statuses[:, column].tolist(), strict=True
    )
