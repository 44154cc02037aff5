"""Storing what the engine did, off the event loop and through a database outage."""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate

from sqlalchemy import Connection, select, update
from sqlalchemy.exc import SQLAlchemyError

from softassay.common import metrics, times
from softassay.common.cancellation import time_limit
from softassay.common.supervision import FaultLog
from softassay.live.engine import Advance, VesselState
from softassay.live.queries import store
from softassay.store.database import BUSY_TIMEOUT_S, Database
from softassay.store.tables import HOUSEKEEPING, duties, vessels

log = logging.getLogger(__name__)

FRAMES_A_TRANSACTION = 5000
RETRY_S, PROBE_S, GIVE_WAY_S = 1.0, 3.0, 0.3
IDLE_S, SILENCE_S = 5, BUSY_TIMEOUT_S + 1


class Writer:
    def __init__(self, database: Database, most_frames: int) -> None:
        self.database, self.most_frames = database, most_frames
        self.trouble = FaultLog(log, "storing frames")
        self.waiting_frames = self.dropped_frames = self.refused_frames = 0
        self._waiting: list[Advance] = []
        self._lost_after: dict[VesselState, int | None] = {}
        """For each vessel whose frames are being dropped, the last one that was kept."""
        self._in_doubt = False
        self._turn, self._work = asyncio.Lock(), asyncio.Event()
        self._clear = asyncio.Event()
        self._clear.set()
        self._thread = ThreadPoolExecutor(1, "writer")

    def put(self, advances: Sequence[Advance]) -> None:
        """A full buffer drops the newest frames, leaving a gap, but never one that starts or ends a batch."""
        for step in advances:
            full = self.trouble.problem and self.waiting_frames + len(step.frames) > self.most_frames
            if full and not (step.batch_changes or step.events or step.journal or step.held):
                self.dropped_frames += len(step.frames)
                self._lost_after.setdefault(step.vessel, step.before)
                continue
            if (after := self._lost_after.pop(step.vessel, None)) is not None:
                later = [gap for gap in step.gaps if gap[0] != step.before]
                step = replace(step, gaps=[(after, int(step.frames.time[0])), *later])
            self._waiting.append(step)
            self.waiting_frames += len(step.frames)
            self._work.set()
            self._clear.clear()

    async def give_way(self) -> None:
        """Let frames go first. Python runs one thread at a time, so other work would hold them up at every row."""
        if not self._clear.is_set() and not self.trouble.problem:
            async with time_limit(GIVE_WAY_S):
                await self._clear.wait()

    async def flush(self, probe: bool = False) -> None:
        """Return once all that was put before the call is stored. With `probe`, write even if nothing waits."""
        await asyncio.shield(self._flush(probe))

    async def _flush(self, probe: bool) -> None:
        async with self._turn:
            left = len(self._waiting)
            while left or probe:
                sizes = accumulate(len(step.frames) for step in self._waiting[:FRAMES_A_TRANSACTION])
                taken = self._waiting[: min(left, 1 + sum(size < FRAMES_A_TRANSACTION for size in sizes))]
                # A frozen server gives no error, however long one waits.
                silence = asyncio.get_running_loop().call_later(SILENCE_S, self.trouble.report, "it does not answer")
                try:
                    await asyncio.wrap_future(self._thread.submit(self._store, taken))
                except SQLAlchemyError as error:
                    self._in_doubt = True
                    self.trouble.report(error)
                    raise
                finally:
                    silence.cancel()
                del self._waiting[: len(taken)]
                self.waiting_frames -= sum(len(step.frames) for step in taken)
                left, probe = left - len(taken), False
                now = time.monotonic()
                for step in taken:
                    metrics.STORE_DELAY.observe(now - step.closed_at)
            self._in_doubt = False
            if not self._waiting:
                self._clear.set()

    async def run(self) -> None:
        """It also writes when idle, so that readiness tells the truth about a database that nothing else uses."""
        while True:
            async with time_limit(PROBE_S):
                await self._work.wait()
            self._work.clear()
            try:
                await self.flush(probe=not self._waiting)
                self.trouble.clear()
            except SQLAlchemyError:
                await asyncio.sleep(RETRY_S)
                self._work.set()

    def _store(self, advances: list[Advance]) -> None:
        with self.database.writing(IDLE_S) as db:
            if not advances:
                db.execute(update(duties).where(duties.c.name == HOUSEKEEPING).values(probed_at=times.now()))
            epochs = {row.name: row.epoch for row in db.execute(select(duties.c.name, duties.c.epoch))}
            ours = [step for step in advances if step.vessel.epoch == epochs[step.vessel.source]]
            store(db, self._unstored(db, ours) if self._in_doubt else ours)
        if refused := sum(len(step.frames) for step in advances) - sum(len(step.frames) for step in ours):
            self.refused_frames += refused
            log.warning("%d frames were refused, as another instance has taken over their source", refused)

    def _unstored(self, db: Connection, advances: list[Advance]) -> list[Advance]:
        """A commit can succeed though its answer is lost."""
        last = {row.id: row.last_frame for row in db.execute(select(vessels.c.id, vessels.c.last_frame))}
        return [step for step in advances if step.frames.time[-1] > (last[step.vessel.id] or -1)]
