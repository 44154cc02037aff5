"""Showing the status of sources that another instance runs, from what that instance stores and reports."""

import asyncio
import time
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from softassay.cluster.queries.stored_status import Published, published_reports, vessel_statuses
from softassay.config.plant import Plant
from softassay.live.catalog import SensorCatalog
from softassay.live.status import PlantStatus, SourceStatus, VesselStatus
from softassay.store import events
from softassay.store.database import Database
from softassay.store.vessels import list_vessels

INTERVAL_S = 0.5
# A source whose last report is older than this counts as run by nobody.
REPORT_LIFETIME_S = 5.0


class Mirror:
    """Keeps `status` up to date for the sources that this instance does not own."""

    def __init__(self, plant: Plant, database: Database, catalog: SensorCatalog, status: PlantStatus) -> None:
        self._plant, self._database, self._catalog, self._status = plant, database, catalog, status
        self._stored: dict[str, VesselStatus] = {}
        self._revision = -1

    async def run(self) -> None:
        while True:
            with suppress(SQLAlchemyError):  # Without a refresh, the links time out by themselves.
                await self.refresh()
            await asyncio.sleep(INTERVAL_S)

    async def refresh(self) -> None:
        asked_at = time.monotonic()
        if others := self._plant.sources.keys() - self._status.owned:
            for published in await asyncio.to_thread(self._read, others):
                if published.source not in self._status.owned:
                    self._show(published, alive_until=asked_at + REPORT_LIFETIME_S - published.age_s)

    def _show(self, published: Published, alive_until: float) -> None:
        report, unowned = published.report, f"no instance is running source {published.source}"
        self._status.sources[published.source] = report.source if report else SourceStatus()
        awaiting_frame = set(report.awaiting_frame if report else ())
        for name in self._plant.vessels_of(published.source):
            status, stored = self._status.vessels[name], self._stored[name]
            problem = report.link_problems.get(name) if report and time.monotonic() < alive_until else unowned
            status.batch, status.time, status.frames = stored.batch, stored.time, stored.frames
            status.sensors, status.latest = stored.sensors, () if name in awaiting_frame else stored.latest
            status.problem, status.alive_until = problem or unowned, 0 if problem else alive_until

    def _read(self, sources: set[str]) -> list[Published]:
        """Read the reports, and those vessels again that have a new frame or that a person may have changed."""
        with self._database.reading() as db:
            vessels = list_vessels(db, [name for name, each in self._plant.vessels.items() if each.source in sources])
            revision = events.revision(db)
            known = self._stored if revision == self._revision else {}
            if changed := [v for v in vessels if v.name not in known or known[v.name].time != v.last_frame]:
                self._stored = known | vessel_statuses(db, self._plant, self._catalog, changed)
            self._revision = revision
            return published_reports(db, sources)
