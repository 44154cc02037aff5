"""Runs the engine inside the service: feeds it readings and stored events, and hands its work to the writer."""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from softassay.health import Trouble
from softassay.live import engine
from softassay.live.board import Board, Link, Posting
from softassay.live.engine import VesselState
from softassay.live.framing import Reading
from softassay.live.rebuild import Rebuilt, rebuild, resume
from softassay.live.writer import Writer
from softassay.models import ModelCache
from softassay.plant import Plant
from softassay.sources.push import PushFeed
from softassay.store.database import Database
from softassay.store.tables import events

log = logging.getLogger(__name__)

POLL_S = 0.5
SETTLE_S = 10.0


class Runtime:
    def __init__(self, plant: Plant, database: Database) -> None:
        """Blocks while it rebuilds every vessel."""
        self.plant, self.database = plant, database
        self.models = ModelCache()
        self.writer = Writer(database)
        self.trouble = Trouble(log, "reading events")
        with database.reading() as db:
            self._vessels = {name: resume(db, plant, name, self.models) for name in plant.vessels}
        with database.writing() as db:
            for vessel in self._vessels.values():
                vessel.layout.store(db)
        self.board: Board = {
            name: Posting(vessel.lifecycle.batch, vessel.framer.last_frame, tuple(vessel.sensors))
            for name, vessel in self._vessels.items()
        }
        self.links = {name: Link() for name in plant.sources}
        self.owned = set(plant.sources)
        """The sources that this process runs."""
        self._pushes = PushFeed(plant, self._vessels)
        self._turn = asyncio.Lock()

    # What a source calls.

    def receive(self, vessel: str, readings: Iterable[Reading]) -> None:
        self._vessels[vessel].framer.receive(readings)

    def close_frames(self, vessels: Sequence[str], until: int) -> bool:
        """All readings before `until` have been received. Returns whether any frame closed."""
        return self._advance([(self._vessels[name], until) for name in vessels])

    def link_alive(self, vessels: Sequence[str], for_s: float, problem: str) -> None:
        """The link counts as alive for `for_s` more seconds; after that, `problem` says what is wrong."""
        until = time.monotonic() + for_s
        for name in vessels:
            self.board[name].alive_until, self.board[name].problem = until, problem

    def link_lost(self, vessels: Sequence[str], at: int | None, problem: str) -> None:
        self.link_alive(vessels, 0, problem)
        for name in vessels:
            self.board[name].latest = ()
            if at is not None:
                self._vessels[name].framer.lose_link(at)

    # What the service calls.

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.writer.run())
            while True:
                await self._try_catch_up()
                await asyncio.sleep(POLL_S)

    def problems(self) -> list[str]:
        """Why the service is not ready."""
        found = [f"{each.what}: {each.problem}" for each in (self.writer.trouble, self.trouble) if each.problem]
        if found and self.writer.dropped_frames:
            found.append(f"{self.writer.dropped_frames} frames did not fit in the buffer and are lost")
        return found

    async def settle(self) -> None:
        """Give the engine time to act on what was just stored, so that the caller's next request sees the effect."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self._try_catch_up()), SETTLE_S)

    async def _try_catch_up(self) -> None:
        try:
            await self.catch_up()
            self.trouble.clear()
        except SQLAlchemyError as error:
            self.trouble.report(error)

    async def catch_up(self) -> None:
        """Act on the stored events, then on the pushed readings."""
        async with self._turn:
            more = True
            while more:
                await self.writer.flush()
                waiting, pushes = await asyncio.to_thread(self._read_news, self._pushes.taken())
                for vessel in self._vessels.values():
                    if vessel.needs_rebuild or not waiting.get(vessel.id, set()).issubset(vessel.events):
                        await self._rebuild(vessel)
                for name, timeout_s in self._pushes.deliver(pushes):
                    self.link_alive([name], timeout_s, f"no reading has been pushed for {timeout_s:g} s")
                more = self._advance(self._pushes.watermarks()) or bool(pushes)

    def _read_news(self, taken: list[int]) -> tuple[dict[int, set[int]], list[PushFeed.Entry]]:
        waiting: dict[int, set[int]] = {}
        with self.database.reading() as db:
            for row in db.execute(select(events.c.vessel_id, events.c.id).where(events.c.first_frame.is_(None))):
                waiting.setdefault(row.vessel_id, set()).add(row.id)
            return waiting, self._pushes.read(db, taken)

    def _advance(self, watermarks: Iterable[tuple[VesselState, int]]) -> bool:
        advances = engine.advance(watermarks)
        self.writer.put(advances)
        for step in advances:
            self.board[step.vessel.name].show(step)
        return bool(advances)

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
