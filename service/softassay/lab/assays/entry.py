"""Entering and correcting assays. The original of a correction is always kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict
from softassay.config.plant import Plant
from softassay.lab.assays import queries
from softassay.lab.assays.decisions import for_audit, subject
from softassay.lab.assays.history import BY_SAMPLE, History, stated
from softassay.lab.assays.queries import CURRENT, StoredAssay
from softassay.lab.assays.sampling_points import SamplingPoint, SamplingPoints
from softassay.lab.batch_lookup import Origin
from softassay.lab.bulk_entry import BulkEntry, Outcome, is_by_age
from softassay.lab.samples import queries as samples
from softassay.lab.samples.queries import StoredSample
from softassay.preparation.possible_values import (
    possible_result,
    refuse_missing_value_code,
    result_range,
)
from softassay.preparation.replicates import Replicate, combine, in_unit
from softassay_models.features.impossible import HUGE


class ReasonNeeded(Conflict):
    """The result would change what a person has entered or decided before."""


@dataclass(frozen=True)
class Result:
    """What the lab measured for one analyte in one sample."""

    origin: Origin
    analyte: str
    replicates: Sequence[Replicate]
    sample: StoredSample | None = None
    """The logged sample that was named. It outranks `origin`."""
    typed: bool = False
    """A person gave this one value on purpose. A file's row, in contrast, may be an old one that comes again."""
    after_feed: bool = False
    """It was drawn just after an addition at the time of `origin`."""
    written: Origin | None = None
    """The age or time in a file's row that names a `sample`. The row is known again by it if that sample is voided."""
    written_id: str | None = None
    """The sample id in a file's row, whether it is logged or not."""


class AssayEntry(BulkEntry[StoredAssay]):
    """Enters results. With a `reason`, a result may correct the stored value of its sample."""

    event_kind = "assay"

    def __init__(
        self, db: Connection, plant: Plant, who: str, reason: str | None = None, upload_id: int | None = None
    ) -> None:
        super().__init__(db, plant, who)
        self._reason, self._upload_id = reason, upload_id
        self._analyte_named = cache(plant.analyte)
        self._points: dict[str, SamplingPoints] = {}
        self._histories: dict[str, History] = {}
        self._replaced_ids: list[int] = []
        self._largest_in_file: dict[str, float] = {}
        self.noise_taken_as_zero = 0
        """How many measurements were just below zero."""

    def expect(self, analyte: str, replicate: Replicate) -> None:
        """Take note of a value in the same file. The largest says how far below zero the analyser's noise can go."""
        analyte = self._analyte_named(analyte)
        config = self.plant.analytes[analyte]
        convert = config.conversion_from(replicate.unit)
        if convert and (value := convert(replicate.value)) <= min(result_range(config)[1], HUGE):
            self._largest_in_file[analyte] = max(value, self._largest_in_file.get(analyte, 0))

    def enter(self, result: Result) -> tuple[StoredBatch, StoredAssay, Outcome]:
        """Enter one result. The same result again changes nothing; another value for its sample is a correction.

        A file never brings back a value that was corrected or voided since, even with a reason: that reason is about
        its new values. The assay that is returned is then the one that stands, or else the withdrawn one.
        """
        analyte = self._analyte_named(result.analyte)
        reported = self._in_plant_unit(analyte, result.replicates)
        batch, point, given = self._place(result)
        new = self._as_assay(batch, point, analyte, reported, given)
        here, current = self._results_at(batch, new)
        history = self._history(batch)
        from_this_row = [] if result.typed else history.of_row(new, names_sample=result.sample is not None)
        known = [*from_this_row, *history.of_sample(new), *here]
        repeated = [each for each in known if each.analyte == analyte and self._repeats(new, each)]
        if same := next((each for each in repeated if each in here and each.status in CURRENT), None):
            return batch, same, "unchanged"
        if repeated and not result.typed:
            standing = next((each for each in repeated if each.status in CURRENT), current or repeated[-1])
            return self._batch_of(standing, batch), standing, "unchanged"
        voided = [each for each in repeated if each.status == "void"]
        if voided and not current and not self._reason:
            why = f" ({voided[-1].void_reason})" if voided[-1].void_reason else ""
            raise ReasonNeeded(f"this value of {subject(new, batch)} was voided{why}; give a reason to enter it again")
        if result.typed:
            new.reason = self._reason
        return batch, new, self._put(batch, new, current, result.replicates)

    def correct(self, old: StoredAssay, replicate: Replicate) -> tuple[StoredAssay, Outcome]:
        """Replace one result, or enter a voided one again. The same value again only takes back an acceptance."""
        if old.status == "replaced":
            raise Conflict(f"assay {old.id} is already replaced; correct the result that replaced it")
        sample = samples.find(self.db, old.sample_id) if old.sample_id else None
        if sample and sample.status == "valid":
            batch, point = sample.batch, SamplingPoint.of(sample)
        else:
            batch = batches.by_id(self.db, [old.batch_id])[old.batch_id]
            point = self._points_of(batch).at(old.time) or SamplingPoint(old.time, old.by_age)
        analyte = self._analyte_named(old.analyte)
        new = self._as_assay(batch, point, analyte, self._in_plant_unit(analyte, [replicate]), old.stated or BY_SAMPLE)
        current = old if old.status in CURRENT else self._results_at(batch, new)[1]
        if current and self._repeats(new, current) and not (current is old and old.accepted):
            return current, "unchanged"
        if current and current is not old:
            raise Conflict(f"{subject(new, batch)} has had a new result since; correct that one")
        new.reason = self._reason
        return new, self._put(batch, new, current, [replicate])

    def _put(
        self, batch: StoredBatch, new: StoredAssay, current: StoredAssay | None, reported: Sequence[Replicate]
    ) -> Outcome:
        """Add a result, in place of the current one if there is one."""
        about = subject(new, batch)
        values = for_audit(new) | ({"upload": self._upload_id} if self._upload_id else {})
        if any(each.value < 0 for each in reported) and new.value >= 0:
            values["reported"] = ", ".join(f"{each.value:g} {each.unit or new.unit}" for each in reported)
        if not current:
            self.add(batch, new, audit.Change("assay entered", about, new=values, reason=new.reason))
            return "added"
        if not self._reason and current.status == "valid":
            stored = self.units.require(new.analyte, current.unit, new.unit)(current.value)
            raise ReasonNeeded(
                f"{about} is already {stored:g} {new.unit}; give a reason to correct it to {new.value:g}"
            )
        if not current.id:
            self.store()
        # A correction is of the value alone, so it stays with the sample and the time of the original.
        new.sampled_at, new.by_age, new.sample_id = current.sampled_at, current.by_age, current.sample_id
        new.replaces_id, new.reason = current.id, self._reason
        self.add(batch, new, audit.Change("assay corrected", about, for_audit(current), values, self._reason))
        current.status = "replaced"
        self._replaced_ids.append(current.id)
        return "corrected"

    def store(self) -> None:
        if self._replaced_ids:
            queries.withdraw(self.db, self._replaced_ids, "replaced")
            self._replaced_ids = []
        super().store()

    def _place(self, result: Result) -> tuple[StoredBatch, SamplingPoint, str]:
        """Return the result's batch, its sampling point, and what it stated of that point."""
        if result.sample:
            batch, _ = self.lookup.resolve(result.sample.origin)
            return batch, SamplingPoint.of(result.sample), stated(result.written or Origin(), batch, result.written_id)
        origin = result.origin.after_feed() if result.after_feed else result.origin
        batch, time = self.lookup.resolve(origin)
        points, given = self._points_of(batch), stated(origin, batch, result.written_id)
        point = (
            points.at(time)
            or (None if result.typed else self._history(batch).point_stated_as(given, points))
            or points.shown_as(result.origin, time, result.after_feed, result.typed)
            or SamplingPoint(time, is_by_age(origin, batch))
        )
        return batch, point, given

    def _results_at(self, batch: StoredBatch, new: StoredAssay) -> tuple[list[StoredAssay], StoredAssay | None]:
        """Return the results of the same analyte and sample at the same time, and the one of them that stands."""
        here = [
            each
            for each in self.timeline(batch).at(new.time)
            if each.analyte == new.analyte and (new.sample_id is None or each.sample_id in (None, new.sample_id))
        ]
        return here, next((each for each in here if each.status in CURRENT), None)

    def _points_of(self, batch: StoredBatch) -> SamplingPoints:
        if batch.id not in self._points:
            self._points[batch.id] = SamplingPoints(self.db, batch, self.timeline(batch))
        return self._points[batch.id]

    def _history(self, batch: StoredBatch) -> History:
        if batch.id not in self._histories:
            self._histories[batch.id] = History(self.db, batch, self.timeline(batch).records)
        return self._histories[batch.id]

    def _batch_of(self, assay: StoredAssay, likely: StoredBatch) -> StoredBatch:
        return likely if assay.batch_id == likely.id else batches.by_id(self.db, [assay.batch_id])[assay.batch_id]

    def _in_plant_unit(self, analyte: str, replicates: Sequence[Replicate]) -> list[Replicate]:
        config = self.plant.analytes[analyte]
        for each in replicates:
            refuse_missing_value_code(analyte, each.value)
        return in_unit(replicates, config.unit, config.molar_mass)

    def _as_assay(
        self, batch: StoredBatch, point: SamplingPoint, analyte: str, reported: list[Replicate], given: str
    ) -> StoredAssay:
        """Refuse an impossible value, and combine the replicates."""
        config = self.plant.analytes[analyte]
        largest = self._largest_known(batch, analyte) if any(each.value < 0 for each in reported) else 0
        replicates = [replace(each, value=possible_result(analyte, config, each.value, largest)) for each in reported]
        self.noise_taken_as_zero += sum(new != old for new, old in zip(replicates, reported, strict=True))
        combined = combine(replicates)
        return StoredAssay(
            batch_id=batch.id,
            analyte=analyte,
            sampled_at=point.time,
            by_age=point.by_age,
            sample_id=point.sample_id,
            stated=given,
            value=combined.value,
            unit=config.unit,
            bound=combined.bound,
            status="valid" if combined.decided else "undecided",
            replicates=[[each.value, each.flag] for each in replicates],
            entered_at=times.now(),
            entered_by=self.who,
            upload_id=self._upload_id,
        )

    def _largest_known(self, batch: StoredBatch, analyte: str) -> float:
        """Return the analyte's largest result in the batch or in the file, in the plant's unit."""
        unit = self.plant.analytes[analyte].unit
        stored = [
            convert(each.value)
            for each in self.timeline(batch).records
            if (each.analyte, each.status, each.held) == (analyte, "valid", False)
            and (convert := self.units.between(analyte, each.unit, unit))
        ]
        return max([self._largest_in_file.get(analyte, 0), *stored])

    def _repeats(self, new: StoredAssay, known: StoredAssay) -> bool:
        """Say whether `new` is the same result again. Entering the mean of undecided replicates is a decision."""
        convert = self.units.between(new.analyte, known.unit, new.unit)
        same = convert is not None and math.isclose(convert(known.value), new.value, rel_tol=1e-9)
        return same and known.bound == new.bound and (known.status != "undecided" or new.status == "undecided")

    def _load(self, batch: StoredBatch) -> list[StoredAssay]:
        return queries.list_assays(self.db, batch.id)

    def _insert(self, records: list[StoredAssay]) -> list[int]:
        return queries.add_all(self.db, records)

    def _linked(self, change: audit.Change, record: StoredAssay) -> audit.Change:
        return change._replace(assay_id=record.id)
