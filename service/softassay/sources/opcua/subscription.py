"""One session's subscription, which turns the server's messages into readings."""

import math
import time
from collections.abc import Callable
from datetime import datetime

from asyncua import ua

from softassay.common import times
from softassay.common.errors import UserError
from softassay.config.sources import OpcUaSource
from softassay.live.framing import Reading
from softassay.live.status import SourceStatus
from softassay.sources.opcua.clock import STATE, state_problem
from softassay.sources.opcua.items import Item, TagValue, read_axes, use_server_ranges
from softassay.sources.opcua.node_clocks import Arrival, NodeClocks
from softassay.sources.opcua.pending_values import PendingValues, ReportProblem
from softassay.sources.opcua.session import CURRENT_TIME, Session
from softassay.sources.opcua.statuses import explain_status

__all__ = ["ReportProblem", "Subscription", "publishing_interval"]

SILENCE_S = 6.0
MAX_WAIT_FOR_SAMPLES = times.MINUTE
# The client handles of the server's CurrentTime, its placeholder (see `open`) and its state. Items count from 1.
CLOCK, PLACEHOLDER, SERVER_STATE = 0, 2**31, 2**31 + 1

Deliver = Callable[[dict[str, list[Reading]], bool], None]
"""Takes each vessel's readings, and whether all readings before the clock's time have now come."""


def publishing_interval(source: OpcUaSource, step: int) -> int:
    """Return the publishing interval to ask for, in ms."""
    return min(source.sampling or times.SECOND, times.SECOND, step)


def _is_rate(item: Item) -> bool:
    return any(isinstance(each.convert, TagValue) and each.convert.tag.kind == "rate" for each in item.targets)


class Subscription:
    """Monitors a source's items and the server's clock, and passes their values to `deliver`.

    It begins by holding the values back, because the first ones can be timed only once the nodes' clocks are known.
    """

    def __init__(
        self,
        session: Session,
        items: list[Item],
        clocks: NodeClocks,
        link: SourceStatus,
        deliver: Deliver,
        note: ReportProblem,
    ) -> None:
        self.session, self.items, self.link = session, items, link
        self.clock, self._values = clocks.server, PendingValues(items, clocks, link, note)
        self.deliver, self.note = deliver, note
        self.joined_at, self.silence_s, self.closed = self.clock.now, SILENCE_S, False
        self.missing = set(range(1, len(items) + 1))
        """The handles of items that are not subscribed."""
        self.publishing = 0
        """The publishing interval that the server has granted, in ms."""
        self.sampled_slowly: dict[str, int] = {}
        """The sampling interval of each node for which the server has granted a longer one than was asked."""
        self.sample_delay = 0
        """How long frames must wait for the server to notice that a rate has changed."""
        self.is_holding = True
        self._known_items = len(items)
        self._monitored: dict[int, int] = {}
        """The server's id of each subscribed item, by its handle."""
        self._complete_until, self._is_complete = self.joined_at, False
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
        self.publishing = round(created.RevisedPublishingInterval)
        # The clock comes last, so that no frame closes before each tag has given its first value. Until then a
        # placeholder reserves its tag, in case the server limits the number of items.
        (placeholder,) = await self._monitor({PLACEHOLDER: (CURRENT_TIME, interval)})
        await self.subscribe_missing()
        await self.session.client.uaclient.delete_monitored_items(
            ua.DeleteMonitoredItemsParameters(self._id, [placeholder.MonitoredItemId])
        )
        (clock,) = await self._monitor({CLOCK: (CURRENT_TIME, interval)})
        clock.StatusCode.check()
        # If the server refuses this item, its state is still read whenever the clock is measured.
        await self._monitor({SERVER_STATE: (STATE, interval)})
        self.clock.tick_delay = self.publishing + max(round(clock.RevisedSamplingInterval), 0)
        self.silence_s += self.clock.tick_delay / times.SECOND
        self._ticked_at = time.monotonic()

    async def subscribe_missing(self) -> None:
        """Try to subscribe to the items that are not yet subscribed, and report those that still fail."""
        items = {handle: self.items[handle - 1] for handle in sorted(self.missing)}
        found, problems = self.session.resolve_all([item.node for item in items.values()])
        # The ranges and axes come first, so that the first value is judged too.
        await use_server_ranges(self.session, list(items.values()))
        await read_axes(self.session, list(items.values()))
        wanted = {handle: (found[item.node], item.sampling) for handle, item in items.items() if item.node in found}
        for handle, result in zip(wanted, await self._monitor(wanted), strict=True):
            if result.StatusCode.is_good():
                self.missing.remove(handle)
                self._monitored[handle] = result.MonitoredItemId
                self._note_sampling(handle, max(round(result.RevisedSamplingInterval), 0))
            else:
                problems[items[handle].node] = explain_status(result.StatusCode)
        for node, problem in problems.items():
            self.note(node, problem)

    @property
    def added_items(self) -> list[Item]:
        """The items that were appended to the list since `follow_items`."""
        return self.items[self._known_items :]

    async def follow_items(self) -> None:
        """Unsubscribe from the items that have lost their targets, and subscribe to those that were appended."""
        unused = [handle for handle in self._monitored if not self.items[handle - 1].targets]
        for handle in unused:
            self.sampled_slowly.pop(self.items[handle - 1].node, None)
        for ids in self.session.chunks([self._monitored.pop(handle) for handle in unused], "MaxMonitoredItemsPerCall"):
            await self.session.client.uaclient.delete_monitored_items(ua.DeleteMonitoredItemsParameters(self._id, ids))
        added, self._known_items = range(self._known_items + 1, len(self.items) + 1), len(self.items)
        self.missing = {handle for handle in (*self.missing, *added) if self.items[handle - 1].targets}
        if added:
            await self.subscribe_missing()

    def _note_sampling(self, handle: int, granted: int) -> None:
        item = self.items[handle - 1]
        self._values.sampling[handle] = granted
        if granted > max(item.sampling, times.SECOND):
            self.sampled_slowly[item.node] = granted
        # A level that comes late is only older. A rate's change that misses its frame would falsify the mean.
        if _is_rate(item):
            self.sample_delay = max(self.sample_delay, min(granted, MAX_WAIT_FOR_SAMPLES))

    async def _monitor(self, nodes: dict[int, tuple[ua.NodeId, int]]) -> list[ua.MonitoredItemCreateResult]:
        requests = [
            ua.MonitoredItemCreateRequest(
                ItemToMonitor=ua.ReadValueId(NodeId=node, AttributeId=ua.AttributeIds.Value),
                MonitoringMode=ua.MonitoringMode.Reporting,
                RequestedParameters=ua.MonitoringParameters(
                    ClientHandle=handle,
                    SamplingInterval=sampling,
                    # The queue must hold all samples of a publishing interval, however long the server has made that.
                    QueueSize=max(self._queue, math.ceil(self.publishing / sampling) + 1),
                    DiscardOldest=True,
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
        """Raise UserError if a message was lost, or the server has stopped running or been silent for too long."""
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
        for change in changes:
            if change.ClientHandle == SERVER_STATE and (problem := state_problem(change.Value)):
                self._broken = problem
                return
        ticks = [change.Value.to_python() for change in changes if change.ClientHandle == CLOCK]
        if ticks and isinstance(ticks[-1], datetime) and self.clock.tick(ticks[-1]):
            self._ticked_at, self._ticked = time.monotonic(), True
        arrival = Arrival(self._complete_until, self.clock.latest(message.PublishTime))
        self._values.add((each for each in changes if CLOCK < each.ClientHandle < PLACEHOLDER), arrival)
        self.link.readings += len(changes)
        # A server splits a long message, and the tick may be in any part.
        self._is_complete = self._ticked and not result.MoreNotifications
        if self._is_complete:
            self._ticked, self._complete_until = False, self.clock.now
        if not self.is_holding:
            self.release()

    def release(self) -> None:
        """Deliver the values that were held back, and from now on each message as it comes."""
        self.is_holding = False
        self.deliver(self._values.take(self.joined_at), self._is_complete)
