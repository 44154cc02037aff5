"""What a sensor's model says about a stored batch: where it is heading, and which tags moved an estimate."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from softassay.batches.frames import batch_frames
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import NotFound
from softassay.config.analytes import Conversion
from softassay.config.plant import Plant
from softassay.formulas.inputs import with_calculated_inputs
from softassay.lab.units import AnalyteUnits
from softassay.preparation.totalisers import BatchTotals
from softassay.sensors import queries as sensors
from softassay.sensors.conditions import conditions_used
from softassay.sensors.estimates import queries
from softassay.sensors.estimates.inputs import as_model_inputs
from softassay.sensors.estimates.queries import StoredEstimate
from softassay.sensors.models.cache import ModelCache
from softassay.store.frames import Frames
from softassay_models.analysis.forecasts import NO_FORECAST, RecentEstimates, forecast_from, recent_ages
from softassay_models.analysis.influence import contributions
from softassay_models.data.batch import Batch
from softassay_models.data.conditions import Conditions
from softassay_models.data.estimates import Estimates
from softassay_models.data.raw_inputs import all_conditions
from softassay_models.model import Model
from softassay_models.sensor_model import SensorModel
from softassay_models.uncertainty.bands import Band, ForecastBand


def _recent_estimates(
    db: Connection, batch: StoredBatch, model: Model, last: StoredEstimate, to_model: Conversion
) -> RecentEstimates:
    """Return the stored estimates that lead up to `last`, in the model's unit."""
    start = batch.started_at or 0
    moments = [start + round(age_h * times.HOUR) for age_h in recent_ages(model, batch.age_h(last.time)).tolist()]
    found = (queries.last_between(db, last.sensor_id, last.analyte, start, moment) for moment in moments[:-1])
    rows = [each.converted(to_model) for each in (*found, last) if each]
    numbers = np.array([[each.value, each.lower, each.upper, each.uncorrected] for each in rows], dtype=float)
    value, lower, upper, uncorrected = numbers.T
    quality, reason = np.array([each.quality for each in rows]), np.array([each.reason for each in rows], dtype=object)
    ages = np.array([batch.age_h(each.time) for each in rows])
    return RecentEstimates(ages, Estimates(value, lower, upper, uncorrected, quality, reason))


@dataclass(frozen=True)
class EstimateWithModel:
    """One stored estimate that has a value, and the model that made it."""

    batch: StoredBatch
    estimate: StoredEstimate
    """Its numbers are in `unit`, which is the plant's."""
    unit: str | None
    sensor: sensors.DeployedSensor
    model: SensorModel
    analyte_index: int
    scale: float
    offset: float
    """With `scale`, it converts from the model's unit to the plant's."""
    conditions: Conditions
    """Those that the estimate was made with, as the model takes them."""
    recent: RecentEstimates | None
    """They end with the last estimate by the age asked for, which is later than `estimate` if it is bad.

    None for a formula, which makes no forecast.
    """

    @classmethod
    def find(
        cls,
        db: Connection,
        plant: Plant,
        models: ModelCache,
        batch: StoredBatch,
        analyte: str,
        time_h: float | None,
        sensor_id: int | None,
    ) -> "EstimateWithModel":
        """Find the latest estimate with a value by the age `time_h`: the given sensor's, or else the live one."""
        until = batch.last if time_h is None else min(batch.last, (batch.started_at or 0) + round(time_h * times.HOUR))
        candidates = []
        for sensor in sensors.on_vessel(db, batch.vessel_id):
            if analyte in sensor.analytes and sensor_id in (None, sensor.id):
                last = queries.last_between(
                    db, sensor.id, analyte, batch.opened_at, until, valued=True, live=sensor_id is None
                )
                if last:
                    candidates.append((last, sensor))
        if not candidates:
            raise NotFound(f"batch {batch.name} has no such estimate of {analyte}")
        estimate, sensor = max(candidates, key=lambda candidate: candidate[0].time)
        index = sensor.analytes.index(analyte)
        binding = list(sensor.outputs.values())[index]
        model = models.get(db, sensor.model_id)
        units = AnalyteUnits(db)
        from_stored = units.for_display(plant, analyte, binding.unit)
        from_model = units.require(analyte, binding.model_unit, from_stored.unit)
        shown = estimate.converted(from_stored)
        last = queries.last_between(db, sensor.id, analyte, estimate.time, until) or estimate
        to_model = units.require(analyte, binding.unit, binding.model_unit)
        return cls(
            batch=batch,
            estimate=shown,
            unit=from_stored.unit,
            sensor=sensor,
            model=model,
            analyte_index=index,
            scale=from_model.scale,
            offset=from_model.offset,
            conditions=conditions_used(db, sensor, batch.id, estimate.time),
            recent=_recent_estimates(db, batch, model, last, to_model) if isinstance(model, Model) else None,
        )

    @property
    def lab_correction(self) -> float:
        return (self.estimate.value or 0.0) - (self.estimate.uncorrected or 0.0)

    def reference(self) -> Band:
        """Return the band of the training batches. That of a formula has no points."""
        if not isinstance(self.model, Model):
            return Band(*np.empty((4, 0)))
        return self.model.analyte_models[self.analyte_index].forecaster.reference().converted(self.scale, self.offset)

    def forecast(self) -> ForecastBand:
        if not isinstance(self.model, Model) or self.recent is None:
            return ForecastBand.bad(NO_FORECAST)
        band = forecast_from(self.model, self.analyte_index, self.recent, self.conditions)
        return band.converted(self.scale, self.offset)

    def contributions(self, db: Connection) -> dict[str, float]:
        """Return how far each tag moved the estimate, by the plant's tag names and largest first.

        There are none for a formula, which knows no usual course of its tags, nor for a model without tags.
        """
        if not isinstance(self.model, Model) or not self.model.card.inputs:
            return {}
        pages = list(as_model_inputs(db, self.batch, batch_frames(db, self.batch), self.sensor.id).pages)
        frames = Frames.joined(pages) if pages else None
        if frames is None or not len(frames := frames[frames.time <= self.estimate.time]):
            raise NotFound(f"batch {self.batch.name} has no frames by then")
        ages = (frames.time - (self.batch.started_at or 0)) / times.HOUR
        values = BatchTotals.of(self.model.raw_tags).count(frames.values)
        so_far = Batch("", ages, values, np.empty(0), np.empty(0), conditions=self.conditions)
        inputs = self.model.card.inputs
        so_far = with_calculated_inputs(so_far, inputs, all_conditions(self.model.card))
        moved = contributions(self.model, so_far)[:, 0, self.analyte_index] * self.scale
        names = [each.name if each.formula else self.sensor.inputs[each.name].name for each in inputs]
        return dict(sorted(zip(names, moved.tolist(), strict=True), key=lambda item: -abs(item[1])))
