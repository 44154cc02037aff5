"""One session's subscription, which turns the server's messages into readings."""

import time
from collections.abc import Callable
from datetime import datetime

from asyncua import ua

from softassay.common import times
from softassay.common.errors import UserError
from softassay.live.framing import Reading
from softassay.live.status import SourceStatus
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.items import Item, use_server_ranges
from softassay.sources.opcua.session import CURRENT_TIME, Session

SILENCE_S = 6.0
OVERFLOW = 0x480
# The client handles of the server's CurrentTime and of its placeholder (see `open`). Items count from 1.
CLOCK, PLACEHOLDER = 0, 2**31

Deliver = Callable[[dict[str, list[Reading]], bool], None]
"""Takes each vessel's readings, and whether all readings before the clock's time have now come."""
ReportProblem = Callable[[str, str | None], None]
"""Takes a node and what is wrong with it."""


class Subscription:
    """Monitors a source's items and the server's clock, and passes their values to `deliver`."""

    def __init__(
        self,
        session: Session,
        items: list[Item],
        clock: ServerClock,
        link: SourceStatus,
        deliver: Deliver,
        note: ReportProblem,
    ) -> None:
        self.session, self.items, self.clock, self.link = session, items, clock, link
        self.deliver, self.note = deliver, note
        self.joined_at, self.silence_s, self.closed = clock.now, SILENCE_S, False
        self.missing = set(range(1, len(items) + 1))
        """The handles of items that are not subscribed."""
        self._stamps: dict[int, int] = {}
        self._ticked_at, self._ticked, self._sequence = time.monotonic(), False, 0
        self._broken: str | None = None

    async def open(self, interval: int, queue: int) -> None:
        """Subscribe to the items and the clock. `interval` is the publishing interval in ms."""
        parameters = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=interval,
            RequestedMaxKeepAliveCount=max(1, 2 * times.SECOND // interval),
            RequestedLifetimeCount=max(3, 30 * times.SECOND // interval),
            MaxNotificationsPerPublish=0,
            PublishingEnabled=True,
        )
        # The session's own call hands over whole messages, so a tick is acted on only with the readings before it.
        created = await self.session.client.uaclient.session.create_subscription(parameters, self._receive)
        self._id, self._queue = created.SubscriptionId, queue
        # The clock comes last, so that no frame closes before each tag has given its first value. Until then a
        # placeholder reserves its tag, in case the server limits the number of items.
        (placeholder,) = await self._monitor({PLACEHOLDER: (CURRENT_TIME, interval)})
        await self.subscribe_missing()
        await self.session.client.uaclient.delete_monitored_items(
            ua.DeleteMonitoredItemsParameters(self._id, [placeholder.MonitoredItemId])
        )
        (clock,) = await self._monitor({CLOCK: (CURRENT_TIME, interval)})
        clock.StatusCode.check()
        self.silence_s += (created.RevisedPublishingInterval + max(clock.RevisedSamplingInterval, 0)) / times.SECOND
        self._ticked_at = time.monotonic()

    async def subscribe_missing(self) -> None:
        """Try to subscribe to the items that are not yet subscribed, and report those that still fail."""
        items = {handle: self.items[handle - 1] for handle in sorted(self.missing)}
        found, problems = self.session.resolve_all([item.node for item in items.values()])
        # The ranges come first, so that the first value is judged too.
        await use_server_ranges(self.session, list(items.values()))
        wanted = {handle: (found[item.node], item.sampling) for handle, item in items.items() if item.node in found}
        for handle, result in zip(wanted, await self._monitor(wanted), strict=True):
            if result.StatusCode.is_good():
                self.missing.remove(handle)
            else:
                problems[items[handle].node] = explain_status(result.StatusCode)
        for node, problem in problems.items():
            self.note(node, problem)

    async def _monitor(self, nodes: dict[int, tuple[ua.NodeId, int]]) -> list[ua.MonitoredItemCreateResult]:
        requests = [
            ua.MonitoredItemCreateRequest(
                ItemToMonitor=ua.ReadValueId(NodeId=node, AttributeId=ua.AttributeIds.Value),
                MonitoringMode=ua.MonitoringMode.Reporting,
                RequestedParameters=ua.MonitoringParameters(
                    ClientHandle=handle, SamplingInterval=sampling, QueueSize=self._queue, DiscardOldest=True
                ),
            )
            for handle, (node, sampling) in nodes.items()
        ]
        results = []
        for chunk in self.session.chunks(requests, "MaxMonitoredItemsPerCall"):
            parameters = ua.CreateMonitoredItemsParameters(self._id, ua.TimestampsToReturn.Both, chunk)
            results += await self.session.client.uaclient.create_monitored_items(parameters)
        return results

    def check(self) -> None:
        """Raise UserError if a message was lost or the server has been silent for too long."""
        if self._broken:
            raise UserError(self._broken)
        if time.monotonic() - self._ticked_at > self.silence_s:
            raise UserError("the server has stopped sending")

    def _receive(self, result: ua.PublishResult) -> None:
        """Handle one message from the server. This does no I/O."""
        message = result.NotificationMessage
        if self.closed or self._broken or not message.NotificationData:
            return
        # After a lost message, a held value may be one that has since changed.
        if self._sequence and message.SequenceNumber != self._sequence % (2**32 - 1) + 1:
            self._broken = "a message from the server was lost"
            return
        self._sequence = message.SequenceNumber
        changes = [
            change
            for data in message.NotificationData
            if isinstance(data, ua.DataChangeNotification)
            for change in data.MonitoredItems
        ]
        ticks = [change.Value.to_python() for change in changes if change.ClientHandle == CLOCK]
        if ticks and isinstance(ticks[-1], datetime) and self.clock.tick(ticks[-1]):
            self._ticked_at, self._ticked = time.monotonic(), True
        # A server splits a long message, and the tick may be in any part.
        complete = self._ticked and not result.MoreNotifications
        if complete:
            self._ticked = False
        self.deliver(self._readings(changes), complete)

    def _readings(self, changes: list[ua.MonitoredItemNotification]) -> dict[str, list[Reading]]:
        readings: dict[str, list[Reading]] = {}
        items, stamps, stamp_of, nodes_with_problems = self.items, self._stamps, self.clock.stamp, self.link.nodes
        now, joined_at = self.clock.now, self.joined_at
        for change in changes:
            if (handle := change.ClientHandle) in (CLOCK, PLACEHOLDER):
                continue
            item, data = items[handle - 1], change.Value
            if data.StatusCode and data.StatusCode.value & OVERFLOW == OVERFLOW:
                self.link.overflows += 1
            stamp, last = stamp_of(data), stamps.get(handle, 0)
            # A change whose timestamp is missing, stands still or goes back is timed by its arrival.
            stamps[handle] = at = stamp if stamp is not None and stamp > last else max(now, last)
            # A steady tag's first timestamp may be days old, but we know its value only since we joined.
            problem = item.read(data, at if at > joined_at else joined_at, at, readings)
            if problem or item.node in nodes_with_problems:
                self.note(item.node, problem)
        self.link.readings += len(changes)
        return readings


def explain_status(status: ua.StatusCode) -> str:
    """Say why the server refused a node."""
    if status.value == ua.StatusCodes.BadNodeIdUnknown:
        return "the server has no such node"
    return f"the server refuses it: {status.name}"
