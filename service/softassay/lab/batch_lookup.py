"""Which batch a sample or an addition belongs to, and when it was."""

from dataclasses import dataclass
from functools import cache, partial

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import UserError
from softassay.config.plant import Plant
from softassay.store.tables import vessels

# The harvest sample is often drawn a little after the batch is marked as ended.
AFTER_HARVEST = times.HOUR
# An age with six digits, as spreadsheets keep it, still means the same sample.
SAME_SAMPLE = 2 * times.SECOND


@dataclass(frozen=True)
class Place:
    """A batch with an age or a time, or a vessel with a time."""

    batch: str | None = None
    vessel: str | None = None
    time: int | None = None
    time_h: float | None = None

    def after_feed(self) -> "Place":
        time_h = None if self.time_h is None else self.time_h + times.AFTER_FEED / times.HOUR
        return Place(self.batch, self.vessel, self.time and self.time + times.AFTER_FEED, time_h)


class BatchLookup:
    """For one transaction, in which it looks each batch up once."""

    def __init__(self, db: Connection, plant: Plant) -> None:
        self._plant = plant
        self._named = cache(partial(batches.find, db))
        self._in_vessel = cache(lambda vessel: batches.listed(db, vessels.c.name == vessel))

    def _batch(self, given: Place) -> StoredBatch:
        if given.batch is not None:
            return self._named(given.batch)
        if given.vessel is None or given.time is None:
            raise UserError("say where the sample is from: a batch with time or time_h, or a vessel with time")
        self._plant.vessel(given.vessel)
        for batch in self._in_vessel(given.vessel):
            if batch.started_at is not None and batch.started_at <= given.time:
                return batch
        raise UserError(f"no batch was running in {given.vessel} at {times.show(given.time, self._plant.timezone)}")

    def place(self, given: Place) -> tuple[StoredBatch, int]:
        """A timestamp outranks an age."""
        batch = self._batch(given)
        if given.vessel is not None and batch.vessel not in (None, given.vessel):
            raise UserError(f"batch {batch.name} is in {batch.vessel}, not in {given.vessel}")
        if batch.started_at is None:
            raise UserError(f"batch {batch.name} has not been inoculated; enter its start first")
        if given.time is not None and batch.dated:
            time = given.time
        elif given.time_h is not None:
            time = batch.started_at + round(max(-1e9, min(given.time_h, 1e9)) * times.HOUR)
        else:
            raise UserError("give the sample's age as time_h" + (", or its time" if batch.dated else ""))
        if not batch.started_at <= time <= min(batch.last + AFTER_HARVEST, batch.started_at + 100_000 * times.HOUR):
            lasted = "" if batch.ended_at is None else f", which lasted {batch.age_h(batch.ended_at):.2f} h"
            raise UserError(f"a sample at {batch.age_h(time):.2f} h is outside batch {batch.name}{lasted}")
        batches.refuse_future(self._plant, batch.vessel, time)
        return batch, time
