"""Storing which alarms have been sent to whom."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from softassay.alarms.alarm import Alarm
from softassay.alarms.queries import open_alarms
from softassay.store.tables import deliveries


class Delivery(NamedTuple):
    """One alarm's message to one recipient. An alarm that recurs, or whose shelving runs out, is due again."""

    alarm_id: str
    recipient: str
    due_at: int

    @classmethod
    def of(cls, alarm: Alarm, recipient: str) -> "Delivery":
        return cls(alarm.id, recipient, max(alarm.raised_at, alarm.shelved_until or 0))


def _of_alarms(db: Connection, alarm_ids: Collection[str]) -> set[Delivery]:
    return {Delivery(*row) for row in db.execute(select(deliveries).where(deliveries.c.alarm_id.in_(alarm_ids)))}


def of_open_alarms(db: Connection) -> set[Delivery]:
    return _of_alarms(db, [alarm.id for alarm in open_alarms(db)])


def save(db: Connection, made: set[Delivery]) -> None:
    """Store the deliveries. Some may be there already, since a commit can succeed though its answer is lost."""
    if new := made - _of_alarms(db, {delivery.alarm_id for delivery in made}):
        db.execute(insert(deliveries), [delivery._asdict() for delivery in new])
