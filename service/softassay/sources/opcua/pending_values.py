"""A subscription's values between their arrival and their becoming readings."""

from collections.abc import Callable, Iterable

from asyncua import ua

from softassay.live.framing import Reading
from softassay.live.status import SourceStatus
from softassay.sources.opcua.items import Item
from softassay.sources.opcua.node_clocks import Arrival, Change, NodeClocks

OVERFLOW = 0x480

ReportProblem = Callable[[str, str | None], None]
"""Takes a node and what is wrong with it."""


class PendingValues:
    """Learns the nodes' clocks from the values that arrive, and times the values only when they are taken.

    So the first value of a message gains from what the later ones show. An item's handle is its place, from 1.
    """

    def __init__(self, items: list[Item], clocks: NodeClocks, link: SourceStatus, note: ReportProblem) -> None:
        self.items, self.clocks, self.link, self.note = items, clocks, link, note
        self.sampling: dict[int, int] = {}
        """The sampling interval that the server has granted, by handle."""
        self._pending: list[tuple[int, ua.DataValue, Change]] = []
        self._last_values: dict[int, ua.DataValue] = {}
        self._last_times: dict[int, int] = {}

    def add(self, changes: Iterable[ua.MonitoredItemNotification], arrival: Arrival) -> None:
        items, last_values, observe = self.items, self._last_values, self.clocks.observe
        for change in changes:
            handle, data = change.ClientHandle, change.Value
            if not (item := items[handle - 1]).targets:
                continue
            if data.StatusCode and data.StatusCode.value & OVERFLOW == OVERFLOW:
                self.link.overflows += 1
            sampling = self.sampling.get(handle, item.sampling)
            self._pending.append((handle, data, observe(item.node, data, last_values.get(handle), arrival, sampling)))
            last_values[handle] = data

    def take(self, joined_at: int) -> dict[str, list[Reading]]:
        """Return each vessel's readings from the values that are pending. None takes effect before `joined_at`."""
        pending, self._pending = self._pending, []
        readings: dict[str, list[Reading]] = {}
        items, last_times, time_of = self.items, self._last_times, self.clocks.time_of
        for handle, data, change in pending:
            item, last = items[handle - 1], last_times.get(handle)
            if last is None:
                # A first value without a timestamp was sampled when the item was made, not when it was sent.
                at = change.earliest if change.source is None else time_of(item.node, change)
            elif (at := time_of(item.node, change)) <= last:
                at = max(change.latest, last)
            last_times[handle] = at
            # A steady tag's first timestamp may be days old, but we know its value only since we joined.
            problem = item.read(data, at if at > joined_at else joined_at, at, readings)
            if problem or item.node in self.link.nodes:
                self.note(item.node, problem)
        return readings
