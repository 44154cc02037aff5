"""Finding and storing assays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Text, bindparam, cast, func, select, update

from softassay.batches.queries import list_batches
from softassay.common.errors import NotFound
from softassay.lab.samples.queries import StoredSample
from softassay.store import events
from softassay.store.inserting import insert_records
from softassay.store.paging import ALL_ROWS, FIRST_ROW, sliced
from softassay.store.tables import assays, batches, exclusions, samples

Status = Literal["valid", "undecided", "replaced", "void"]
# An assay with one of these statuses is the present result of its sample.
CURRENT: tuple[Status, ...] = ("valid", "undecided")


@dataclass(kw_only=True)
class StoredAssay:
    """One lab result. A correction is another row, which names the one that it replaces."""

    id: int = 0
    batch_id: str
    analyte: str
    sampled_at: int
    by_age: bool
    """It, or its sample, was placed by its age, which it keeps when the inoculation is corrected."""
    sample_id: int | None = None
    stated: str | None = None
    """The age or time that was given for it, by which a file's row is known again."""
    value: float
    unit: str
    bound: str | None
    """< or >, where the value is a limit of the analyser's range."""
    replicates: list[Any]
    """The value and flag of each measurement."""
    status: Status
    held: bool = False
    """A live sensor finds it implausible."""
    accepted: bool = False
    """A person has vouched for it."""
    entered_at: int
    entered_by: str
    replaces_id: int | None = None
    reason: str | None = None
    void_reason: str | None = None
    """Why it was voided, or where its sample was moved."""
    upload_id: int | None = None

    @property
    def time(self) -> int:
        return self.sampled_at


def _select(
    db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS, last_entered_first: bool = False
) -> list[StoredAssay]:
    order = [assays.c.id.desc()] if last_entered_first else [assays.c.sampled_at.asc(), assays.c.id.asc()]
    query = sliced(select(assays).where(*where).order_by(*order), rows)
    return [StoredAssay(**row._asdict()) for row in db.execute(query)]


def list_assays(
    db: Connection,
    batch_id: str | None = None,
    status: Status | None = None,
    held: bool | None = None,
    rows: slice = ALL_ROWS,
    last_entered_first: bool = False,
    batch_search: str | None = None,
) -> list[StoredAssay]:
    """Return the assays that match each filter given, in the order of sampling unless `last_entered_first`."""
    filters = {"batch_id": batch_id, "status": status, "held": held}
    where = [assays.c[name] == value for name, value in filters.items() if value is not None]
    if batch_search:
        where.append(assays.c.batch_id.in_([batch.id for batch in list_batches(db, search=batch_search)]))
    return _select(db, *where, rows=rows, last_entered_first=last_entered_first)


def find(db: Connection, assay_id: int) -> StoredAssay:
    if found := _select(db, assays.c.id == assay_id):
        return found[0]
    raise NotFound(f"there is no assay {assay_id}")


def current_of_samples(db: Connection, sample_ids: Collection[int]) -> list[StoredAssay]:
    return _select(db, assays.c.sample_id.in_(sample_ids), assays.c.status.in_(CURRENT))


def of_samples_in(db: Connection, batch_id: str) -> list[StoredAssay]:
    """Return every result that the batch's logged samples have had, here or in a batch that they were moved from."""
    return _select(db, assays.c.sample_id.in_(select(samples.c.id).where(samples.c.batch_id == batch_id)))


def any_to_train_on(db: Connection, batch_id: str, analytes: Collection[str]) -> bool:
    """Say whether the batch has a valid result of one of the analytes that is neither a bound nor held."""
    usable = assays.c.status == "valid", assays.c.bound.is_(None), ~assays.c.held
    return bool(_select(db, assays.c.batch_id == batch_id, assays.c.analyte.in_(analytes), *usable, rows=FIRST_ROW))


def held_ids(db: Connection) -> set[int]:
    return set(db.scalars(select(assays.c.id).where(assays.c.held)))


def latest_in_running_batches(db: Connection) -> list[StoredAssay]:
    """Return the last valid assay of each analyte in each batch that has not ended."""
    other = assays.alias()
    same_series = other.c.batch_id == assays.c.batch_id, other.c.analyte == assays.c.analyte
    later = select(other.c.id).where(*same_series, other.c.status == "valid", other.c.sampled_at > assays.c.sampled_at)
    running = select(batches.c.id).where(batches.c.ended_at.is_(None))
    return _select(db, assays.c.batch_id.in_(running), assays.c.status == "valid", ~later.exists())


def events_of_batch(db: Connection, batch_id: str) -> list[events.Event]:
    subjects = select(cast(assays.c.id, Text)).where(assays.c.batch_id == batch_id)
    return events.about(db, ("assay", "void", "accept"), subjects)


def add_all(db: Connection, new: Sequence[StoredAssay]) -> list[int]:
    """Store the results and return their ids. One that replaces another takes over its exclusions from training."""
    ids = insert_records(db, assays, new)
    successors = [
        {"old": each.replaces_id, "new": key, "batch": each.batch_id}
        for each, key in zip(new, ids, strict=True)
        if each.replaces_id
    ]
    if successors:
        statement = update(exclusions).where(exclusions.c.assay_id == bindparam("old"))
        db.execute(statement.values(assay_id=bindparam("new"), batch_id=bindparam("batch")), successors)
    return ids


def withdraw(
    db: Connection, assay_ids: Sequence[int], status: Literal["replaced", "void"], reason: str | None = None
) -> None:
    statement = update(assays).where(assays.c.id == bindparam("key"))
    db.execute(statement.values(status=status, held=False, void_reason=reason), [{"key": key} for key in assay_ids])


def tie_to_sample(db: Connection, sample: StoredSample, within: int) -> None:
    """Give a sample the results at its time that have none. They then follow the inoculation as it does."""
    there = assays.c.batch_id == sample.batch.id, func.abs(assays.c.sampled_at - sample.sampled_at) < within
    no_other_sample = func.coalesce(assays.c.sample_id, sample.id) == sample.id
    db.execute(update(assays).where(*there, no_other_sample).values(sample_id=sample.id, by_age=sample.by_age))


def mark_accepted(db: Connection, assay_id: int) -> None:
    db.execute(update(assays).where(assays.c.id == assay_id).values(accepted=True, held=False))
