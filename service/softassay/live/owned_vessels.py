"""The vessels that this process runs."""

import asyncio
import time
from collections.abc import Iterable

from softassay.config.plant import Plant
from softassay.live import engine
from softassay.live.catalog import SensorCatalog
from softassay.live.rebuild import Rebuilt, rebuild, resume
from softassay.live.state import VesselState
from softassay.live.status import PlantStatus, SourceStatus, VesselStatus
from softassay.live.writer import Writer
from softassay.store.database import Database


class OwnedVessels:
    """Holds their engine states, and passes on what the engine does with them to the writer and the status."""

    def __init__(
        self, plant: Plant, database: Database, catalog: SensorCatalog, writer: Writer, status: PlantStatus
    ) -> None:
        self._plant, self._database, self._catalog = plant, database, catalog
        self._writer, self._status = writer, status
        self.states: dict[str, VesselState] = {}

    async def adopt(self, source: str) -> list[VesselState]:
        """Take up a source's vessels where the store has them."""

        def load() -> list[VesselState]:
            with self._database.reading() as db:
                vessels = [resume(db, self._plant, name, self._catalog) for name in self._plant.vessels_of(source)]
            with self._database.writing() as db:
                for layout in {vessel.layout for vessel in vessels}:
                    layout.store(db)
            return vessels

        await self._writer.flush()
        adopted = await asyncio.to_thread(load)
        self._status.owned.add(source)
        self._status.sources[source] = SourceStatus()
        for vessel in adopted:
            self.states[vessel.name] = vessel
            status = VesselStatus(vessel.lifecycle.batch, vessel.framer.last_frame, tuple(vessel.sensors))
            self._status.vessels[vessel.name] = status
        return adopted

    def release(self, source: str) -> None:
        self._status.owned.discard(source)
        self.states = {name: vessel for name, vessel in self.states.items() if vessel.source != source}
        self._status.set_link(self._plant.vessels_of(source), 0, f"source {source} is passing to another instance")

    def advance(self, watermarks: Iterable[tuple[VesselState, int]]) -> set[str]:
        """Close and estimate frames up to each vessel's watermark. Return the vessels that may have more to close."""
        advances = engine.advance(watermarks, time.monotonic())
        self._writer.put(advances)
        for step in advances:
            self._status.vessels[step.vessel.name].update(step)
        return {step.vessel.name for step in advances if len(step.frames) == engine.MAX_FRAMES_PER_CALL}

    async def rebuild(self, vessel: VesselState) -> None:
        """Make the vessel's state again in a thread. It goes on with its old state until the new one is ready."""

        def replay(until: int | None) -> Rebuilt:
            with self._database.reading() as db:
                return rebuild(db, vessel, until, self._catalog)

        vessel.rebuilding = vessel.needs_rebuild = True
        try:
            while vessel.needs_rebuild:
                until, batch = vessel.framer.last_frame, vessel.lifecycle.batch
                await self._writer.flush()
                rebuilt = await asyncio.to_thread(replay, until)
                # If the signals moved the batch on meanwhile, what was read is out of date.
                vessel.needs_rebuild = vessel.lifecycle.batch is not batch
            rebuilt.install(vessel)
        finally:
            vessel.rebuilding = False
        status = self._status.vessels[vessel.name]
        status.batch, status.sensors = vessel.lifecycle.batch, tuple(vessel.sensors)
