"""The last assay of each analyte in each running batch, for the plant overview."""

from dataclasses import dataclass, field

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.lab.assays import queries
from softassay.store import events


@dataclass(frozen=True)
class LatestAssay:
    analyte: str
    time_h: float
    value: float
    unit: str
    bound: str | None
    held: bool


@dataclass(frozen=True)
class LatestAssays:
    """The latest assays by batch id, and the state of the store at which they were read."""

    revision: int = -1
    held_ids: set[int] = field(default_factory=set)
    by_batch: dict[str, list[LatestAssay]] = field(default_factory=dict)


class LatestAssayReader:
    """Reads the latest assays again only after a person has changed something, or a sensor has held an assay."""

    def __init__(self) -> None:
        self._latest = LatestAssays()

    def read(self, db: Connection) -> LatestAssays:
        revision, held_ids = events.revision(db), queries.held_ids(db)
        if (revision, held_ids) != (self._latest.revision, self._latest.held_ids):
            found = queries.latest_in_running_batches(db)
            running = batches.by_id(db, {assay.batch_id for assay in found})
            by_batch: dict[str, list[LatestAssay]] = {}
            for assay in found:
                time_h = running[assay.batch_id].age_h(assay.sampled_at)
                latest = LatestAssay(assay.analyte, time_h, assay.value, assay.unit, assay.bound, assay.held)
                by_batch.setdefault(assay.batch_id, []).append(latest)
            self._latest = LatestAssays(revision, held_ids, by_batch)
        return self._latest
