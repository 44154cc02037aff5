"""Making a vessel's engine state from the store: after a restart, and after anything that a person changed."""

import json
from dataclasses import dataclass, fields

from sqlalchemy import Connection, or_, select

from softassay.common.errors import UserError
from softassay.config.plant import Plant, PushSource
from softassay.lab.ledgers import ledger_of
from softassay.live.engine import VesselState
from softassay.live.framing import NEVER, Framer
from softassay.live.lifecycle import Lifecycle, LiveBatch
from softassay.live.sensor import Run, Sensor
from softassay.sensors import queries as sensors
from softassay.sensors.models.queries import ModelCache
from softassay.store.frames import Layout, read_frames
from softassay.store.tables import batches, checkpoints, duties, events, vessels
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Ledger
from softassay_models.errors import ModelFileError


@dataclass(frozen=True)
class Rebuilt:
    batch: LiveBatch | None
    upcoming: list[LiveBatch]
    free_since: int
    sensors: list[Sensor]
    ledgers: dict[tuple[str, int], Ledger]
    runs: list[Run]
    events: list[int]

    def install(self, vessel: VesselState) -> None:
        """Take over, having first caught up with the frames that closed meanwhile."""
        lifecycle = vessel.lifecycle
        lifecycle.batch, lifecycle.upcoming, lifecycle.free_since = self.batch, self.upcoming, self.free_since
        vessel.sensors, vessel.runs, vessel.events = self.sensors, self.runs, self.events
        vessel.ledgers, vessel.held = self.ledgers, None
        if self.batch:
            for run in self.runs:
                for frames in vessel.recent:
                    run.catch_up(frames, self.batch)


def resume(db: Connection, plant: Plant, name: str, models: ModelCache) -> VesselState:
    """The vessel as it stood at its last stored frame."""
    config, pushed = plant.vessels[name], isinstance(plant.source_of(name), PushSource)
    row = db.execute(select(vessels).where(vessels.c.name == name)).one()
    framer = Framer(list(config.tags.values()), plant.step, row.last_frame)
    lifecycle = Lifecycle(name, config.batch, pushed, plant.timezone)
    epoch = db.execute(select(duties.c.epoch).where(duties.c.name == config.source)).scalar_one()
    vessel = VesselState(
        row.id, name, Layout.of(config), framer, lifecycle, config.source, epoch, forgotten=row.last_frame
    )
    if row.memory:
        framer.recall(vessel.layout.names, memory := json.loads(row.memory))
        lifecycle.released = memory["released"]
        if not pushed:
            framer.lose_link(row.last_frame)
    rebuild(db, vessel, row.last_frame, models, from_checkpoint=True).install(vessel)
    return vessel


def rebuild(
    db: Connection, vessel: VesselState, until: int | None, models: ModelCache, from_checkpoint: bool = False
) -> Rebuilt:
    """Replay the vessel's batch up to the stored frame `until`. Reads only what never changes in `vessel`."""
    until = NEVER if until is None else until
    waiting = list(
        db.scalars(select(events.c.id).where(events.c.vessel_id == vessel.id, events.c.first_frame.is_(None)))
    )
    query = select(*(batches.c[field.name] for field in fields(LiveBatch))).where(batches.c.vessel_id == vessel.id)
    # A batch that the signals opened before the last frame was stored counts as begun.
    begun = or_(batches.c.opened_at <= until, batches.c.started_at.is_(None))
    past = [LiveBatch(*row) for row in db.execute(query.where(begun).order_by(batches.c.opened_at.desc()).limit(2))]
    upcoming = [LiveBatch(*row) for row in db.execute(query.where(~begun).order_by(batches.c.opened_at))]
    batch = past[0] if past else None
    free_since = (past[1].ended_at if len(past) > 1 else None) or NEVER
    deployed = sensors.active(db, vessel.id)
    loaded = [_load(db, vessel, each, models) for each in deployed]
    ledgers = {
        (each.id, sensor.id): _ledger(db, each.id, each.started_at, sensor)
        for each in (*past[:1], *upcoming)
        for sensor in deployed
        if each.started_at is not None
    }
    runs = []
    if batch and batch.started_at is not None and batch.running_at(until):
        runs = [Run(sensor, batch.id, vessel.layout, ledgers[batch.id, sensor.id]) for sensor in loaded]
        if from_checkpoint and not waiting:
            _restore(db, runs)
        first = min((batch.started_at if run.time is None else run.time + 1 for run in runs), default=until + 1)
        for frames in read_frames(db, vessel.id, vessel.layout, first, until):
            for run in runs:
                run.catch_up(frames, batch)
    return Rebuilt(batch, upcoming, free_since, loaded, ledgers, runs, waiting)


def _ledger(db: Connection, batch_id: str, start: int, sensor: sensors.Deployed) -> Ledger:
    ledger = ledger_of(db, batch_id, start, [Variable(each.name, each.model_unit) for each in sensor.outputs.values()])
    return ledger if sensor.correction else Ledger((), ledger.additions)


def _restore(db: Connection, runs: list[Run]) -> None:
    for run in runs:
        own = (checkpoints.c.sensor_id == run.sensor.id) & (checkpoints.c.batch_id == run.batch_id)
        if saved := db.execute(select(checkpoints.c.time, checkpoints.c.state).where(own)).first():
            run.restore(saved.time, saved.state)


def _load(db: Connection, vessel: VesselState, deployed: sensors.Deployed, models: ModelCache) -> Sensor:
    """A sensor that cannot run, because its model is damaged or plant.toml changed, says so in every estimate."""
    try:
        model = models.get(db, deployed.model_id)
        return Sensor.of(deployed, (model, sensors.Wiring.of(deployed, model.card, vessel.layout)))
    except (UserError, ModelFileError) as error:
        return Sensor.of(deployed, None, f"the sensor cannot run: {error}")
