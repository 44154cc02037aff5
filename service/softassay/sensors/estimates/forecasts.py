"""What a sensor's model says about a stored batch: where it is heading, and which tags moved an estimate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import NotFound
from softassay.common.units import linear
from softassay.sensors import queries as sensors
from softassay.sensors.estimates import queries as history
from softassay.sensors.models.queries import ModelCache
from softassay.store.frames import Frames
from softassay.store.tables import estimates
from softassay.store.tables import sensors as sensor_table
from softassay_models.analysis.influence import contributions
from softassay_models.data.batch import Batch
from softassay_models.model import Model
from softassay_models.uncertainty.forecast import Band, ForecastBand


@dataclass(frozen=True)
class Subject:
    """One stored estimate, and the model that made it."""

    batch: StoredBatch
    estimate: Row[Any]
    sensor: sensors.Deployed
    model: Model
    analyte: int
    scale: float
    offset: float
    """From the model's unit to the plant's."""

    @classmethod
    def find(
        cls,
        db: Connection,
        cache: ModelCache,
        batch: StoredBatch,
        analyte: str,
        time_h: float | None,
        sensor_id: int | None,
    ) -> "Subject":
        """The latest estimate with a value by that age: the given sensor's, or else the live one."""
        until = batch.last if time_h is None else min(batch.last, (batch.started_at or 0) + round(time_h * times.HOUR))
        found = []
        for sensor in sensors.listed(db, sensor_table.c.vessel_id == batch.vessel_id):
            if analyte in sensor.analytes and sensor_id in (None, sensor.id):
                query = select(estimates).where(estimates.c.sensor_id == sensor.id, estimates.c.analyte == analyte)
                query = query.where(estimates.c.time.between(batch.opened_at, until), estimates.c.value.is_not(None))
                query = query.where(estimates.c.live) if sensor_id is None else query
                found += [(row, sensor) for row in db.execute(query.order_by(estimates.c.time.desc()).limit(1))]
        if not found:
            raise NotFound(f"batch {batch.name} has no such estimate of {analyte}")
        row, sensor = max(found, key=lambda each: int(each[0].time))
        index = sensor.analytes.index(analyte)
        binding = list(sensor.outputs.values())[index]
        return cls(batch, row, sensor, cache.get(db, sensor.model_id), index, *linear(binding.model_unit, binding.unit))

    def reference(self) -> Band:
        return self.model.heads[self.analyte].forecaster.reference().converted(self.scale, self.offset)

    def forecast(self) -> ForecastBand:
        made, forecaster = self.estimate, self.model.heads[self.analyte].forecaster
        value, half = (made.value - self.offset) / self.scale, (made.upper - made.value) / self.scale
        return forecaster.forecast(self.batch.age_h(made.time), value, half).converted(self.scale, self.offset)

    def contributions(self, db: Connection) -> dict[str, float]:
        """By the plant's tag names, largest first."""
        pages = list(history.batch_frames(db, self.batch, sensor_id=self.sensor.id).pages)
        frames = Frames.joined(pages) if pages else None
        if frames is None or not len(frames := frames[frames.time <= self.estimate.time]):
            raise NotFound(f"batch {self.batch.name} has no frames by then")
        ages = (frames.time - (self.batch.started_at or 0)) / times.HOUR
        moved = contributions(self.model, Batch("", ages, frames.values, np.empty(0), np.empty(0)))[:, 0, self.analyte]
        names = [self.sensor.inputs[name].name for name in self.model.card.input_names]
        return dict(sorted(zip(names, (moved * self.scale).tolist(), strict=True), key=lambda item: -abs(item[1])))
