"""Runs the engine inside the service: feeds it readings and stored events, and hands its work to the writer."""

import asyncio
import logging
import time
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from softassay.common.cancellation import time_limit
from softassay.common.supervision import FaultLog
from softassay.config.plant import Plant
from softassay.live import engine
from softassay.live.engine import VesselState
from softassay.live.framing import Reading
from softassay.live.rebuild import Rebuilt, rebuild, resume
from softassay.live.status import PlantStatus, SourceStatus, VesselStatus
from softassay.live.writer import Writer
from softassay.sensors.models.queries import ModelCache
from softassay.sources import push
from softassay.store.database import Database
from softassay.store.tables import events

log = logging.getLogger(__name__)

POLL_S = 0.5
SETTLE_S = 10.0


class Runtime:
    def __init__(self, plant: Plant, database: Database) -> None:
        self.plant, self.database = plant, database
        self.models = ModelCache()
        self.writer = Writer(database, plant.storage.buffer)
        self.trouble = FaultLog(log, "reading events")
        self.board: PlantStatus = {name: VesselStatus() for name in plant.vessels}
        self.links = {name: SourceStatus() for name in plant.sources}
        self.owned: set[str] = set()
        """The sources that this process runs."""
        self._vessels: dict[str, VesselState] = {}
        self._pushes = push.PushFeed(plant)
        self._behind: set[str] = set()
        self._turn = asyncio.Lock()

    # Which sources are ours.

    async def adopt(self, source: str) -> None:
        """Take up the source's vessels where the store has them."""

        def load() -> dict[str, VesselState]:
            with self.database.reading() as db:
                found = {name: resume(db, self.plant, name, self.models) for name in self.plant.vessels_of(source)}
            with self.database.writing() as db:
                for layout in {vessel.layout for vessel in found.values()}:
                    layout.store(db)
            return found

        await self.writer.flush()
        adopted = await asyncio.to_thread(load)
        self.owned.add(source)
        self._vessels |= adopted
        self._pushes.follow(self._vessels)
        self.links[source] = SourceStatus()
        for name, vessel in adopted.items():
            self.board[name] = VesselStatus(vessel.lifecycle.batch, vessel.framer.last_frame, tuple(vessel.sensors))

    def abandon(self, source: str) -> None:
        self.owned.discard(source)
        self._vessels = {name: vessel for name, vessel in self._vessels.items() if vessel.source != source}
        self._pushes.follow(self._vessels)
        self.link_alive(self.plant.vessels_of(source), 0, f"source {source} is passing to another instance")

    # What a source calls.

    def receive(self, vessel: str, readings: Iterable[Reading]) -> None:
        self._vessels[vessel].framer.receive(readings)

    def known_until(self, vessel: str) -> int | None:
        """The time up to which the vessel's readings are settled."""
        return self._vessels[vessel].framer.known_until

    def fill(self, vessel: str, readings: list[Reading], until: int) -> None:
        """Readings from the source's history, in order, for the time between `known_until` and `until`."""
        self._vessels[vessel].fills.append((readings[0][0], until))
        self._vessels[vessel].framer.fill(readings)

    def close_frames(self, vessels: Sequence[str], until: int) -> bool:
        """All readings before `until` have been received. Returns whether more frames are left to close."""
        return bool(self._advance([(self._vessels[name], until) for name in vessels]))

    def link_alive(self, vessels: Sequence[str], for_s: float, problem: str) -> None:
        """The link counts as alive for `for_s` more seconds; after that, `problem` says what is wrong."""
        until = time.monotonic() + for_s
        for name in vessels:
            posting = self.board[name]
            posting.alive_until, posting.problem = until, problem

    def link_lost(self, vessels: Sequence[str], at: int | None, problem: str) -> None:
        self.link_alive(vessels, 0, problem)
        for name in vessels:
            self.board[name].latest = ()
            if at is not None:
                self._vessels[name].framer.lose_link(at)

    # What the service calls.

    async def run(self) -> None:
        while True:
            await self._try_catch_up()
            await asyncio.sleep(POLL_S)

    def problems(self) -> list[str]:
        """Why the service is not ready."""
        trouble = self.writer.trouble if self.writer.trouble.problem else self.trouble
        if not trouble.problem:
            return []
        found = [f"{trouble.what}: {trouble.problem}"]
        if self.writer.waiting_frames:
            found.append(f"{self.writer.waiting_frames} frames wait in memory")
        return found + self.losses()

    def losses(self) -> list[str]:
        dropped = self.writer.dropped_frames
        return [f"{dropped} frames did not fit in the buffer while the database was away, and are lost"] * bool(dropped)

    async def settle(self, pushed_to: Collection[str]) -> None:
        """Give the engine time to act on what was just stored, so that the caller's next request sees the effect."""
        async with time_limit(SETTLE_S):
            await asyncio.shield(self._try_catch_up(pushed_to))

    async def _try_catch_up(self, vessels: Collection[str] | None = None) -> None:
        try:
            await self.catch_up(vessels)
            self.trouble.clear()
        except SQLAlchemyError as error:
            if not self.writer.trouble.problem:
                self.trouble.report(error)

    async def catch_up(self, vessels: Collection[str] | None = None) -> None:
        """Act on the stored events, and on the readings pushed to these vessels or to any."""
        while (await self._round()).intersection(self.plant.vessels if vessels is None else vessels):
            pass

    async def _round(self) -> set[str]:
        """Returns the vessels that have more to do. Rounds are short, so that a backlog holds up no other vessel."""
        async with self._turn:
            await self.writer.flush()
            waiting, pushes = await asyncio.to_thread(self._read_news, self._pushes.wanted(self._behind))
            for vessel in list(self._vessels.values()):
                if vessel.needs_rebuild or not waiting.get(vessel.id, set()).issubset(vessel.events):
                    await self._rebuild(vessel)
            for name, timeout_s in self._pushes.deliver(pushes.entries):
                self.link_alive([name], timeout_s, f"no reading has been pushed for {timeout_s:g} s")
            self._behind = self._advance(self._pushes.watermarks())
            await self.writer.flush()
            return {
                name
                for name, vessel in self._vessels.items()
                if name in self._behind or vessel.id in pushes.left or vessel.needs_rebuild
            }

    def _read_news(self, wanted: push.Wanted) -> tuple[dict[int, set[int]], push.Share]:
        waiting: dict[int, set[int]] = {}
        with self.database.reading() as db:
            for row in db.execute(select(events.c.vessel_id, events.c.id).where(events.c.first_frame.is_(None))):
                waiting.setdefault(row.vessel_id, set()).add(row.id)
            return waiting, wanted.read(db)

    def _advance(self, watermarks: Iterable[tuple[VesselState, int]]) -> set[str]:
        """Returns the vessels that may have more frames to close."""
        advances = engine.advance(watermarks, time.monotonic())
        self.writer.put(advances)
        for step in advances:
            self.board[step.vessel.name].show(step)
        return {step.vessel.name for step in advances if len(step.frames) == engine.MAX_FRAMES_A_CALL}

    async def _rebuild(self, vessel: VesselState) -> None:
        """In the background: the vessel goes on with its old state until the new one is ready."""

        def replay(until: int | None) -> Rebuilt:
            with self.database.reading() as db:
                return rebuild(db, vessel, until, self.models)

        vessel.rebuilding = vessel.needs_rebuild = True
        try:
            while vessel.needs_rebuild:
                until, batch = vessel.framer.last_frame, vessel.lifecycle.batch
                await self.writer.flush()
                rebuilt = await asyncio.to_thread(replay, until)
                # If the signals moved the batch on meanwhile, what was read is out of date.
                vessel.needs_rebuild = vessel.lifecycle.batch is not batch
            rebuilt.install(vessel)
        finally:
            vessel.rebuilding = False
        posting = self.board[vessel.name]
        posting.batch, posting.sensors = vessel.lifecycle.batch, tuple(vessel.sensors)
