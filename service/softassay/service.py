"""The running service: sources, engine and REST on one event loop."""

import asyncio
import gc
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sqlalchemy.exc import SQLAlchemyError
from threadpoolctl import threadpool_limits

from softassay.alarms.monitor import Monitor
from softassay.alarms.notify import Recipient
from softassay.alarms.queries import Alarm
from softassay.api.app import create_app
from softassay.api.context import Context
from softassay.api.server import Front
from softassay.auth.roles import Caller, Role
from softassay.auth.tokens import queries as tokens
from softassay.batches.retention import queries as retention
from softassay.cluster.mirror import Mirror
from softassay.cluster.ownership import Ownership
from softassay.common.errors import UserError
from softassay.common.supervision import Job, restart_on_failure
from softassay.config.plant import OpcUaSource
from softassay.live.runtime import Runtime
from softassay.retraining.supervisor import supervise
from softassay.sources.opcua.collector import Collector
from softassay.store.home import Home
from softassay.store.tables import HOUSEKEEPING
from softassay.trends.queries import keep_tiled

log = logging.getLogger(__name__)

THREADS = 12
LAST_FLUSH_S = 20


class Service:
    """Unless it is `shared`, the caller holds `home.owned()`."""

    def __init__(self, home: Home, shared: bool = False) -> None:
        if shared and home.database.is_sqlite:
            raise UserError("instances can share only a PostgreSQL database; set SOFTASSAY_DATABASE_URL")
        self.home, self.shared = home, shared
        self.runtime = runtime = Runtime(home.plant, home.database)
        self.roster = None if home.database.is_sqlite else Ownership(runtime, shared, self._do)
        self.monitor = Monitor(home.plant, home.database, runtime.board, runtime.owned)
        token, notify = home.environment.token, home.environment.notify
        addresses = notify.get_secret_value().split() if notify else []
        self.recipients = [Recipient(number, url, home.plant) for number, url in enumerate(addresses, 1)]
        administrator = Caller("SOFTASSAY_TOKEN (token)", Role.ADMINISTRATOR)
        fixed = {tokens.digest(token.get_secret_value()): administrator} if token else {}
        self.context = Context(runtime, self.monitor, fixed)

    def _announce(self, alarm: Alarm) -> None:
        for recipient in self.recipients:
            recipient.put(alarm)

    async def _do(self, duty: str) -> None:
        """Until cancelled."""
        if duty != HOUSEKEEPING:
            return await restart_on_failure(f"source {duty}", partial(self._run_source, duty))
        database, plant = self.home.database, self.home.plant
        async with asyncio.TaskGroup() as group:
            group.create_task(
                restart_on_failure("trends", partial(keep_tiled, database, self.runtime.board, plant.step))
            )
            group.create_task(restart_on_failure("trainings", partial(supervise, self.home)))
            if plant.storage.keep:
                group.create_task(
                    restart_on_failure("retention", partial(retention.enforce, database, plant.storage.keep))
                )

    async def _run_source(self, name: str) -> None:
        if name not in self.runtime.owned:
            await self.runtime.adopt(name)
        try:
            if isinstance(source := self.home.plant.sources[name], OpcUaSource):
                may_write = partial(self.roster.confirmed, name) if self.roster else lambda: True
                await Collector(name, source, self.runtime, self.home.pki, may_write).run()
            await asyncio.Future()
        finally:
            self.runtime.abandon(name)

    async def _jobs(self) -> list[Job]:
        """Take up our duties, so that the first request already finds the vessels."""
        lasting: dict[str, Job] = {
            "the engine": self.runtime.run,
            "the writer": self.runtime.writer.run,
            "alarms": partial(self.monitor.run, self._announce),
            **{each.trouble.what: each.run for each in self.recipients},
        }
        if self.roster is None:
            for source in self.home.plant.sources:
                await self.runtime.adopt(source)
            duties: list[Job] = [partial(self._do, duty) for duty in (*self.home.plant.sources, HOUSEKEEPING)]
        else:
            await self.roster.round()
            while self.roster.starting - self.runtime.owned:
                await asyncio.sleep(0.05)
                await self.roster.round()
            await (mirror := Mirror(self.runtime)).refresh()
            lasting["the mirror"], duties = mirror.run, [self.roster.run]
        return [*duties, *(partial(restart_on_failure, what, job) for what, job in lasting.items())]

    async def run(self, front: Front, started: Callable[[], None] = lambda: None, beside: Sequence[Job] = ()) -> None:
        """Until SIGINT or SIGTERM. Every closed frame is stored before it returns."""
        # Idle BLAS threads spin, and the engine's matrices are too small to gain from them.
        threadpool_limits(1, "blas")
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        server = front.server(create_app(self.context))
        self.context.closing = lambda: server.should_exit
        jobs = [*await self._jobs(), *beside]
        # The collector then never again walks the modules and the configuration, which stay anyway.
        gc.freeze()
        with server.stopped_by_signals():
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(job()) for job in jobs]
                started()
                await server.serve([front.listener])
                for task in tasks:
                    task.cancel()
            await self._store_the_rest()

    async def _store_the_rest(self) -> None:
        writer = self.runtime.writer
        try:
            async with asyncio.timeout(LAST_FLUSH_S):
                await writer.flush()
                await self.monitor.save()
        except (SQLAlchemyError, TimeoutError):
            raise UserError(f"stopped while the database was away; {writer.waiting_frames} frames are lost") from None
