"""A stored batch's assays and additions as a model takes them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.common import times
from softassay.config.analytes import Conversion
from softassay.lab.additions import queries as additions
from softassay.lab.additions import volumes
from softassay.lab.assays import queries as assays
from softassay.lab.units import AnalyteUnits
from softassay.preparation.assembly import AdditionRecord, Analytes, AssayRecord
from softassay.preparation.names import look_up
from softassay.preparation.replicates import Replicate
from softassay.preparation.stored_conditions import NOT_YET_H
from softassay.store.events import Event
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Ledger

FindConversion = Callable[[str, str, str], Conversion | None]
EventAges = dict[tuple[str, int], float]
"""The age of the first frame that an event affected, by its kind and the id of its assay or addition."""


def ledger_of(
    db: Connection, batch_id: str, start: int, analytes: Sequence[Variable], with_history: bool = False
) -> Ledger:
    """The batch's ledger for `analytes`, which have the plant's names and the wanted units.

    By default it holds what stands now. With `with_history`, it holds every entry with the ages at which the engine
    took it in and dropped it, so that a replay gives the stored estimates.
    """
    conversion = _conversions(db, analytes)
    ages = _event_ages(assays.events_of_batch(db, batch_id), start) if with_history else {}
    rows = assays.list_assays(db, batch_id)
    replaced_h = {row.replaces_id: ages.get(("assay", row.id), -math.inf) for row in rows}
    records = [
        AssayRecord(
            time_h=(row.sampled_at - start) / times.HOUR,
            known_h=ages.get(("assay", row.id), -math.inf),
            withdrawn_h=math.inf
            if row.status == "valid"
            else ages.get(("void", row.id), replaced_h.get(row.id, -math.inf)),
            accepted_h=ages.get(("accept", row.id), -math.inf) if row.accepted else math.inf,
            analyte=row.analyte,
            replicates=[Replicate(convert(value), convert.unit, flag) for value, flag in row.replicates],
            key=row.id,
        )
        for row in rows
        if (with_history or row.status == "valid") and (convert := conversion(row.analyte, row.unit, row.status))
    ]
    added = addition_records(db, batch_id, start, analytes, with_history)
    return Analytes(analytes, molar_masses={}).ledger(records, added)


def usable_ledger(db: Connection, batch_id: str, start: int, analytes: Sequence[Variable]) -> Ledger:
    """The ledger as it stands now, without the assays that are held for review."""
    ledger = ledger_of(db, batch_id, start, analytes)
    held = {row.id for row in assays.list_assays(db, batch_id, held=True)}
    # A batch has no use for an age before zero, but must still show that a person accepted an assay.
    results = [replace(each, accepted_h=max(each.accepted_h, 0)) for each in ledger.assays if each.key not in held]
    return replace(ledger, assays=results)


def addition_records(
    db: Connection, batch_id: str, start: int, analytes: Sequence[Variable], with_history: bool
) -> list[AdditionRecord]:
    """The additions inside the batch. With history, one has a record for each broth volume that it has had."""
    if not (rows := additions.of_batch(db, batch_id)):
        return []
    batch, conversion = replace(batches.by_id(db, [batch_id])[batch_id], started_at=start), _conversions(db, analytes)
    if with_history:
        ages = _event_ages(additions.events_of_batch(db, batch_id), start)
        periods = volumes.past_periods(db, batch, rows, {row.id: _ages_in_effect(row, ages) for row in rows})
    else:
        periods = volumes.standing_periods(db, batch, rows)
    return [
        AdditionRecord(
            time_h=batch.age_h(row.time),
            volume=row.volume,
            concentrations={
                name: (convert(value), convert.unit)
                for name, (value, unit) in row.concentrations.items()
                if (convert := conversion(name, unit, row.status))
            },
            key=row.id,
            **period._asdict(),
        )
        for row in rows
        for period in periods.get(row.id, ())
    ]


def _ages_in_effect(row: additions.StoredAddition, ages: EventAges) -> tuple[float, float]:
    """Return the ages at which the engine took an addition in and dropped it. What no frame has seen comes last."""
    known_h = min(ages.get(("addition", row.id), -math.inf), NOT_YET_H)
    if row.status == "valid":
        return known_h, math.inf
    return known_h, min(ages.get(("addition voided", row.id), -math.inf), NOT_YET_H)


def _event_ages(found: Iterable[Event], start: int) -> EventAges:
    return {
        (event.kind, int(event.subject)): math.inf
        if event.first_frame is None
        else (event.first_frame - start) / times.HOUR
        for event in found
    }


def _conversions(db: Connection, analytes: Sequence[Variable]) -> FindConversion:
    units, wanted = AnalyteUnits(db), {analyte.name: analyte.unit for analyte in analytes}

    def conversion(analyte: str, unit: str, status: str) -> Conversion | None:
        """Only an entry that no longer stands may be left out for its unit, which may be why it was voided."""
        find = units.require if status == "valid" else units.between
        return find(analyte, unit, look_up(analyte, wanted))

    return conversion
