"""Applying what was stored for the engine: people's events and pushed readings."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from sqlalchemy.exc import SQLAlchemyError

from softassay.common.cancellation import time_limit
from softassay.common.supervision import FaultLog
from softassay.live.journal_feed import JournalFeed, JournalPage, JournalRequest
from softassay.live.owned_vessels import OwnedVessels
from softassay.live.state import VesselState
from softassay.live.writer import Writer
from softassay.store import events
from softassay.store.database import Database

log = logging.getLogger(__name__)
POLL_S = 0.5
MAX_SETTLE_S = 10.0
# One long rebuild holds up no other, and many leave threads for the requests.
REBUILDS_AT_ONCE = 2


class _Round(NamedTuple):
    """What is left after a round."""

    unfinished: set[str]
    """The vessels that have more work, including those that are being rebuilt."""
    newest_events: dict[str, int]
    """The id of each vessel's newest event that is yet to affect a frame."""


def _is_outdated(vessel: VesselState, newest_pending: dict[int, int]) -> bool:
    return vessel.needs_rebuild or newest_pending.get(vessel.id, 0) > (vessel.events[-1] if vessel.events else 0)


class Updater:
    """Polls the store, since a command or another instance may have written to it."""

    def __init__(self, database: Database, vessels: OwnedVessels, journal: JournalFeed, writer: Writer) -> None:
        self._database, self._vessels, self._journal, self._writer = database, vessels, journal, writer
        self.fault = FaultLog(log, "reading events")
        self._behind: set[str] = set()
        """The vessels that have readings for more frames than one round closes."""
        self._newest_event = 0
        self._lock = asyncio.Lock()
        """Held during a round."""
        self._rebuilds: dict[VesselState, asyncio.Task[None]] = {}
        self._rebuild_turns = asyncio.Semaphore(REBUILDS_AT_ONCE)

    @asynccontextmanager
    async def halted(self) -> AsyncIterator[None]:
        """Within this block no vessel is being loaded or rebuilt."""
        async with self._lock:
            if self._rebuilds:
                await asyncio.wait(self._rebuilds.values())
            yield

    async def run(self) -> None:
        while True:
            await self._try_catch_up(wait_s=POLL_S)
            await asyncio.sleep(POLL_S)

    async def settle(self, vessels: Collection[str] | None = None, events_after: int | None = None) -> None:
        """Wait until the engine has acted on what was just stored, so that the caller's next request sees it.

        That is what was pushed to `vessels`, or the events after the one with this id, or else everything.
        This never fails, because the change is stored whatever the engine makes of it. `run` meets the same error.
        """
        with suppress(Exception):
            async with time_limit(MAX_SETTLE_S):
                await asyncio.shield(self._try_catch_up(vessels, events_after))

    async def catch_up(
        self, vessels: Collection[str] | None = None, events_after: int | None = None, wait_s: float | None = None
    ) -> None:
        """Do rounds until the work that `settle` describes is done. Wait at most `wait_s` between two of them."""
        while True:
            unfinished, newest_events = await self._round()
            if events_after is not None:
                unfinished &= {name for name, newest in newest_events.items() if newest > events_after}
            elif vessels is not None:
                unfinished &= set(vessels)
            if not unfinished:
                return
            awaited = {vessel.name: task for vessel, task in self._rebuilds.items() if vessel.name in unfinished}
            if awaited.keys() == unfinished:
                await asyncio.wait(awaited.values(), timeout=wait_s)

    async def _try_catch_up(
        self, vessels: Collection[str] | None = None, events_after: int | None = None, wait_s: float | None = None
    ) -> None:
        try:
            await self.catch_up(vessels, events_after, wait_s)
            self.fault.clear()
        except SQLAlchemyError as error:
            if not self._writer.fault.problem:
                self.fault.report(error)

    async def _round(self) -> _Round:
        """Do a short round of work, so that one vessel's backlog or rebuild holds up no other.

        Pushed readings wait while their vessel is rebuilt, so an event takes effect before those that came after it.
        """
        async with self._lock:
            await self._writer.flush()
            rebuilt = self._collect_rebuilds()
            self._vessels.check_clock()
            await self._vessels.retry(busy=self._rebuilds)
            waiting = {vessel.name for vessel in (*rebuilt, *self._rebuilds)}
            pending, pushed = await asyncio.to_thread(self._read_news, self._journal.request(self._behind | waiting))
            outdated = {vessel for vessel in self._vessels.states.values() if _is_outdated(vessel, pending)}
            # One that was just rebuilt first closes its frames, or a stream of events could keep them open for ever.
            for vessel in outdated - rebuilt - self._rebuilds.keys():
                self._rebuilds[vessel] = asyncio.create_task(self._rebuild(vessel))
            self._journal.deliver(pushed.entries)
            ready = [(vessel, until) for vessel, until in self._journal.watermarks() if vessel not in self._rebuilds]
            self._behind = self._vessels.advance(ready)
            await self._writer.flush()
            unfinished = await self._fill_gaps() | self._behind | {each.name for each in (*outdated, *self._rebuilds)}
            unfinished |= {
                name
                for name, vessel in self._vessels.states.items()
                if vessel.id in pushed.vessels_with_more or vessel.needs_rebuild
            }
            self._vessels.review(unfinished)
            told = {name: pending[vessel.id] for name, vessel in self._vessels.states.items() if vessel.id in pending}
            if retried := self._retry_after_changes(pending):
                told |= dict.fromkeys(retried, self._newest_event)
            return _Round(unfinished | retried, told)

    async def _rebuild(self, vessel: VesselState) -> None:
        async with self._rebuild_turns:
            await self._vessels.rebuild(vessel)

    def _collect_rebuilds(self) -> set[VesselState]:
        """Return the vessels whose rebuilds have ended. Raise the error of one that the database has broken off."""
        ended = {vessel: self._rebuilds.pop(vessel) for vessel, task in list(self._rebuilds.items()) if task.done()}
        if errors := [error for task in ended.values() if (error := task.exception())]:
            raise errors[0]
        return set(ended)

    async def _fill_gaps(self) -> set[str]:
        """Put backlogs into the gaps where they belong. Return the vessels that were taken up again for that."""
        reloaded = set()
        for vessel, backlog in self._journal.backlogs():
            if vessel in self._rebuilds:
                continue
            if await self._vessels.fill_gaps(vessel, backlog):
                reloaded.add(vessel.name)
            else:
                self._journal.dismiss_backlog(vessel)
        return reloaded

    def _retry_after_changes(self, pending: dict[int, int]) -> set[str]:
        """What a person has just changed may be the cure for a stopped vessel. Return those that are to be tried."""
        newest = max(pending.values(), default=0)
        if newest <= self._newest_event:
            return set()
        self._newest_event = newest
        return self._vessels.retry_soon()

    def _read_news(self, request: JournalRequest) -> tuple[dict[int, int], JournalPage]:
        with self._database.reading() as db:
            return events.newest_pending(db), request.read(db)
