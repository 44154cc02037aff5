"""Moving what people entered from one batch to another."""

from sqlalchemy import Connection, update

from softassay.store.tables import additions, alarms, assays, notes, samples

_TIME_COLUMNS = assays.c.sampled_at, additions.c.time, samples.c.sampled_at, notes.c.time


def move_records(db: Connection, from_batch_id: str, to_batch_id: str, since: int | None = None) -> dict[str, int]:
    """Move a batch's records from the time `since` on, or all of them. Return how many there were of each kind.

    They keep their clock time from then on, since an age that was given for them counted from the other inoculation.
    """
    moved = {}
    for time in _TIME_COLUMNS:
        statement = update(time.table).where(time.table.c.batch_id == from_batch_id).values(batch_id=to_batch_id)
        if "by_age" in time.table.c:
            statement = statement.values(by_age=False)
        if since is not None:
            statement = statement.where(time >= since)
        moved[time.table.name] = db.execute(statement).rowcount
    return moved


def move_alarms(db: Connection, from_batch_id: str, to_batch_id: str) -> None:
    db.execute(update(alarms).where(alarms.c.batch_id == from_batch_id).values(batch_id=to_batch_id))
