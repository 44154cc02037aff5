"""Raising and clearing alarms. It goes on through a database outage, and stores what happened afterwards."""

import asyncio
import time
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from sqlalchemy.exc import SQLAlchemyError

from softassay.alarms import queries as records
from softassay.alarms.conditions import Finding, findings
from softassay.alarms.limits import queries as limits
from softassay.alarms.queries import Alarm, Key, State
from softassay.common import times
from softassay.config.plant import Plant
from softassay.live.status import PlantStatus
from softassay.store.cache import TTLCache
from softassay.store.database import Database

TICK_S = 1.0


class Monitor:
    def __init__(self, plant: Plant, database: Database, board: PlantStatus, sources: Collection[str]) -> None:
        """`sources` are those that this process runs. Blocks."""
        self.plant, self.database, self.board, self.sources = plant, database, board, sources
        self.stored = TTLCache(database, lambda db: (records.standing(db), limits.listed(db)))
        self._unsaved: dict[str, Alarm] = {}
        self._since: dict[Key, int] = {}
        self._work, self._turn = asyncio.Event(), asyncio.Lock()

    async def standing(self) -> list[Alarm]:
        """Those that are not closed, stored or not yet, newest first."""
        known, now = {alarm.id: alarm for alarm in (await self.stored.get())[0]}, times.now()
        for key, alarm in list(self._unsaved.items()):
            known[key] = replace(known.get(key, alarm), **alarm.course)  # type: ignore[arg-type]
        return sorted((each for each in known.values() if each.state(now) != "closed"), key=lambda a: -a.raised_at)

    async def states(self) -> list[tuple[Alarm, State]]:
        return [(alarm, alarm.state(times.now())) for alarm in await self.standing()]

    async def run(self, announce: Callable[[Alarm], None]) -> None:
        """`announce` is told of each alarm of our sources that begins to ask for attention."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_saving())
            asking = {alarm.id for alarm, state in await self.states() if state == "unacknowledged"}
            while True:
                await asyncio.sleep(TICK_S)
                clock = round(time.monotonic() * times.SECOND)
                set_limits, standing = (await self.stored.get())[1], await self.standing()
                own = [
                    each for each in standing if each.source in self.sources or each.source not in self.plant.sources
                ]
                self.judge(own, findings(self.plant, self.board, self.sources, set_limits, clock))
                now = [alarm for alarm, state in await self.states() if state == "unacknowledged"]
                for alarm in now:
                    if alarm.id not in asking and alarm.source in self.sources:
                        announce(alarm)
                asking = {alarm.id for alarm in now}

    def judge(self, standing: Iterable[Alarm], found: Iterable[Finding]) -> None:
        known, seen = {alarm.key: alarm for alarm in standing}, {each.key: each for each in found}
        self._since = {key: self._since.get(key, each.now) for key, each in seen.items() if each.message}
        for key, since in self._since.items():
            alarm, message = known.get(key), seen[key].message or ""
            if alarm and alarm.cleared_at is None:
                if key.kind == "source" and message != alarm.message:
                    self._put(replace(alarm, message=message))
            elif seen[key].now - since >= seen[key].delay:
                # One that recurs while it is shelved or unseen is the same alarm, so chatter makes no flood.
                new = alarm or Alarm(uuid.uuid4().hex, *key, message, times.now())
                self._put(replace(new, message=message, raised_at=times.now(), cleared_at=None))
        for key, alarm in known.items():
            if alarm.cleared_at is None and key not in seen:
                self._put(replace(alarm, cleared_at=times.now()))

    def _put(self, alarm: Alarm) -> None:
        self._unsaved[alarm.id] = alarm
        self._work.set()

    async def save(self) -> None:
        def store() -> None:
            with self.database.writing() as db:
                records.save(db, taken)

        async with self._turn:
            if taken := list(self._unsaved.values()):
                await asyncio.to_thread(store)
                await self.stored.renewed()
                self._unsaved = {key: alarm for key, alarm in self._unsaved.items() if alarm not in taken}

    async def _keep_saving(self) -> None:
        while await self._work.wait():
            self._work.clear()
            with suppress(SQLAlchemyError):  # The writer reports a database that is away.
                await self.save()
            if self._unsaved:
                await asyncio.sleep(TICK_S)
                self._work.set()
