"""What every route is given: the plant, the database, the board and the caller."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from sqlalchemy import Connection

from softassay.alarms.monitor import Monitor
from softassay.auth.logins import queries as logins
from softassay.auth.roles import Caller, Role
from softassay.auth.throttle import Throttle
from softassay.auth.tokens import queries as tokens
from softassay.common import times
from softassay.common.errors import Forbidden, NotFound, Unavailable
from softassay.inference.scheduler import Server
from softassay.lab.assays.queries import LatestAssays
from softassay.live.runtime import Runtime
from softassay.sensors.queries import served_versions
from softassay.store.cache import TTLCache
from softassay.store.database import BUSY_TIMEOUT_S
from softassay_models.model import Model

T = TypeVar("T")


@dataclass
class Context:
    """Blocks when made."""

    runtime: Runtime
    monitor: Monitor
    fixed_callers: dict[str, Caller] = field(default_factory=dict)
    closing: Callable[[], bool] = lambda: False

    def __post_init__(self) -> None:
        runtime = self.runtime
        self.plant, self.database, self.board, self.models = (
            runtime.plant,
            runtime.database,
            runtime.board,
            runtime.models,
        )
        self.callers = TTLCache(self.database, lambda db: tokens.callers(db) | logins.callers(db) | self.fixed_callers)
        self.versions = TTLCache(self.database, served_versions)
        self.lab = TTLCache(self.database, LatestAssays().read)
        self.throttle, self.server, self._turn = Throttle(), Server(), asyncio.Lock()

    async def model(self, name: str, version: int | None) -> tuple[Model, int]:
        """With its version. A name alone means the newest that is live on a vessel, or else the newest."""
        key = name, version
        found = (await self.versions.get()).get(key) or (await self.versions.get(afresh=True)).get(key)
        if found is None:
            raise NotFound(f"there is no model {name!r}" + (f" of version {version}" if version else ""))
        return self.models.loaded(found[0]) or await self.read(lambda db: self.models.get(db, found[0])), found[1]

    async def read(self, query: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.database.reading() as db:
                return query(db)

        await self.runtime.writer.give_way()
        return await asyncio.to_thread(run)

    async def write(self, work: Callable[[Connection], T]) -> T:
        """One transaction, which later requests see."""

        def run() -> T:
            with self.database.writing() as db:
                return work(db)

        if problem := self.runtime.writer.trouble.problem:
            raise Unavailable(f"the database is not available ({problem}); nothing was stored, so try again")
        # Writers take turns anyway. Waiting here, they leave the threads to those who read.
        try:
            async with asyncio.timeout(3 * BUSY_TIMEOUT_S):
                await self._turn.acquire()
        except TimeoutError:
            raise Unavailable("the database is busy; nothing was stored, so try again") from None
        try:
            result = await asyncio.to_thread(run)
        finally:
            self._turn.release()
        for recent in (self.callers, self.versions, self.lab, self.monitor.stored):
            recent.expire()
        return result

    async def change(self, work: Callable[[Connection], T], pushed_to: Collection[str] = ()) -> T:
        """One transaction, after which the engine has seen the change."""
        result = await self.write(work)
        await self.runtime.settle(pushed_to)
        return result

    def typed(self, moment: datetime | None) -> int | None:
        return None if moment is None else times.from_typed(moment, self.plant.timezone)

    def shown(self, time: int | None, dated: bool = True) -> datetime | None:
        return times.to_datetime(time, self.plant.timezone) if time is not None and dated else None


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Ctx = Annotated[Context, Depends(_context)]


@dataclass(frozen=True)
class Requires:
    """The gate has already refused callers who are not known."""

    role: Role

    async def __call__(self, request: Request) -> Caller:
        caller: Caller = request.scope["caller"]
        if not caller.role.covers(self.role):
            raise Forbidden(f"this needs the role {self.role}, and {caller.name} has the role {caller.role}")
        return caller


Viewer = Annotated[Caller, Depends(Requires(Role.VIEWER))]
Operator = Annotated[Caller, Depends(Requires(Role.OPERATOR))]
Analyst = Annotated[Caller, Depends(Requires(Role.ANALYST))]
Engineer = Annotated[Caller, Depends(Requires(Role.ENGINEER))]
Administrator = Annotated[Caller, Depends(Requires(Role.ADMINISTRATOR))]


async def closed_by_default(request: Request) -> None:
    """A route that changes something and names no role is for administrators."""
    needs = request.scope["route"].dependant.dependencies
    if request.method != "GET" and not any(isinstance(each.call, Requires) for each in needs):
        await Requires(Role.ADMINISTRATOR)(request)
