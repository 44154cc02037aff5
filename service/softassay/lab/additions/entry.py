"""Entering additions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.lab.additions import queries
from softassay.lab.additions.queries import StoredAddition
from softassay.lab.additions.volumes import standing_start_volume
from softassay.lab.batch_lookup import SAME_SAMPLE, Origin
from softassay.lab.bulk_entry import BulkEntry, Outcome, Timeline, is_by_age
from softassay.preparation.additions import added_concentration
from softassay.preparation.possible_values import check_added_concentration, refuse_missing_value_code
from softassay.preparation.volumes import Broth, checked_broth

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


class _BrothFollower:
    """Gives the broth's volume at places in a timeline. A file asks in the order of time, so it is walked once."""

    def __init__(self, batch: StoredBatch, timeline: Timeline[StoredAddition], start_volume: float | None) -> None:
        self._batch, self._records, self._start_volume = batch, timeline.records, start_volume
        self._broth, self._position = Broth(start_volume), 0

    def before(self, position: int, time: int, stated: float | None) -> float | None:
        """Return the litres after the first `position` records. A new record must go in at the last position asked."""
        if position < self._position:
            self._broth, self._position = Broth(self._start_volume), 0
        for each in self._records[self._position : position]:
            if each.status == "valid":
                self._broth.add(self._batch.age_h(each.time), each.volume, each.broth_volume)
        self._position = position
        return self._broth.before(self._batch.age_h(time), stated)


class AdditionEntry(BulkEntry[StoredAddition]):
    event_kind = "addition"

    def __init__(self, db: Connection, plant: Plant, who: str) -> None:
        super().__init__(db, plant, who)
        self._followers: dict[str, _BrothFollower] = {}

    def enter(self, reported: ReportedAddition, typed: bool = False) -> Outcome:
        """Enter one addition. The same again changes nothing, and a voided one comes back only if it is `typed`."""
        batch, time = self.lookup.resolve(reported.origin)
        new = self.row(batch, time, is_by_age(reported.origin, batch), reported)
        if self.is_stored(batch, new, only_valid=typed):
            return "unchanged"
        litres = self._broth_before(batch, self.timeline(batch).count_until(time), new)
        check_volumes(new.volume, litres, reported.volume_confirmed)
        self.add(batch, new, audit.Change("addition entered", subject(batch, new), new=for_audit(new)))
        return "added"

    def row(self, batch: StoredBatch, time: int, by_age: bool, reported: ReportedAddition) -> StoredAddition:
        """Return the row that would store an addition, with its concentrations checked and in the plant's units."""
        concentrations = {}
        for name, given in reported.concentrations.items():
            analyte = self.plant.analyte(name)
            config = self.plant.analytes[analyte]
            refuse_missing_value_code(analyte, given[0])
            value = added_concentration(analyte, given, config.unit, config.molar_mass)
            check_added_concentration(analyte, config, value)
            concentrations[analyte] = [value, config.unit]
        return StoredAddition(
            batch_id=batch.id,
            time=time,
            by_age=by_age,
            volume=reported.volume,
            broth_volume=reported.broth_volume,
            concentrations=concentrations,
            note=reported.note,
            entered_at=times.now(),
            entered_by=self.who,
        )

    def is_stored(self, batch: StoredBatch, new: StoredAddition, only_valid: bool) -> bool:
        """Say whether the batch has this addition. Refuse one that would double it and only correct its broth."""
        timeline = self.timeline(batch)
        nearby = enumerate(timeline.at(new.time), start=timeline.count_until(new.time - SAME_SAMPLE))
        same = [
            (known, self._broth_before(batch, position, known))
            for position, known in nearby
            if (known.status == "valid" or not only_valid) and self.is_same_feed(known, new)
        ]
        if (stated := new.broth_volume) is None:
            return bool(same)
        if any(litres is not None and math.isclose(litres, stated) for _, litres in same):
            return True
        valid = [litres for known, litres in same if known.status == "valid"]
        # An equal addition that goes into what the first has left is a second one.
        if valid and (valid[-1] is None or not math.isclose(valid[-1] + new.volume, stated)):
            raise Conflict(f"the {subject(batch, new)} is already stored with another broth volume; correct that one")
        return False

    def is_same_feed(self, known: StoredAddition, new: StoredAddition) -> bool:
        """Say whether two additions have the same volume and concentrations, in whatever unit they were stored."""
        if known.volume != new.volume or known.concentrations.keys() != new.concentrations.keys():
            return False
        for analyte, (value, unit) in new.concentrations.items():
            stored, stored_unit = known.concentrations[analyte]
            convert = self.units.between(analyte, stored_unit, unit)
            if convert is None or not math.isclose(convert(stored), value, rel_tol=1e-9):
                return False
        return True

    def _broth_before(self, batch: StoredBatch, position: int, addition: StoredAddition) -> float | None:
        if batch.id not in self._followers:
            start_volume = standing_start_volume(self.db, batch)
            self._followers[batch.id] = _BrothFollower(batch, self.timeline(batch), start_volume)
        return self._followers[batch.id].before(position, addition.time, addition.broth_volume)

    def _load(self, batch: StoredBatch) -> list[StoredAddition]:
        return queries.of_batch(self.db, batch.id)

    def _insert(self, records: list[StoredAddition]) -> list[int]:
        return queries.add_all(self.db, records)


def check_volumes(volume: float, broth: float | None, confirmed: bool) -> None:
    litres = checked_broth(volume, broth)
    if volume > litres and not confirmed:
        raise LargerThanBroth(volume, litres)


def subject(batch: StoredBatch, addition: StoredAddition) -> str:
    return f"addition at {batch.age_h(addition.time):.2f} h of batch {batch.name}"


def for_audit(addition: StoredAddition) -> dict[str, str]:
    """Return what a person entered, as they would read it."""
    values = {"volume": f"{addition.volume:g} L"}
    if addition.broth_volume is not None:
        values["broth volume"] = f"{addition.broth_volume:g} L"
    values |= {name: f"{value:g} {unit}" for name, (value, unit) in addition.concentrations.items()}
    return values | ({"note": addition.note} if addition.note else {})
