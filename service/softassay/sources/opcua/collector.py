"""One OPC UA source under our own supervisor: connect, subscribe, watch, and start again after any failure."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from pathlib import Path

from softassay.common import times
from softassay.common.cancellation import stop_if_asked
from softassay.common.supervision import FaultLog
from softassay.config.plant import OpcUaSource
from softassay.live.framing import Reading
from softassay.live.runtime import Runtime
from softassay.sources.opcua import security
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.gap_filling import fill_gaps
from softassay.sources.opcua.items import items_of
from softassay.sources.opcua.session import Session, connect
from softassay.sources.opcua.subscription import Subscription
from softassay.sources.opcua.writeback import WriteBack

log = logging.getLogger(__name__)

WATCH_S = 0.25
BACKOFF_S = (0.25, 2.0)
RETRY_ITEMS_S = 10.0


class Collector:
    def __init__(
        self, name: str, source: OpcUaSource, runtime: Runtime, pki: Path, may_write: Callable[[], bool]
    ) -> None:
        """The runtime has adopted the source."""
        self.name, self.source, self.runtime, self.pki, self.may_write = name, source, runtime, pki, may_write
        self.vessels, self.link = runtime.plant.vessels_of(name), runtime.links[name]
        self.items = items_of(runtime.plant, name)
        self.clock = ServerClock(source.trust_clock)
        self.trouble = FaultLog(log, f"source {name}")
        self._subscription: Subscription | None = None
        self._framing = False
        self._complete_until: int | None = None
        """All readings before it have come, and its frames are yet to be closed."""

    async def run(self) -> None:
        failures = 0
        while self.vessels:
            wait_s = 0.0
            try:
                async with connect(self.name, self.source, self.pki) as session:
                    await self._collect(session)
            except Exception as error:
                failures = 1 if self.trouble.problem is None else min(failures + 1, 10)
                wait_s = security.WAIT_S.get(security.code_of(error), 0)
                self._lose(error)
            stop_if_asked()
            await asyncio.sleep(wait_s + min(BACKOFF_S[0] * 2**failures, BACKOFF_S[1]) * random.uniform(0.5, 1))

    def _lose(self, error: Exception) -> None:
        self.trouble.report(security.explain(error, self.source, self.pki))
        # Values were good up to the last tick that came, and no later.
        at = self.clock.now if self._stop_receiving() else None
        self.runtime.link_lost(self.vessels, at, f"source {self.name}: {self.trouble.problem}")

    def _stop_receiving(self) -> bool:
        subscription, self._subscription, self._framing = self._subscription, None, False
        self._complete_until = None
        if subscription:
            subscription.closed = True
        return subscription is not None

    async def _collect(self, session: Session) -> None:
        plant, source = self.runtime.plant, self.source
        for topic in session.notices.keys() - self.link.notices.keys():
            log.warning("source %s: %s", self.name, session.notices[topic])
        self.link.notices = session.notices
        writes = WriteBack(session, plant, self.name, self.runtime.board, self._note, self.may_write)
        writing = asyncio.create_task(writes.run())
        try:
            known = {vessel: self.runtime.known_until(vessel) for vessel in self.vessels}
            await self.clock.join(session, max(until or 0 for until in known.values()) - 1)
            self._subscription = own = Subscription(
                session, self.items, self.clock, self.link, self._deliver, self._note
            )
            await own.open(min(source.sampling or times.SECOND, times.SECOND, plant.step), source.queue)
            filled = await fill_gaps(session, self.items, self.clock, known, own.joined_at, plant.step, source.history)
            for vessel, readings in filled.items():
                self.runtime.fill(vessel, readings, own.joined_at)
            self._framing = True
            self._deliver({}, complete=False)
            await self._watch(session, own, writing)
        except Exception as error:
            # Before the session is closed, which takes a while with a server that does not answer.
            self._lose(error)
        finally:
            self._stop_receiving()
            writing.cancel()
            await asyncio.gather(writing, return_exceptions=True)
            await writes.sign_off()

    async def _watch(self, session: Session, subscription: Subscription, writing: asyncio.Task[None]) -> None:
        retried_at, overflows = time.monotonic(), self.link.overflows
        while True:
            await asyncio.sleep(WATCH_S)
            await session.client.check_connection()
            subscription.check()
            if writing.done():
                writing.result()
            if self.clock.needs_measuring:
                await self.clock.measure(session)
            self.link.skew = self.clock.skew
            if not overflows and (overflows := self.link.overflows):
                log.warning("source %s: the server dropped samples; raise the source's queue", self.name)
            if subscription.missing and time.monotonic() - retried_at > RETRY_ITEMS_S:
                session.namespaces = await session.client.get_namespace_array()
                await subscription.subscribe_missing()
                retried_at = time.monotonic()

    def _note(self, node: str, problem: str | None) -> None:
        if problem != self.link.nodes.get(node):
            level = logging.WARNING if problem else logging.INFO
            log.log(level, "source %s, node %s: %s", self.name, node, problem or "good again")
            if problem:
                self.link.nodes[node] = problem
            else:
                del self.link.nodes[node]

    def _deliver(self, readings: dict[str, list[Reading]], complete: bool) -> None:
        for vessel, received in readings.items():
            self.runtime.receive(vessel, received)
        if complete:
            self._complete_until = self.clock.now
        if self._framing and self._complete_until is not None:
            asyncio.get_running_loop().call_soon(self._close_frames, self._complete_until - self.source.grace)
            self._complete_until = None

    def _close_frames(self, until: int) -> None:
        """A vessel is live only once its frames have caught up."""
        if self._subscription and self._framing:
            if self.runtime.close_frames(self.vessels, until):
                asyncio.get_running_loop().call_soon(self._close_frames, until)
            else:
                self.trouble.clear()
                self.runtime.link_alive(
                    self.vessels, self._subscription.silence_s, f"source {self.name} has gone silent"
                )
