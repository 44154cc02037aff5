"""Storing the rhythm of each vessel's pushes."""

from collections.abc import Collection
from dataclasses import asdict

from sqlalchemy import Connection, insert, select, update

from softassay.live.push_rhythm import Rhythm
from softassay.store.tables import push_rhythms


def of_vessels(db: Connection, vessel_ids: Collection[int]) -> dict[int, Rhythm]:
    rows = db.execute(select(push_rhythms).where(push_rhythms.c.vessel_id.in_(vessel_ids)))
    return {row.vessel_id: Rhythm(row.arrived_at, row.pauses, row.spacings) for row in rows}


def learn(db: Connection, vessel_id: int, arrived_at: int, spacing: int) -> None:
    """Add a live push to the vessel's rhythm."""
    old = of_vessels(db, [vessel_id]).get(vessel_id)
    if old is None:
        db.execute(insert(push_rhythms).values(vessel_id=vessel_id, **asdict(Rhythm(arrived_at, [], []))))
    elif (new := old.after_push(arrived_at, spacing)) != old:
        db.execute(update(push_rhythms).where(push_rhythms.c.vessel_id == vessel_id).values(asdict(new)))
