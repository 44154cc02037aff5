"""Taking vessels up from the store, each by itself, so that one that is damaged keeps no other from starting."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from softassay.common.times import FOREVER
from softassay.config.plant import Plant
from softassay.live.catalog import SensorCatalog
from softassay.live.clock_watch import ClockWatch
from softassay.live.faults import is_outage
from softassay.live.queries import loading
from softassay.live.rebuild import resume
from softassay.live.state import VesselState
from softassay.live.status import VesselStatus
from softassay.store.database import Database
from softassay.store.vessels import find_vessel


class Loaded(NamedTuple):
    state: VesselState | Exception
    """The vessel's state, or why it cannot be made."""
    status: VesselStatus
    """Its batch, last frame and sensors."""


def load_vessels(
    database: Database, plant: Plant, catalog: SensorCatalog, clock: ClockWatch, names: Iterable[str]
) -> dict[str, Loaded]:
    """Load the vessels as they stood at their last stored frames. Only an outage of the database is raised."""
    loaded = {}
    for name in names:
        try:
            with database.reading() as db:
                if in_the_future := clock.error(name, loading.newest_time(db, name), clock.horizon()):
                    raise in_the_future
                vessel = resume(db, plant, name, catalog)
        except Exception as error:
            if is_outage(error):
                raise
            loaded[name] = Loaded(error, _stored_status(database, catalog, name))
        else:
            status = VesselStatus(vessel.lifecycle.newest, vessel.framer.last_frame, tuple(vessel.sensors))
            loaded[name] = Loaded(vessel, status)
    if layouts := {state.layout for state, _ in loaded.values() if isinstance(state, VesselState)}:
        with database.writing() as db:
            for layout in layouts:
                layout.store(db)
    return loaded


def _stored_status(database: Database, catalog: SensorCatalog, name: str) -> VesselStatus:
    """Read as much as can be read of a vessel that cannot run, so that its batch and sensors are shown as bad."""
    status = VesselStatus()
    with suppress(Exception), database.reading() as db:
        stored = find_vessel(db, name)
        status.time = stored.last_frame
        past, _ = loading.batches_around(db, stored.id, FOREVER)
        status.batch = past[0] if past else None
        status.sensors = tuple(sensor for _, sensor in catalog.live_sensors(db, [stored.id]))
    return status
