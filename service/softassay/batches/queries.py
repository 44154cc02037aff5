"""Finding and storing batches."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from softassay.common import times
from softassay.common.errors import NotFound
from softassay.common.times import FOREVER
from softassay.store.outages import Outage, inside
from softassay.store.paging import ALL_ROWS, FIRST_ROW, sliced
from softassay.store.tables import additions, assays, batches, samples, vessels

_LAST = func.coalesce(batches.c.ended_at, FOREVER)


@dataclass(frozen=True)
class StoredBatch:
    """One run in a vessel. Its frames are the vessel's frames from `started_at` to `ended_at`."""

    id: str
    name: str
    label: str | None
    """The id that the control system gave, which it may use again."""
    vessel_id: int
    vessel: str | None
    """None for an imported batch."""
    recipe: str | None
    opened_at: int
    """When it took the vessel, which is often before its inoculation."""
    started_at: int | None
    ended_at: int | None
    start_known: bool
    """False while the inoculation time is a guess."""
    dated: bool
    """False where a file gave only ages. Its times then count from zero."""
    outages: tuple[Outage, ...] = ()
    """Long outages across which neither a signal nor a person has confirmed that it is one batch."""

    @property
    def open_outages(self) -> list[Outage]:
        """Those of `outages` that lie inside the batch, as its start and end are now."""
        return inside(self.outages, self.started_at, self.ended_at)

    @property
    def last(self) -> int:
        """The time of its end, or FOREVER while it runs."""
        return FOREVER if self.ended_at is None else self.ended_at

    def age_h(self, time: int) -> float:
        return (time - (self.started_at or 0)) / times.HOUR


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[StoredBatch]:
    query = select(batches, vessels.c.name.label("vessel")).join(vessels).where(*where)
    query = query.order_by(batches.c.opened_at.desc(), batches.c.name)
    return [StoredBatch(**row._asdict()) for row in db.execute(sliced(query, rows))]


def list_batches(db: Connection, vessel: str | None = None, rows: slice = ALL_ROWS) -> list[StoredBatch]:
    """Return all batches, or those of one vessel, newest first."""
    return _select(db, *([] if vessel is None else [vessels.c.name == vessel]), rows=rows)


def by_id(db: Connection, ids: Collection[str]) -> dict[str, StoredBatch]:
    return {batch.id: batch for batch in _select(db, batches.c.id.in_(ids))}


def with_exact_name(db: Connection, name: str) -> StoredBatch | None:
    return next(iter(_select(db, batches.c.name == name)), None)


def find(db: Connection, name: str) -> StoredBatch:
    """Return the batch of this name. Letter case matters only where two names differ in nothing else."""
    if batch := with_exact_name(db, name):
        return batch
    found = _select(db, func.lower(batches.c.name) == name.lower(), rows=slice(2))
    if len(found) != 1:
        raise NotFound(f"there is no batch {name!r}")
    return found[0]


def running_namesakes(db: Connection, batch: StoredBatch) -> list[StoredBatch]:
    """Return the running batches to which the control system has given this batch's name again."""
    running = batches.c.started_at.is_not(None), batches.c.ended_at.is_(None)
    return _select(
        db, batches.c.label == batch.name, batches.c.name.startswith(f"{batch.name}~", autoescape=True), *running
    )


def has_logged_sample(db: Connection, batch: StoredBatch, time: int) -> bool:
    there = samples.c.batch_id == batch.id, samples.c.sampled_at == time, samples.c.status == "valid"
    return db.scalar(select(samples.c.id).where(*there)) is not None


def last_started_by(db: Connection, vessel: str, time: int) -> StoredBatch | None:
    """Return the vessel's latest batch that was inoculated at or before `time`."""
    return next(iter(_select(db, vessels.c.name == vessel, batches.c.started_at <= time, rows=FIRST_ROW)), None)


def lasting_until(db: Connection, vessel_id: int, time: int, rows: slice = ALL_ROWS) -> list[StoredBatch]:
    """Return the vessel's batches that had not ended before `time`, newest first."""
    return _select(db, batches.c.vessel_id == vessel_id, time <= _LAST, rows=rows)


def previous(db: Connection, batch: StoredBatch) -> StoredBatch | None:
    """Return the batch that was in the same vessel before this one."""
    earlier = batches.c.vessel_id == batch.vessel_id, batches.c.opened_at < batch.opened_at
    return next(iter(_select(db, *earlier, rows=FIRST_ROW)), None)


def with_open_questions(db: Connection) -> list[StoredBatch]:
    """Return the batches that have outages, and those that have not ended and whose inoculation is not known."""
    start_unknown = batches.c.ended_at.is_(None) & (batches.c.started_at.is_(None) | ~batches.c.start_known)
    return _select(db, start_unknown | batches.c.outages.is_not(None))


def overlapping(db: Connection, batch: StoredBatch) -> StoredBatch | None:
    """Return another batch that is in the same vessel during some of this one."""
    others = batches.c.vessel_id == batch.vessel_id, batches.c.id != batch.id
    found = _select(db, *others, batches.c.opened_at <= batch.last, batch.opened_at <= _LAST, rows=FIRST_ROW)
    return next(iter(found), None)


def _columns(batch: StoredBatch) -> dict[str, object]:
    return {column.name: getattr(batch, column.name) for column in batches.c}


def add(db: Connection, batch: StoredBatch) -> None:
    db.execute(insert(batches).values(_columns(batch)))


def save(db: Connection, batch: StoredBatch) -> None:
    db.execute(update(batches).where(batches.c.id == batch.id).values(_columns(batch)))


def shift_entries_by_age(db: Connection, batch: StoredBatch, shift: int) -> dict[str, int]:
    """Move what was placed by its age along with the inoculation. Return how many there were of each kind."""
    moved = {}
    for time in (assays.c.sampled_at, samples.c.sampled_at, additions.c.time):
        own = update(time.table).where(time.table.c.batch_id == batch.id, time.table.c.by_age)
        moved[time.table.name] = db.execute(own.values({time: time + shift})).rowcount
    return moved


def remove(db: Connection, batch: StoredBatch) -> None:
    db.execute(delete(batches).where(batches.c.id == batch.id))
