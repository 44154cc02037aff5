"""Making a vessel's engine state from the store: after a restart, and after anything that a person changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from softassay.config.plant import Plant
from softassay.live.calibrating import frames_with_spectra
from softassay.live.catalog import SensorCatalog, runs_formula
from softassay.live.condition_watch import ConditionRows, ConditionWatch
from softassay.live.framing import Framer
from softassay.live.held_values import NEVER
from softassay.live.lifecycle import Lifecycle, LiveBatch
from softassay.live.queries import loading
from softassay.live.queries.loading import SavedVessel
from softassay.live.sensor import Sensor, SensorRun, probe_columns
from softassay.live.starting_runs import start_run
from softassay.live.state import VesselState
from softassay.preparation.condition_binding import ConditionBinding
from softassay.store import conditions, duties, events
from softassay.store.frames import Layout, last_layout
from softassay.store.spectra import newest_spectrum
from softassay_models.data.ledger import Ledger


@dataclass(frozen=True)
class Rebuilt:
    """The part of a vessel's state that follows from its stored batches, conditions, sensors and lab results."""

    batch: LiveBatch | None
    upcoming: list[LiveBatch]
    free_since: int
    discarded: LiveBatch | None
    sensors: list[Sensor]
    ledgers: dict[tuple[str, int], Ledger | Exception]
    opening_ledgers: dict[tuple[str | None, int], Ledger]
    conditions: ConditionRows
    condition_bindings: dict[int, ConditionBinding]
    runs: list[SensorRun]
    events: list[int]

    def install(self, vessel: VesselState) -> None:
        """Replace the vessel's state, and catch up with the frames that closed during the rebuild."""
        lifecycle = vessel.lifecycle
        lifecycle.batch, lifecycle.upcoming, lifecycle.free_since = self.batch, self.upcoming, self.free_since
        lifecycle.discarded = self.discarded
        vessel.sensors, vessel.runs, vessel.events = self.sensors, self.runs, self.events
        vessel.ledgers, vessel.condition_bindings, vessel.held = self.ledgers, self.condition_bindings, None
        vessel.opening_ledgers = self.opening_ledgers
        vessel.conditions.know(self.conditions)
        if self.batch:
            for run in self.runs:
                for frames in vessel.recent:
                    run.catch_up(frames, self.batch)


def stored_framer(plant: Plant, name: str, saved: SavedVessel) -> Framer:
    """Return the vessel's framer as it stood at its last stored frame."""
    tags = plant.vessels[name].tags
    framer = Framer(list(tags.values()), plant.step, saved.last_frame, pushed=plant.source_of(name).is_pushed)
    if saved.memory:
        framer.load_state(list(tags), saved.memory)
    return framer


def resume(db: Connection, plant: Plant, name: str, catalog: SensorCatalog) -> VesselState:
    """Return the vessel as it stood at its last stored frame."""
    config, source, saved = plant.vessels[name], plant.source_of(name), loading.saved_vessel(db, name)
    vessel = VesselState(
        id=saved.id,
        name=name,
        layout=Layout.of(config),
        framer=stored_framer(plant, name, saved),
        lifecycle=Lifecycle(name, config.batch, source.is_pushed, plant.timezone),
        conditions=ConditionWatch.of(plant, name),
        source=config.source,
        epoch=duties.epochs(db)[config.source],
        forgotten=saved.last_frame,
        unbroken_since=loading.unbroken_since(db, saved.id),
    )
    for probe, column in vessel.layout.probes.items():
        vessel.framer.probes[column].newest = newest_spectrum(db, vessel.id, probe)
    if saved.memory and saved.last_frame is not None:
        vessel.lifecycle.released = saved.memory["released"]
        # Pushed readings wait in the journal while we are down, but a subscription's are missed.
        if not source.is_pushed:
            vessel.framer.lose_link(saved.last_frame)
    rebuild(db, vessel, saved.last_frame, catalog, from_checkpoint=True).install(vessel)
    return vessel


def rebuild(
    db: Connection,
    vessel: VesselState,
    until: int | None,
    catalog: SensorCatalog,
    from_checkpoint: bool = False,
    earlier: Sequence[SensorRun] = (),
) -> Rebuilt:
    """Replay the vessel's batch up to the stored frame `until`.

    If only lab results, additions or the choice of sensors have changed, the runs go on from the waypoints of their
    `earlier` runs.
    This may run in a thread beside the engine, since it reads only those parts of `vessel` that never change.
    """
    until = NEVER if until is None else until
    pending = events.pending(db, vessel.id)
    past, upcoming = loading.batches_around(db, vessel.id, until)
    batch = past[0] if past else None
    free_since = (past[1].ended_at if len(past) > 1 else None) or NEVER
    sensors = catalog.load_sensors(db, vessel.id, vessel.layout)
    ledgers = {
        (each.id, sensor.id): ledger_or_error(db, catalog, each.id, each.started_at, sensor)
        for each in (*past[:1], *upcoming)
        for sensor in sensors
        if each.started_at is not None
    }
    opening = {
        (recipe, sensor.id): ledger
        for sensor in sensors
        if runs_formula(sensor)
        for recipe, ledger in catalog.opening_ledgers(db, sensor).items()
    }
    rows = conditions.of_batches(db, [each.id for each in (*past[:1], *upcoming)])
    bindings = catalog.condition_bindings(db, sensors)
    runs = []
    if batch and batch.started_at is not None and batch.running_at(until):
        runs = [
            start_run(each, batch.id, vessel.layout, ledgers[batch.id, each.id], rows[batch.id], bindings.get(each.id))
            for each in sensors
        ]
        if from_checkpoint and not pending:
            for run in runs:
                saved = loading.checkpoint(db, run.sensor.id, batch.id)
                # A checkpoint holds the totalisers' origins in the order and units that the tags had then.
                if saved and last_layout(db, vessel.id, saved.time) == vessel.layout:
                    run.restore(saved.time, saved.state)
        elif earlier and not events.needs_whole_replay(db, vessel.id):
            waypoints = {(run.sensor.id, run.batch_id): run.waypoints for run in earlier}
            for run in runs:
                run.rewind(waypoints.get((run.sensor.id, batch.id), ()), batch.started_at, until)
        replay(db, vessel, runs, batch, until)
    discarded = loading.last_discarded(db, vessel.id, until)
    return Rebuilt(batch, upcoming, free_since, discarded, sensors, ledgers, opening, rows, bindings, runs, pending)


def ledger_or_error(
    db: Connection, catalog: SensorCatalog, batch_id: str, start: int, sensor: Sensor
) -> Ledger | Exception:
    try:
        return catalog.ledger(db, batch_id, start, sensor)
    except SQLAlchemyError:
        raise  # The transaction is lost with it.
    except Exception as error:
        return error


def replay(db: Connection, vessel: VesselState, runs: list[SensorRun], batch: LiveBatch, until: int) -> None:
    """Bring the runs up to the stored frame `until`. If a frame is damaged they stop, but new frames are still made."""
    needed_from = [(batch.started_at or 0) if run.time is None else run.time + 1 for run in runs if run.wired]
    try:
        first = min(needed_from, default=until + 1)
        for frames in frames_with_spectra(db, vessel.id, vessel.layout, first, until, probe_columns(runs)):
            for run in runs:
                run.catch_up(frames, batch)
                run.take_checkpoint()
    except SQLAlchemyError:
        raise
    except Exception as error:
        for run in runs:
            run.stop("the batch's stored frames cannot be read", error)
