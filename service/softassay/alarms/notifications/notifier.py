"""Sending each alarm to each recipient, through restarts and database outages."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from softassay.alarms.alarm import Alarm
from softassay.alarms.monitor import TICK_S, Monitor
from softassay.alarms.notifications import queries
from softassay.alarms.notifications.queries import Delivery
from softassay.alarms.notifications.recipient import Recipient
from softassay.api.transactions import Transactions
from softassay.config.plant import Plant
from softassay.live.status import PlantStatus
from softassay.store.database import ROUTINE_IDLE_S

RETRY_S = 30.0
# How long a stop waits for a message that is on its way.
LAST_MESSAGE_S = 10.0


class Notifier:
    """Sends the alarms of the sources that this instance runs.

    There is no queue that could be lost. An alarm is due as long as it waits for a person and has no delivery to that
    recipient. Deliveries are stored, and are kept in memory until they are.
    """

    def __init__(
        self, addresses: Sequence[str], plant: Plant, store: Transactions, monitor: Monitor, status: PlantStatus
    ) -> None:
        self._recipients = [Recipient(number, url, plant.timezone) for number, url in enumerate(addresses, 1)]
        self._database, self._monitor, self._status = store.database, monitor, status
        self._stored = store.cache(queries.of_open_alarms)
        self._unsaved: set[Delivery] = set()
        self._sending: dict[Recipient, asyncio.Task[bool]] = {}

    def change_plant(self, plant: Plant) -> None:
        for recipient in self._recipients:
            recipient.zone = plant.timezone

    async def run(self) -> None:
        """Send until cancelled. A recipient that cannot be reached holds up no other."""
        async with asyncio.TaskGroup() as tasks:
            for recipient in self._recipients:
                tasks.create_task(self._keep_sending(recipient))
            while self._recipients:
                await asyncio.sleep(TICK_S)
                with suppress(SQLAlchemyError):  # The writer reports a database outage.
                    await self._save()

    async def finish(self) -> None:
        """Wait for the messages that are on their way and store all deliveries, so that none is sent again."""
        if self._sending:
            await asyncio.wait(self._sending.values(), timeout=LAST_MESSAGE_S)
        await self._save()

    async def _keep_sending(self, recipient: Recipient) -> None:
        while True:
            await asyncio.sleep(TICK_S)
            if not (alarms := await self._due(recipient)):
                continue
            # A message cannot be called back, so its delivery is noted even if the service is stopping.
            self._sending[recipient] = asyncio.create_task(self._send(recipient, alarms))
            if await asyncio.shield(self._sending[recipient]):
                recipient.fault.clear()
            else:
                recipient.fault.report("it cannot be reached or refuses; trying again")
                await asyncio.sleep(RETRY_S)

    async def _due(self, recipient: Recipient) -> list[Alarm]:
        """Return the alarms that are to be sent to the recipient, oldest first."""
        waiting = [
            alarm
            for alarm, state in reversed(await self._monitor.states())
            if state in ("unacknowledged", "returned") and alarm.source in self._status.owned
        ]
        if not waiting:
            return []
        delivered = self._unsaved.copy()
        delivered |= await self._stored.get()
        return [alarm for alarm in waiting if Delivery.of(alarm, recipient.key) not in delivered]

    async def _send(self, recipient: Recipient, alarms: list[Alarm]) -> bool:
        if sent := await asyncio.to_thread(recipient.send, alarms):
            self._unsaved |= {Delivery.of(alarm, recipient.key) for alarm in alarms}
        return sent

    async def _save(self) -> None:
        def store() -> None:
            with self._database.writing(ROUTINE_IDLE_S) as db:
                queries.save(db, taken)

        if taken := self._unsaved.copy():
            # A delivery refers to its alarm.
            await self._monitor.save()
            await asyncio.to_thread(store)
            await self._stored.refresh()
            self._unsaved -= taken
