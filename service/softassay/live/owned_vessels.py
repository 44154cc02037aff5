"""The vessels that this process runs. One that fails is stopped by itself, and later taken up again from the store."""

import asyncio
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Protocol

from softassay.common.errors import UserError
from softassay.config.plant import Plant
from softassay.live import engine
from softassay.live.catalog import SensorCatalog
from softassay.live.faults import MAX_SENSOR_RETRY_S, MAX_VESSEL_RETRY_S, Fault, describe, is_outage
from softassay.live.queries import loading
from softassay.live.rebuild import Rebuilt, rebuild, resume
from softassay.live.state import VesselState
from softassay.live.status import PlantStatus, SourceStatus, VesselStatus
from softassay.live.writer import Writer
from softassay.store.database import Database
from softassay.store.vessels import find_vessel


class Feeder(Protocol):
    """What brings readings to the vessels of one source."""

    def take_up(self, vessel: VesselState) -> None:
        """Begin to feed a vessel, which stands at its last stored frame."""

    def let_go(self, vessel: VesselState) -> None:
        """Feed a vessel no more."""


class OwnedVessels:
    """Holds their engine states, and passes on what the engine does with them to the writer and the status."""

    def __init__(
        self, plant: Plant, database: Database, catalog: SensorCatalog, writer: Writer, status: PlantStatus
    ) -> None:
        self._plant, self._database, self._catalog = plant, database, catalog
        self._writer, self._status = writer, status
        self.states: dict[str, VesselState] = {}
        """The vessels that are running."""
        self._feeders: dict[str, Feeder] = {}
        self._faults: dict[str, Fault] = {}
        self._sensor_faults: dict[str, dict[int, Fault]] = {}
        """By vessel and sensor id."""
        self._failed_at_a_frame: set[str] = set()
        """The subscribed vessels that count as recovered only once another frame is stored."""

    async def adopt(self, source: str, feeder: Feeder) -> None:
        """Take up a source's vessels where the store has them."""
        names = self._plant.vessels_of(source)
        await self._writer.flush()
        loaded = await asyncio.to_thread(self._load, names)
        self._feeders[source] = feeder
        self._status.owned.add(source)
        self._status.sources[source] = SourceStatus()
        for name in names:
            self._status.vessels[name] = VesselStatus()
            self._install(name, *loaded[name])
        self.review(unfinished=names)

    def release(self, source: str) -> None:
        self._status.owned.discard(source)
        names = self._plant.vessels_of(source)
        for name in names:
            self._let_go(name)
            self._faults.pop(name, None)
            self._sensor_faults.pop(name, None)
            self._status.vessels[name].fault, self._status.vessels[name].sensor_faults = None, {}
        self._feeders.pop(source, None)
        self._status.set_link(names, 0, f"source {source} is passing to another instance")

    def advance(self, watermarks: Iterable[tuple[VesselState, int]]) -> set[str]:
        """Close and estimate frames up to each vessel's watermark. Return the vessels that may have more to close."""
        failures: dict[VesselState, Exception] = {}
        advances = engine.advance(watermarks, time.monotonic(), failures)
        self._writer.put(advances)
        for step in advances:
            self._status.vessels[step.vessel.name].update(step)
        for vessel, error in failures.items():
            self.stop_at_frame(vessel, "its frames cannot be made", error)
        return {step.vessel.name for step in advances if len(step.frames) == engine.MAX_FRAMES_PER_CALL}

    async def rebuild(self, vessel: VesselState, from_checkpoint: bool = False) -> None:
        """Make the vessel's state again in a thread. It goes on with its old state until the new one is ready."""

        def replay(until: int | None) -> Rebuilt:
            with self._database.reading() as db:
                return rebuild(db, vessel, until, self._catalog, from_checkpoint)

        vessel.rebuilding = vessel.needs_rebuild = True
        try:
            while vessel.needs_rebuild:
                until, batch = vessel.framer.last_frame, vessel.lifecycle.batch
                await self._writer.flush()
                rebuilt = await asyncio.to_thread(replay, until)
                # If the signals moved the batch on meanwhile, what was read is out of date.
                vessel.needs_rebuild = vessel.lifecycle.batch is not batch
            rebuilt.install(vessel)
        except Exception as error:
            if is_outage(error):
                raise
            self.stop(vessel, "its state cannot be made from the store", error)
        finally:
            vessel.rebuilding = False
        if self.is_running(vessel):
            status = self._status.vessels[vessel.name]
            status.batch, status.sensors = vessel.lifecycle.batch, tuple(vessel.sensors)

    def is_running(self, vessel: VesselState) -> bool:
        return self.states.get(vessel.name) is vessel

    def stop(self, vessel: VesselState, what_failed: str, error: Exception) -> None:
        """Stop one vessel and show why. Its state is thrown away, since it may be half changed."""
        if self.is_running(vessel):
            self._let_go(vessel.name)
            self._report(vessel.name, what_failed, error)

    def stop_at_frame(self, vessel: VesselState, what_failed: str, error: Exception) -> None:
        """Stop a vessel whose frame failed. A journalled frame is tried again at once, but a subscribed one is gone."""
        if self.is_running(vessel) and not self._plant.sources[vessel.source].is_pushed:
            self._failed_at_a_frame.add(vessel.name)
        self.stop(vessel, what_failed, error)

    def retry_soon(self) -> set[str]:
        """Have the stopped vessels tried again without their pause, and return their names."""
        stopped = self._faults.keys() - self.states.keys()
        for name in stopped:
            self._faults[name].retry_at = 0
        return stopped

    async def retry(self) -> None:
        """Try those stopped vessels and failed sensors again whose pause is over."""
        for name, fault in list(self._faults.items()):
            if name not in self.states and fault.take_turn():
                await self.reload(name)
        for name, faults in list(self._sensor_faults.items()):
            due = [fault for fault in faults.values() if fault.take_turn()]
            if due and (vessel := self.states.get(name)) and vessel.has_stopped_sensors:
                await self.rebuild(vessel, from_checkpoint=not vessel.needs_rebuild)

    async def reload(self, name: str) -> None:
        """Throw away a vessel's state, and take it up again from the store."""
        before = self._status.vessels[name]
        await self._writer.flush()
        loaded = await asyncio.to_thread(self._load, [name])
        # The source may have been released meanwhile, or even adopted anew.
        if self._plant.vessels[name].source in self._feeders and self._status.vessels[name] is before:
            self._let_go(name)
            self._install(name, *loaded[name])

    def review(self, unfinished: Collection[str]) -> None:
        """Show which sensors fail, and which vessels work again. The `unfinished` ones have yet to prove that."""
        for name, vessel in self.states.items():
            if (problems := vessel.sensor_faults()) or name in self._sensor_faults:
                self._show_sensor_faults(vessel, problems)
            needs_frame = name in self._failed_at_a_frame and not vessel.has_stored
            if name in self._faults and name not in unfinished and not needs_frame:
                self._failed_at_a_frame.discard(name)
                self._faults.pop(name).clear()
                self._status.vessels[name].fault = None

    def _load(self, names: list[str]) -> dict[str, tuple[VesselState | Exception, VesselStatus]]:
        """Return each vessel's state, or why it cannot be made, with what the store shows of the vessel."""
        loaded: dict[str, tuple[VesselState | Exception, VesselStatus]] = {}
        for name in names:
            try:
                with self._database.reading() as db:
                    vessel = resume(db, self._plant, name, self._catalog)
            except Exception as error:
                if is_outage(error):
                    raise
                loaded[name] = error, self._stored_status(name)
            else:
                status = VesselStatus(vessel.lifecycle.batch, vessel.framer.last_frame, tuple(vessel.sensors))
                loaded[name] = vessel, status
        if layouts := {state.layout for state, _ in loaded.values() if isinstance(state, VesselState)}:
            with self._database.writing() as db:
                for layout in layouts:
                    layout.store(db)
        return loaded

    def _stored_status(self, name: str) -> VesselStatus:
        """Read as much as can be read of a vessel that cannot run, so that its batch and sensors are shown as bad."""
        status = VesselStatus()
        with suppress(Exception), self._database.reading() as db:
            stored = find_vessel(db, name)
            status.time = stored.last_frame
            past, _ = loading.batches_around(db, stored.id, stored.last_frame or 0)
            status.batch = past[0] if past else None
            status.sensors = tuple(sensor for _, sensor in self._catalog.live_sensors(db, [stored.id]))
        return status

    def _install(self, name: str, state: VesselState | Exception, stored: VesselStatus) -> None:
        status = self._status.vessels[name]
        if status.time != stored.time:
            status.latest, status.frames = (), None
        status.batch, status.time, status.sensors = stored.batch, stored.time, stored.sensors
        if isinstance(state, Exception):
            self._report(name, "its state cannot be made from the store", state)
        else:
            self.states[name] = state
            self._feeders[state.source].take_up(state)

    def _let_go(self, name: str) -> None:
        if vessel := self.states.pop(name, None):
            self._feeders[vessel.source].let_go(vessel)

    def _report(self, name: str, what_failed: str, error: Exception) -> None:
        fault = self._faults.setdefault(name, Fault(f"vessel {name}", MAX_VESSEL_RETRY_S))
        try:
            raise error
        except Exception:  # The log takes its traceback from the exception that is being handled.
            fault.report(f"{what_failed}: {describe(error)}", traceback=not isinstance(error, UserError))
        status = self._status.vessels[name]
        status.fault, status.latest = f"{name} has stopped, as {fault.problem}", ()

    def _show_sensor_faults(self, vessel: VesselState, problems: dict[int, str]) -> None:
        faults = self._sensor_faults.pop(vessel.name, {})
        for sensor_id in faults.keys() - problems.keys():
            faults.pop(sensor_id).clear()
        for sensor_id, problem in problems.items():
            if sensor_id not in faults:
                faults[sensor_id] = Fault(f"sensor {sensor_id} on {vessel.name}", MAX_SENSOR_RETRY_S)
            faults[sensor_id].report(problem)
        if faults:
            self._sensor_faults[vessel.name] = faults
        self._status.vessels[vessel.name].sensor_faults = problems
