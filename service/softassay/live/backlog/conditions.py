"""The conditions with which a backlog's frames are estimated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from softassay.live.backlog.batches import BatchChange
from softassay.live.condition_watch import ConditionRows, ConditionWatch
from softassay.live.framing import Frame
from softassay.live.held_values import NEVER
from softassay.live.lifecycle import LiveBatch
from softassay.store import conditions
from softassay.store.conditions import StoredCondition
from softassay.store.frames import Gap


@dataclass(frozen=True)
class FilledConditions:
    """What a backlog does to the conditions of its batches."""

    rows: ConditionRows
    """All rows, as they are after it."""
    new: list[StoredCondition]
    earlier: list[StoredCondition]
    """The stored rows whose first frame is now the backlog's first."""


def fill_conditions(
    db: Connection,
    watch: ConditionWatch,
    batches: Sequence[LiveBatch],
    changes: Sequence[BatchChange],
    frames: Sequence[Frame],
    gap: Gap,
) -> FilledConditions:
    """Take conditions from the backlog's signals, and decide which of the stored ones apply to its frames.

    A stored row applies if no frame of its batch after the gap was estimated without it. So each condition still has
    one period in which it was known, and `predict` gives the stored estimates.
    """
    stored, first = conditions.of_batches(db, [batch.id for batch in batches]), frames[0].time
    watch.know(stored)
    new = [replace(row, first_frame=first) for row in watch.take_defaults(changes)]
    earlier, free_since = [], NEVER
    for batch in sorted(batches, key=lambda batch: batch.opened_at):
        own = [frame for frame in frames if batch.running_at(frame.time)]
        for frame in own:
            new += [replace(row, first_frame=frame.time) for row in watch.take_signals(batch, frame, free_since)]
        has_no_later_frame = gap.is_open or batch.over_at(gap.until)
        for index, row in enumerate(stored[batch.id] if own else ()):
            comes_later = row.first_frame is None or row.first_frame > first
            if comes_later and (has_no_later_frame or row.first_frame == gap.until):
                stored[batch.id][index] = replace(row, first_frame=first)
                earlier.append(stored[batch.id][index])
        free_since = batch.ended_at or NEVER
    rows = {key: [*own_rows, *(row for row in new if row.batch_id == key)] for key, own_rows in stored.items()}
    return FilledConditions(rows, new, earlier)
