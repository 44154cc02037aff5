"""Duties: running one source, or the housekeeping. Each is done by one instance at a time."""

from sqlalchemy import Connection, select

from softassay.store.tables import duties

HOUSEKEEPING = "(housekeeping)"


def epochs(db: Connection) -> dict[str, int]:
    """Return the number of the present owner of each duty."""
    return {row.name: row.epoch for row in db.execute(select(duties.c.name, duties.c.epoch))}
