"""Entering, correcting, voiding and accepting assays. The original of a correction is always kept."""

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
from softassay.lab.assays.queries import CURRENT, StoredAssay
from softassay.lab.batch_lookup import Origin
from softassay.lab.bulk_entry import BulkEntry, Outcome
from softassay.preparation.possible_values import (
    possible_result,
    refuse_missing_value_code,
    result_range,
)
from softassay.preparation.replicates import Replicate, combine, in_unit
from softassay.store import events
from softassay_models.features.impossible import HUGE


@dataclass(frozen=True)
class Result:
    """What the lab measured for one analyte in one sample."""

    origin: Origin
    analyte: str
    replicates: Sequence[Replicate]


class AssayEntry(BulkEntry[StoredAssay]):
    """Enters results. With a `reason`, a result may correct the stored value of its sample."""

    event_kind = "assay"

    def __init__(
        self, db: Connection, plant: Plant, who: str, reason: str | None = None, upload_id: int | None = None
    ) -> None:
        super().__init__(db, plant, who)
        self._reason, self._upload_id = reason, upload_id
        self._analyte_named = cache(plant.analyte)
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
        """Enter one result. The same result again changes nothing; another value for its sample is a correction."""
        batch, new = self._as_assay(result)
        known = [each for each in self.timeline(batch).at(new.sampled_at) if each.analyte == new.analyte]
        repeated = [each for each in known if self._repeats(new, each)]
        current = next((each for each in known if each.status in CURRENT), None)
        # An old file that is uploaded again does not undo what was corrected or voided since.
        if repeated and (current in repeated or not self._reason):
            return batch, current or repeated[-1], "unchanged"
        subject = _subject(new, batch)
        values = _for_audit(new) | ({"upload": self._upload_id} if self._upload_id else {})
        if any(each.value < 0 for each in result.replicates) and new.value >= 0:
            values["reported"] = ", ".join(f"{each.value:g} {each.unit or new.unit}" for each in result.replicates)
        if not current:
            self.add(batch, new, audit.Change("assay entered", subject, new=values))
            return batch, new, "added"
        if not self._reason and current.status == "valid":
            stored = self.units.require(new.analyte, current.unit, new.unit)(current.value)
            raise Conflict(f"{subject} is already {stored:g} {new.unit}; give a reason to correct it to {new.value:g}")
        if not current.id:
            self.store()
        new.replaces_id, new.reason = current.id, self._reason
        self.add(batch, new, audit.Change("assay corrected", subject, _for_audit(current), values, self._reason))
        current.status = "replaced"
        self._replaced_ids.append(current.id)
        return batch, new, "corrected"

    def store(self) -> None:
        if self._replaced_ids:
            queries.withdraw(self.db, self._replaced_ids, "replaced")
            self._replaced_ids = []
        super().store()

    def _as_assay(self, result: Result) -> tuple[StoredBatch, StoredAssay]:
        """Convert a result to the plant's unit, combine its replicates, and find its batch."""
        analyte = self._analyte_named(result.analyte)
        config = self.plant.analytes[analyte]
        for each in result.replicates:
            refuse_missing_value_code(analyte, each.value)
        reported = in_unit(result.replicates, config.unit, config.molar_mass)
        batch, sampled_at = self.lookup.resolve(result.origin)
        largest = self._largest_known(batch, analyte) if any(each.value < 0 for each in reported) else 0
        replicates = [replace(each, value=possible_result(analyte, config, each.value, largest)) for each in reported]
        self.noise_taken_as_zero += sum(new != old for new, old in zip(replicates, reported, strict=True))
        combined = combine(replicates)
        return batch, StoredAssay(
            batch_id=batch.id,
            analyte=analyte,
            sampled_at=sampled_at,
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


def _subject(assay: StoredAssay, batch: StoredBatch) -> str:
    return f"{assay.analyte} at {batch.age_h(assay.sampled_at):.2f} h of batch {batch.name}"


def _for_audit(assay: StoredAssay) -> dict[str, object]:
    return {"value": f"{assay.bound or ''}{assay.value:.12g} {assay.unit}", "status": assay.status}


def _find_current(db: Connection, assay_id: int) -> tuple[StoredAssay, StoredBatch]:
    assay = queries.find(db, assay_id)
    if assay.status not in CURRENT:
        raise Conflict(f"assay {assay_id} is already {assay.status}")
    return assay, batches.by_id(db, [assay.batch_id])[assay.batch_id]


def void(db: Connection, assay_id: int, who: str, reason: str) -> None:
    assay, batch = _find_current(db, assay_id)
    queries.withdraw(db, [assay_id], "void")
    events.record(db, batch.vessel_id, "void", assay_id, who)
    old = _for_audit(assay)
    audit.record(db, who, "assay voided", _subject(assay, batch), old, old | {"status": "void"}, reason)


def accept(db: Connection, assay_id: int, who: str) -> None:
    """Vouch for an assay, so that sensors use it however implausible they find it."""
    assay, batch = _find_current(db, assay_id)
    if not assay.accepted:
        queries.mark_accepted(db, assay_id)
        events.record(db, batch.vessel_id, "accept", assay_id, who)
        old = _for_audit(assay)
        audit.record(db, who, "assay accepted", _subject(assay, batch), old, old | {"status": "accepted"})
