"""Storing what the engine did, off the event loop and through a database outage."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from softassay.common import metrics
from softassay.common.cancellation import time_limit
from softassay.common.supervision import FaultLog
from softassay.live.faults import is_outage
from softassay.live.queries import saving
from softassay.live.state import Advance, VesselState
from softassay.store import duties
from softassay.store.database import BUSY_TIMEOUT_S, LAB, ROUTINE_IDLE_S, Database
from softassay.store.vessels import list_vessels

log = logging.getLogger(__name__)
FRAMES_PER_TRANSACTION, FRAME_BYTES = 5000, 3000
RETRY_S, PROBE_INTERVAL_S, MAX_GIVE_WAY_S = 1.0, 3.0, 0.3
# A frozen database server gives no error however long one waits, so this much silence counts as a fault.
MAX_SILENCE_S = BUSY_TIMEOUT_S + 1


def _frame_count(advances: Sequence[Advance]) -> int:
    return sum(len(step.frames) for step in advances)


def _size(step: Advance) -> int:
    """Return the room that an advance takes, in frames. Its spectra count as the frames that would fill their bytes."""
    return len(step.frames) + sum(each.intensities.nbytes for each in step.spectra.values()) // FRAME_BYTES


def _parts_changed(advances: Sequence[Advance]) -> set[str]:
    """Name the parts of the store that advances change. Every writer may rely on batches, so those are in no part."""
    if any(step.batch_changes or step.conditions for step in advances):
        return set()
    parts = {f"frames of {step.vessel.source}" for step in advances} | {LAB for step in advances if step.held}
    return parts or {"probe"}


class Writer:
    """A buffer of advances, which one thread stores in order. It holds at most `capacity` frames during an outage."""

    def __init__(self, database: Database, capacity: int) -> None:
        self._database, self.capacity = database, capacity
        self.fault = FaultLog(log, "storing frames")
        self.waiting_frames = self.dropped_frames = self.refused_frames = 0
        self.on_failure: Callable[[VesselState, str, Exception], None] = lambda *_: None
        """Is told of a vessel whose own advance cannot be stored, what failed, and the error."""
        self._waiting: list[Advance] = []
        self._waiting_size = 0
        self._last_kept: dict[VesselState, int | None] = {}
        """For each vessel whose frames are being dropped, the last frame that was kept."""
        self._last_commit_unknown = False
        self._lock, self._has_work, self._is_empty = asyncio.Lock(), asyncio.Event(), asyncio.Event()
        self._is_empty.set()
        self._thread = ThreadPoolExecutor(1, "writer")

    def put(self, advances: Sequence[Advance]) -> None:
        """Queue advances. A full buffer drops the newest frames, leaving a gap, but none that changes anything else."""
        for step in advances:
            full = self.fault.problem and self._waiting_size + _size(step) > self.capacity
            if full and not (step.batch_changes or step.conditions or step.events or step.journal or step.held):
                self.dropped_frames += len(step.frames)
                self._last_kept.setdefault(step.vessel, step.previous_frame)
                continue
            if (last_kept := self._last_kept.pop(step.vessel, None)) is not None:
                later_gaps = [gap for gap in step.gaps if gap[0] != step.previous_frame]
                step = replace(step, gaps=[(last_kept, int(step.frames.time[0])), *later_gaps])
                # These frames may hold a spectrum that came with a dropped one.
                step.spectra = step.frames.spectra
            self._waiting.append(step)
            self.waiting_frames += len(step.frames)
            self._waiting_size += _size(step)
            self._has_work.set()
            self._is_empty.clear()

    def losses(self) -> list[str]:
        """Say in words whether frames were dropped."""
        if not self.dropped_frames:
            return []
        return [f"{self.dropped_frames} frames did not fit in the buffer during a database outage, and are lost"]

    async def give_way(self) -> None:
        """Wait briefly until the buffer is empty. Python runs one thread at a time, so other work slows the writer."""
        if not self._is_empty.is_set() and not self.fault.problem:
            async with time_limit(MAX_GIVE_WAY_S):
                await self._is_empty.wait()

    async def flush(self, probe: bool = False) -> None:
        """Return once all that was put before the call is stored. With `probe`, write even if nothing waits."""
        await asyncio.shield(self._flush(probe))

    async def run(self) -> None:
        """Store advances as they come. When idle, probe the database, so that readiness tells the truth about it."""
        while True:
            async with time_limit(PROBE_INTERVAL_S):
                await self._has_work.wait()
            self._has_work.clear()
            try:
                await self.flush(probe=not self._waiting)
                self.fault.clear()
            except SQLAlchemyError:
                await asyncio.sleep(RETRY_S)
                self._has_work.set()

    async def _flush(self, probe: bool) -> None:
        async with self._lock:
            left = len(self._waiting)
            while left or probe:
                sizes = accumulate(map(_size, self._waiting[:FRAMES_PER_TRANSACTION]))
                taken = self._waiting[: min(left, 1 + sum(size < FRAMES_PER_TRANSACTION for size in sizes))]
                await self._store_in_thread(taken)
                del self._waiting[: len(taken)]
                self.waiting_frames -= _frame_count(taken)
                self._waiting_size -= sum(map(_size, taken))
                left, probe = left - len(taken), False
                now = time.monotonic()
                for step in taken:
                    metrics.STORE_DELAY.observe(now - step.closed_at)
            self._last_commit_unknown = False
            if not self._waiting:
                self._is_empty.set()

    async def _store_in_thread(self, advances: list[Advance]) -> None:
        silence = asyncio.get_running_loop().call_later(MAX_SILENCE_S, self.fault.report, "it does not answer")
        failures: dict[VesselState, Exception] = {}
        try:
            await asyncio.wrap_future(self._thread.submit(self._store_all_that_can_be, advances, failures))
        except SQLAlchemyError as error:
            self._last_commit_unknown = True
            self.fault.report(error)
            raise
        finally:
            silence.cancel()
            for vessel, failure in failures.items():
                self.on_failure(vessel, "its frames cannot be stored", failure)

    def _store_all_that_can_be(self, advances: list[Advance], failures: dict[VesselState, Exception]) -> None:
        """Store the advances together. If their data is at fault, store each half of the vessels by itself."""
        advances = [step for step in advances if not step.vessel.unstorable]
        try:
            self._store(advances)
        except Exception as error:
            vessels = list(dict.fromkeys(step.vessel for step in advances))
            if is_outage(error) or not vessels:
                raise
            if len(vessels) == 1:
                vessels[0].unstorable, failures[vessels[0]] = True, error
                return
            for half in (set(vessels[: len(vessels) // 2]), set(vessels[len(vessels) // 2 :])):
                self._store_all_that_can_be([step for step in advances if step.vessel in half], failures)

    def _store(self, advances: list[Advance]) -> None:
        with self._database.writing(ROUTINE_IDLE_S, only=_parts_changed(advances)) as db:
            if not advances:
                saving.probe(db)
            epochs = duties.epochs(db)
            ours = [step for step in advances if step.vessel.epoch == epochs[step.vessel.source]]
            saving.save_advances(db, _not_yet_stored(db, ours) if self._last_commit_unknown else ours)
        for step in ours:
            step.vessel.has_stored = True
        if refused := _frame_count(advances) - _frame_count(ours):
            self.refused_frames += refused
            log.warning("%d frames were refused, as another instance has taken over their source", refused)


def _not_yet_stored(db: Connection, advances: list[Advance]) -> list[Advance]:
    """Leave out what is stored already, since a commit can succeed though its answer is lost."""
    last_frames = {vessel.id: vessel.last_frame for vessel in list_vessels(db)}
    return [step for step in advances if step.frames.time[-1] > (last_frames[step.vessel.id] or -1)]
