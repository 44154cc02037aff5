"""Finding the batch that a sample or an addition belongs to, and its time."""

from dataclasses import dataclass

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.clock import refuse_future
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import NotFound, UserError
from softassay.config.plant import Plant
from softassay.preparation.additions import after_feed

# The harvest sample is often drawn a little after the batch is marked as ended.
AFTER_HARVEST = times.HOUR
# Times closer than this mean the same sample, since a spreadsheet keeps an age to about six digits.
SAME_SAMPLE = 2 * times.SECOND
MAX_AGE_H = 100_000


@dataclass(frozen=True)
class Origin:
    """Where and when something was drawn or added: a batch with an age or a time, or a vessel with a time."""

    batch: str | None = None
    vessel: str | None = None
    time: int | None = None
    time_h: float | None = None

    def after_feed(self) -> "Origin":
        return Origin(self.batch, self.vessel, *after_feed(self.time, self.time_h))


class BatchLookup:
    """Resolves origins within one transaction. A file repeats its batches, so each is read from the database once."""

    def __init__(self, db: Connection, plant: Plant) -> None:
        self._db, self._plant = db, plant
        self._by_name: dict[str, StoredBatch | NotFound] = {}
        self._namesakes: dict[str, list[StoredBatch]] = {}
        self._by_vessel: dict[str, set[StoredBatch]] = {}

    def resolve(self, origin: Origin) -> tuple[StoredBatch, int]:
        """Return the batch and the time. Where the origin has both, its timestamp outranks its age."""
        if origin.batch is not None:
            batch = self._named(origin.batch)
        elif origin.vessel is not None and origin.time is not None:
            batch = self._in_vessel(origin.vessel, origin.time)
        else:
            raise UserError("say where the sample is from: a batch with time or time_h, or a vessel with time")
        batch.refuse_if_discarded()
        if origin.vessel is not None and batch.vessel not in (None, origin.vessel):
            raise UserError(f"batch {batch.name} is in {batch.vessel}, not in {origin.vessel}")
        if batch.started_at is None:
            raise UserError(f"batch {batch.name} has not been inoculated; enter its start first")
        if origin.time is not None and batch.dated:
            time = origin.time
        elif origin.time_h is not None:
            time = batch.started_at + round(max(-1e9, min(origin.time_h, 1e9)) * times.HOUR)
            self._refuse_if_id_is_in_use_again(batch, time, origin.vessel)
        else:
            raise UserError("give the sample's age as time_h" + (", or its time" if batch.dated else ""))
        if not batch.started_at <= time <= min(batch.last + AFTER_HARVEST, batch.started_at + MAX_AGE_H * times.HOUR):
            lasted = "" if batch.ended_at is None else f", which lasted {batch.age_h(batch.ended_at):.2f} h"
            raise UserError(f"a sample at {batch.age_h(time):.2f} h is outside batch {batch.name}{lasted}")
        refuse_future(self._plant, batch.vessel, time)
        return batch, time

    def _refuse_if_id_is_in_use_again(self, batch: StoredBatch, time: int, vessel: str | None) -> None:
        """An age does not tell an ended batch from a running one with the same id. A time or a logged sample does."""
        if batch.ended_at is None:
            return
        if batch.id not in self._namesakes:
            self._namesakes[batch.id] = batches.running_namesakes(self._db, batch)
        meant = [other for other in self._namesakes[batch.id] if vessel in (None, other.vessel)]
        if meant and not batches.has_logged_sample(self._db, batch, time):
            running = " or ".join(f"{other.name} in {other.vessel}" for other in meant)
            cure = "give the time instead of the age" if batch.dated else "enter it after that batch has ended"
            raise UserError(
                f"batch {batch.name} has ended, and its id is in use again. Name the running batch, {running}; "
                f"for the ended one, {cure}"
            )

    def _named(self, name: str) -> StoredBatch:
        if name not in self._by_name:
            try:
                self._by_name[name] = batches.find(self._db, name)
            except NotFound as error:
                self._by_name[name] = error
        if isinstance(found := self._by_name[name], NotFound):
            raise found.with_traceback(None)
        return found

    def _in_vessel(self, vessel: str, time: int) -> StoredBatch:
        self._plant.vessel(vessel)
        known = self._by_vessel.setdefault(vessel, set())
        for batch in known:
            if (batch.started_at or 0) <= time <= batch.last:
                return batch
        if (found := batches.last_started_by(self._db, vessel, time)) is None:
            raise UserError(f"no batch was running in {vessel} at {times.show(time, self._plant.timezone)}")
        known.add(found)
        return found
