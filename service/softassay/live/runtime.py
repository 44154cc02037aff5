"""The engine inside a running service, assembled from its parts."""

from softassay.config.plant import Plant
from softassay.live.catalog import SensorCatalog
from softassay.live.journal_feed import JournalFeed
from softassay.live.owned_vessels import OwnedVessels
from softassay.live.status import PlantStatus
from softassay.live.updater import Updater
from softassay.live.writer import Writer
from softassay.store.database import Database


class Runtime:
    """Connects the parts. The owner runs `writer.run` and `updater.run`, and opens the sources."""

    def __init__(self, plant: Plant, database: Database, catalog: SensorCatalog) -> None:
        self.plant = plant
        self.status = PlantStatus(plant)
        self.writer = Writer(database, plant.storage.buffer)
        self.vessels = OwnedVessels(plant, database, catalog, self.writer, self.status)
        self.writer.on_failure = self.vessels.stop_at_frame
        self.journal = JournalFeed(self.status, self.vessels.stop)
        self.updater = Updater(database, self.vessels, self.journal, self.writer)
