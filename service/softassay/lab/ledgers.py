"""A stored batch's assays and additions as a model takes them."""

import math
from collections.abc import Sequence

from sqlalchemy import Connection

from softassay.common import times
from softassay.common.units import converted
from softassay.lab.additions import queries as additions
from softassay.lab.assays import queries as assays
from softassay.preparation.replicates import Replicate, combine
from softassay.preparation.volumes import share
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Addition, Assay, Ledger


def _was_decided(assay: assays.StoredAssay) -> bool:
    return combine([Replicate(value, None, flag) for value, flag in assay.replicates]).decided


def ledger_of(
    db: Connection, batch_id: str, start: int, analytes: Sequence[Variable], with_history: bool = False
) -> Ledger:
    """`analytes` have the plant's names and the wanted units.

    By default it holds what stands now. `with_history`, it holds every entry with the ages at which the engine took it
    in and dropped it, so that a replay gives the stored estimates.
    """
    index = {analyte.name: number for number, analyte in enumerate(analytes)}
    ages: dict[tuple[str, int], float] = {}
    if with_history:
        for event in (*assays.events_of_batch(db, batch_id), *additions.events_of_batch(db, batch_id)):
            first_h = math.inf if event.first_frame is None else (event.first_frame - start) / times.HOUR
            ages[event.kind, int(event.subject)] = first_h
    rows = assays.list_assays(db, batch_id)
    replaced_h = {row.replaces_id: ages.get(("assay", row.id), -math.inf) for row in rows}
    results = [
        Assay(
            time_h=(row.sampled_at - start) / times.HOUR,
            known_h=ages.get(("assay", row.id), -math.inf),
            withdrawn_h=math.inf
            if row.status == "valid"
            else ages.get(("void", row.id), replaced_h.get(row.id, -math.inf)),
            accepted_h=ages.get(("accept", row.id), -math.inf) if row.accepted else math.inf,
            analyte=index[row.analyte],
            value=converted(row.value, row.unit, analytes[index[row.analyte]].unit),
            key=row.id,
        )
        for row in rows
        if row.analyte in index
        and row.bound is None
        and (row.status == "valid" or (with_history and _was_decided(row)))
    ]
    feeds = [
        Addition(
            time_h=(row.time - start) / times.HOUR,
            known_h=ages.get(("addition", row.id), -math.inf),
            withdrawn_h=math.inf if row.status == "valid" else ages.get(("addition voided", row.id), -math.inf),
            share=share(row.volume, row.broth_volume),
            concentrations=tuple(
                converted(given[0], given[1], analyte.unit) if (given := row.concentrations.get(analyte.name)) else 0.0
                for analyte in analytes
            ),
            key=row.id,
        )
        for row in additions.of_batch(db, batch_id)
        if with_history or row.status == "valid"
    ]
    return Ledger(results, feeds)
