"""What a formula carries from a vessel's stored batches into a later one.

It is derived from the stored frames and assays, and so follows every correction.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.exclusions.entry import reasons_by_batch
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import UserError
from softassay.lab.ledgers import ledger_of
from softassay.live.lifecycle import LiveBatch
from softassay.live.starting_runs import start_run
from softassay.sensors.conditions import binding_of
from softassay.sensors.loading import load_sensor
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.queries import DeployedSensor
from softassay.store import conditions
from softassay.store.frames import count_frames, last_layout, read_frames
from softassay_models.data.card import Variable
from softassay_models.data.ledger import EarlierBatch, Ledger
from softassay_models.formula_sensor.model import EARLIER_BATCHES
from softassay_models.formula_sensor.state import GAP_H, FormulaState

# Batches of the same recipe are looked for among this many of a vessel's latest.
SEARCHED_BATCHES = 50
REMEMBERED_REPLAYS = 4096


class EarlierBatches:
    """Replays earlier batches through formulas. It remembers each replay for as long as its data stays the same."""

    def __init__(self, models: ModelCache) -> None:
        self._models = models
        self._replays: Callable[[Hashable], list[EarlierBatch]] = lru_cache(REMEMBERED_REPLAYS)(lambda _: [])
        """A list for each replay that has been asked for, which holds its result once that is known."""

    def before(
        self, db: Connection, sensor: DeployedSensor, recipe: str | None, time: int = times.FOREVER
    ) -> list[EarlierBatch]:
        """Return the latest batches of a recipe that began on the sensor's vessel before `time`, oldest first."""
        return list(islice(self._newest_first(db, sensor, recipe, time), EARLIER_BATCHES))[::-1]

    def _newest_first(
        self, db: Connection, sensor: DeployedSensor, recipe: str | None, time: int
    ) -> Iterator[EarlierBatch]:
        excluded = reasons_by_batch(db)
        analytes = [Variable(output.name, output.model_unit) for output in sensor.outputs.values()]
        for batch in batches.list_batches(db, sensor.vessel, slice(SEARCHED_BATCHES)):
            if batch.started_at is None or batch.started_at >= time or batch.recipe != recipe:
                continue
            if batch.id in excluded or not batch.start_known:
                continue
            try:
                ledger = ledger_of(db, batch.id, batch.started_at, analytes)
            except UserError:
                continue  # A fault in one batch's assays must not stop the sensor in later batches.
            if ledger.assays and (replayed := self._replay(db, sensor, batch, ledger)):
                yield replace(replayed, ledger=ledger)

    def _replay(
        self, db: Connection, sensor: DeployedSensor, batch: StoredBatch, ledger: Ledger
    ) -> EarlierBatch | None:
        """Find the formula's parts at the batch's sampling times. Returns None if it cannot run on that batch."""
        start = batch.started_at or 0
        last = min(batch.last, start + round((float(ledger.sampled_h[-1]) + GAP_H) * times.HOUR))
        layout, rows = last_layout(db, batch.vessel_id, last), conditions.of_batch(db, batch.id)
        frames = start, last, count_frames(db, batch.vessel_id, start - 1, last), layout
        known = self._replays((sensor.id, batch.id, frames, tuple(rows), ledger.sampled_h.tobytes()))
        if not known:
            run = start_run(
                load_sensor(db, self._models, sensor, layout), batch.id, layout, ledger, rows, binding_of(db, sensor)
            )
            as_live = LiveBatch(batch.id, batch.name, batch.label, batch.recipe, batch.opened_at, start)
            for page in read_frames(db, batch.vessel_id, layout, start, last):
                run.catch_up(page, as_live)
            if not isinstance(run.state, FormulaState):
                return None
            known.append(run.state.as_earlier())
        return known[0]
