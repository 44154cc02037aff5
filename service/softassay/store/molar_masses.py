"""The molar masses that plant.toml has given, as the audit trail recorded them.

Assays stay in the unit in which they were entered. So one that was entered in mmol/L needs its molar mass for as long
as it is stored, even if plant.toml goes back to g/L and no longer gives one.
"""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, insert, select

from softassay.common import times
from softassay.store.tables import audit, checkpoints

ACTION, KEY = "molar mass set", "g/mol"


def recorded(db: Connection) -> dict[str, float]:
    """Return the last molar mass of each analyte that has ever had one, in g/mol."""
    query = select(audit.c.subject, audit.c.new).where(audit.c.action == ACTION).order_by(audit.c.id)
    return {analyte: new[KEY] for analyte, new in db.execute(query)}


def record(db: Connection, molar_masses: Mapping[str, float], who: str) -> None:
    """Record those of the molar masses that are new or have changed."""
    known = recorded(db)
    for analyte, molar_mass in molar_masses.items():
        if known.get(analyte) != molar_mass:
            old = {KEY: known[analyte]} if analyte in known else None
            entry = {"action": ACTION, "subject": analyte, "old": old, "new": {KEY: molar_mass}}
            db.execute(insert(audit).values(time=times.now(), who=who, **entry))
            # A sensor's saved state may rest on assays that were converted with the old value.
            db.execute(delete(checkpoints))
