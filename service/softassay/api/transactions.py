"""Database transactions for routes. They run in threads, so that the event loop never waits for the database."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection

from softassay.common.errors import Unavailable
from softassay.live.updater import Updater
from softassay.live.writer import Writer
from softassay.store import events
from softassay.store.cache import TTLCache
from softassay.store.database import BUSY_TIMEOUT_S, Database

T = TypeVar("T")
MAX_QUEUE_WAIT_S, WRITERS_AT_ONCE = 3 * BUSY_TIMEOUT_S, 4
Query = Callable[[Connection], object]


@dataclass
class AttachedWork:
    """Work that commits together with the first write of a request, or not at all."""

    work: Callable[[Connection], None]
    part: str
    """The part of the store that it changes."""
    committed: bool = False


_attached: ContextVar[AttachedWork | None] = ContextVar("attached", default=None)


@contextmanager
def with_first_write(work: Callable[[Connection], None], part: str) -> Iterator[AttachedWork]:
    """Run `work` at the beginning of the first transaction that `Transactions.write` commits within this block."""
    token = _attached.set(attached := AttachedWork(work, part))
    try:
        yield attached
    finally:
        _attached.reset(token)


class Transactions:
    """Runs a function of a connection in one transaction."""

    def __init__(self, database: Database, writer: Writer, updater: Updater) -> None:
        self.database, self._writer, self._updater = database, writer, updater
        self._caches: list[TTLCache[Any]] = []
        # Writers may have to wait for each other in the database. Queueing here leaves the threads free for readers.
        self._writers = asyncio.Semaphore(1 if database.is_sqlite else WRITERS_AT_ONCE)
        self._checkers = asyncio.Semaphore(1)

    def cache(self, query: Callable[[Connection], T]) -> TTLCache[T]:
        """Return a cache of the query that expires at every write, so that a caller sees its own changes."""
        self._caches.append(cache := TTLCache(self.database, query))
        return cache

    async def read(self, query: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.database.reading() as db:
                return query(db)

        await self._writer.give_way()
        return await asyncio.to_thread(run)

    async def write(self, work: Callable[[Connection], T], only: Collection[str] = (), basis: Query | None = None) -> T:
        """Commit `work` whole or not at all. Later requests see its effect.

        `only` is that of `Database.writing`. Work with long checks gives the `basis` of `Database.write_after_checks`.
        """
        attached = _attached.get()
        if attached and only:
            only = [*only, attached.part]

        def first(db: Connection) -> None:
            if attached and not attached.committed:
                attached.work(db)

        def run() -> T:
            if basis:
                return self.database.write_after_checks(work, basis, only, first)
            with self.database.writing(only=only) as db:
                first(db)
                return work(db)

        if problem := self._writer.fault.problem:
            raise Unavailable(f"the database is not available ({problem}); nothing was stored, so try again")
        queue = self._checkers if basis else self._writers
        try:
            async with asyncio.timeout(MAX_QUEUE_WAIT_S):
                await queue.acquire()
        except TimeoutError:
            raise Unavailable("the database is busy; nothing was stored, so try again") from None
        try:
            result = await asyncio.to_thread(run)
        finally:
            queue.release()
        if attached:
            attached.committed = True
        for cache in self._caches:
            cache.expire()
        return result

    async def change(
        self, work: Callable[[Connection], T], only: Collection[str] = (), basis: Query | None = None
    ) -> T:
        """Commit `work` as `write` does, then wait until the engine has applied its events."""
        known_event, result = await self.write(lambda db: (events.newest(db), work(db)), only, basis)
        await self._updater.settle(events_after=known_event)
        return result

    async def push(self, vessel: str, work: Callable[[Connection], T]) -> T:
        """Commit `work`, which journals a vessel's readings, then wait until the engine has taken them in."""
        result = await self.write(work, only=[f"readings of {vessel}"])
        await self._updater.settle([vessel])
        return result
