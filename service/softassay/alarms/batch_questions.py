"""Finding what only a person can tell about a batch: when it was inoculated, and whether it is really two."""

from collections.abc import Iterator

from sqlalchemy import Connection

from softassay.alarms.alarm import Key
from softassay.alarms.conditions import Finding
from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.config.plant import Plant
from softassay.store import events
from softassay.store.vessels import list_vessels

# How long a batch may wait for its inoculation before a person is asked, on the vessel's clock. Where a signal will
# show it, the wait outlasts sterilisation and a medium hold, so that only a signal that has failed raises the alarm.
WAIT_WITHOUT_SIGNAL, WAIT_WITH_SIGNAL = times.HOUR, 48 * times.HOUR


def batch_questions(db: Connection, plant: Plant) -> list[Finding]:
    """Check the stored batches of all vessels. An answer is stored too, so it counts even while no frames come."""
    doubtful = batches.with_open_questions(db)
    last_frames = {vessel.name: vessel.last_frame or 0 for vessel in list_vessels(db)} if doubtful else {}
    return [
        finding._replace(batch_name=batch.name)
        for batch in doubtful
        if batch.vessel is not None and batch.vessel in plant.vessels
        for finding in _check(db, plant, batch, batch.vessel, last_frames[batch.vessel])
    ]


def _check(db: Connection, plant: Plant, batch: StoredBatch, vessel: str, now: int) -> Iterator[Finding]:
    config, subject = plant.vessels[vessel], f"Batch {batch.name} in {vessel}"
    key = Key("inoculation", config.source, vessel, batch_id=batch.id)
    if batch.ended_at is None:
        if batch.started_at is None:
            wait = WAIT_WITH_SIGNAL if _signals_show_inoculation(db, plant, batch, vessel) else WAIT_WITHOUT_SIGNAL
            if now - batch.opened_at >= wait:
                yield Finding(key, f"{subject} has no inoculation time, and so no estimates")
        elif not batch.start_known:
            yield Finding(key, f"{subject} has an inoculation time that is only a guess")
    if outages := batch.open_outages:
        outage = outages[0]
        # A server's new id ends the batch only once it has settled, and there is then nothing to ask.
        id_may_change = config.batch.id is not None and batch.ended_at is None
        if not (id_may_change and now - outage.until < config.batch.settle):
            since = times.show(outage.after, plant.timezone)
            message = f"{subject} may be two batches: it had no data for {outage.hours:.1f} h from {since}"
            yield Finding(key._replace(kind="outage"), message)


def _signals_show_inoculation(db: Connection, plant: Plant, batch: StoredBatch, vessel: str) -> bool:
    """Say whether a signal can be expected to date the inoculation.

    plant.toml does not say what a program will push. It counts as such a signal if, in the vessel's previous batch,
    it sent the id first and the age later, and no person had to step in.
    """
    if not plant.source_of(vessel).is_pushed:
        nodes = plant.vessels[vessel].batch
        return nodes.inoculated is not None or nodes.age is not None
    previous = batches.previous(db, batch)
    if previous is None or previous.started_at is None:
        return False
    return previous.started_at > previous.opened_at and not events.about(db, ["batch"], [previous.id])
