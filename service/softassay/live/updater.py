"""Applying what was stored for the engine: people's events and pushed readings."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from softassay.common.cancellation import time_limit
from softassay.common.supervision import FaultLog
from softassay.live.journal_feed import JournalFeed, JournalPage, JournalRequest
from softassay.live.owned_vessels import OwnedVessels
from softassay.live.writer import Writer
from softassay.store import events
from softassay.store.database import Database

log = logging.getLogger(__name__)
POLL_S = 0.5
MAX_SETTLE_S = 10.0


class Updater:
    """Polls the store, since a command or another instance may have written to it."""

    def __init__(self, database: Database, vessels: OwnedVessels, journal: JournalFeed, writer: Writer) -> None:
        self._database, self._vessels, self._journal, self._writer = database, vessels, journal, writer
        self.fault = FaultLog(log, "reading events")
        self._behind: set[str] = set()
        """The vessels that have readings for more frames than one round closes."""
        self._newest_event = 0
        self.lock = asyncio.Lock()
        """Held during a round. While another holds it, no vessel is being loaded or rebuilt."""

    async def run(self) -> None:
        while True:
            await self._try_catch_up()
            await asyncio.sleep(POLL_S)

    async def settle(self, pushed_to: Collection[str]) -> None:
        """Wait until the engine has acted on what was just stored, so that the caller's next request sees it.

        This never fails, because the change is stored whatever the engine makes of it. `run` meets the same error.
        """
        with suppress(Exception):
            async with time_limit(MAX_SETTLE_S):
                await asyncio.shield(self._try_catch_up(pushed_to))

    async def catch_up(self, vessels: Collection[str] | None = None) -> None:
        """Act on the stored events, and on the readings that were pushed to these vessels, or to any."""
        while unfinished := await self._round():
            if vessels is not None and unfinished.isdisjoint(vessels):
                break

    async def _try_catch_up(self, vessels: Collection[str] | None = None) -> None:
        try:
            await self.catch_up(vessels)
            self.fault.clear()
        except SQLAlchemyError as error:
            if not self._writer.fault.problem:
                self.fault.report(error)

    async def _round(self) -> set[str]:
        """Do a short round of work, so that a backlog holds up no other vessel. Return the vessels that have more."""
        async with self.lock:
            await self._writer.flush()
            self._vessels.check_clock()
            await self._vessels.retry()
            pending, pushed = await asyncio.to_thread(self._read_news, self._journal.request(self._behind))
            for vessel in list(self._vessels.states.values()):
                if vessel.needs_rebuild or not pending.get(vessel.id, set()).issubset(vessel.events):
                    await self._vessels.rebuild(vessel)
            self._journal.deliver(pushed.entries)
            self._behind = self._vessels.advance(self._journal.watermarks())
            await self._writer.flush()
            reloaded = set()
            for vessel, backlog in self._journal.backlogs():
                if await self._vessels.fill_gaps(vessel, backlog):
                    reloaded.add(vessel.name)
                else:
                    self._journal.dismiss_backlog(vessel)
            unfinished = reloaded | {
                name
                for name, vessel in self._vessels.states.items()
                if name in self._behind or vessel.id in pushed.vessels_with_more or vessel.needs_rebuild
            }
            self._vessels.review(unfinished)
            return unfinished | self._retry_after_changes(pending)

    def _retry_after_changes(self, pending: dict[int, set[int]]) -> set[str]:
        """What a person has just changed may be the cure for a stopped vessel. Return those that are to be tried."""
        newest = max(map(max, pending.values()), default=0)
        if newest <= self._newest_event:
            return set()
        self._newest_event = newest
        return self._vessels.retry_soon()

    def _read_news(self, request: JournalRequest) -> tuple[dict[int, set[int]], JournalPage]:
        with self._database.reading() as db:
            return events.pending(db), request.read(db)
