"""Fitting a batch's period in among those of the other batches in its vessel."""

from dataclasses import replace

from sqlalchemy import Connection

from softassay.batches import queries
from softassay.batches.clock import last_frame, refuse_future, vessel_now
from softassay.batches.queries import StoredBatch
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant


def start_for_now(db: Connection, plant: Plant, vessel: str) -> int:
    """Return the inoculation of a batch that starts now. A trusted clock stands still while its source is silent."""
    now = vessel_now(db, plant, vessel)
    ends = (batch.ended_at for batch in queries.list_batches(db, vessel, slice(1)))
    return max([now, *(end + 1 for end in ends if end is not None)])


def with_start(db: Connection, batch: StoredBatch, start: int) -> StoredBatch:
    """Return the batch with this inoculation. A corrected one gives up the time before it."""
    newest = last_frame(db, batch.vessel)
    if batch.started_at in (None, start):
        opened_at = min(batch.opened_at, start)
    elif newest is not None and batch.opened_at <= newest:
        # The engine has begun the batch. If it were left without one, the same signals would open another.
        opened_at = min(start, newest)
    else:
        opened_at = start
    return replace(batch, opened_at=opened_at, started_at=start, start_known=True)


def make_room(db: Connection, plant: Plant, batch: StoredBatch) -> StoredBatch:
    """Refuse a period that is impossible or taken, and return the batch as it fits in.

    The wait for an inoculation is in nobody's way: where another batch lasts into it, it begins after that batch.
    """
    for time in (batch.started_at, batch.ended_at):
        if time is not None:
            refuse_future(plant, batch.vessel, time)
    if batch.last <= batch.first:
        raise UserError("a batch must end after it starts")
    for other in queries.overlapping(db, batch):
        if other.last < batch.first:
            batch = replace(batch, opened_at=max(batch.opened_at, other.last + 1))
        elif batch.last < other.first:
            queries.save(db, replace(other, opened_at=batch.last + 1))
        else:
            raise Conflict(f"batch {other.name} is in {batch.vessel} at that time; {_cure(batch, other)}")
    return batch


def _cure(batch: StoredBatch, other: StoredBatch) -> str:
    if batch.ended_at is None and batch.first < other.first:
        return "discard it if it is a mistake, or merge the two if they are one run"
    return "end it first, or correct its start" if other.ended_at is None else "correct one of their times"
