"""The part of a running instance that watches its plant.toml, and changes to it once it has been applied."""

import asyncio
import logging
import os
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from sqlalchemy.exc import SQLAlchemyError

from softassay.common.errors import UserError, cause_of
from softassay.common.supervision import FaultLog
from softassay.config.loading import read_plant_file
from softassay.live.runtime import Runtime
from softassay.plant_changes import applying
from softassay.plant_changes.queries import applied as queries
from softassay.plant_changes.queries.applied import Applied, Instance, Pause
from softassay.plant_changes.settings import PlantFile, changed_sources, changed_vessels
from softassay.sources.running import RunningSources
from softassay.store.database import ROUTINE_IDLE_S
from softassay.store.home import PLANT, Home

log = logging.getLogger(__name__)
POLL_S, REPORT_S = 0.5, 3.0
AT_START = "service (at its start)"
DIFFERS = "plant.toml differs from what is running, and is not applied yet"
INVALID = "plant.toml is invalid, so the service goes on as it was"
COPY_DIFFERS = "its copy of plant.toml is not the one that was applied"


class Follower:
    """Keeps this instance on the applied plant.toml, and reports to the others and to commands where it stands.

    `resume` is called after each change, when sources and vessels that are new to this instance may be taken up.
    """

    def __init__(self, home: Home, runtime: Runtime, sources: RunningSources, resume: Callable[[], None]) -> None:
        self.home, self._runtime, self._sources, self._resume = home, runtime, sources, resume
        self._running = PlantFile.of(home.plant_content, home.plant)
        self._on_disk: PlantFile | UserError = self._running
        self._content: bytes | None = self._running.content
        fingerprint, name = self._running.fingerprint, f"{socket.gethostname()} (process {os.getpid()})"
        self._state = self._reported = Instance(uuid.uuid4().hex, name, fingerprint, fingerprint)
        self._reported_at, self._logged = 0.0, ""
        self._fault = FaultLog(log, "applying plant.toml")

    def begin(self, shared: bool) -> None:
        """Record the file that the instance starts with as applied. Beside running instances, they must have it too."""
        database, file = self.home.database, self._running

        def is_change(applied: Applied | None) -> bool:
            return applied is None or applied.fingerprint != file.fingerprint

        with database.reading() as db:
            must_agree = shared and is_change(queries.applied(db))
        if must_agree:
            applying.wait_for_instances(database, lambda each: each.on_disk == file.fingerprint)
        with database.writing() as db:
            if not shared:
                queries.forget_instances(db)
            if is_change(queries.applied(db)):
                applying.record(db, file, AT_START)
            queries.report(db, self._state)
        self._reported_at = time.monotonic()

    def end(self) -> None:
        """Withdraw this instance's report. If that fails, it lapses by itself."""
        with suppress(SQLAlchemyError), self.home.database.writing() as db:
            queries.forget_instances(db, only=self._state.id)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_S)
            self._on_disk = await asyncio.to_thread(self._read_file)
            with suppress(SQLAlchemyError):  # The writer reports a database outage.
                if not self._runtime.writer.fault.problem:
                    await self._follow()
            self._show()

    def _read_file(self) -> PlantFile | UserError:
        """Read the file, and parse it if it has changed."""
        last, self._content = self._content, None
        try:
            self._content = content = read_plant_file(self.home.plant_file)
            return self._on_disk if content == last else PlantFile.parse(PLANT, content)
        except UserError as error:
            return error

    def _read_applied(self) -> Applied | None:
        with self.home.database.reading() as db:
            applied = queries.applied(db)
            if applied is None or applied.pause is None or queries.now(db) < applied.pause.until:
                return applied
        # The command that asked for the pause has died, or else it holds the write lock until it has finished.
        with self.home.database.writing() as db:
            if queries.applied(db) == applied:
                queries.set_pause(db, None)
            return queries.applied(db)

    async def _follow(self) -> None:
        applied, file = await asyncio.to_thread(self._read_applied), self._on_disk
        if applied is None or applied.fingerprint == self._running.fingerprint:
            self._fault.clear()
            await self._pause(applied.pause if applied else None)
        elif isinstance(file, PlantFile) and file.fingerprint == applied.fingerprint:
            try:
                await self._change_to(file)
                self._fault.clear()
            except SQLAlchemyError:
                raise
            except Exception as error:
                self._fault.report(f"it failed ({cause_of(error)}); restart it", traceback=True)
        else:
            self._fault.report(COPY_DIFFERS)
        await self._report()

    async def _pause(self, pause: Pause | None) -> None:
        """Stop the vessels of a pause and store their frames, or go on with them when there is none."""
        if (pause_id := pause.id if pause else None) != self._state.pause_id:
            self._runtime.plant.unapplied.renamed_analyte = pause.analyte if pause else None
            await self._runtime.pause(pause.vessels if pause else ())
            self._state = replace(self._state, pause_id=pause_id)

    async def _change_to(self, file: PlantFile) -> None:
        old, runtime = self._running, self._runtime
        vessels = changed_vessels(old.settings, file.settings)
        sources_by_vessel = {name: vessel.source for name, vessel in old.plant.vessels.items()}
        is_moved = any(
            sources_by_vessel.get(name, new.source) != new.source for name, new in file.plant.vessels.items()
        )
        async with self._sources.stopped(changed_sources(old.settings, file.settings)):
            await runtime.change_plant(file.plant, vessels)
            self.home.use(file.content, file.plant)
            self._running, self._state = file, replace(self._state, pause_id=None)
            self._fault.clear()
            if is_moved:
                await self._wait_for_the_others()
        self._resume()
        log.info("plant.toml is applied")
        with suppress(SQLAlchemyError):  # The updater takes the vessels up when the database is back.
            await runtime.pause(())
        await runtime.updater.settle()
        await self._sources.wait_until_open()

    async def _wait_for_the_others(self) -> None:
        """Wait until every instance has let go of the vessels that change their source, and so perhaps their owner."""
        with suppress(SQLAlchemyError):
            await self._runtime.writer.flush()
            await self._report()
            fingerprint = self._running.fingerprint
            await asyncio.to_thread(
                applying.wait_for_instances, self.home.database, lambda each: each.running == fingerprint
            )

    async def _report(self) -> None:
        on_disk = self._on_disk.fingerprint if isinstance(self._on_disk, PlantFile) else None
        state = replace(self._state, running=self._running.fingerprint, on_disk=on_disk, problem=self._fault.problem)

        def store() -> None:
            with self.home.database.writing(ROUTINE_IDLE_S, only=["instances"]) as db:
                queries.report(db, state)

        if state != self._reported or time.monotonic() - self._reported_at > REPORT_S:
            await asyncio.to_thread(store)
            self._reported, self._reported_at = state, time.monotonic()

    def _show(self) -> None:
        """Say in the status, in messages about unknown names, and once in the log how the file stands."""
        file, notice, line = self._on_disk, None, ""
        if isinstance(file, UserError):
            notice, line = INVALID, f"{INVALID}: {cause_of(file)}"
        elif file.fingerprint != self._running.fingerprint:
            notice, line = DIFFERS, f"{DIFFERS}. See softassay plant check, and softassay plant apply"
        if line and line != self._logged:
            log.warning("%s", line)
        self._logged = line
        if self._fault.problem:
            notice = f"This instance does not run the applied plant.toml: {self._fault.problem}"
        self._runtime.plant_notice = notice
        self._runtime.plant.unapplied.edited = file.plant if isinstance(file, PlantFile) and notice else None
        self._runtime.plant.unapplied.is_invalid = isinstance(file, UserError)
