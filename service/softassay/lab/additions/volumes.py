"""Which of a stored batch's additions count, and the volume of broth that each went into."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common.errors import UserError
from softassay.lab.additions import queries
from softassay.lab.additions.queries import StoredAddition
from softassay.preparation.stored_conditions import record_history, standing_records
from softassay.preparation.volumes import Broth, start_volume
from softassay.store import conditions

Outside = Literal["before the start", "after the end"]


class Period(NamedTuple):
    """The ages between which the engine took an addition to have gone into this volume of broth."""

    broth_volume: float
    known_h: float = -math.inf
    withdrawn_h: float = math.inf


def outside(batch: StoredBatch, addition: StoredAddition) -> Outside | None:
    """Say on which side of the batch an addition lies, if it is not inside."""
    if batch.started_at is None or addition.time < batch.started_at:
        return "before the start"
    return "after the end" if addition.time > batch.last else None


def standing_start_volume(db: Connection, batch: StoredBatch) -> float | None:
    return start_volume(standing_records(conditions.of_batch(db, batch.id)))


def _follow(batch: StoredBatch, additions: Iterable[StoredAddition], broth: Broth) -> dict[int, float | None]:
    """Make the additions to `broth`, and return the litres before each, by its id."""
    return {
        each.id: broth.add(batch.age_h(each.time), each.volume, each.broth_volume)
        for each in additions
        if each.time <= batch.last
    }


def broth_volumes(db: Connection, batch: StoredBatch, additions: Sequence[StoredAddition]) -> dict[int, float | None]:
    """Return the litres of broth before each addition that counts, by its id. None: they cannot be derived."""
    valid = [each for each in additions if each.status == "valid"]
    volumes = _follow(batch, valid, Broth(standing_start_volume(db, batch)))
    return {each.id: volumes[each.id] for each in valid if not outside(batch, each)}


def broth_after(db: Connection, batch: StoredBatch, additions: Iterable[StoredAddition]) -> Broth:
    """Return the broth as the valid ones among these additions have left it."""
    broth = Broth(standing_start_volume(db, batch))
    _follow(batch, (each for each in additions if each.status == "valid"), broth)
    return broth


def _no_volume(batch: StoredBatch, addition: StoredAddition) -> str:
    return (
        f"the addition at {batch.age_h(addition.time):.1f} h of batch {batch.name} has no usable broth volume; "
        "correct it and state the volume, or enter the batch's start volume"
    )


def problems(db: Connection, batch: StoredBatch) -> list[str]:
    """Name the first addition whose broth volume cannot be derived, if there is one."""
    try:
        standing_periods(db, batch, queries.of_batch(db, batch.id))
    except UserError as error:
        return [str(error)]
    return []


def standing_periods(
    db: Connection, batch: StoredBatch, additions: Sequence[StoredAddition]
) -> dict[int, list[Period]]:
    """Return one endless period for each addition that counts. No estimate is right without all their volumes."""
    volumes, periods = broth_volumes(db, batch, additions), {}
    for addition in (each for each in additions if each.id in volumes):
        if (litres := volumes[addition.id]) is None:
            raise UserError(_no_volume(batch, addition))
        periods[addition.id] = [Period(litres)]
    return periods


def past_periods(
    db: Connection, batch: StoredBatch, additions: Sequence[StoredAddition], ages: Mapping[int, tuple[float, float]]
) -> dict[int, list[Period]]:
    """Return each addition's periods: a new one begins whenever another entry changed its broth volume.

    `ages` has, by id, the ages at which the engine took each addition in and dropped it.
    """
    rows = conditions.of_batch(db, batch.id)
    starts = standing_records(rows) if batch.vessel is None else record_history(rows, batch.started_at or 0)
    changes = {age_h for record in starts for age_h in (record.known_h, record.withdrawn_h)}
    changes |= {age_h for pair in ages.values() for age_h in pair}
    inside = {each.id for each in additions if not outside(batch, each)}
    periods: dict[int, list[Period]] = {}
    ordered = sorted({-math.inf, math.inf, *changes})
    for since_h, until_h in pairwise(ordered):
        known = (each for each in additions if ages[each.id][0] <= since_h < ages[each.id][1])
        for key, litres in _follow(batch, known, Broth(start_volume(starts, since_h))).items():
            if litres is None or key not in inside:
                continue
            own = periods.setdefault(key, [])
            goes_on = own and own[-1].withdrawn_h == since_h and own[-1].broth_volume == litres
            own.append(Period(litres, own.pop().known_h if goes_on else since_h, until_h))
    return periods
