"""Finding and storing logged samples."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, insert, select, update

from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common.errors import NotFound
from softassay.lab.batch_lookup import Origin
from softassay.store.paging import ALL_ROWS, sliced
from softassay.store.tables import assays, samples

Status = Literal["valid", "void"]
_VALID = samples.c.status == "valid"


def sample_key(name: str) -> str:
    """Return a sample id without its letter case and spaces. Ids with the same key are the same id."""
    return "".join(name.split()).casefold()


@dataclass(frozen=True, kw_only=True)
class StoredSample:
    """A tube of broth, with where and when it was drawn."""

    id: int = 0
    name: str
    """The id on the tube, which a lab may use again."""
    batch: StoredBatch
    sampled_at: int
    by_age: bool
    """It was placed by its age, which it keeps when the inoculation is corrected."""
    after_feed: bool
    status: Status = "valid"
    void_reason: str | None = None
    entered_at: int
    entered_by: str

    @property
    def time(self) -> int:
        return self.sampled_at

    @property
    def time_h(self) -> float:
        return self.batch.age_h(self.sampled_at)

    @property
    def origin(self) -> Origin:
        return Origin(self.batch.name, time=self.sampled_at, time_h=self.time_h)


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[StoredSample]:
    """Return the matching samples, last entered first."""
    columns = [column for column in samples.c if column.name != "key"]
    query = select(*columns).where(*where).order_by(samples.c.id.desc())
    found = [row._asdict() for row in db.execute(sliced(query, rows))]
    their_batches = batches.by_id(db, {row["batch_id"] for row in found}) if found else {}
    return [StoredSample(batch=their_batches[row.pop("batch_id")], **row) for row in found]


def list_samples(
    db: Connection,
    batch_id: str | None = None,
    status: Status | None = None,
    rows: slice = ALL_ROWS,
    batch_search: str | None = None,
) -> list[StoredSample]:
    """Return the samples that match each filter given, last entered first."""
    filters = {"batch_id": batch_id, "status": status}
    where = [samples.c[name] == value for name, value in filters.items() if value is not None]
    if batch_search:
        where.append(samples.c.batch_id.in_([batch.id for batch in batches.list_batches(db, search=batch_search)]))
    return _select(db, *where, rows=rows)


def by_id(db: Connection, ids: Collection[int]) -> dict[int, StoredSample]:
    return {sample.id: sample for sample in _select(db, samples.c.id.in_(ids))}


def find(db: Connection, sample_id: int) -> StoredSample:
    if found := _select(db, samples.c.id == sample_id):
        return found[0]
    raise NotFound(f"there is no sample number {sample_id}")


def named(db: Connection, names: Collection[str]) -> list[StoredSample]:
    """Return the samples with one of these ids that are neither void nor discarded, last entered first."""
    found = _select(db, _VALID, samples.c.key.in_({sample_key(name) for name in names}))
    return [sample for sample in found if not sample.batch.is_discarded]


def results_by_name(db: Connection, names: Collection[str]) -> list[tuple[int, str, int | None]]:
    """Return the sample, analyte and upload of every result that the samples with these ids have ever had."""
    query = select(assays.c.sample_id, assays.c.analyte, assays.c.upload_id).join(samples)
    rows = db.execute(query.where(samples.c.key.in_({sample_key(name) for name in names})))
    return [(sample_id, analyte, upload_id) for sample_id, analyte, upload_id in rows]


def _columns(sample: StoredSample) -> dict[str, object]:
    own = {name: value for name, value in vars(sample).items() if name not in ("id", "batch")}
    return own | {"key": sample_key(sample.name), "batch_id": sample.batch.id}


def add(db: Connection, sample: StoredSample) -> int:
    return int(db.execute(insert(samples).values(_columns(sample)).returning(samples.c.id)).scalar_one())


def save(db: Connection, sample: StoredSample) -> None:
    db.execute(update(samples).where(samples.c.id == sample.id).values(_columns(sample)))
