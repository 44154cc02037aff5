"""The deployed sensors and their ledgers, as the engine asks for them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.lab.ledgers import ledger_of
from softassay.live.catalog import runs_formula
from softassay.live.sensor import Sensor
from softassay.preparation.condition_binding import ConditionBinding
from softassay.sensors import queries
from softassay.sensors.conditions import binding_of
from softassay.sensors.formula_sensors.earlier_batches import EarlierBatches
from softassay.sensors.loading import as_sensor, load_sensor
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.queries import RUNNING
from softassay.sensors.rates import with_rates, with_wired_rates
from softassay.store import rates
from softassay.store.frames import Layout
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Ledger
from softassay_models.data.raw_inputs import all_conditions
from softassay_models.formula_sensor.model import EARLIER_BATCHES


class StoredSensors:
    """The engine's SensorCatalog, read from the store."""

    def __init__(self) -> None:
        self.models = ModelCache()
        self._earlier = EarlierBatches(self.models)

    def load_sensors(self, db: Connection, vessel_id: int, layout: Layout) -> list[Sensor]:
        declared = rates.declared(db)
        return [
            with_wired_rates(db, load_sensor(db, self.models, deployed, layout), declared, deployed, layout)
            for deployed in queries.on_vessel(db, vessel_id, RUNNING)
        ]

    def live_sensors(self, db: Connection, vessel_ids: Collection[int]) -> list[tuple[int, Sensor]]:
        live = queries.list_sensors(db, vessel_ids=vessel_ids, modes=["live"])
        declared = rates.declared(db)
        return [(deployed.vessel_id, with_rates(as_sensor(deployed), declared)) for deployed in live]

    def ledger(self, db: Connection, batch_id: str, started_at: int, sensor: Sensor) -> Ledger:
        analytes = [Variable(output.name, output.model_unit) for output in sensor.outputs]
        ledger = ledger_of(db, batch_id, started_at, analytes)
        if runs_formula(sensor):
            recipe = batches.by_id(db, [batch_id])[batch_id].recipe
            return replace(ledger, earlier=self._earlier.before(db, queries.find(db, sensor.id), recipe, started_at))
        return ledger if sensor.correction else Ledger((), ledger.additions)

    def opening_ledgers(self, db: Connection, sensor: Sensor) -> dict[str | None, Ledger]:
        deployed = queries.find(db, sensor.id)
        recipes = {batch.recipe for batch in batches.list_batches(db, deployed.vessel, slice(EARLIER_BATCHES))}
        return {recipe: Ledger(earlier=self._earlier.before(db, deployed, recipe)) for recipe in recipes}

    def condition_bindings(self, db: Connection, sensors: Iterable[Sensor]) -> dict[int, ConditionBinding]:
        with_conditions = (sensor for sensor in sensors if sensor.wired and all_conditions(sensor.wired.model.card))
        return {sensor.id: binding_of(db, queries.find(db, sensor.id)) for sensor in with_conditions}
