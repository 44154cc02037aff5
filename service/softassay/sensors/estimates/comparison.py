"""Each assay beside the estimates that it judges."""

from dataclasses import dataclass, replace
from functools import cache

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.config.plant import Plant
from softassay.lab.additions import queries as additions
from softassay.lab.assays import queries as assays
from softassay.lab.units import AnalyteUnits
from softassay.sensors import queries as sensors
from softassay.sensors.estimates import queries
from softassay.sensors.estimates.queries import StoredEstimate


@dataclass(frozen=True)
class Pair:
    """An assay and one sensor's estimate at its sampling time, or the assay alone where there was no estimate."""

    assay: assays.StoredAssay
    value: float
    """The assay's value in `unit`."""
    unit: str
    """The analyte's unit in plant.toml, whatever the assay and the estimate were stored in."""
    sensor: sensors.DeployedSensor | None = None
    estimate: StoredEstimate | None = None
    """Its numbers are in `unit`."""


def compare(db: Connection, plant: Plant, batch: StoredBatch) -> list[Pair]:
    """Pair each of the batch's valid assays with each sensor's estimate that stood at its sampling time."""
    deployed, units = sensors.on_vessel(db, batch.vessel_id), AnalyteUnits(db)
    feed_times = [addition.time for addition in additions.of_batch(db, batch.id) if addition.status == "valid"]

    @cache
    def frame_for(sampled_at: int) -> int | None:
        frame = queries.standing_frame(db, batch.vessel_id, min(sampled_at, batch.last))
        if frame is None or frame < (batch.started_at or 0):
            return None
        # A sample drawn just after a feed says nothing about the frame before it.
        return None if any(frame <= feed < sampled_at for feed in feed_times) else frame

    pairs: list[Pair] = []
    for assay in assays.list_assays(db, batch.id, "valid"):
        analyte, conversion = assay.analyte, units.for_display(plant, assay.analyte, assay.unit)
        alone = Pair(assay, conversion(assay.value), conversion.unit or assay.unit)
        pairs += [
            replace(alone, sensor=sensor, estimate=estimate.converted(to_same_unit))
            for sensor in deployed
            if analyte in sensor.analytes
            and (frame := frame_for(assay.sampled_at)) is not None
            and (estimate := queries.last_between(db, sensor.id, analyte, frame, frame))
            and (to_same_unit := units.between(analyte, sensor.unit_of(analyte), alone.unit))
        ] or [alone]
    return pairs
