"""The engine inside a running service, assembled from its parts."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from typing import Any

from softassay.common.cancellation import raise_if_cancelled
from softassay.config.plant import Plant
from softassay.live.catalog import SensorCatalog
from softassay.live.journal_feed import JournalFeed
from softassay.live.owned_vessels import OwnedVessels
from softassay.live.status import PlantStatus, SourceStatus, VesselStatus
from softassay.live.updater import Updater
from softassay.live.writer import Writer
from softassay.store.database import Database


class Runtime:
    """Connects the parts. The owner runs `writer.run` and `updater.run`, and opens the sources."""

    def __init__(self, plant: Plant, database: Database, catalog: SensorCatalog) -> None:
        self.plant = plant
        """The plant that is running. It is replaced when a changed plant.toml is applied."""
        self.on_change: list[Callable[[Plant], object]] = []
        """Each is called with the new plant, before anything else runs on the event loop."""
        self.plant_notice: str | None = None
        """How plant.toml stands to what is running, if it is not the same."""
        self.status = PlantStatus(plant)
        self.writer = Writer(database, plant.storage.buffer)
        self.vessels = OwnedVessels(plant, database, catalog, self.writer, self.status)
        self.writer.on_failure = self.vessels.stop_at_frame
        self.journal = JournalFeed(self.status, plant.timezone, self.vessels.stop)
        self.updater = Updater(database, self.vessels, self.journal, self.writer)

    async def change_plant(self, plant: Plant, changed: Collection[str]) -> None:
        """Go on with another plant. The `changed` vessels are paused, and all others keep running."""
        async with self.updater.halted():
            self.vessels.pause(changed, "its settings are being changed")
            self.plant, self.writer.capacity = plant, plant.storage.buffer
            self._change_status(changed)
            self.journal.zone = plant.timezone
            self.vessels.change_plant(plant, changed)
            for follow in self.on_change:
                follow(plant)

    def _change_status(self, changed: Collection[str]) -> None:
        """Add and remove vessels and sources. A changed vessel's last frame may have other tags, so it is dropped."""
        status = self.status
        for name in status.vessels.keys() & changed:
            status.vessels[name].frames, status.vessels[name].latest = None, ()
        status.vessels = {name: status.vessels.get(name) or VesselStatus() for name in self.plant.vessels}
        status.sources = {name: status.sources.get(name) or SourceStatus() for name in self.plant.sources}

    async def pause(self, vessels: Collection[str]) -> None:
        """Stop these vessels, and store all frames. Any other paused vessel is taken up again from the store."""
        async with self.updater.halted():
            self.vessels.resume()
            self.vessels.pause(vessels, "its stored data is being renamed")
        await self.writer.flush()

    async def run_for_each_plant(self, job: Callable[[Plant], Coroutine[Any, Any, None]]) -> None:
        """Run `job` until cancelled, and start it again whenever the plant is replaced."""

        def restart(_: Plant) -> None:
            task.cancel()

        self.on_change.append(restart)
        try:
            while True:
                task = asyncio.create_task(job(self.plant))
                try:
                    return await task
                except asyncio.CancelledError:
                    raise_if_cancelled()
        finally:
            self.on_change.remove(restart)
