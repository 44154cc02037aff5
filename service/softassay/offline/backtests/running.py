"""A stored model applied to stored batches, as `softassay predict` applies a model file to files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sqlalchemy import Connection

from softassay.batches.frames import batch_frames
from softassay.batches.queries import StoredBatch
from softassay.batches.spectra.queries import probes_with_spectra, usual_axis
from softassay.batches.spectra.reading import list_spectra
from softassay.common import times
from softassay.common.batch_names import name_key
from softassay.common.errors import UserError
from softassay.config.analytes import Conversion
from softassay.config.plant import Plant
from softassay.formulas.inputs import predict_from_raw
from softassay.lab.ledgers import usable_ledger
from softassay.lab.units import AnalyteUnits
from softassay.offline.backtests.queries import names_ever
from softassay.offline.predictions import estimate_rows
from softassay.preparation.assembly import make_batch
from softassay.preparation.condition_binding import ConditionBinding
from softassay.preparation.inputs import InputColumns
from softassay.preparation.names import find_name
from softassay.preparation.stored_conditions import standing_records
from softassay.preparation.stored_frames import totals_to_count
from softassay.preparation.totalisers import check_kind
from softassay.sensors import queries as sensors
from softassay.sensors.conditions import binding_of
from softassay.sensors.models import queries as models
from softassay.sensors.models.cache import ModelCache
from softassay.store import conditions, molar_masses
from softassay.store.frames import last_layout
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.ledger import condition_entries
from softassay_models.data.raw_inputs import raw_tags
from softassay_models.data.spectra import Spectra
from softassay_models.errors import DataError
from softassay_models.sensor_model import SensorModel
from softassay_models.spectral.axis import covers

# A result that is known at once would correct the very estimate that it is to judge.
MIN_LAB_DELAY_H = 1 / 60
ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class BatchRun:
    """One batch as a model takes it, and the way from the model's analytes to the plant's."""

    model: SensorModel
    batch: Batch
    lab_delay_h: float | None
    analytes: list[str]
    """The plant's names, in the model's order."""
    conversions: list[Conversion]

    def estimates(self, at_h: Floats | None = None) -> Estimates:
        """Return the estimates (ages, analytes) in the plant's units, at these ages or at every frame."""
        found = predict_from_raw(self.model, self.batch, at_h, self.batch.ledger(self.lab_delay_h))
        scale, offset = np.array([(each.scale, each.offset) for each in self.conversions]).T
        numbers = (each * scale + offset for each in (found.value, found.lower, found.upper, found.uncorrected))
        value, lower, upper, uncorrected = numbers
        return replace(found, value=value, lower=lower, upper=upper, uncorrected=uncorrected)


@dataclass(frozen=True)
class Backtest:
    """A stored model, and how it is to be run. It only reads the database."""

    plant: Plant
    stored: models.ModelVersion
    model: SensorModel
    lab_delay_h: float | None
    """How long after its sampling each assay corrects the estimates. With None, no assay does."""
    deployed: Sequence[sensors.DeployedSensor]
    """The sensors of any version of the model, which say how the plant names its variables."""

    @classmethod
    def of(
        cls, db: Connection, plant: Plant, cache: ModelCache, name: str, version: int | None, lab_delay_h: float | None
    ) -> "Backtest":
        if lab_delay_h is not None and lab_delay_h < MIN_LAB_DELAY_H:
            raise UserError("the lab delay must be a minute or more, or each assay would correct its own estimate")
        stored = models.find(db, name, version)
        return cls(plant, stored, cache.get(db, stored.id), lab_delay_h, sensors.list_sensors(db, model=name))

    def trained_on(self, db: Connection, batch: StoredBatch) -> bool:
        """Say whether the model's card names the batch, under any name that it has had."""
        return not set(map(name_key, self.model.card.batches)).isdisjoint(map(name_key, names_ever(db, batch)))

    def load(self, db: Connection, batch: StoredBatch) -> BatchRun:
        """Read the batch as it stands now. Raises UserError if the model cannot run on it."""
        if batch.started_at is None or batch.last == times.FOREVER:
            raise UserError(f"batch {batch.name} has not run to its end; to follow it, deploy the model in shadow")
        card, units = self.model.card, AnalyteUnits(db)
        # A sensor of this version on the batch's own vessel outranks the others.
        ranked = sorted(self.deployed, key=lambda each: (each.vessel_id == batch.vessel_id, self._is_own(each)))
        bound = {name: binding.name for each in ranked for name, binding in (each.inputs | each.outputs).items()}
        names = [find_name(bound.get(each.name, each.name), self.plant.analytes) or each.name for each in card.analytes]
        ages, values, doubtful = _read_inputs(db, batch, raw_tags(card.inputs), bound)
        analytes = [Variable(name, each.unit) for name, each in zip(names, card.analytes, strict=True)]
        if own := [each for each in ranked if self._is_own(each)]:
            binding = binding_of(db, own[-1])
        else:
            plant_names = dict(zip(card.analyte_names, names, strict=True))
            binding = ConditionBinding.for_card(card, molar_masses.recorded(db), plant_names)
        known = binding.values(standing_records(conditions.of_batch(db, batch.id)), skip_unfit=True)
        ledger = replace(usable_ledger(db, batch.id, batch.started_at, analytes), conditions=condition_entries(known))
        recorded = make_batch(batch.name, ages, values, ledger, len(analytes), batch.recipe, doubtful)
        return BatchRun(
            self.model,
            replace(recorded, spectra=self._spectra(db, batch, ranked)),
            self.lab_delay_h,
            names,
            [units.for_display(self.plant, each.name, each.unit) for each in analytes],
        )

    def rows(self, db: Connection, batch: StoredBatch) -> Iterator[pl.DataFrame]:
        """Yield `predict`'s rows for every frame, marked with how they were made.

        A batch on which the model cannot run has one bad row for each analyte, with the reason.
        """
        units: list[str | None]
        try:
            run = self.load(db, batch)
            ages, estimates = run.batch.time_h, run.estimates()
            names, units = run.analytes, [each.unit for each in run.conversions]
        except UserError as error:
            names, units = self.model.card.analyte_names, [None]
            ages, estimates = np.array([np.nan]), Estimates.blank((1, len(names)))
            estimates.lower_quality(..., Quality.BAD, str(error))
        marks = {
            "computed": pl.lit("afterwards"),
            "model": pl.lit(self.stored.name),
            "version": pl.lit(self.stored.version, pl.Int64),
            "lab_delay_h": pl.lit(self.lab_delay_h, pl.Float64),
            "trained_on": pl.lit(self.trained_on(db, batch)),
        }
        unit = pl.col("analyte").replace_strict(
            dict(zip(names, units, strict=False)), default=None, return_dtype=pl.String
        )
        for first in range(0, len(ages), ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            yield estimate_rows(batch.name, ages[part], names, estimates[part]).with_columns(unit=unit, **marks)

    def _spectra(self, db: Connection, batch: StoredBatch, ranked: Sequence[sensors.DeployedSensor]) -> Spectra | None:
        """Read the spectra of the probe that the model's sensors read, or else of the one whose axis fits.

        Without any, the model goes on from its tags, as it does live.
        """
        if (calibration := self.model.calibration) is None:
            return None
        if not (probes := probes_with_spectra(db, batch)):
            if self.model.card.inputs:
                return None
            raise UserError(f"batch {batch.name} has no spectra, and the model has no other input")
        bound = [name for each in reversed(ranked) if each.probe and (name := find_name(each.probe, probes))]
        fitting = [name for name in probes if covers(usual_axis(db, batch, name), calibration.axis)]
        if not bound and len(fitting) > 1:
            raise UserError(f"batch {batch.name} has the probes {', '.join(fitting)}; deploy the model to bind one")
        listed = list_spectra(db, batch, [*bound, *fitting, *probes][0])
        try:
            calibration.check_axis(listed.axis)
        except DataError as error:
            raise UserError(f"batch {batch.name}: {error}") from None
        return listed.without_overtaken().read(db)

    def _is_own(self, sensor: sensors.DeployedSensor) -> bool:
        return sensor.model_id == self.stored.id


def _read_inputs(
    db: Connection, batch: StoredBatch, inputs: Sequence[Variable], bound: dict[str, str]
) -> tuple[Floats, Floats, Bools]:
    """Return the ages of the batch's frames, the values of the inputs, and which of those are uncertain."""
    frames = batch_frames(db, batch)
    layout, no_frames = frames.layout, UserError(f"batch {batch.name} has no frames; retention may have deleted them")
    if not last_layout(db, batch.vessel_id, batch.last).tags:
        raise no_frames
    tags = [
        replace(each, name=find_name(bound.get(each.name, each.name), layout.names) or each.name) for each in inputs
    ]
    columns = InputColumns.of({tag.name: tag.unit for tag in layout.tags}, tags, f"the frames of batch {batch.name}")
    for variable, column in zip(inputs, columns.columns.tolist(), strict=True):
        check_kind(variable, layout.tags[column].name, layout.tags[column].kind)
    pages = [
        (page.time, columns.take(page.values), page.statuses[:, columns.columns] == Quality.UNCERTAIN)
        for page in frames.pages
    ]
    if not pages:
        raise no_frames
    time, values, uncertain = map(np.concatenate, zip(*pages, strict=True))
    totals = totals_to_count(inputs, columns.columns, layout)
    counted = totals.count(values)
    return (time - (batch.started_at or 0)) / times.HOUR, counted, totals.with_uncertain(uncertain)
