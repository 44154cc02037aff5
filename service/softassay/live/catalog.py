"""What the engine needs from the features above it."""

from collections.abc import Collection, Iterable
from typing import Protocol

from sqlalchemy import Connection

from softassay.live.sensor import Sensor
from softassay.preparation.condition_binding import ConditionBinding
from softassay.store.frames import Layout
from softassay_models.data.ledger import Ledger


def runs_formula(sensor: Sensor) -> bool:
    """Say whether a sensor runs a formula, which learns from its vessel's earlier batches too."""
    return bool(sensor.wired and sensor.wired.model.card.formula)


class SensorCatalog(Protocol):
    """The deployed sensors, and the assays and additions that each should know about."""

    def load_sensors(self, db: Connection, vessel_id: int, layout: Layout) -> list[Sensor]:
        """Return the vessel's live and shadow sensors, ready to run on frames of this layout."""

    def live_sensors(self, db: Connection, vessel_ids: Collection[int]) -> list[tuple[int, Sensor]]:
        """Return the live sensors of these vessels, each after its vessel's id, without loading their models."""

    def ledger(self, db: Connection, batch_id: str, started_at: int, sensor: Sensor) -> Ledger:
        """Return a batch's assays and additions as the sensor's model takes them."""

    def opening_ledgers(self, db: Connection, sensor: Sensor) -> dict[str | None, Ledger]:
        """Return, for each recipe that its vessel ran of late, the ledger with which a formula opens the next batch."""

    def condition_bindings(self, db: Connection, sensors: Iterable[Sensor]) -> dict[int, ConditionBinding]:
        """Return, by sensor id, how the plant's conditions reach each model that runs and takes some."""
