"""Storing and finding exclusions."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, insert, select, update

from softassay.common import times
from softassay.common.errors import NotFound
from softassay.preparation.exclusions import rounded_h
from softassay.store.paging import ALL_ROWS, sliced
from softassay.store.tables import assays, batches, exclusions
from softassay_models.data.exclusions import Exclusion, Kind

Status = Literal["valid", "void"]


class Scope(NamedTuple):
    """What of its batch an exclusion covers. A stretch has clock times, so that it stays on the same readings."""

    kind: Kind
    tag: str | None = None
    from_time: int | None = None
    to_time: int | None = None
    assay_id: int | None = None


class AssayPlace(NamedTuple):
    id: int
    analyte: str
    sampled_at: int
    status: str


@dataclass(frozen=True)
class StoredExclusion:
    id: int
    batch_id: str
    batch: str
    """The batch's name as it is now."""
    started_at: int | None
    kind: Kind
    tag: str | None
    from_time: int | None
    to_time: int | None
    assay_id: int | None
    analyte: str | None
    sampled_at: int | None
    reason: str
    entered_at: int
    entered_by: str
    status: Status
    voided_at: int | None
    voided_by: str | None
    void_reason: str | None

    @property
    def scope(self) -> Scope:
        return Scope(self.kind, self.tag, self.from_time, self.to_time, self.assay_id)

    @property
    def by_age(self) -> Exclusion:
        """The exclusion as training takes it, with ages since the inoculation as that is now known."""
        ends = (self.sampled_at, self.sampled_at) if self.kind == "assay" else (self.from_time, self.to_time)
        from_h, to_h = (None if end is None else rounded_h((end - (self.started_at or 0)) / times.HOUR) for end in ends)
        return Exclusion(self.batch, self.kind, self.reason, self.tag or self.analyte, from_h, to_h)


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[StoredExclusion]:
    query = (
        select(exclusions, batches.c.name.label("batch"), batches.c.started_at, assays.c.analyte, assays.c.sampled_at)
        .join_from(exclusions, batches)
        .outerjoin(assays, assays.c.id == exclusions.c.assay_id)
        .where(*where)
        .order_by(exclusions.c.id)
    )
    return [StoredExclusion(**row._asdict()) for row in db.execute(sliced(query, rows))]


def list_exclusions(
    db: Connection,
    batch_id: str | None = None,
    status: Status | None = None,
    rows: slice = ALL_ROWS,
    kind: Kind | None = None,
) -> list[StoredExclusion]:
    """Return the exclusions that match each filter given, oldest first."""
    filters = {"batch_id": batch_id, "status": status, "kind": kind}
    return _select(db, *(exclusions.c[name] == value for name, value in filters.items() if value), rows=rows)


def find(db: Connection, exclusion_id: int) -> StoredExclusion:
    if found := _select(db, exclusions.c.id == exclusion_id):
        return found[0]
    raise NotFound(f"there is no exclusion {exclusion_id}")


def assay_places(db: Connection, batch_id: str) -> list[AssayPlace]:
    """Return every result that the batch has had, the last entered first."""
    query = select(*(assays.c[name] for name in AssayPlace._fields)).where(assays.c.batch_id == batch_id)
    return [AssayPlace(*row) for row in db.execute(query.order_by(assays.c.id.desc()))]


def present_assay(db: Connection, assay_id: int) -> tuple[int, str]:
    """Follow an assay through its corrections and moves. Return the last one's id, and the id of its batch."""
    while successor := db.scalar(select(assays.c.id).where(assays.c.replaces_id == assay_id)):
        assay_id = successor
    return assay_id, db.execute(select(assays.c.batch_id).where(assays.c.id == assay_id)).scalar_one()


def add(db: Connection, batch_id: str, scope: Scope, reason: str, entered_at: int, who: str) -> StoredExclusion:
    statement = insert(exclusions).values(
        batch_id=batch_id, reason=reason, entered_at=entered_at, entered_by=who, status="valid", **scope._asdict()
    )
    return find(db, db.execute(statement.returning(exclusions.c.id)).scalar_one())


def mark_void(db: Connection, exclusion_id: int, who: str, reason: str) -> None:
    void = {"status": "void", "voided_at": times.now(), "voided_by": who, "void_reason": reason}
    db.execute(update(exclusions).where(exclusions.c.id == exclusion_id).values(void))


def place(db: Connection, exclusion_id: int, batch_id: str, scope: Scope) -> StoredExclusion:
    db.execute(update(exclusions).where(exclusions.c.id == exclusion_id).values(batch_id=batch_id, **scope._asdict()))
    return find(db, exclusion_id)
