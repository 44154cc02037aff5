"""Each assay beside the estimates that it judges."""

from dataclasses import dataclass

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common.units import converted
from softassay.config.plant import Plant
from softassay.lab.additions import queries as additions
from softassay.lab.assays import queries as assays
from softassay.sensors import queries as sensors
from softassay.sensors.estimates import queries
from softassay.sensors.estimates.queries import StoredEstimate


@dataclass(frozen=True)
class Pair:
    """An assay and one sensor's estimate at its sampling time, or the assay alone where there was no estimate."""

    assay: assays.StoredAssay
    sensor: sensors.DeployedSensor | None
    estimate: StoredEstimate | None

    @property
    def unit(self) -> str:
        """The estimate's unit, which differs from the assay's only if plant.toml changed between the two."""
        return (self.sensor.unit_of(self.assay.analyte) if self.sensor else None) or self.assay.unit

    @property
    def value(self) -> float:
        """The assay's value in that unit."""
        return converted(self.assay.value, self.assay.unit, self.unit)


def compare(db: Connection, plant: Plant, batch: StoredBatch) -> list[Pair]:
    """Pair each of the batch's valid assays with each sensor's estimate that stood at its sampling time."""
    deployed = sensors.on_vessel(db, batch.vessel_id)
    feed_times = [addition.time for addition in additions.of_batch(db, batch.id) if addition.status == "valid"]
    pairs: list[Pair] = []
    for assay in assays.list_assays(db, batch.id, "valid"):
        # An estimate stands for two steps at most, so none stood in an outage.
        last = min(assay.sampled_at, batch.last)
        first = max(batch.opened_at, last - 2 * plant.step)
        pairs += [
            Pair(assay, sensor, estimate)
            for sensor in deployed
            if assay.analyte in sensor.analytes
            and (estimate := queries.last_between(db, sensor.id, assay.analyte, first, last))
            # A sample drawn just after a feed says nothing about the frame before it.
            and not any(estimate.time <= feed < assay.sampled_at for feed in feed_times)
        ] or [Pair(assay, None, None)]
    return pairs
