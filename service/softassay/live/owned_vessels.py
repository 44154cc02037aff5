"""The vessels that this process runs. One that fails is stopped by itself, and later taken up again from the store."""

import asyncio
import time
from collections.abc import Collection, Container, Iterable
from contextlib import suppress
from typing import Protocol

from sqlalchemy.exc import SQLAlchemyError

from softassay.config.plant import Plant
from softassay.live import engine
from softassay.live.backlog import filling
from softassay.live.catalog import SensorCatalog
from softassay.live.clock_watch import ClockWatch, ClockWentBack
from softassay.live.condition_watch import ConditionWatch
from softassay.live.current_faults import CurrentFaults
from softassay.live.early_verdicts import held_with_next_frame
from softassay.live.faults import is_outage
from softassay.live.pushed_rows import Backlog
from softassay.live.queries.saving import save_held
from softassay.live.rebuild import Rebuilt, rebuild
from softassay.live.sensor import SensorRun
from softassay.live.state import VesselState
from softassay.live.status import PlantStatus, SourceStatus, VesselStatus
from softassay.live.taking_up import Loaded, load_vessels
from softassay.live.writer import Writer
from softassay.store import events
from softassay.store.database import LAB, Database

CANNOT_LOAD, CLOCK_WENT_BACK = "its state cannot be made from the store", "this computer's clock has gone back"


class Feeder(Protocol):
    """What brings readings to the vessels of one source."""

    def take_up(self, vessel: VesselState) -> None:
        """Begin to feed a vessel, which stands at its last stored frame."""

    def let_go(self, vessel: VesselState) -> None:
        """Feed a vessel no more."""

    def change_vessels(self, changed: Collection[str]) -> None:
        """Follow a new plant, in which these vessels were added, altered or removed."""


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
        self._faults = CurrentFaults(status)
        self._failed_at_a_frame: set[str] = set()
        """The subscribed vessels that count as recovered only once another frame is stored."""
        self._to_reload: set[str] = set()
        """The vessels that have no fault, but whose stored frames were changed."""
        self._paused: set[str] = set()
        """The vessels that are not to be taken up until `resume`."""
        self._clock = ClockWatch(plant)

    async def adopt(self, source: str, feeder: Feeder) -> None:
        """Take up a source's vessels where the store has them."""
        names = self._plant.vessels_of(source)
        loaded = await self._load(names)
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
            self._forget(name)
        self._feeders.pop(source, None)
        self._status.set_link(names, 0, f"source {source} is starting again, or passing to another instance")

    def pause(self, names: Collection[str], why: str) -> None:
        """Let go of these vessels until `resume`. They may include vessels that the plant is yet to get."""
        self._paused.update(names)
        for name in self._plant.vessels.keys() & names:
            if self._plant.vessels[name].source in self._feeders:
                self._forget(name)
                self._status.vessels[name].fault = f"{name} is paused, as {why}"

    def resume(self) -> None:
        """Have the paused vessels taken up again from the store."""
        paused, self._paused = self._paused, set()
        for name in paused & self._plant.vessels.keys():
            self._status.vessels[name].fault = None
            if self._plant.vessels[name].source in self._feeders and name not in self.states:
                self._to_reload.add(name)

    def change_plant(self, plant: Plant, changed: Collection[str]) -> None:
        """Give the running vessels what a new plant changes for all of them. The `changed` ones must be paused."""
        # Sensors' assays and conditions are converted by molar masses, and are stored under their analytes' names.
        is_converted_alike = all(
            name in plant.analytes and plant.analytes[name].molar_mass == analyte.molar_mass
            for name, analyte in self._plant.analytes.items()
        )
        has_same_rates = plant.rates == self._plant.rates and plant.mapping().roles == self._plant.mapping().roles
        self._plant, self._clock = plant, ClockWatch(plant)
        for name, vessel in self.states.items():
            vessel.lifecycle.zone = plant.timezone
            vessel.conditions.defaults = ConditionWatch.of(plant, name).defaults
            vessel.needs_rebuild = vessel.needs_rebuild or not (is_converted_alike and has_same_rates)
        for feeder in self._feeders.values():
            feeder.change_vessels(changed)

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

        def replay(until: int | None, applied: set[int], earlier: list[SensorRun]) -> Rebuilt | None:
            with self._database.reading() as db:
                if events.pending_of_kind(db, vessel.id, "set aside") - applied:
                    return None
                rebuilt = rebuild(db, vessel, until, self._catalog, from_checkpoint, earlier)
                verdict = held_with_next_frame(db, vessel, rebuilt) if rebuilt.events else None
            if verdict:
                # If this cannot be stored, the next frame brings the same verdict.
                with suppress(SQLAlchemyError), self._database.writing(only=[LAB]) as db:
                    save_held(db, *verdict)
            return rebuilt

        # Where the engine itself has asked for the rebuild, more than the ledger has changed.
        earlier = [] if vessel.needs_rebuild else list(vessel.runs)
        vessel.rebuilding = vessel.needs_rebuild = True
        try:
            while vessel.needs_rebuild:
                until, batch, conditions = vessel.framer.last_frame, vessel.lifecycle.batch, vessel.conditions.rows
                applied = set(vessel.events)
                await self._writer.flush()
                if (rebuilt := await asyncio.to_thread(replay, until, applied, earlier)) is None:
                    return self._reload_soon(vessel)
                # If the signals moved the batch on or gave it a condition meanwhile, what was read is out of date.
                vessel.needs_rebuild = vessel.lifecycle.batch is not batch or vessel.conditions.rows is not conditions
                if not vessel.needs_rebuild:
                    rebuilt.install(vessel)
                earlier = []
        except Exception as error:
            if is_outage(error):
                raise
            self.stop(vessel, CANNOT_LOAD, error)
        finally:
            vessel.rebuilding = False
        if self.is_running(vessel):
            status = self._status.vessels[vessel.name]
            status.batch, status.sensors = vessel.lifecycle.newest, tuple(vessel.sensors)

    async def fill_gaps(self, vessel: VesselState, backlog: Backlog) -> bool:
        """Fill the gaps in which the backlog has rows, and take the vessel up again. Return whether there were any."""

        def has_gaps() -> bool:
            with self._database.reading() as db:
                return bool(filling.gaps_to_fill(db, vessel, backlog))

        if not await asyncio.to_thread(has_gaps) or not self.is_running(vessel):
            return False
        self._reload_soon(vessel)
        try:
            await asyncio.to_thread(filling.fill, self._database, self._plant, self._catalog, vessel, backlog)
        except Exception as error:
            if is_outage(error):
                raise
            self._to_reload.discard(vessel.name)
            self._faults.report(vessel.name, "its backlog cannot be filled in", error)
            return False
        await self.reload(vessel.name)
        return True

    def check_clock(self) -> None:
        """Stop the vessels that have frames or readings in the future, since all new ones would be late."""
        horizon = self._clock.horizon()
        for vessel in list(self.states.values()):
            newest = max(vessel.framer.last_frame or 0, vessel.framer.known_until or 0, *vessel.journal.values())
            if error := self._clock.error(vessel.name, newest, horizon):
                self.stop(vessel, CLOCK_WENT_BACK, error)

    def is_running(self, vessel: VesselState) -> bool:
        return self.states.get(vessel.name) is vessel

    def stop(self, vessel: VesselState, what_failed: str, error: Exception) -> None:
        """Stop one vessel and show why. Its state is thrown away, since it may be half changed."""
        if self.is_running(vessel):
            self._let_go(vessel.name)
            self._faults.report(vessel.name, what_failed, error)

    def stop_at_frame(self, vessel: VesselState, what_failed: str, error: Exception) -> None:
        """Stop a vessel whose frame failed. A journalled frame is tried again at once, but a subscribed one is gone."""
        if self.is_running(vessel) and not self._plant.sources[vessel.source].is_pushed:
            self._failed_at_a_frame.add(vessel.name)
        self.stop(vessel, what_failed, error)

    def retry_soon(self) -> set[str]:
        """Have the stopped vessels tried again without their pause, and return their names."""
        stopped = self._faults.of_vessels.keys() - self.states.keys()
        for name in stopped:
            self._faults.of_vessels[name].retry_at = 0
        return stopped

    async def retry(self, busy: Container[VesselState]) -> None:
        """Try those stopped vessels and failed sensors again whose pause is over, except those of `busy` vessels."""
        for name in list(self._to_reload):
            await self.reload(name)
        for name, fault in list(self._faults.of_vessels.items()):
            if name not in self.states and fault.take_turn():
                await self.reload(name)
        for name, faults in list(self._faults.of_sensors.items()):
            due = [fault for fault in faults.values() if fault.take_turn()]
            if due and (vessel := self.states.get(name)) and vessel not in busy and vessel.has_stopped_sensors:
                await self.rebuild(vessel, from_checkpoint=not vessel.needs_rebuild)

    async def reload(self, name: str) -> None:
        """Throw away a vessel's state, and take it up again from the store."""
        before = self._status.vessels[name]
        loaded = await self._load([name])
        # The source may have been released meanwhile, or even adopted anew.
        if self._plant.vessels[name].source in self._feeders and self._status.vessels[name] is before:
            self._let_go(name)
            self._install(name, *loaded[name])
        self._to_reload.discard(name)

    def review(self, unfinished: Collection[str]) -> None:
        """Show which sensors fail, and which vessels work again. The `unfinished` ones have yet to prove that."""
        for name, vessel in self.states.items():
            if (problems := vessel.sensor_faults()) or name in self._faults.of_sensors:
                self._faults.show_sensors(name, problems)
            needs_frame = name in self._failed_at_a_frame and not vessel.has_stored
            if name in self._faults.of_vessels and name not in unfinished and not needs_frame:
                self._failed_at_a_frame.discard(name)
                self._faults.clear(name)

    async def _load(self, names: list[str]) -> dict[str, Loaded]:
        await self._writer.flush()
        return await asyncio.to_thread(load_vessels, self._database, self._plant, self._catalog, self._clock, names)

    def _install(self, name: str, state: VesselState | Exception, stored: VesselStatus) -> None:
        status = self._status.vessels[name]
        if status.time != stored.time:
            status.latest, status.frames = (), None
        status.batch, status.time, status.sensors = stored.batch, stored.time, stored.sensors
        if isinstance(state, Exception):
            self._faults.report(name, CLOCK_WENT_BACK if isinstance(state, ClockWentBack) else CANNOT_LOAD, state)
        elif name not in self._paused:
            self.states[name] = state
            self._feeders[state.source].take_up(state)

    def _reload_soon(self, vessel: VesselState) -> None:
        if self.is_running(vessel):
            self._let_go(vessel.name)
            self._to_reload.add(vessel.name)

    def _forget(self, name: str) -> None:
        self._let_go(name)
        self._to_reload.discard(name)
        self._failed_at_a_frame.discard(name)
        self._faults.forget(name)

    def _let_go(self, name: str) -> None:
        if vessel := self.states.pop(name, None):
            self._feeders[vessel.source].let_go(vessel)
