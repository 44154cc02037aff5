"""One OPC UA source under our own supervisor: connect, subscribe, watch, and start again after any failure."""

import asyncio
import logging
import random
import time
from datetime import datetime
from pathlib import Path

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from softassay import times
from softassay.errors import UserError
from softassay.health import Trouble
from softassay.live.framing import BAD, Reading
from softassay.live.runtime import Runtime
from softassay.plant import OpcUaSource
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.items import Item, items_of
from softassay.sources.opcua.session import Session, connect

log = logging.getLogger(__name__)

SILENCE_S = 6.0
BACKOFF_S = (0.25, 4.0)
REFUSED_LOGIN_S = 60.0
RETRY_ITEMS_S = 10.0
OVERFLOW = 0x480
CLOCK = 0
"""The client handle of the server's CurrentTime. Items count from 1."""
REFUSALS = (
    ua.StatusCodes.BadUserAccessDenied,
    ua.StatusCodes.BadIdentityTokenRejected,
    ua.StatusCodes.BadTooManySessions,
)


class Collector:
    def __init__(self, name: str, source: OpcUaSource, runtime: Runtime, pki: Path) -> None:
        self.name, self.source, self.runtime, self.pki = name, source, runtime, pki
        self.vessels = runtime.plant.vessels_of(name)
        self.items = items_of(runtime.plant, name)
        self.clock = ServerClock(source.trust_clock, source.sampling)
        self.trouble = Trouble(log, f"source {name}")
        self.link = runtime.links[name]
        self.silence_s = SILENCE_S + 2 * source.sampling / times.SECOND
        self._ticked_at = 0.0
        self._joined_at: int | None = None
        self._stamps: dict[int, int] = {}

    async def run(self) -> None:
        failures = 0
        while True:
            try:
                async with connect(self.name, self.source, self.pki) as session:
                    try:
                        await self._collect(session)
                    except Exception as error:
                        # Before the session is closed, which takes a while with a server that does not answer.
                        self._lose(error)
                        failures = 0
            except Exception as error:
                self._lose(error)
                if isinstance(error, UaStatusCodeError) and error.code in REFUSALS:
                    await asyncio.sleep(REFUSED_LOGIN_S)
            failures = min(failures + 1, 10)
            await asyncio.sleep(min(BACKOFF_S[0] * 2**failures, BACKOFF_S[1]) * random.uniform(0.5, 1))

    def _lose(self, error: Exception) -> None:
        unreachable = isinstance(error, OSError)
        self.trouble.report(f"cannot reach {self.source.url}" if unreachable else error)
        # Values were good up to the last tick that came, and no later.
        at, self._joined_at = None if self._joined_at is None else self.clock.now, None
        self.runtime.link_lost(self.vessels, at, f"source {self.name}: {self.trouble.problem}")

    async def _collect(self, session: Session) -> None:
        client, interval = session.client, self.source.sampling
        clock_node = client.get_node(ua.ObjectIds.Server_ServerStatus_CurrentTime)
        self.clock.tick(await clock_node.read_value())
        self._joined_at, self._ticked_at, self._stamps = self.clock.now, time.monotonic(), {}
        parameters = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=interval,
            RequestedMaxKeepAliveCount=max(1, 2 * times.SECOND // interval),
            RequestedLifetimeCount=max(3, 30 * times.SECOND // interval),
            MaxNotificationsPerPublish=0,
            PublishingEnabled=True,
        )
        # The session's own call hands over whole messages, so a tick is acted on only with the readings before it.
        subscription = (await client.uaclient.session.create_subscription(parameters, self._receive)).SubscriptionId
        for item in self.items:
            item.subscribed = False
        await self._subscribe_items(session, subscription)
        # The clock comes last: no frame closes before each tag has had the chance to give its first value.
        (status,) = await self._monitor(session, subscription, {CLOCK: clock_node.nodeid})
        status.check()
        self._ticked_at = retried_at = time.monotonic()
        while True:
            await asyncio.sleep(0.25)
            await client.check_connection()
            if time.monotonic() - self._ticked_at > self.silence_s:
                raise UserError(f"the server has sent nothing for {self.silence_s:g} s")
            if time.monotonic() - retried_at > RETRY_ITEMS_S and not all(item.subscribed for item in self.items):
                session.namespaces = await client.get_namespace_array()
                await self._subscribe_items(session, subscription)
                retried_at = time.monotonic()

    async def _subscribe_items(self, session: Session, subscription: int) -> None:
        nodes = {}
        for handle, item in enumerate(self.items, 1):
            if not item.subscribed:
                try:
                    nodes[handle] = session.resolve(item.node)
                except UserError as error:
                    self._note(item, str(error))
        for handle, status in zip(nodes, await self._monitor(session, subscription, nodes), strict=True):
            item = self.items[handle - 1]
            item.subscribed = status.is_good()
            if not item.subscribed:
                self._note(item, f"the server refuses it: {status.name}")

    async def _monitor(self, session: Session, subscription: int, nodes: dict[int, ua.NodeId]) -> list[ua.StatusCode]:
        requests = [
            ua.MonitoredItemCreateRequest(
                ItemToMonitor=ua.ReadValueId(NodeId=node, AttributeId=ua.AttributeIds.Value),
                MonitoringMode=ua.MonitoringMode.Reporting,
                RequestedParameters=ua.MonitoringParameters(
                    ClientHandle=handle,
                    SamplingInterval=self.source.sampling,
                    QueueSize=self.source.queue,
                    DiscardOldest=True,
                ),
            )
            for handle, node in nodes.items()
        ]
        statuses = []
        for first in range(0, len(requests), session.items_a_call):
            parameters = ua.CreateMonitoredItemsParameters(
                SubscriptionId=subscription,
                TimestampsToReturn=ua.TimestampsToReturn.Both,
                ItemsToCreate=requests[first : first + session.items_a_call],
            )
            statuses += [each.StatusCode for each in await session.client.uaclient.create_monitored_items(parameters)]
        return statuses

    def _note(self, item: Item, problem: str | None) -> None:
        if problem != item.problem:
            log.log(
                logging.WARNING if problem else logging.INFO,
                "source %s, node %s: %s",
                self.name,
                item.node,
                problem or "good again",
            )
            item.problem = self.link.nodes[item.node] = problem or ""
            if not problem:
                item.problem = None
                del self.link.nodes[item.node]

    def _receive(self, message: ua.PublishResult) -> None:
        """Called for each message from the server. It only appends to memory; frames close in a later turn."""
        if self._joined_at is None:
            return
        changes = [
            change
            for data in message.NotificationMessage.NotificationData or ()
            if isinstance(data, ua.DataChangeNotification)
            for change in data.MonitoredItems
        ]
        ticks = [change.Value.Value for change in changes if change.ClientHandle == CLOCK]
        if ticked := bool(ticks and ticks[-1] and isinstance(ticks[-1].Value, datetime)):
            self.clock.tick(ticks[-1].Value)
            self._ticked_at = time.monotonic()
        readings: dict[str, list[Reading]] = {}
        for change in changes:
            if change.ClientHandle != CLOCK:
                self._read(change.ClientHandle, change.Value, self._joined_at, readings)
        for vessel, received in readings.items():
            self.runtime.receive(vessel, received)
        if ticked and not message.MoreNotifications:
            asyncio.get_running_loop().call_soon(self._close_frames)

    def _read(self, handle: int, data: ua.DataValue, joined_at: int, readings: dict[str, list[Reading]]) -> None:
        item, now = self.items[handle - 1], self.clock.now or joined_at
        code = data.StatusCode.value if data.StatusCode else 0
        if code & OVERFLOW == OVERFLOW:
            self.link.overflows += 1
            if self.link.overflows == 1:
                log.warning(
                    "source %s: the server dropped samples of %s; raise the source's queue", self.name, item.node
                )
        # The two top bits are the severity: 00 good, 01 uncertain, 1x bad.
        status, problem = min(code >> 30, BAD), None
        raw = data.Value.Value if data.Value else None
        stamp, last = self.clock.stamp(data, now), self._stamps.get(handle)
        self._stamps[handle] = stamp
        # A change whose timestamp stands still or goes back is timed by its arrival.
        at = now if last is not None and stamp <= last else stamp
        for target in item.targets:
            value: float | str | None = None
            if status == BAD:
                problem = f"its status is {ua.StatusCode(ua.UInt32(code)).name}"
            else:
                try:
                    value = target.convert(raw)
                except ValueError as error:
                    problem = str(error)
            # A steady tag's first timestamp may be days old, but we know its value only since we joined.
            reading = (max(at, joined_at), target.channel, value, BAD if value is None else status, at)
            readings.setdefault(target.vessel, []).append(reading)
        if problem != item.problem:
            self._note(item, problem)

    def _close_frames(self) -> None:
        if self._joined_at is not None and self.clock.now is not None:
            self.trouble.clear()
            self.link.skew = self.clock.skew
            self.runtime.link_alive(self.vessels, self.silence_s, f"source {self.name} has gone silent")
            if self.runtime.close_frames(self.vessels, self.clock.now - self.source.grace):
                asyncio.get_running_loop().call_soon(self._close_frames)
