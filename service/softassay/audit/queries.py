"""Writing and searching the audit trail. The database refuses to change or delete a row of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, func, select

from softassay.common import times
from softassay.common.errors import NotFound
from softassay.common.folding import fold
from softassay.store.late_lock import insert_rows
from softassay.store.tables import assays, audit, batches, samples

Values = Mapping[str, object] | None
ANALYTE_RENAMED, BATCHES_MERGED = "analyte renamed", "batches merged"


class Change(NamedTuple):
    """What a person did to something, with its values before and after. The ids put it into those things' histories."""

    action: str
    subject: str
    old: Values = None
    new: Values = None
    reason: str | None = None
    batch_id: str | None = None
    other_batch_id: str | None = None
    """The second batch of a split or merge, or the one that a sample was moved from."""
    sample_id: int | None = None
    assay_id: int | None = None


@dataclass(frozen=True)
class AuditEntry:
    id: int
    time: int
    who: str
    action: str
    subject: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    reason: str | None
    batch_id: str | None
    sample_id: int | None
    assay_id: int | None


@dataclass(frozen=True, kw_only=True)
class Filters:
    """What an entry must match. `first` and `last` are times, and an id asks for the history of that thing."""

    search: str | None = None
    who: str | None = None
    action: str | None = None
    first: int | None = None
    last: int | None = None
    batch_id: str | None = None
    sample_id: int | None = None
    assay_id: int | None = None


def record(
    db: Connection,
    who: str,
    action: str,
    subject: str,
    old: Values = None,
    new: Values = None,
    reason: str | None = None,
    *,
    batch_id: str | None = None,
    other_batch_id: str | None = None,
    sample_id: int | None = None,
    assay_id: int | None = None,
) -> None:
    """Add an entry, in the transaction that makes the change. The arguments are those of a Change."""
    record_many(db, who, [Change(action, subject, old, new, reason, batch_id, other_batch_id, sample_id, assay_id)])


def record_many(db: Connection, who: str, changes: Sequence[Change]) -> None:
    shared = {"time": times.now(), "who": who}
    insert_rows(db, audit, [shared | change._asdict() for change in changes])


def _entries(*where: ColumnElement[bool]) -> Select[Any]:
    """Select entries. One about an assay gets the assay's present sample, which may have been logged later."""
    columns = [audit.c[field.name] for field in fields(AuditEntry) if field.name != "sample_id"]
    sample_id = func.coalesce(audit.c.sample_id, assays.c.sample_id).label("sample_id")
    return select(*columns, sample_id).outerjoin(assays, assays.c.id == audit.c.assay_id).where(*where)


def search_entries(db: Connection, filters: Filters, before_id: int | None, limit: int) -> list[AuditEntry]:
    """Return the entries that match, newest first."""
    query = _entries(*_conditions(db, filters)).order_by(audit.c.id.desc()).limit(limit)
    if before_id:
        query = query.where(audit.c.id < before_id)
    return [AuditEntry(**row._asdict()) for row in db.execute(query)]


def entries_of_action(db: Connection, action: str, since: int) -> list[AuditEntry]:
    """Return the entries of one action from a time on, oldest first."""
    query = _entries(audit.c.action == action, audit.c.time >= since).order_by(audit.c.id)
    return [AuditEntry(**row._asdict()) for row in db.execute(query)]


def distinct(db: Connection, column: str) -> list[str]:
    """Return each value that a column of the trail has, in alphabetical order."""
    return sorted(db.scalars(select(audit.c[column]).distinct()), key=fold)


def _conditions(db: Connection, filters: Filters) -> list[ColumnElement[bool]]:
    where = [audit.c.search_text.contains(word, autoescape=True) for word in fold(filters.search or "").split()]
    for column, wanted in (("who", filters.who), ("action", filters.action)):
        if wanted:
            where.append(audit.c[column].in_([each for each in distinct(db, column) if fold(each) == fold(wanted)]))
    if filters.first is not None:
        where.append(audit.c.time >= filters.first)
    if filters.last is not None:
        where.append(audit.c.time <= filters.last)
    if filters.batch_id:
        where.append(_of_batch(db, filters.batch_id))
    if filters.sample_id:
        where.append(_of_sample(db, filters.sample_id))
    if filters.assay_id:
        where.append(_of_assay(db, filters.assay_id))
    return where


def _about(assay_ids: Select[Any], sample_ids: Select[Any]) -> ColumnElement[bool]:
    return audit.c.assay_id.in_(assay_ids.correlate(None)) | audit.c.sample_id.in_(sample_ids)


def _of_assay(db: Connection, assay_id: int) -> ColumnElement[bool]:
    """Match the entries of a result's sample, and of every value that its analyte has had there."""
    if (assay := db.execute(select(assays).where(assays.c.id == assay_id)).first()) is None:
        raise NotFound(f"there is no assay {assay_id}")
    same_analyte = assays.c.analyte == assay.analyte
    same_place = (assays.c.batch_id == assay.batch_id) & (assays.c.sampled_at == assay.sampled_at)
    # A result that is entered again after its sample was voided has no sample, and is known by its place alone.
    source = same_place if assay.sample_id is None else assays.c.id == assay.id
    sample_ids = select(assays.c.sample_id).where(same_analyte, source).correlate(None)
    same_sample = assays.c.sample_id.in_(sample_ids) | (same_place & assays.c.sample_id.is_(None))
    return _about(select(assays.c.id).where(same_analyte, same_sample), sample_ids)


def _of_sample(db: Connection, sample_id: int) -> ColumnElement[bool]:
    sample = select(samples.c.id).where(samples.c.id == sample_id)
    if db.scalar(sample) is None:
        raise NotFound(f"there is no sample with the number {sample_id}")
    return _about(select(assays.c.id).where(assays.c.sample_id == sample_id), sample)


def _of_batch(db: Connection, batch_id: str) -> ColumnElement[bool]:
    """Match the entries of a batch, of the batches that were merged into it, and of its present samples and results."""
    known = db.scalar(select(batches.c.id).where(batches.c.id == batch_id))
    if not known and not db.scalar(select(audit.c.id).where(_of_batches([batch_id])).limit(1)):
        raise NotFound(f"there is no batch with the id {batch_id!r}; /batches lists each batch's id")
    ids: set[str] = set()
    found = {batch_id}
    while found:
        ids |= found
        merged = select(audit.c.other_batch_id).where(audit.c.action == BATCHES_MERGED, audit.c.batch_id.in_(found))
        found = set(filter(None, db.scalars(merged))) - ids
    own_assays = select(assays.c.id).where(assays.c.batch_id == batch_id)
    return _of_batches(ids) | _about(own_assays, select(samples.c.id).where(samples.c.batch_id == batch_id))


def _of_batches(ids: Collection[str]) -> ColumnElement[bool]:
    return audit.c.batch_id.in_(ids) | audit.c.other_batch_id.in_(ids)
