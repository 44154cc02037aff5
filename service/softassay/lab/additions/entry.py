"""Entering and voiding additions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.lab.additions import queries
from softassay.lab.additions.queries import StoredAddition
from softassay.lab.batch_lookup import Origin
from softassay.lab.bulk_entry import BulkEntry, Outcome, Timeline, is_by_age
from softassay.preparation.additions import added_concentration
from softassay.preparation.possible_values import check_added_concentration, refuse_missing_value_code
from softassay.preparation.volumes import broth_before
from softassay.store import events

# The name of the request's field, and of the file's column, that confirms an addition larger than the broth.
CONFIRM_VOLUME = "confirm_volume"


class LargerThanBroth(UserError):
    """An addition is larger than the broth. That can be so, but more often millilitres were typed as litres."""

    def __init__(self, volume: float, broth_volume: float) -> None:
        self.cause = (
            f"the addition of {volume:g} L is larger than the broth of {broth_volume:g} L; "
            "check that both volumes are in litres"
        )
        super().__init__(f"{self.cause}. If they are right, send it again with {CONFIRM_VOLUME} set to true")


@dataclass(frozen=True)
class ReportedAddition:
    """An addition as a person or a file gives it."""

    origin: Origin
    volume: float
    """In litres, and negative for a withdrawal."""
    broth_volume: float | None = None
    concentrations: Mapping[str, tuple[float, str | None]] = field(default_factory=dict)
    """The value and unit of each analyte in what was added."""
    note: str | None = None
    volume_confirmed: bool = False
    """A person has confirmed that it is larger than the broth."""


class AdditionEntry(BulkEntry[StoredAddition]):
    event_kind = "addition"

    def enter(self, reported: ReportedAddition, typed: bool = False) -> Outcome:
        """Enter one addition. The same again changes nothing, and a voided one comes back only if it is `typed`."""
        batch, time = self.lookup.resolve(reported.origin)
        concentrations = {}
        for name, given in reported.concentrations.items():
            analyte = self.plant.analyte(name)
            config = self.plant.analytes[analyte]
            refuse_missing_value_code(analyte, given[0])
            value = added_concentration(analyte, given, config.unit, config.molar_mass)
            check_added_concentration(analyte, config, value)
            concentrations[analyte] = [value, config.unit]
        timeline = self.timeline(batch)
        for known in timeline.at(time):
            if typed and known.status == "void":
                continue
            same = known.volume == reported.volume and self._has_concentrations(known, concentrations)
            if same and reported.broth_volume in (None, known.broth_volume):
                return "unchanged"
        new = StoredAddition(
            batch_id=batch.id,
            time=time,
            by_age=is_by_age(reported.origin, batch),
            volume=reported.volume,
            broth_volume=broth_before(reported.volume, reported.broth_volume, _broth_left(timeline, time)),
            concentrations=concentrations,
            note=reported.note,
            entered_at=times.now(),
            entered_by=self.who,
        )
        if new.volume > new.broth_volume and not reported.volume_confirmed:
            raise LargerThanBroth(new.volume, new.broth_volume)
        values = {"volume": f"{new.volume:g} L", "broth volume": f"{new.broth_volume:g} L"}
        values |= {name: f"{value:g} {unit}" for name, (value, unit) in concentrations.items()}
        self.add(batch, new, audit.Change("addition entered", _subject(batch, time), new=values, reason=new.note))
        return "added"

    def _has_concentrations(self, known: StoredAddition, concentrations: Mapping[str, list[Any]]) -> bool:
        """Say whether a stored addition has these concentrations, in whatever unit it was stored."""
        if known.concentrations.keys() != concentrations.keys():
            return False
        for analyte, (value, unit) in concentrations.items():
            stored, stored_unit = known.concentrations[analyte]
            convert = self.units.between(analyte, stored_unit, unit)
            if convert is None or not math.isclose(convert(stored), value, rel_tol=1e-9):
                return False
        return True

    def _load(self, batch: StoredBatch) -> list[StoredAddition]:
        return queries.of_batch(self.db, batch.id)

    def _insert(self, records: list[StoredAddition]) -> list[int]:
        return queries.add_all(self.db, records)


def _broth_left(timeline: Timeline[StoredAddition], time: int) -> float | None:
    """Return the volume of broth after the last valid addition at or before `time`."""
    for index in reversed(range(timeline.count_until(time))):
        if (earlier := timeline.records[index]).status == "valid":
            return earlier.broth_volume + earlier.volume
    return None


def _subject(batch: StoredBatch, time: int) -> str:
    return f"addition at {batch.age_h(time):.2f} h of batch {batch.name}"


def void(db: Connection, batch: StoredBatch, addition_id: int, who: str, reason: str) -> None:
    addition = next((each for each in queries.of_batch(db, batch.id) if each.id == addition_id), None)
    if addition is None:
        raise NotFound(f"batch {batch.name} has no addition {addition_id}")
    if addition.status != "valid":
        raise Conflict(f"addition {addition_id} is already void")
    queries.mark_void(db, addition_id)
    events.record(db, batch.vessel_id, "addition voided", addition_id, who)
    subject = _subject(batch, addition.time)
    audit.record(db, who, "addition voided", subject, {"status": "valid"}, {"status": "void"}, reason)
