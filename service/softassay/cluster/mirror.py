"""The board for sources that another instance runs, from what that instance stores and reports."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, func, or_, select
from sqlalchemy.exc import SQLAlchemyError

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.cluster.locks import DATABASE_NOW
from softassay.common import times
from softassay.live.engine import Estimated
from softassay.live.lifecycle import LiveBatch
from softassay.live.runtime import Runtime
from softassay.live.sensor import Sensor
from softassay.live.status import SourceStatus, VesselStatus
from softassay.sensors import queries as sensors
from softassay.store import tables
from softassay.store.frames import Layout, frames_of
from softassay.store.tables import duties, estimates, frames, vessels
from softassay_models.data.estimates import Estimates

ROUND_S = 0.5
REPORT_LIFE_S = 5.0


def report_of(runtime: Runtime, source: str) -> dict[str, Any]:
    own = {name: runtime.board[name] for name in runtime.plant.vessels_of(source)}
    unstored = runtime.writer.trouble.problem and f"the instance that runs source {source} cannot store its frames"
    return {
        "link": asdict(runtime.links[source]),
        "problems": {name: problem for name, posting in own.items() if (problem := posting.link_problem or unstored)},
        "waiting": [name for name, posting in own.items() if posting.sensors and not posting.latest],
    }


class Mirror:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.plant = runtime, runtime.plant
        self._stored: dict[str, VesselStatus] = {}
        self._revision = -1

    async def run(self) -> None:
        while True:
            with suppress(SQLAlchemyError):  # The postings run out by themselves.
                await self.refresh()
            await asyncio.sleep(ROUND_S)

    async def refresh(self) -> None:
        asked_at, runtime = time.monotonic(), self.runtime
        if not (others := self.plant.sources.keys() - runtime.owned):
            return
        for duty in await asyncio.to_thread(self._read, others):
            if duty.name in runtime.owned:
                continue
            report, nobody = duty.report or {}, f"no instance is running source {duty.name}"
            runtime.links[duty.name] = SourceStatus(**report.get("link", {}))
            alive_until = asked_at + REPORT_LIFE_S - (duty.age or 0) / times.SECOND if report else 0
            waiting = set(report.get("waiting", ()))
            for name in self.plant.vessels_of(duty.name):
                posting, stored = runtime.board[name], self._stored[name]
                problem = report["problems"].get(name) if time.monotonic() < alive_until else nobody
                posting.batch, posting.time, posting.frames = stored.batch, stored.time, stored.frames
                posting.sensors, posting.latest = stored.sensors, () if name in waiting else stored.latest
                posting.problem, posting.alive_until = problem or nobody, 0 if problem else alive_until

    def _read(self, sources: set[str]) -> list[Row[Any]]:
        with self.runtime.database.reading() as db:
            names = [name for name, vessel in self.plant.vessels.items() if vessel.source in sources]
            rows = db.execute(
                select(vessels.c.id, vessels.c.name, vessels.c.last_frame).where(vessels.c.name.in_(names))
            )
            known = self._stored if (revision := audit.revision(db)) == self._revision else {}
            if changed := [row for row in rows if row.name not in known or known[row.name].time != row.last_frame]:
                self._stored = known | self._postings(db, changed)
            self._revision, age = revision, (DATABASE_NOW - duties.c.reported_at).label("age")
            return list(db.execute(select(duties.c.name, duties.c.report, age).where(duties.c.name.in_(sources))))

    def _postings(self, db: Connection, changed: list[Any]) -> dict[str, VesselStatus]:
        postings = {row.id: VesselStatus(time=row.last_frame) for row in changed}
        wanted, last, batch = vessels.c.id.in_(postings), func.coalesce(vessels.c.last_frame, 0), tables.batches.c
        current = (
            or_(batch.opened_at <= last, batch.started_at.is_(None)),
            func.coalesce(batch.ended_at, batches.FOREVER) > last,
        )
        for stored in reversed(batches.listed(db, wanted, *current)):
            postings[stored.vessel_id].batch = LiveBatch(*(getattr(stored, each.name) for each in fields(LiveBatch)))
        newest = (vessels.c.id == frames.c.vessel_id) & (vessels.c.last_frame == frames.c.time)
        for row in db.execute(select(vessels.c.name, frames).join_from(frames, vessels, newest).where(wanted)):
            if row.layout_id == Layout.of(self.plant.vessels[row.name]).id:
                postings[row.vessel_id].frames = frames_of([row])
        query = (
            select(estimates)
            .select_from(estimates.join(tables.sensors).join(vessels))
            .where(wanted, estimates.c.time == vessels.c.last_frame)
        )
        made = {(row.sensor_id, row.analyte): row for row in db.execute(query)}
        for deployed in sensors.listed(db, wanted, tables.sensors.c.mode == "live"):
            posting, sensor = postings[deployed.vessel_id], Sensor.of(deployed, None)
            posting.sensors += (sensor,)
            if own := [made[key] for name in sensor.analytes if (key := (sensor.id, name)) in made]:
                posting.latest += (_estimated(sensor, own),)
        return {row.name: postings[row.id] for row in changed}


def _estimated(sensor: Sensor, rows: list[Row[Any]]) -> Estimated:
    kinds = {"quality": int, "reason": object}
    columns: Iterator[Any] = (
        np.array([[getattr(row, each.name) for row in rows]], kinds.get(each.name, float)) for each in fields(Estimates)
    )
    return Estimated(sensor, np.array([rows[0].time]), np.array([rows[0].age_h]), Estimates(*columns))
