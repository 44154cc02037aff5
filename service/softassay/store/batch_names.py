"""Choosing a name that no stored batch has."""

from itertools import count

from sqlalchemy import Connection, select

from softassay.common.batch_names import MAX_LENGTH, name_key, usable_name
from softassay.store.tables import batches

# Room at the end of a long name for a suffix and a number.
MAX_STEM_LENGTH = MAX_LENGTH - 20


def free_name(db: Connection, wanted: str, suffix: str = "") -> str:
    """Return `wanted` with the suffix or, if that is taken, with the first of ~2, ~3, … after it that is free."""
    wanted = usable_name(wanted)
    stem = wanted[:MAX_STEM_LENGTH]
    similar = batches.c.name_key.startswith(name_key(stem), autoescape=True)
    taken = set(db.scalars(select(batches.c.name_key).where(similar)))
    if name_key(first_choice := stem + suffix if suffix else wanted) not in taken:
        return first_choice
    numbered = (f"{stem}{suffix}~{number}" for number in count(2))
    return next(name for name in numbered if name_key(name) not in taken)
