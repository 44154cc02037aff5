"""A stored batch's assays and additions as a model takes them."""

import math
from collections.abc import Sequence

from sqlalchemy import Connection

from softassay.common import times
from softassay.config.analytes import Conversion
from softassay.lab.additions import queries as additions
from softassay.lab.assays import queries as assays
from softassay.lab.units import AnalyteUnits
from softassay.preparation.assembly import AdditionRecord, Analytes, AssayRecord
from softassay.preparation.names import look_up
from softassay.preparation.replicates import Replicate
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Ledger


def ledger_of(
    db: Connection, batch_id: str, start: int, analytes: Sequence[Variable], with_history: bool = False
) -> Ledger:
    """The batch's ledger for `analytes`, which have the plant's names and the wanted units.

    By default it holds what stands now. With `with_history`, it holds every entry with the ages at which the engine
    took it in and dropped it, so that a replay gives the stored estimates.
    """
    units, wanted = AnalyteUnits(db), {analyte.name: analyte.unit for analyte in analytes}

    def conversion(analyte: str, unit: str, status: str) -> Conversion | None:
        """Only an entry that no longer stands may be left out for its unit, which may be why it was voided."""
        find = units.require if status == "valid" else units.between
        return find(analyte, unit, look_up(analyte, wanted))

    ages: dict[tuple[str, int], float] = {}
    if with_history:
        for event in (*assays.events_of_batch(db, batch_id), *additions.events_of_batch(db, batch_id)):
            first_h = math.inf if event.first_frame is None else (event.first_frame - start) / times.HOUR
            ages[event.kind, int(event.subject)] = first_h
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
    added = [
        AdditionRecord(
            time_h=(row.time - start) / times.HOUR,
            known_h=ages.get(("addition", row.id), -math.inf),
            withdrawn_h=math.inf if row.status == "valid" else ages.get(("addition voided", row.id), -math.inf),
            volume=row.volume,
            broth_volume=row.broth_volume,
            concentrations={
                name: (convert(value), convert.unit)
                for name, (value, unit) in row.concentrations.items()
                if (convert := conversion(name, unit, row.status))
            },
            key=row.id,
        )
        for row in additions.of_batch(db, batch_id)
        if with_history or row.status == "valid"
    ]
    return Analytes(analytes, molar_masses={}).ledger(records, added)
