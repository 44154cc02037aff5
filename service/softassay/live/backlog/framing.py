"""Making the frames of a backlog, so that they go on from the frames before its gap."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from operator import attrgetter

import numpy as np

from softassay.live.framing import Frame, Framer
from softassay.live.held_values import BAD, NEVER
from softassay.live.pushed_rows import JournalRow
from softassay.store.frames import BEFORE_ALL, Frames, Gap, Layout, frame_end

# A channel that no signal uses. A reading on it only shows that the link is alive.
_ALIVE = "alive"


def go_on_from(framer: Framer, before: Frames | None, stored: Framer) -> set[int]:
    """Give the framer the values of the frames `before` a gap. `stored` is the vessel's own framer.

    Return the columns of the totalisers whose raw counts at that time are no longer known.
    """
    unknown = set()
    for column, held in enumerate(framer.held):
        values = np.full(1, np.nan) if before is None else before.values[:, column]
        status = BAD if before is None else int(before.statuses[-1, column])
        reading = float(values[-1])
        if before is not None and (probe := framer.probes.get(column)) and not math.isnan(reading):
            probe.newest = before.spectra.get((column, int(reading)))
        if record := stored.carried.get(column):
            if (carried := record.at(framer.last_frame or NEVER)) is None:
                unknown.add(column)
                continue
            totals = values[~np.isnan(values)]
            reading = float(totals[-1]) - carried if len(totals) else math.nan
            held.totaliser.load([reading, carried])
        held.set(NEVER, reading, status, NEVER)
    return unknown


def newer_than_held(later: Iterable[Frames], column: int, newest: float) -> dict[int, float]:
    """Return the time `newest` for each frame after a gap that holds an older spectrum, by the frame's time."""
    changed: dict[int, float] = {}
    for frames in later:
        is_outdated = ~(frames.values[:, column] >= newest)
        changed |= dict.fromkeys(frames.time[is_outdated].tolist(), newest)
        if not is_outdated[-1]:
            break
    return changed


def frame_rows(
    framer: Framer, layout: Layout, pushes: Sequence[list[JournalRow]], gap: Gap, timeout: int
) -> list[Frame]:
    """Make frames of rows that lie in a gap.

    A value holds only as long as the longest pause within one push. A longer pause may be a part of the backlog that is
    still to come, so it stays a gap.
    """
    step = framer.step
    pauses = (later.time - row.time for push in pushes for row, later in pairwise(push))
    reach = max([step, *(pause for pause in pauses if pause <= timeout)])
    framer.linked, last = gap.after != BEFORE_ALL, gap.after
    for row in sorted(chain(*pushes), key=attrgetter("time")):
        skips_a_frame = frame_end(row.time, step) - frame_end(last, step) > step
        if last != BEFORE_ALL and skips_a_frame and row.time - last > reach:
            framer.lose_link(frame_end(last, step))
        framer.pending += [(row.time, _ALIVE, None, BAD, row.time), *row.readings(layout)]
        last = row.time
    reaches_the_end = gap.until - step - last < reach
    until = gap.until if reaches_the_end else frame_end(last, step) + 1
    frames = framer.close(until, limit=(until - gap.after) // step + 1)
    if not reaches_the_end:
        framer.end_held_values()
    return frames
