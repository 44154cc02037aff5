"""A query's result, kept fresh for those who ask often."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from softassay.store.database import Database

T = TypeVar("T")
FRESH_S = 1.0
PATIENCE_S = 1.0


class TTLCache(Generic[T]):
    """At most a second old; while the database is away or slow, the last that it gave.

    Without a `first` value, it blocks when made.
    """

    def __init__(self, database: Database, query: Callable[[Connection], T], first: T | None = None) -> None:
        self._database, self._query = database, query
        self._read_at = self._needed_at = self._reading_since = time.monotonic()
        self._value = self._load() if first is None else first
        if first is not None:
            self._read_at = 0.0
        self._task: asyncio.Task[None] | None = None

    def _load(self) -> T:
        with self._database.reading() as db:
            return self._query(db)

    async def get(self, afresh: bool = False) -> T:
        now = time.monotonic()
        if afresh or (now - self._read_at > FRESH_S and self._task is None):
            self.expire()
        # Steady callers renew it ahead of time, and so never wait.
        if self._task is None and (self._read_at < self._needed_at or now - self._read_at > FRESH_S / 2):
            self._reading_since, self._task = now, asyncio.create_task(self._renew())
        if self._task and self._read_at < self._needed_at and (left := self._reading_since + PATIENCE_S - now) > 0:
            await asyncio.wait([self._task], timeout=left)
        return self._value

    async def renewed(self) -> None:
        """Read it now, however long that takes, or raise."""
        while self._task:
            await asyncio.wait([self._task])
        began = time.monotonic()
        value = await asyncio.to_thread(self._load)
        if began > self._read_at:
            self._value, self._read_at = value, began

    def expire(self) -> None:
        self._needed_at = time.monotonic()

    async def _renew(self) -> None:
        try:
            while True:
                self._reading_since = began = time.monotonic()
                with suppress(SQLAlchemyError):
                    self._value = await asyncio.to_thread(self._load)
                self._read_at = began
                if began >= self._needed_at:
                    return
        finally:
            self._task = None
