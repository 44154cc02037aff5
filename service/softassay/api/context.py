"""What every route is given: the plant, the database, the board and the caller."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from softassay import times, tokens
from softassay.live.board import Board
from softassay.models import ModelCache
from softassay.plant import Plant
from softassay.roles import Role
from softassay.sensors import served_versions
from softassay.store.database import Database
from softassay.tokens import Caller

T = TypeVar("T")
FRESH_S = 1.0


class Recent(Generic[T]):
    """A query's result, at most a second old; while the database is away, the last one."""

    def __init__(self, database: Database, query: Callable[[Connection], T]) -> None:
        self._database, self._query = database, query
        self._value, self._expires = self._load(), 0.0

    def _load(self) -> T:
        with self._database.reading() as db:
            return self._query(db)

    async def get(self, afresh: bool = False) -> T:
        if afresh or time.monotonic() > self._expires:
            self._expires = time.monotonic() + FRESH_S
            try:
                self._value = await asyncio.to_thread(self._load)
            except SQLAlchemyError:
                self._expires = time.monotonic() + FRESH_S
        return self._value

    def expire(self) -> None:
        self._expires = 0.0


@dataclass
class Context:
    plant: Plant
    database: Database
    board: Board
    models: ModelCache
    settle: Callable[[], Awaitable[None]]
    problems: Callable[[], list[str]]
    """Why the service is not ready."""
    fixed_callers: dict[str, Caller] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.callers = Recent(self.database, lambda db: tokens.callers(db) | self.fixed_callers)
        self.versions = Recent(self.database, served_versions)

    async def read(self, query: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.database.reading() as db:
                return query(db)

        return await asyncio.to_thread(run)

    async def change(self, work: Callable[[Connection], T]) -> T:
        """One transaction, after which the engine has seen the change."""

        def run() -> T:
            with self.database.writing() as db:
                return work(db)

        result = await asyncio.to_thread(run)
        self.versions.expire()
        await self.settle()
        return result

    def typed(self, moment: datetime | None) -> int | None:
        return None if moment is None else times.from_typed(moment, self.plant.timezone)

    def shown(self, time: int | None, dated: bool = True) -> datetime | None:
        return times.to_datetime(time, self.plant.timezone) if time is not None and dated else None


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Ctx = Annotated[Context, Depends(_context)]
_bearer = HTTPBearer(auto_error=False)


async def authorize(context: Context, token: str | None, needed: Role) -> Caller:
    digest = tokens.digest(token or "")
    caller = (await context.callers.get()).get(digest) or (
        token and (await context.callers.get(afresh=True)).get(digest)
    )
    if not caller:
        message = "send a valid token as Authorization: Bearer; make one with: softassay token create"
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    if not caller.role.covers(needed):
        raise HTTPException(403, f"this needs the role {needed}, and {caller.name} has the role {caller.role}")
    return caller


def requires(role: Role) -> Callable[..., Awaitable[Caller]]:
    async def check(context: Ctx, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Caller:
        return await authorize(context, given.credentials if given else None, role)

    return check


Operator = Annotated[Caller, Depends(requires(Role.OPERATOR))]
Analyst = Annotated[Caller, Depends(requires(Role.ANALYST))]
Engineer = Annotated[Caller, Depends(requires(Role.ENGINEER))]
