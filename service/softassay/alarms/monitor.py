"""Raising and clearing alarms. This goes on through a database outage, and what happened is stored afterwards."""

import asyncio
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from sqlalchemy.exc import SQLAlchemyError

from softassay.alarms import queries
from softassay.alarms.alarm import Alarm, Key, State
from softassay.alarms.batch_questions import batch_questions
from softassay.alarms.conditions import Finding, findings
from softassay.alarms.limits.queries import list_limits
from softassay.api.transactions import Transactions
from softassay.common import times
from softassay.config.plant import Plant
from softassay.live.status import PlantStatus
from softassay.store.database import ROUTINE_IDLE_S

TICK_S = 1.0


class Monitor:
    """Checks the plant's status once a second. Each instance raises the alarms of the sources that it runs."""

    def __init__(self, plant: Plant, store: Transactions, status: PlantStatus) -> None:
        self._plant, self._database, self._status = plant, store.database, status
        self._stored, self._limits = store.cache(queries.open_alarms), store.cache(list_limits)
        self._questions = store.cache(lambda db: batch_questions(db, self._plant))
        self._unsaved: dict[str, Alarm] = {}
        self._abnormal_since: dict[Key, int] = {}
        self._has_work, self._saving = asyncio.Event(), asyncio.Lock()

    def change_plant(self, plant: Plant) -> None:
        self._plant = plant

    async def open_alarms(self) -> list[Alarm]:
        """Return the alarms that are not closed, whether they are stored yet or not, newest first."""
        known, now = {alarm.id: alarm for alarm in await self._stored.get()}, times.now()
        for key, alarm in self._unsaved.items():
            stored = known.get(key, alarm)
            known[key] = replace(stored, message=alarm.message, raised_at=alarm.raised_at, cleared_at=alarm.cleared_at)
        still_open = (alarm for alarm in known.values() if alarm.state(now) != "closed")
        return sorted(still_open, key=lambda alarm: -alarm.raised_at)

    async def states(self) -> list[tuple[Alarm, State]]:
        return [(alarm, alarm.state(times.now())) for alarm in await self.open_alarms()]

    async def run(self) -> None:
        """Watch until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_saving())
            while True:
                await asyncio.sleep(TICK_S)
                await self.check()

    async def check(self) -> None:
        """Raise and clear alarms by the plant's present status."""
        clock, owned = round(time.monotonic() * times.SECOND), self._status.owned
        limits, questions = await self._limits.get(), await self._questions.get()
        alarms = await self.open_alarms()
        # An alarm of a source that plant.toml no longer has is cleared by whoever sees it.
        ours = [each for each in alarms if each.source in owned or each.source not in self._plant.sources]
        our_questions = [each for each in questions if each.key.source in owned]
        self._update(ours, [*findings(self._plant, self._status, limits, clock), *our_questions])

    async def save(self) -> None:
        """Store the changes that are not stored yet."""

        def store() -> None:
            with self._database.writing(ROUTINE_IDLE_S, only=["alarms"]) as db:
                queries.save(db, taken)

        async with self._saving:
            if taken := list(self._unsaved.values()):
                await asyncio.to_thread(store)
                await self._stored.refresh()
                self._unsaved = {key: alarm for key, alarm in self._unsaved.items() if alarm not in taken}

    def _update(self, open_alarms: list[Alarm], found: Iterable[Finding]) -> None:
        """Raise an alarm for each finding that has outlasted its delay, and clear those that have no finding.

        An alarm whose cause is still there takes the words of its finding, and so follows a changed limit or reason.
        """
        # Merging two batches can leave two open alarms with one key. One that has not cleared then goes on.
        alarms = {alarm.key: alarm for alarm in sorted(open_alarms, key=lambda alarm: alarm.cleared_at is None)}
        current = {finding.key: finding for finding in found}
        self._abnormal_since = {
            key: self._abnormal_since.get(key, finding.now) for key, finding in current.items() if finding.is_certain
        }
        for key, finding in current.items():
            alarm, message = alarms.get(key), finding.message
            if alarm and alarm.cleared_at is None:
                reworded = message if finding.is_certain else finding.after_new_limit
                if reworded and alarm.message not in (message, reworded):
                    self._put(replace(alarm, message=reworded))
            elif finding.is_certain and finding.now - self._abnormal_since[key] >= finding.delay:
                # An alarm that recurs while it is shelved or unacknowledged is the same one, so chatter makes no flood.
                alarm = alarm or Alarm(uuid.uuid4().hex, *key, message, times.now(), batch=finding.batch_name)
                self._put(replace(alarm, message=message, raised_at=times.now(), cleared_at=None))
        for alarm in open_alarms:
            if alarm.cleared_at is None and (alarm.key not in current or alarms[alarm.key] is not alarm):
                self._put(replace(alarm, cleared_at=times.now()))

    def _put(self, alarm: Alarm) -> None:
        self._unsaved[alarm.id] = alarm
        self._has_work.set()

    async def _keep_saving(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            with suppress(SQLAlchemyError):  # The writer reports a database outage.
                await self.save()
            if self._unsaved:
                await asyncio.sleep(TICK_S)
                self._has_work.set()
