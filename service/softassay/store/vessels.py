"""The row that the store keeps for each vessel."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, select

from softassay.store.tables import vessels


@dataclass(frozen=True)
class StoredVessel:
    id: int
    name: str
    last_frame: int | None


def list_vessels(db: Connection, names: Collection[str] | None = None) -> list[StoredVessel]:
    """Return the vessels with these names, or all that have a name."""
    wanted = vessels.c.name.is_not(None) if names is None else vessels.c.name.in_(names)
    query = select(vessels.c.id, vessels.c.name, vessels.c.last_frame).where(wanted)
    return [StoredVessel(*row) for row in db.execute(query)]


def find_vessel(db: Connection, name: str) -> StoredVessel:
    """Return a vessel of plant.toml. Each has a row from the moment that its home's database is opened."""
    (vessel,) = list_vessels(db, [name])
    return vessel
