"""Finding and storing batches."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlalchemy import Column, ColumnElement, Connection, delete, func, insert, or_, select, update

from softassay.common import times
from softassay.common.batch_names import name_key, usable_name
from softassay.common.errors import Conflict, NotFound
from softassay.common.times import FOREVER
from softassay.store.outages import Outage, inside
from softassay.store.paging import ALL_ROWS, FIRST_ROW, sliced
from softassay.store.tables import additions, assays, batches, samples, vessels

_LAST = func.coalesce(batches.c.ended_at, batches.c.discarded_at, FOREVER)
_IN_USE = batches.c.discarded_at.is_(None)
_FIELDS = [column for column in batches.c if column is not batches.c.name_key]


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
    reopened_at: int | None = None
    """The vessel's last frame when a person reopened it. What the signals showed until then does not end it."""
    recipe_emptied_at: int | None = None
    """Likewise for its recipe."""
    discarded_at: int | None = None
    """The vessel's last frame when a person discarded it."""
    discarded_name: str | None = None
    """The name that it had until then."""
    discard_reason: str | None = None

    @property
    def is_discarded(self) -> bool:
        return self.discarded_at is not None

    def refuse_if_discarded(self) -> None:
        if self.is_discarded:
            raise Conflict(f"batch {self.name} is discarded; restore it first")

    @property
    def open_outages(self) -> list[Outage]:
        """Those of `outages` that lie inside the batch, as its start and end are now."""
        return inside(self.outages, self.started_at, self.ended_at)

    @property
    def first(self) -> int:
        """The time of its inoculation or, until it has one, of its opening."""
        return self.opened_at if self.started_at is None else self.started_at

    @property
    def last(self) -> int:
        """The time of its end, or FOREVER while it runs. One that was discarded while it ran gets no later frames."""
        return next(time for time in (self.ended_at, self.discarded_at, FOREVER) if time is not None)

    def age_h(self, time: int) -> float:
        return (time - (self.started_at or 0)) / times.HOUR


def _select_any(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[StoredBatch]:
    """Return the matching batches, discarded or not, newest first."""
    query = select(*_FIELDS, vessels.c.name.label("vessel")).join_from(batches, vessels).where(*where)
    query = query.order_by(batches.c.opened_at.desc(), batches.c.name)
    return [StoredBatch(**row._asdict()) for row in db.execute(sliced(query, rows))]


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[StoredBatch]:
    return _select_any(db, _IN_USE, *where, rows=rows)


def list_batches(
    db: Connection,
    vessel: str | None = None,
    rows: slice = ALL_ROWS,
    *,
    recipe: str | None = None,
    search: str | None = None,
    discarded: bool = False,
) -> list[StoredBatch]:
    """Return the batches in use, or else the discarded ones, that match each filter given, newest first.

    `search` is any part of the name, the vessel or the recipe. Neither it nor `recipe` has regard to case.
    """
    where: list[ColumnElement[bool]] = [~_IN_USE if discarded else _IN_USE]
    if vessel is not None:
        where.append(vessels.c.name == vessel)
    if recipe is not None:
        where.append(_has_key(db, batches.c.recipe, lambda key: key == name_key(recipe)))
    if part := name_key(search or ""):
        others = (_has_key(db, column, lambda key: part in key) for column in (vessels.c.name, batches.c.recipe))
        where.append(or_(batches.c.name_key.contains(part, autoescape=True), *others))
    return _select_any(db, *where, rows=rows)


def _has_key(db: Connection, column: Column[str], is_wanted: Callable[[str], bool]) -> ColumnElement[bool]:
    """Match a column that has few distinct values. They are compared here, as SQLite knows the case of A to Z only."""
    values = db.scalars(select(column).where(column.is_not(None)).distinct())
    return column.in_([value for value in values if is_wanted(name_key(value))])


def by_id(db: Connection, ids: Collection[str]) -> dict[str, StoredBatch]:
    return {batch.id: batch for batch in _select_any(db, batches.c.id.in_(ids))}


def named(db: Connection, name: str) -> list[StoredBatch]:
    """Return the batches with this name in any spelling. Only a database from format 0001 can have several."""
    return _select_any(db, batches.c.name_key == name_key(name))


def with_name(db: Connection, name: str) -> StoredBatch | None:
    """Return the batch with this name. The spelling matters only where two names differ in nothing else."""
    found = named(db, name)
    if len(found) < 2:
        return next(iter(found), None)
    if exact := next((batch for batch in found if batch.name == name), None):
        return exact
    spellings = " or ".join(repr(batch.name) for batch in found)
    raise NotFound(f"{name!r} could be batch {spellings}; spell it exactly, or rename one of them")


def find(db: Connection, name: str) -> StoredBatch:
    """Return the batch that has this name or id, or that got its name from this id of the control system."""
    if batch := with_name(db, name) or by_id(db, [name]).get(name) or with_name(db, usable_name(name)):
        return batch
    if discarded := _select_any(db, batches.c.discarded_name == name, rows=FIRST_ROW):
        raise NotFound(f"batch {name!r} is discarded, and kept as {discarded[0].name!r}; restore it to use it")
    raise NotFound(f"there is no batch {name!r}")


def running_namesakes(db: Connection, batch: StoredBatch) -> list[StoredBatch]:
    """Return the running batches to which the control system has given this batch's name again."""
    running = batches.c.started_at.is_not(None), batches.c.ended_at.is_(None)
    key = name_key(batch.name)
    numbered = _select(db, batches.c.name_key.startswith(f"{key}~", autoescape=True), *running)
    return [other for other in numbered if other.label and name_key(usable_name(other.label)) == key]


def has_logged_sample(db: Connection, batch: StoredBatch, time: int) -> bool:
    there = samples.c.batch_id == batch.id, samples.c.sampled_at == time, samples.c.status == "valid"
    return db.scalar(select(samples.c.id).where(*there)) is not None


def last_started_by(db: Connection, vessel: str, time: int) -> StoredBatch | None:
    """Return the vessel's latest batch that was inoculated at or before `time`."""
    return next(iter(_select(db, vessels.c.name == vessel, batches.c.started_at <= time, rows=FIRST_ROW)), None)


def lasting_until(db: Connection, vessel_id: int, time: int, rows: slice = ALL_ROWS) -> list[StoredBatch]:
    """Return the vessel's batches that had not ended before `time`, newest first."""
    return _select(db, batches.c.vessel_id == vessel_id, time <= _LAST, rows=rows)


def first_opening(db: Connection, vessel_id: int, lasting_until: int) -> int | None:
    """Return the earliest opening among the vessel's batches that last until a time, discarded ones included."""
    lasting = batches.c.vessel_id == vessel_id, lasting_until <= _LAST
    opened_at: int | None = db.scalar(select(func.min(batches.c.opened_at)).where(*lasting))
    return opened_at


def previous(db: Connection, batch: StoredBatch) -> StoredBatch | None:
    """Return the batch that was in the same vessel before this one."""
    earlier = batches.c.vessel_id == batch.vessel_id, batches.c.opened_at < batch.opened_at
    return next(iter(_select(db, *earlier, rows=FIRST_ROW)), None)


def with_open_questions(db: Connection) -> list[StoredBatch]:
    """Return the batches that have outages, and those that have not ended and whose inoculation is not known."""
    start_unknown = batches.c.ended_at.is_(None) & (batches.c.started_at.is_(None) | ~batches.c.start_known)
    return _select(db, start_unknown | batches.c.outages.is_not(None))


def overlapping(db: Connection, batch: StoredBatch) -> list[StoredBatch]:
    """Return the other batches that are in the same vessel at some time between this one's opening and its end."""
    others = batches.c.vessel_id == batch.vessel_id, batches.c.id != batch.id
    return _select(db, *others, batches.c.opened_at <= batch.last, batch.opened_at <= _LAST)


def _columns(batch: StoredBatch) -> dict[str, object]:
    return {column.name: getattr(batch, column.name) for column in _FIELDS} | {"name_key": name_key(batch.name)}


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


def state_of_running(db: Connection) -> object:
    """Return something that changes whenever signals open, inoculate or end a batch."""
    running = select(batches).where(batches.c.ended_at.is_(None)).order_by(batches.c.id)
    return db.scalar(select(func.count()).select_from(batches)), db.execute(running).all()
