"""The running service: sources, engine and REST on one event loop."""

import asyncio
import gc
import logging
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sqlalchemy.exc import SQLAlchemyError
from threadpoolctl import threadpool_limits

from softassay.alarms.monitor import Monitor
from softassay.alarms.notifications.notifier import Notifier
from softassay.api.dependencies import Components
from softassay.api.server import Listener
from softassay.api.transactions import Transactions
from softassay.auth.authentication import Authenticator
from softassay.auth.throttle import Throttle
from softassay.batches.retention.sweeping import enforce_retention
from softassay.cluster.mirror import Mirror
from softassay.cluster.ownership import Ownership
from softassay.common.errors import UserError
from softassay.common.supervision import Job
from softassay.config.plant import Plant
from softassay.health.jobs import ENGINE, MIRROR, WRITER, keep_running
from softassay.health.metrics import Metrics
from softassay.inference.scheduler import Scheduler
from softassay.inference.served_models import ServedModels
from softassay.live.runtime import Runtime
from softassay.plant_changes.check import require_fit
from softassay.plant_changes.following import Follower
from softassay.reports.figures.stored import StoredFigures
from softassay.retraining.supervisor import supervise
from softassay.routing import create_application
from softassay.sensors.catalog import StoredSensors
from softassay.sources.running import RunningSources
from softassay.store.duties import HOUSEKEEPING
from softassay.store.home import Home
from softassay.trends.tiles import keep_tiled
from softassay.vessels.overview import Overview
from softassay.vessels.stream import Streams

log = logging.getLogger(__name__)
THREADS = 12
LAST_FLUSH_S = 20
# After each statement to the database, a request waits this long for a thread that computes. Python's default is 5 ms.
SWITCH_INTERVAL_S = 0.00025


class Service:
    """Builds the parts of one instance and runs them. Unless it is `shared`, the caller holds `home.owned()`."""

    def __init__(self, home: Home, shared: bool = False) -> None:
        plant, database = home.plant, home.database
        if shared and database.is_sqlite:
            raise UserError("instances can share only a PostgreSQL database; set SOFTASSAY_DATABASE_URL")
        require_fit(home)
        self.home, self._catalog = home, StoredSensors()
        self.runtime = runtime = Runtime(plant, database, self._catalog)
        self._keep_running = partial(keep_running, runtime.status)
        self._ownership = None if database.is_sqlite else Ownership(runtime, database, shared, self._do_duty)
        self._store = Transactions(database, runtime.writer, runtime.updater)
        self._monitor = Monitor(plant, self._store, runtime.status)
        self._sources = RunningSources(runtime, home.pki, self._may_write)
        self._shared, self._plant_changed = shared, asyncio.Event()
        resume = self._ownership.follow_plant if self._ownership else self._plant_changed.set
        self._follower = Follower(home, runtime, self._sources, resume)
        notify = home.environment.notify
        addresses = notify.get_secret_value().split() if notify else []
        self._notifier = Notifier(addresses, plant, self._store, self._monitor, runtime.status)
        runtime.on_change += [self._monitor.change_plant, self._notifier.change_plant]

    async def run(
        self, listener: Listener, started: Callable[[], None] = lambda: None, beside: Sequence[Job] = ()
    ) -> None:
        """Serve until SIGINT or SIGTERM, with the jobs `beside`. Every closed frame is stored before it returns."""
        # Idle BLAS threads spin, and the engine's matrices are too small to gain from them.
        threadpool_limits(1, "blas")
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))

        def is_stopping() -> bool:
            return server.should_exit

        server = listener.server(create_application(self._components(is_stopping)))
        # A shared instance must agree with the others before it runs anything. A single one must first know that it is.
        if self._shared:
            self._follower.begin(shared=True)
        jobs = [*await self._take_up_duties(), *self._background_jobs(), *beside]
        if not self._shared:
            self._follower.begin(shared=False)
        # The garbage collector then never again walks the modules and the configuration, which stay anyway.
        gc.freeze()
        with server.stopped_by_signals():
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(job()) for job in jobs]
                started()
                await server.serve([listener.bound])
                for task in tasks:
                    task.cancel()
            await self._store_the_rest()

    def _components(self, is_stopping: Callable[[], bool]) -> Components:
        """Build what the routes depend on."""
        runtime, store, monitor, token = self.runtime, self._store, self._monitor, self.home.environment.token
        authenticator = Authenticator(store, token.get_secret_value() if token else None)
        overview = Overview(runtime, store)
        return Components(
            self.home,
            runtime,
            store,
            monitor,
            authenticator,
            Throttle(),
            overview,
            Streams(runtime, overview, monitor, authenticator, is_stopping),
            Metrics(runtime, store.database, monitor),
            self._catalog.models,
            ServedModels(store, self._catalog.models),
            Scheduler(),
            StoredFigures(),
        )

    def _background_jobs(self) -> list[Job]:
        jobs: dict[str, Job] = {
            ENGINE: self.runtime.updater.run,
            WRITER: self.runtime.writer.run,
            "alarms": self._monitor.run,
            "sending alarms": self._notifier.run,
            "following plant.toml": self._follower.run,
        }
        return [partial(self._keep_running, name, job) for name, job in jobs.items()]

    async def _take_up_duties(self) -> list[Job]:
        """Open our sources, so that the first request already finds their vessels. Return the jobs that run them."""
        if self._ownership is None:
            for name in self.runtime.plant.sources:
                await self._sources.open(name)
            return [self._do_all_duties]
        await self._ownership.round()
        while self._ownership.starting - self.runtime.status.owned:
            await asyncio.sleep(0.05)
            await self._ownership.round()
        await self._mirror(self.runtime.plant).refresh()
        mirroring = partial(self.runtime.run_for_each_plant, lambda plant: self._mirror(plant).run())
        return [self._ownership.run, partial(self._keep_running, MIRROR, mirroring)]

    def _mirror(self, plant: Plant) -> Mirror:
        return Mirror(plant, self.home.database, self._catalog, self.runtime.status)

    async def _do_all_duties(self) -> None:
        """Do the housekeeping, and run every source that the plant has or gets, until cancelled."""
        tasks: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                duties = [*self.runtime.plant.sources, HOUSEKEEPING]
                for duty in tasks.keys() - duties:
                    tasks.pop(duty).cancel()
                tasks |= {duty: group.create_task(self._do_duty(duty)) for duty in duties if duty not in tasks}
                await self._plant_changed.wait()
                self._plant_changed.clear()

    async def _do_duty(self, duty: str) -> None:
        """Run a source, or the housekeeping, until cancelled."""
        if duty != HOUSEKEEPING:
            return await self._keep_running(f"source {duty}", partial(self._sources.run, duty))
        jobs: dict[str, Job] = {
            "trends": partial(self.runtime.run_for_each_plant, self._keep_tiled),
            "trainings": partial(supervise, self.home),
            "retention": partial(self.runtime.run_for_each_plant, self._enforce_retention),
        }
        async with asyncio.TaskGroup() as group:
            for name, job in jobs.items():
                group.create_task(self._keep_running(name, job))

    async def _keep_tiled(self, plant: Plant) -> None:
        await keep_tiled(self.home.database, self.runtime.status, plant.step)

    async def _enforce_retention(self, plant: Plant) -> None:
        keep = plant.storage.keep
        await (enforce_retention(self.home.database, keep) if keep else asyncio.Future())

    def _may_write(self, source: str) -> bool:
        return self._ownership is None or self._ownership.confirmed(source)

    async def _store_the_rest(self) -> None:
        writer = self.runtime.writer
        try:
            async with asyncio.timeout(LAST_FLUSH_S):
                await writer.flush()
                await self._monitor.save()
                await self._notifier.finish()
                await asyncio.to_thread(self._follower.end)
        except (SQLAlchemyError, TimeoutError):
            lost = writer.waiting_frames
            raise UserError(f"stopped while the database could not be reached; {lost} frames are lost") from None
