"""A query's result, cached for callers who ask often."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from softassay.store.database import Database

T = TypeVar("T")
TIME_TO_LIVE_S = 1.0
# How long a caller waits for a fresh value before it takes the old one.
MAX_WAIT_S = 1.0


class TTLCache(Generic[T]):
    """The result of one query, at most a second old. While the database is down or slow, it is the last result.

    Without an `initial` value, the constructor runs the query, and so must not be called on a busy event loop.
    """

    def __init__(self, database: Database, query: Callable[[Connection], T], initial: T | None = None) -> None:
        self._database, self._query = database, query
        self._read_at = self._expired_at = self._reading_since = time.monotonic()
        self._value = self._load() if initial is None else initial
        if initial is not None:
            self._read_at = 0.0
        self._task: asyncio.Task[None] | None = None

    def _load(self) -> T:
        with self._database.reading() as db:
            return self._query(db)

    async def get(self, afresh: bool = False) -> T:
        now = time.monotonic()
        if afresh or (now - self._read_at > TIME_TO_LIVE_S and self._task is None):
            self.expire()
        expired = self._read_at < self._expired_at
        # The value is renewed at half its life, so that steady callers never wait.
        if self._task is None and (expired or now - self._read_at > TIME_TO_LIVE_S / 2):
            self._reading_since, self._task = now, asyncio.create_task(self._renew())
        if self._task and expired and (wait_s := self._reading_since + MAX_WAIT_S - now) > 0:
            await asyncio.wait([self._task], timeout=wait_s)
        return self._value

    async def refresh(self) -> None:
        """Run the query now, however long that takes. Unlike `get`, this raises if the database fails."""
        while self._task:
            await asyncio.wait([self._task])
        began = time.monotonic()
        value = await asyncio.to_thread(self._load)
        if began > self._read_at:
            self._value, self._read_at = value, began

    def expire(self) -> None:
        self._expired_at = time.monotonic()

    async def _renew(self) -> None:
        try:
            while True:
                self._reading_since = began = time.monotonic()
                with suppress(SQLAlchemyError):
                    self._value = await asyncio.to_thread(self._load)
                self._read_at = began
                if began >= self._expired_at:
                    return
        finally:
            self._task = None
