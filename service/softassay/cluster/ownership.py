"""Which duties this instance does: each source, and the housekeeping, belongs to whoever holds its lock."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from sqlalchemy.exc import SQLAlchemyError

from softassay.cluster.queries.locks import Locks, Survey
from softassay.cluster.reports import SourceReport
from softassay.common.errors import Conflict
from softassay.common.supervision import FaultLog
from softassay.live.runtime import Runtime
from softassay.store.database import Database
from softassay.store.duties import HOUSEKEEPING

log = logging.getLogger(__name__)

T = TypeVar("T")
ROUND_S = 0.5
# An owner stops writing to the plant once its lock is unconfirmed for this long. A successor waits longer than that.
UNCONFIRMED_S, TAKEOVER_S = 5.0, 6.0
# After an outage of the database, owners have this long to lock their duties again and store what they buffered.
RETURN_S = 3.0


@dataclass
class _Duty:
    epoch: int
    task: asyncio.Task[None]
    waited: bool
    """Whether it first waits for its predecessor to stop."""
    locked: bool = True
    confirmed_at: float = -math.inf


class Ownership:
    """Takes a fair share of the duties, runs `work` for each, and hands them over when instances come or go."""

    def __init__(
        self, runtime: Runtime, database: Database, shared: bool, work: Callable[[str], Awaitable[None]]
    ) -> None:
        self.runtime, self.database, self.shared, self.work = runtime, database, shared, work
        self.fault = FaultLog(log, "holding locks")
        self._duties: dict[str, _Duty] = {}
        self._thread = ThreadPoolExecutor(1, "locks")
        self._locks: Locks | None = None
        self._claim_from = 0.0
        self._instances = 0
        self.follow_plant()

    def follow_plant(self) -> None:
        """Share out the duties of the plant as it is now, from the next round on."""
        self.names = [*self.runtime.plant.sources, HOUSEKEEPING]
        # A handover interrupts a source. So one that a smaller plant puts over our share stays until instances change.
        self._kept = len(self._duties.keys() & self.runtime.plant.sources.keys())

    @property
    def starting(self) -> set[str]:
        """The sources that this instance took without having to wait for a predecessor."""
        return {name for name, duty in self._duties.items() if not duty.waited} - {HOUSEKEEPING}

    def confirmed(self, name: str) -> bool:
        """Say whether it is certain that no other instance has begun this duty."""
        duty = self._duties.get(name)
        return duty is not None and (not self.shared or time.monotonic() - duty.confirmed_at < UNCONFIRMED_S)

    async def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._thread.submit(partial(function, *arguments)))

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(ROUND_S)
                try:
                    await self.round()
                    self.fault.clear()
                except (SQLAlchemyError, Conflict) as error:
                    self.fault.report(error)
                    await self._disconnect()
        finally:
            await asyncio.gather(*(self._hand_over(name) for name in list(self._duties)))
            await self._disconnect()

    async def _disconnect(self) -> None:
        locks, self._locks = self._locks, None
        for duty in self._duties.values():
            duty.locked = False
        if locks:
            await self._call(locks.close)

    async def round(self) -> None:
        """Confirm the locks that we hold, publish our reports, and take or hand over duties."""
        if (locks := self._locks) is None:
            locks = self._locks = await self._call(Locks, self.database, self.shared)
            self._claim_from = time.monotonic() + (RETURN_S if self.fault.problem else 0)
        for name in self._duties.keys() - self.names:
            await self._hand_over(name)
        for name, duty in self._duties.items():
            duty.locked = duty.locked or await self._call(locks.take, name)
        asked_at, survey = time.monotonic(), await self._call(locks.survey, self.names)
        for name, duty in list(self._duties.items()):
            if duty.epoch != survey.epochs[name]:
                log.warning("%s: another instance has taken it over", name)
                await self._stop(name)
                if duty.locked:
                    await self._call(locks.give_up, name, None)
            elif duty.locked:
                duty.confirmed_at = asked_at
                if self.shared and name in self.runtime.status.owned:
                    report = SourceReport.of(self.runtime, name).to_stored()
                    await self._call(locks.publish, name, duty.epoch, report)
        if self.shared:
            await self._call(locks.end_stalled_writer)
        if time.monotonic() >= self._claim_from:
            await self._balance(locks, survey)

    async def _balance(self, locks: Locks, survey: Survey) -> None:
        share = math.ceil((len(self.names) - 1) / survey.instances)
        if survey.instances != self._instances:
            self._instances, self._kept = survey.instances, 0
        for name in survey.free:
            room = name == HOUSEKEEPING or len(self._duties.keys() - {HOUSEKEEPING}) < share
            if room and name not in self._duties and await self._call(locks.take, name):
                epoch, busy = await self._call(locks.begin_epoch, name)
                wait = busy and self.shared
                self._duties[name] = _Duty(epoch, asyncio.create_task(self._begin(name, wait)), wait)
        sources = [name for name in self._duties if name != HOUSEKEEPING and name in self.names]
        if len(sources) > max(share, self._kept):
            await self._hand_over(sources[-1])

    async def _begin(self, name: str, wait: bool) -> None:
        await asyncio.sleep(TAKEOVER_S if wait else 0)
        if self.shared:
            log.info("%s: this instance runs it now", name)
        await self.work(name)

    async def _stop(self, name: str) -> _Duty:
        (duty := self._duties[name]).task.cancel()
        await asyncio.gather(duty.task, return_exceptions=True)
        self._duties.pop(name, None)
        return duty

    async def _hand_over(self, name: str) -> None:
        began = name in self.runtime.status.owned or name not in self.names
        duty = await self._stop(name)
        with suppress(SQLAlchemyError):  # The lock then ends with its connection.
            await self.runtime.writer.flush()
        if self._locks and duty.locked:
            # If our work never began, our predecessor may still be running, so the next owner must wait too.
            with suppress(SQLAlchemyError):
                await self._call(self._locks.give_up, name, duty.epoch if began or name == HOUSEKEEPING else None)
