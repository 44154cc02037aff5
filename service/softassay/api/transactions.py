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
from softassay.store.cache import TTLCache
from softassay.store.database import BUSY_TIMEOUT_S, Database

T = TypeVar("T")
MAX_QUEUE_WAIT_S = 3 * BUSY_TIMEOUT_S


@dataclass
class AttachedWork:
    """Work that commits together with the first write of a request, or not at all."""

    work: Callable[[Connection], None]
    committed: bool = False


_attached: ContextVar[AttachedWork | None] = ContextVar("attached", default=None)


@contextmanager
def with_first_write(work: Callable[[Connection], None]) -> Iterator[AttachedWork]:
    """Run `work` at the beginning of the first transaction that `Transactions.write` commits within this block."""
    token = _attached.set(attached := AttachedWork(work))
    try:
        yield attached
    finally:
        _attached.reset(token)


class Transactions:
    """Runs a function of a connection in one transaction."""

    def __init__(self, database: Database, writer: Writer, updater: Updater) -> None:
        self.database, self._writer, self._updater = database, writer, updater
        self._caches: list[TTLCache[Any]] = []
        self._write_lock = asyncio.Lock()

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

    async def write(self, work: Callable[[Connection], T]) -> T:
        """Commit `work` whole or not at all. Later requests see its effect."""
        attached = _attached.get()

        def run() -> T:
            with self.database.writing() as db:
                if attached and not attached.committed:
                    attached.work(db)
                return work(db)

        if problem := self._writer.fault.problem:
            raise Unavailable(f"the database is not available ({problem}); nothing was stored, so try again")
        # The database takes one writer at a time anyway. Queueing here leaves the threads free for readers.
        try:
            async with asyncio.timeout(MAX_QUEUE_WAIT_S):
                await self._write_lock.acquire()
        except TimeoutError:
            raise Unavailable("the database is busy; nothing was stored, so try again") from None
        try:
            result = await asyncio.to_thread(run)
        finally:
            self._write_lock.release()
        if attached:
            attached.committed = True
        for cache in self._caches:
            cache.expire()
        return result

    async def change(self, work: Callable[[Connection], T], pushed_to: Collection[str] = ()) -> T:
        """Commit `work`, then wait until the engine has applied its events and the readings `pushed_to` vessels."""
        result = await self.write(work)
        await self._updater.settle(pushed_to)
        return result
