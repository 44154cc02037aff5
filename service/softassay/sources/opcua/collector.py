"""An OPC UA source: it connects, subscribes, watches the link, and starts again after any failure."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from pathlib import Path

from softassay.common import times
from softassay.common.cancellation import raise_if_cancelled
from softassay.common.supervision import FaultLog
from softassay.live.framing import Reading
from softassay.live.runtime import Runtime
from softassay.live.status import SourceStatus
from softassay.sources.base import Source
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


class Collector(Source):
    """Keeps a subscription to one server, and closes its vessels' frames as the server's clock goes on."""

    def __init__(self, name: str, runtime: Runtime, pki: Path, may_write: Callable[[], bool] = lambda: True) -> None:
        super().__init__(name, runtime, pki, may_write)
        self.source = runtime.plant.opcua_sources[name]
        self.items = items_of(runtime.plant, name)
        self.clock = ServerClock(self.source.trust_clock)
        self.fault = FaultLog(log, f"source {name}")
        self._subscription: Subscription | None = None
        self._framing = False
        self._complete_until: int | None = None
        """A time before which all readings have come, but whose frames are yet to be closed."""

    @property
    def status(self) -> SourceStatus:
        return self.runtime.status.sources[self.name]

    async def run(self) -> None:
        failures = 0
        while self.vessels:
            wait_s = 0.0
            try:
                async with connect(self.name, self.source, self.pki) as session:
                    await self._collect(session)
            except Exception as error:
                failures = 1 if self.fault.problem is None else min(failures + 1, 10)
                wait_s = security.WAIT_S.get(security.status_code_of(error), 0)
                self._lose_link(error)
            raise_if_cancelled()
            await asyncio.sleep(wait_s + min(BACKOFF_S[0] * 2**failures, BACKOFF_S[1]) * random.uniform(0.5, 1))
        # A source without vessels needs no connection.
        await asyncio.Future()

    def _lose_link(self, error: Exception) -> None:
        self.fault.report(security.explain(error, self.source, self.pki))
        was_receiving = self._stop_receiving()
        self.runtime.status.set_link(self.vessels, 0, f"source {self.name}: {self.fault.problem}")
        for name, vessel in self.vessels.items():
            self.runtime.status.vessels[name].latest = ()
            if was_receiving:
                # Values were good up to the last tick that came, and no later.
                vessel.framer.lose_link(self.clock.now)

    def _stop_receiving(self) -> bool:
        """Ignore further messages. Return whether there was a subscription."""
        subscription, self._subscription, self._framing = self._subscription, None, False
        self._complete_until = None
        if subscription:
            subscription.closed = True
        return subscription is not None

    async def _collect(self, session: Session) -> None:
        plant, source = self.runtime.plant, self.source
        for topic in session.notices.keys() - self.status.notices.keys():
            log.warning("source %s: %s", self.name, session.notices[topic])
        self.status.notices = session.notices
        writes = WriteBack(session, plant, self.name, self.runtime.status, self._report_node, self.may_write)
        writing = asyncio.create_task(writes.run())
        try:
            known = {name: vessel.framer.known_until for name, vessel in self.vessels.items()}
            await self.clock.join(session, max(until or 0 for until in known.values()) - 1)
            self._subscription = subscription = Subscription(
                session, self.items, self.clock, self.status, self._deliver, self._report_node
            )
            await subscription.open(min(source.sampling or times.SECOND, times.SECOND, plant.step), source.queue)
            filled = await fill_gaps(
                session, self.items, self.clock, known, subscription.joined_at, plant.step, source.history
            )
            for name, readings in filled.items():
                self.vessels[name].fill_from_history(readings, subscription.joined_at)
            self._framing = True
            self._deliver({}, complete=False)
            await self._watch(session, subscription, writing)
        except Exception as error:
            # The loss is shown before the session is closed, which takes a while with a server that does not answer.
            self._lose_link(error)
        finally:
            self._stop_receiving()
            writing.cancel()
            await asyncio.gather(writing, return_exceptions=True)
            await writes.sign_off()

    async def _watch(self, session: Session, subscription: Subscription, writing: asyncio.Task[None]) -> None:
        retried_at, overflows = time.monotonic(), self.status.overflows
        while True:
            await asyncio.sleep(WATCH_S)
            await session.client.check_connection()
            subscription.check()
            if writing.done():
                writing.result()
            if self.clock.needs_measuring:
                await self.clock.measure(session)
            self.status.skew = self.clock.skew
            if not overflows and (overflows := self.status.overflows):
                log.warning("source %s: the server dropped samples; raise the source's queue", self.name)
            if subscription.missing and time.monotonic() - retried_at > RETRY_ITEMS_S:
                session.namespaces = await session.client.get_namespace_array()
                await subscription.subscribe_missing()
                retried_at = time.monotonic()

    def _report_node(self, node: str, problem: str | None) -> None:
        if problem != self.status.nodes.get(node):
            level = logging.WARNING if problem else logging.INFO
            log.log(level, "source %s, node %s: %s", self.name, node, problem or "good again")
            if problem:
                self.status.nodes[node] = problem
            else:
                del self.status.nodes[node]

    def _deliver(self, readings: dict[str, list[Reading]], complete: bool) -> None:
        for name, received in readings.items():
            self.vessels[name].framer.receive(received)
        if complete:
            self._complete_until = self.clock.now
        if self._framing and self._complete_until is not None:
            asyncio.get_running_loop().call_soon(self._close_frames, self._complete_until - self.source.grace)
            self._complete_until = None

    def _close_frames(self, until: int) -> None:
        """Close frames in short turns. The link counts as alive only once they have caught up with the server."""
        if self._subscription and self._framing:
            if self.runtime.vessels.advance((vessel, until) for vessel in self.vessels.values()):
                asyncio.get_running_loop().call_soon(self._close_frames, until)
            else:
                self.fault.clear()
                self.runtime.status.set_link(
                    self.vessels, self._subscription.silence_s, f"source {self.name} has gone silent"
                )
