"""A stored batch's assays and additions as a model takes them."""

import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Text, cast, select

from softassay.common import times
from softassay.common.units import converted
from softassay.lab.additions import queries as additions
from softassay.lab.assays import queries as assays
from softassay.preparation.replicates import Replicate, combine
from softassay.preparation.volumes import share
from softassay.store import tables
from softassay.store.tables import events
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Addition, Assay, Ledger


def _was_decided(assay: Row[Any]) -> bool:
    return combine([Replicate(value, None, flag) for value, flag in assay.replicates]).decided


def ledger_of(
    db: Connection, batch_id: str, start: int, analytes: Sequence[Variable], as_it_went: bool = False
) -> Ledger:
    """`analytes` have the plant's names and the wanted units.

    By default it holds what stands now. `as_it_went`, it holds every entry with the ages at which the engine took it
    in and dropped it, so that a replay gives the stored estimates.
    """
    index = {analyte.name: number for number, analyte in enumerate(analytes)}
    ages: dict[tuple[str, int], float] = {}
    if as_it_went:
        for table, kinds in (
            (tables.assays, ("assay", "void", "accept")),
            (tables.additions, ("addition", "addition voided")),
        ):
            own = select(cast(table.c.id, Text)).where(table.c.batch_id == batch_id)
            for row in db.execute(select(events).where(events.c.kind.in_(kinds), events.c.subject.in_(own))):
                ages[row.kind, int(row.subject)] = (
                    math.inf if row.first_frame is None else (row.first_frame - start) / times.HOUR
                )

    rows = assays.listed(db, tables.assays.c.batch_id == batch_id)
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
        if row.analyte in index and row.bound is None and (row.status == "valid" or (as_it_went and _was_decided(row)))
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
        for row in additions.listed(db, batch_id)
        if as_it_went or row.status == "valid"
    ]
    return Ledger(results, feeds)
