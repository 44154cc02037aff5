"""The last assay of each analyte in each running batch, for the plant overview."""

from dataclasses import dataclass, field

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.config.plant import Plant
from softassay.lab.assays import queries
from softassay.lab.units import AnalyteUnits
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

    def __init__(self, plant: Plant) -> None:
        self._plant, self._latest = plant, LatestAssays()

    def read(self, db: Connection) -> LatestAssays:
        revision, held_ids = events.revision(db), queries.held_ids(db)
        if (revision, held_ids) != (self._latest.revision, self._latest.held_ids):
            found = queries.latest_in_running_batches(db)
            running = batches.by_id(db, {assay.batch_id for assay in found})
            by_batch: dict[str, list[LatestAssay]] = {}
            units = AnalyteUnits(db)
            for assay in found:
                convert = units.for_display(self._plant, assay.analyte, assay.unit)
                value, unit = convert(assay.value), convert.unit or assay.unit
                time_h = running[assay.batch_id].age_h(assay.sampled_at)
                latest = LatestAssay(assay.analyte, time_h, value, unit, assay.bound, assay.held)
                by_batch.setdefault(assay.batch_id, []).append(latest)
            self._latest = LatestAssays(revision, held_ids, by_batch)
        return self._latest
