"""The key figures of stored batches. They are derived, so they follow every correction."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from sqlalchemy import Connection, Row

from softassay.batches.queries import StoredBatch
from softassay.common.times import HOUR
from softassay.config.analytes import AnalyteRole
from softassay.config.plant import Plant
from softassay.lab.assays.queries import held_ids
from softassay.lab.units import AnalyteUnits
from softassay.preparation.analyte_roles import analytes_in_role
from softassay.preparation.stored_conditions import standing_records
from softassay.reports import queries
from softassay.reports.figures.course import BalanceTags, Course
from softassay.reports.figures.facts import ROLES, Added, AnalyteFacts, BatchFacts, Measurement
from softassay.reports.figures.key_figures import KeyFigures, key_figures, no_figures
from softassay.sensors import queries as sensors
from softassay.store import conditions, events
from softassay.store.frames import Layout
from softassay.store.vessels import list_vessels
from softassay_models.data.estimates import Quality

# One call starts on no further batch once it has read this many frames, so that it ends within seconds.
MAX_FRAMES_PER_CALL = 1_000_000
NOT_READ_YET = "its readings are still being read; ask again in a moment"


@dataclass(frozen=True)
class _Readings:
    """What a batch's frames and live estimates have shown up to the time `until`."""

    depends_on: object
    """If this changes, the batch is read again from its start."""
    until: int | None = None
    vessel_time: int | None = None
    """The last frame of its vessel when it was read."""
    course: Course = field(default_factory=Course)
    last_estimates: Mapping[str, Measurement] = field(default_factory=dict)
    highest_estimates: Mapping[str, Measurement] = field(default_factory=dict)


class StoredFigures:
    """Computes the key figures of many batches with a fixed number of queries.

    It remembers what it has read, so an ended batch's frames are read once and a running one's as they come.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readings: dict[str, _Readings] = {}
        self._figures: dict[str, tuple[object, KeyFigures]] = {}

    def of(self, db: Connection, plant: Plant, batches: Sequence[StoredBatch]) -> dict[str, KeyFigures]:
        """Return the figures by batch id."""
        started = [batch for batch in batches if batch.started_at is not None]
        reader = _Reader(db, plant, started)
        with self._lock:
            readings = reader.brought_up_to_date(self._readings)
            self._readings |= readings
            entries = plant.analytes, events.revision(db), held_ids(db)
            stamps = {key: (entries, each.depends_on, each.until) for key, each in readings.items()}
            outdated = [key for key, stamp in stamps.items() if self._figures.get(key, (None,))[0] != stamp]
            for key, facts in reader.facts({key: readings[key] for key in outdated}).items():
                self._figures[key] = stamps[key], key_figures(facts)
            found = {key: self._figures[key][1] for key in readings}
        return {
            batch.id: found.get(batch.id)
            or no_figures("the batch is not inoculated" if batch.started_at is None else NOT_READ_YET)
            for batch in batches
        }


class _Reader:
    """Reads some inoculated batches within one transaction."""

    def __init__(self, db: Connection, plant: Plant, batches: Sequence[StoredBatch]) -> None:
        self._db, self._plant, self._batches = db, plant, {batch.id: batch for batch in batches}
        stated = {name: each.role for name, each in plant.analytes.items()}
        self._by_role = {role: analytes_in_role(role, stated) for role in ROLES}
        self._units = {name: plant.analytes[name].unit for names in self._by_role.values() for name in names}
        self._conversion = cache(AnalyteUnits(db).between)
        self._gaps = queries.gaps_in(db, self._batches)
        self._vessel_times = {vessel.id: vessel.last_frame for vessel in list_vessels(db)}
        self._agreed_tag_roles = plant.mapping().roles
        self._tag_roles = cache(self._stated_tag_roles)

    def _stated_tag_roles(self, vessel: str | None) -> Mapping[str, str]:
        if vessel not in self._plant.vessels:
            return self._agreed_tag_roles
        return {name: tag.role for name, tag in self._plant.vessels[vessel].tags.items() if tag.role}

    def _usable(self, batch: StoredBatch, known: _Readings | None) -> _Readings:
        """Return what is known of a batch if it still holds, and otherwise a fresh start."""
        # A backlog changes the gaps, and frames that are set aside take the vessel's time back.
        gaps = [tuple(row) for row in self._gaps.get(batch.id, ())]
        depends_on = batch.vessel_id, batch.started_at, batch.last, gaps, self._units, self._tag_roles(batch.vessel)
        vessel_time = self._vessel_times.get(batch.vessel_id) or 0
        if known and known.depends_on == depends_on and (known.vessel_time or 0) <= vessel_time:
            return known
        return _Readings(depends_on)

    def brought_up_to_date(self, known: Mapping[str, _Readings]) -> dict[str, _Readings]:
        """Return each batch's readings with all that is new. Batches that the limit leaves unread are left out."""
        readings = {key: self._usable(batch, known.get(key)) for key, batch in self._batches.items()}
        unread = {
            key: each.until
            for key, each in readings.items()
            if each is not known.get(key) or (each.vessel_time or 0) < self._available_until(key)
        }
        if not unread:
            return readings
        for key in self._read_frames(readings, unread):
            del readings[key], unread[key]
        found = queries.notable_estimates(self._db, unread, self._units)
        deployed = {sensor.id: sensor for sensor in sensors.list_sensors(self._db)}
        for key in unread:
            batch = self._batches[key]
            readings[key] = replace(readings[key], vessel_time=self._vessel_times.get(batch.vessel_id))
            for row in found.get(key, ()):
                readings[key] = self._with_estimates(readings[key], batch, row, deployed[row.sensor_id])
        return readings

    def _available_until(self, key: str) -> int:
        """Return the time up to which the batch's vessel has frames. An imported batch gets no new ones."""
        batch = self._batches[key]
        return min(self._vessel_times.get(batch.vessel_id) or 0, batch.last)

    def _read_frames(self, readings: dict[str, _Readings], unread: queries.Unread) -> set[str]:
        """Extend the courses in `readings`. Return the batches that are left for a later call."""
        layout = cache(partial(Layout.load, self._db))
        tags = cache(lambda layout_id, vessel: BalanceTags.of(layout(layout_id).tags, self._tag_roles(vessel)))
        begun: set[str] = set()
        frame_count = 0
        for key, layout_id, page in queries.unread_frames(self._db, unread):
            if key not in begun and frame_count >= MAX_FRAMES_PER_CALL:
                return unread.keys() - begun
            batch = self._batches[key]
            ages = (page.time - batch.first) / HOUR
            course = readings[key].course.extended(ages, page.values, tags(layout_id, batch.vessel))
            readings[key] = replace(readings[key], course=course, until=int(page.time[-1]))
            begun.add(key)
            frame_count += len(page)
        return set()

    def _with_estimates(
        self, readings: _Readings, batch: StoredBatch, row: Row[Any], sensor: sensors.DeployedSensor
    ) -> _Readings:
        name = row.analyte
        if not (convert := self._conversion(name, sensor.unit_of(name), self._units[name])):
            return readings
        last, highest = dict(readings.last_estimates), dict(readings.highest_estimates)
        new = Measurement.of_estimate(batch.age_h(row.last), convert(row.last_value), row.quality)
        last[name] = max(last.get(name, new), new, key=lambda each: each.time_h)
        if row.quality == Quality.GOOD:
            new = Measurement.of_estimate(batch.age_h(row.highest_at), convert(row.highest), row.quality)
            highest[name] = max(highest.get(name, new), new, key=lambda each: each.value)
        return replace(readings, last_estimates=last, highest_estimates=highest)

    def facts(self, readings: Mapping[str, _Readings]) -> dict[str, BatchFacts]:
        """Join the batches' readings with their assays, additions and conditions."""
        if not readings:
            return {}
        assays = queries.usable_assays(self._db, readings, self._units)
        additions, condition_rows = (
            queries.counting_additions(self._db, readings),
            conditions.of_batches(self._db, readings),
        )
        facts = {}
        for key, own in readings.items():
            batch = self._batches[key]
            facts[key] = BatchFacts(
                length_h=own.course.last_h if batch.ended_at is None else batch.age_h(batch.ended_at),
                running=batch.ended_at is None,
                analytes=self._analytes(batch, own, assays.get(key, ())),
                conditions=standing_records(condition_rows[key]),
                additions=[addition_of(batch, row) for row in additions.get(key, ())],
                course=own.course,
                gaps=[(max(batch.age_h(row.after), 0), batch.age_h(row.until)) for row in self._gaps.get(key, ())],
            )
        return facts

    def _analytes(
        self, batch: StoredBatch, readings: _Readings, rows: Sequence[Sequence[Any]]
    ) -> dict[AnalyteRole, list[AnalyteFacts]]:
        assays: dict[str, list[Measurement]] = {name: [] for name in self._units}
        for _, name, sampled_at, value, unit, bound in rows:
            if convert := self._conversion(name, unit, self._units[name]):
                assays[name].append(Measurement(batch.age_h(sampled_at), convert(value), "assay", bound))

        def facts_of(name: str) -> AnalyteFacts:
            estimates = readings.last_estimates.get(name), readings.highest_estimates.get(name)
            return AnalyteFacts(
                name, self._units[name], self._plant.analytes[name].molar_mass, assays[name], *estimates
            )

        return {role: [facts_of(name) for name in names] for role, names in self._by_role.items()}


def addition_of(batch: StoredBatch, row: Row[Any]) -> Added:
    """Convert a row of `queries.counting_additions`."""
    return Added(batch.age_h(row.time), row.volume, row.broth_volume, row.concentrations, row.note)
