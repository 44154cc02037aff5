"""An OPC UA source: it connects, subscribes, watches the link, and starts again after any failure."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from softassay.common.cancellation import raise_if_cancelled
from softassay.common.errors import UserError
from softassay.common.supervision import FaultLog
from softassay.live.framing import Reading
from softassay.live.runtime import Runtime
from softassay.live.state import VesselState
from softassay.live.status import SourceStatus
from softassay.sources.base import Source
from softassay.sources.opcua import security
from softassay.sources.opcua.changing_items import replace_targets
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.clock_probe import probe_clocks
from softassay.sources.opcua.gap_filling import fill_gaps
from softassay.sources.opcua.items import items_of, read_axes
from softassay.sources.opcua.node_clocks import NodeClocks
from softassay.sources.opcua.session import Session, connect
from softassay.sources.opcua.subscription import Subscription, publishing_interval
from softassay.sources.opcua.timing_report import ages_notice, intervals_notice, offsets_notice
from softassay.sources.opcua.writeback import WriteBack

log = logging.getLogger(__name__)

WATCH_S = 0.25
BACKOFF_S = (0.25, 2.0)
RETRY_ITEMS_S = 10.0
READ_AXES_S = 5.0


def _settled(vessels: Iterable[VesselState]) -> int:
    """Return the time up to which some of these vessels has frames or readings."""
    return max((vessel.framer.known_until or 0 for vessel in vessels), default=0) - 1


class Collector(Source):
    """Keeps a subscription to one server, and closes its vessels' frames as the server's clock goes on."""

    def __init__(self, name: str, runtime: Runtime, pki: Path, may_write: Callable[[], bool] = lambda: True) -> None:
        super().__init__(name, runtime, pki, may_write)
        self.source = runtime.plant.opcua_sources[name]
        self.items = items_of(runtime.plant, name)
        self.clock = ServerClock(self.source.trust_clock)
        self.node_clocks = NodeClocks(self.clock, self.items)
        self.fault = FaultLog(log, f"source {name}")
        self.names = runtime.plant.vessels_of(name)
        self.vessels: dict[str, VesselState] = {}
        """The vessels that are given the subscription's readings."""
        self._arriving: dict[str, VesselState] = {}
        """The vessels that have been taken up, and are yet to join the subscription."""
        self._filling: set[str] = set()
        """The vessels that have joined a running subscription, and whose frames wait for the server's history."""
        self._subscription: Subscription | None = None
        self._writes: WriteBack | None = None
        self._has_probed = False
        self._logged: set[str] = set()
        """The topics of the notices that have been logged in this session."""
        self._framing = False
        self._complete_until: int | None = None
        """A time before which all readings have come, but whose frames are yet to be closed."""

    @property
    def status(self) -> SourceStatus:
        return self.runtime.status.sources[self.name]

    def take_up(self, vessel: VesselState) -> None:
        self._arriving[vessel.name] = vessel

    def let_go(self, vessel: VesselState) -> None:
        self.vessels.pop(vessel.name, None)
        self._arriving.pop(vessel.name, None)

    def change_vessels(self, changed: Collection[str]) -> None:
        plant = self.runtime.plant
        self.names = plant.vessels_of(self.name)
        replace_targets(self.items, plant, self.name, changed)
        self.node_clocks.use_items(self.items)
        for node in {item.node for item in self.items} - {item.node for item in self.items if item.targets}:
            self.status.nodes.pop(node, None)
        if self._writes:
            self._writes.use(plant)

    async def run(self) -> None:
        failures = 0
        while self.names:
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
        if self._framing:
            self.node_clocks.note_outage()
        was_receiving = self._stop_receiving()
        self.runtime.status.set_link(self.names, 0, f"source {self.name}: {self.fault.problem}")
        for name, vessel in self.vessels.items():
            self.runtime.status.vessels[name].latest = ()
            if was_receiving:
                # Values were good up to the last tick that came, and no later.
                vessel.framer.lose_link(self.clock.now)

    def _stop_receiving(self) -> bool:
        """Ignore further messages. Return whether a subscription was delivering readings."""
        subscription, self._subscription, self._framing = self._subscription, None, False
        self._complete_until = None
        if subscription:
            subscription.closed = True
        return subscription is not None and not subscription.is_holding

    async def _collect(self, session: Session) -> None:
        plant, source = self.runtime.plant, self.source
        self.items = items_of(plant, self.name)
        for topic in session.notices.keys() - self.status.notices.keys():
            log.warning("source %s: %s", self.name, session.notices[topic])
        self.status.notices, self._logged = dict(session.notices), set()
        self.node_clocks.assumed.clear()
        writes = WriteBack(session, plant, self.name, self.runtime.status, self._report_node, self.may_write)
        self._writes = writes
        writing = asyncio.create_task(writes.run())
        try:
            self.vessels, self._arriving = self.vessels | self._arriving, {}
            known = {name: vessel.framer.known_until for name, vessel in self.vessels.items()}
            await self.clock.join(session, _settled(self.vessels.values()))
            self._subscription = subscription = Subscription(
                session, self.items, self.node_clocks, self.status, self._deliver, self._report_node
            )
            await subscription.open(publishing_interval(source, plant.step), source.queue)
            await probe_clocks(session, self.items, self.node_clocks, patient=not self._has_probed)
            self._has_probed = True
            subscription.release()
            await self._fill(session, dict(self.vessels), known, subscription.joined_at)
            self.node_clocks.end_outage()
            # What is known of the clocks is shown before the first frame that was timed by it.
            self._report_timing(subscription)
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

    async def _fill(
        self, session: Session, vessels: dict[str, VesselState], known: dict[str, int | None], until: int
    ) -> None:
        if known := {name: known[name] for name in vessels}:
            step, budget = self.runtime.plant.step, self.source.history
            filling = await fill_gaps(session, self.items, self.node_clocks, known, until, step, budget)
            for name, readings in filling.readings.items():
                vessels[name].fill_from_history(readings, until)
            if filling.notice:
                self._logged.discard("history")
                self._report("history", filling.notice)
            elif filling.readings:
                log.info("filled in from the server's history: %d of %d vessels", len(filling.readings), len(known))

    async def _admit_arrivals(self, session: Session) -> None:
        """Let vessels join the running subscription. It sends only changes, so their present values are read."""
        for vessel in list(self._arriving.values()):
            try:
                self.clock.check_not_before(_settled([vessel]))
            except UserError as error:
                self.runtime.vessels.stop_at_frame(vessel, "its frames cannot be made", error)
        arrived, self._arriving, now = self._arriving, {}, self.clock.now
        known = {name: vessel.framer.known_until for name, vessel in arrived.items()}
        self.vessels |= arrived
        self._filling = set(arrived)
        try:
            items = [item for item in self.items if any(target.vessel in arrived for target in item.targets)]
            nodes, _ = session.resolve_all([item.node for item in items])
            items = [item for item in items if item.node in nodes]
            present: dict[str, list[Reading]] = {}
            for item, value in zip(items, await session.read([nodes[item.node] for item in items]), strict=True):
                item.read(value, now, self.node_clocks.time_of_present(item.node, value), present)
            for name, vessel in arrived.items():
                vessel.framer.receive(present.get(name, []))
            await self._fill(session, arrived, known, now)
        finally:
            self._filling = set()

    async def _watch(self, session: Session, subscription: Subscription, writing: asyncio.Task[None]) -> None:
        retried_at, overflows = time.monotonic(), self.status.overflows
        axes_read_at = retried_at
        while True:
            await asyncio.sleep(WATCH_S)
            await session.client.check_connection()
            subscription.check()
            if writing.done():
                writing.result()
            if added := subscription.added_items:
                await probe_clocks(session, added, self.node_clocks, patient=True)
            await subscription.follow_items()
            # A vessel that a wrong clock had stopped must not join a session that still runs by that clock.
            if self.clock.needs_measuring or self._arriving:
                await self.clock.measure(session)
            self._report_timing(subscription)
            if self._arriving:
                await self._admit_arrivals(session)
            if not overflows and (overflows := self.status.overflows):
                log.warning("source %s: the server dropped samples; raise the source's queue", self.name)
            if time.monotonic() - axes_read_at > READ_AXES_S:
                await read_axes(session, self.items)
                axes_read_at = time.monotonic()
            if subscription.missing and time.monotonic() - retried_at > RETRY_ITEMS_S:
                session.namespaces = await session.client.get_namespace_array()
                await subscription.subscribe_missing()
                retried_at = time.monotonic()

    def _report_timing(self, subscription: Subscription) -> None:
        clocks = self.node_clocks
        self.status.skew, self.status.offsets = self.clock.skew, dict(clocks.wrong)
        self._report("intervals", intervals_notice(subscription))
        self._report("offsets", offsets_notice(clocks.wrong))
        self._report("ages", ages_notice(clocks))

    def _report(self, topic: str, notice: str | None) -> None:
        """Show a notice, or take it down. Each topic is logged once in a session, since its numbers may vary."""
        if notice is None:
            self.status.notices.pop(topic, None)
            return
        self.status.notices[topic] = notice
        if topic not in self._logged:
            self._logged.add(topic)
            log.warning("source %s: %s", self.name, notice)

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
            if vessel := self.vessels.get(name):
                vessel.framer.receive(received)
        if complete and self._subscription:
            self._complete_until = self.clock.now - self._subscription.sample_delay
        if self._framing and self._complete_until is not None:
            asyncio.get_running_loop().call_soon(self._close_frames, self._complete_until - self.source.grace)
            self._complete_until = None

    def _close_frames(self, until: int) -> None:
        """Close frames in short turns. The link counts as alive only once they have caught up with the server."""
        if self._subscription and self._framing:
            ready = [(vessel, until) for name, vessel in self.vessels.items() if name not in self._filling]
            if self.runtime.vessels.advance(ready):
                asyncio.get_running_loop().call_soon(self._close_frames, until)
            else:
                self.fault.clear()
                self.runtime.status.set_link(
                    self.names, self._subscription.silence_s, f"source {self.name} has gone silent"
                )
