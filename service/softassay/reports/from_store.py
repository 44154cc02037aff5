"""The report of a stored batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from softassay.alarms import queries as alarms
from softassay.batches.calculated_tags import calculated_tags
from softassay.batches.notes import queries as notes
from softassay.batches.queries import StoredBatch
from softassay.batches.spectra.queries import probes_with_spectra
from softassay.common import times
from softassay.common.batch_names import name_key
from softassay.config.plant import Plant
from softassay.lab.units import AnalyteUnits
from softassay.preparation.stored_conditions import standing_records
from softassay.reports import not_good, queries
from softassay.reports.content import (
    POINTS,
    AlarmRow,
    AnalyteSection,
    AssayRow,
    ModelUse,
    NoteRow,
    Reference,
    Report,
    TagCurve,
    reference_band,
)
from softassay.reports.figures.stored import StoredFigures, addition_of
from softassay.reports.spectra import SHOWN_SPECTRA, ShownSpectrum, SpectraSection
from softassay.sensors import queries as sensors
from softassay.sensors.estimates.comparison import Pair, compare
from softassay.sensors.models import queries as stored_models
from softassay.sensors.models.cache import ModelCache
from softassay.store import conditions
from softassay.trends.spectra import view_of
from softassay.trends.trend import Trend, trend_of
from softassay_models.uncertainty.bands import Band


def report_of(db: Connection, plant: Plant, batch: StoredBatch, figures: StoredFigures, models: ModelCache) -> Report:
    """Gather the report within one transaction, so that its parts agree."""
    parts = _Parts(db, plant, batch, models)
    frame_h = (queries.frame_times(db, batch) - batch.first) / times.HOUR
    estimates = (
        (analyte, (time - batch.first) / times.HOUR, quality, reason)
        for analyte, time, quality, reason in queries.not_good_estimates(db, batch)
    )
    trend, last_h = parts.trend, float(frame_h.max(initial=0)) if batch.started_at is not None else 0.0
    return Report(
        name=batch.name,
        details=parts.details(last_h),
        origin=f"Made {times.show(times.now(), plant.timezone)} from stored data. Estimates are as they were shown.",
        length_h=last_h if batch.ended_at is None else batch.age_h(batch.ended_at),
        running=batch.ended_at is None,
        warnings=parts.warnings(),
        figures=figures.of(db, plant, [batch])[batch.id],
        conditions=standing_records(conditions.of_batch(db, batch.id)),
        analytes=parts.analytes(),
        tags=[TagCurve(name, unit, trend.time_h, values) for name, (unit, values) in trend.tags.items()],
        spectra=[parts.spectra(probe) for probe in probes_with_spectra(db, batch)],
        gaps=trend.gaps,
        additions=[addition_of(batch, row) for row in queries.counting_additions(db, [batch.id]).get(batch.id, ())],
        alarms=parts.alarms(),
        notes=[
            NoteRow(None if batch.started_at is None else batch.age_h(note.time), note.text, note.entered_by)
            for note in notes.of_batch(db, batch.id)
            if note.status == "valid"
        ],
        not_good=not_good.sum_up(frame_h, trend.gaps, estimates),
        models=parts.models_used(),
    )


def _assay_row(batch: StoredBatch, pair: Pair) -> AssayRow:
    row = AssayRow(batch.age_h(pair.assay.sampled_at), pair.value, pair.assay.bound, pair.assay.held)
    if not (estimate := pair.estimate) or not estimate.live:
        return row
    return row._replace(estimate=estimate.value, lower=estimate.lower, upper=estimate.upper, quality=estimate.quality)


@dataclass(frozen=True)
class _Parts:
    """Reads the parts of one report."""

    db: Connection
    plant: Plant
    batch: StoredBatch
    models: ModelCache

    @cached_property
    def trend(self) -> Trend:
        return trend_of(self.db, self.batch, POINTS, calculated=calculated_tags(self.db, self.plant, self.batch))

    @cached_property
    def _spans(self) -> list[queries.SensorSpan]:
        return queries.sensor_spans(self.db, self.batch)

    @cached_property
    def _sensors(self) -> dict[int, sensors.DeployedSensor]:
        return {sensor.id: sensor for sensor in sensors.list_sensors(self.db)}

    @cached_property
    def _versions(self) -> dict[int, stored_models.ModelVersion]:
        model_ids = {sensor.model_id for sensor in self._sensors.values()}
        return {version.id: version for version in stored_models.with_ids(self.db, model_ids)}

    def _moment(self, time: int) -> str:
        return f"{times.to_datetime(time, self.plant.timezone):%Y-%m-%d %H:%M %Z}"

    def details(self, last_h: float) -> dict[str, str]:
        batch = self.batch
        details = {"Vessel": batch.vessel or "imported", "Recipe": batch.recipe}
        if batch.started_at is None:
            details["State"] = "not inoculated"
        elif batch.ended_at is None:
            details["Inoculated"] = self._moment(batch.started_at)
            details["Running, with data until"] = f"{last_h:.1f} h"
        else:
            if batch.dated:
                details |= {"Inoculated": self._moment(batch.started_at), "Ended": self._moment(batch.ended_at)}
            details["Duration"] = f"{batch.age_h(batch.ended_at):.1f} h"
        return {label: text for label, text in details.items() if text}

    def warnings(self) -> list[str]:
        batch = self.batch
        applying = {
            f"This batch is discarded. Reason: {batch.discard_reason}": batch.is_discarded,
            "The time of inoculation is a guess, and all ages depend on it.": not batch.start_known,
            "This may be two batches: nobody has confirmed that it is one across an outage.": batch.open_outages,
        }
        return [text for text, applies in applying.items() if applies]

    def analytes(self) -> list[AnalyteSection]:
        """Return a section for each analyte that has assays or live estimates, in the plant's order."""
        assays: dict[str, dict[int, AssayRow]] = {}
        assay_units, units = {}, AnalyteUnits(self.db)
        for pair in compare(self.db, self.plant, self.batch) if self.batch.started_at is not None else ():
            own, row = assays.setdefault(pair.assay.analyte, {}), _assay_row(self.batch, pair)
            assay_units[pair.assay.analyte] = pair.unit
            if row.quality is not None or pair.assay.id not in own:
                own[pair.assay.id] = row
        sections = []
        for name in dict.fromkeys([*self.plant.analytes, *assays, *self.trend.estimates]):
            unit: str | None = assay_units.get(name)
            band = None
            if name in self.trend.estimates:
                stored_unit, parts = self.trend.estimates[name]
                convert = units.for_display(self.plant, name, stored_unit)
                band = Band(self.trend.time_h, parts["value"], parts["lower"], parts["upper"])
                band, unit = band.converted(convert.scale, convert.offset), convert.unit
            if name in assays or (band and not np.isnan(band.value).all()):
                rows = list(assays.get(name, {}).values())
                sections.append(AnalyteSection(name, unit, rows, band, self._reference(name, unit)))
        return sections

    def _reference_sensors(self, analyte: str) -> Sequence[sensors.DeployedSensor]:
        """Return the sensors that were live in the batch, last first, and then those live now that know its recipe."""
        own = sorted((span for span in self._spans if span.live and span.analyte == analyte), key=lambda s: -s.last)
        recipe = {name_key(self.batch.recipe)} if self.batch.recipe else set()

        def fits(sensor: sensors.DeployedSensor) -> bool:
            known = {name_key(each) for each in self._versions[sensor.model_id].card.recipes}
            return analyte in sensor.live_analytes and (bool(recipe & known) or recipe == known)

        others = sorted(filter(fits, self._sensors.values()), key=lambda each: each.vessel_id != self.batch.vessel_id)
        return [*(self._sensors[span.sensor_id] for span in own), *others]

    def _reference(self, analyte: str, unit: str | None) -> Reference | None:
        for sensor in self._reference_sensors(analyte):
            for output, binding in sensor.outputs.items():
                if (
                    binding.name == analyte
                    and (convert := AnalyteUnits(self.db).between(analyte, binding.model_unit, unit))
                    and (band := reference_band(self.models.get(self.db, sensor.model_id), output))
                ):
                    return Reference(band.converted(convert.scale, convert.offset), sensor.version_name)
        return None

    def spectra(self, probe: str) -> SpectraSection:
        view = view_of(self.db, self.models, self.batch, probe, SHOWN_SPECTRA)
        shown = [
            ShownSpectrum(self.batch.age_h(each.time), each.axis, each.intensities.astype(float), fault)
            for each, fault in zip(view.shown, view.faults, strict=True)
        ]
        bands = {name: (each.calibration.axis, row) for each in view.bands for name, row in each.by_analyte.items()}
        return SpectraSection(probe, view.count, shown, bands, view.problem)

    def alarms(self) -> list[AlarmRow]:
        vessel, now = self.plant.vessels.get(self.batch.vessel or ""), times.now()
        return [
            AlarmRow(
                self._moment(alarm.raised_at),
                None if alarm.cleared_at is None else self._moment(alarm.cleared_at),
                alarm.message,
                alarm.state(now) + (f", by {alarm.answered_by}" if alarm.answered_by else ""),
            )
            for alarm in reversed(alarms.of_batch(self.db, self.batch, vessel.source if vessel else None))
        ]

    def models_used(self) -> list[ModelUse]:
        analytes: dict[tuple[int, bool, int, int], list[str]] = {}
        for span in sorted(self._spans, key=lambda span: (not span.live, span.first)):
            analytes.setdefault((span.sensor_id, span.live, span.first, span.last), []).append(span.analyte)
        uses = []
        for (sensor_id, live, first, last), names in analytes.items():
            sensor = self._sensors[sensor_id]
            version, use = self._versions[sensor.model_id], "live" if live else "in shadow"
            ages = self.batch.age_h(first), self.batch.age_h(last)
            uses.append(ModelUse(sensor.version_name, version.card, version.sha256, names, use, *ages))
        return uses
