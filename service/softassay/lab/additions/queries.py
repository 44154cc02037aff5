"""Additions: what was put into or taken out of the broth by hand, which no tag shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, select, update

from softassay.audit import queries as audit
from softassay.batches.queries import StoredBatch
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.common.units import conversion
from softassay.config.plant import Plant
from softassay.lab.batch_lookup import Place
from softassay.lab.bulk_entry import Intake, Outcome
from softassay.preparation.volumes import broth_before
from softassay.store import events
from softassay.store.tables import additions


@dataclass(frozen=True)
class Given:
    place: Place
    volume: float
    """Litres; negative for a withdrawal."""
    broth_volume: float | None = None
    concentrations: Mapping[str, tuple[float, str | None]] = field(default_factory=dict)
    note: str | None = None


def listed(db: Connection, batch_id: str) -> Sequence[Row[Any]]:
    return db.execute(
        select(additions).where(additions.c.batch_id == batch_id).order_by(additions.c.time, additions.c.id)
    ).all()


class AdditionIntake(Intake):
    def __init__(self, db: Connection, plant: Plant, who: str) -> None:
        super().__init__(db, plant, who, "addition", additions.c.time)

    def enter(self, given: Given) -> Outcome:
        """The same addition again changes nothing, even after it was voided."""
        batch, time = self.placer.place(given.place)
        concentrations = {}
        for name, (value, given_unit) in given.concentrations.items():
            unit = self.plant.analytes[analyte := self.plant.analyte(name)].unit
            if value < 0:
                raise UserError(f"the concentration of {analyte} cannot be negative")
            concentrations[analyte] = [value * conversion(given_unit or unit, unit)[0], unit]
        known = self.timeline(batch)
        for row in known.at(time):
            same = (row["volume"], row["concentrations"]) == (given.volume, concentrations)
            if same and given.broth_volume in (None, row["broth_volume"]):
                return "unchanged"
        earlier = (known.entries[index] for index in reversed(range(known.until(time))))
        left = next((row["broth_volume"] + row["volume"] for row in earlier if row["status"] == "valid"), None)
        broth = broth_before(given.volume, given.broth_volume, left)
        new = {"time": time, "volume": given.volume, "broth_volume": broth, "concentrations": concentrations}
        new |= {"note": given.note, "status": "valid"}
        amounts = {name: f"{value:g} {unit}" for name, (value, unit) in concentrations.items()}
        volumes = {"volume": f"{given.volume:g} L", "broth volume": f"{broth:g} L"}
        self.add(batch, new, "addition entered", _subject(batch, time), new=volumes | amounts, reason=given.note)
        return "added"


def _subject(batch: StoredBatch, time: int) -> str:
    return f"addition at {batch.age_h(time):.2f} h of batch {batch.name}"


def void(db: Connection, batch: StoredBatch, key: int, who: str, reason: str) -> None:
    row = next((row for row in listed(db, batch.id) if row.id == key), None)
    if row is None:
        raise NotFound(f"batch {batch.name} has no addition {key}")
    if row.status != "valid":
        raise Conflict(f"addition {key} is already void")
    db.execute(update(additions).where(additions.c.id == key).values(status="void"))
    events.record(db, batch.vessel_id, "addition voided", key, who)
    audit.record(db, who, "addition voided", _subject(batch, row.time), {"status": "valid"}, {"status": "void"}, reason)
