"""The clock behind each node, such as that of a controller behind a gateway.

A node's offset is its source time minus the server's time. Only a change shows it: the value that a steady tag had
when we joined may be days old under a clock that is right.
"""

from collections.abc import Sequence
from typing import NamedTuple

from asyncua import ua

from softassay.common import times
from softassay.live.held_values import BAD, NEVER
from softassay.live.lifecycle import AGE
from softassay.sources.opcua.clock import TOLERANCE, ServerClock
from softassay.sources.opcua.items import Item
from softassay.sources.opcua.probes import SpectrumValue

MARGIN = times.SECOND
"""How far a timestamp may lie outside the time in which its value must have changed."""
MIN_REPORTED = 2 * times.SECOND
MAX_ACQUISITION = 30 * times.MINUTE
"""A spectrum may be stamped with the start of its exposure. Only a longer lag is put down to the probe's clock."""


class Arrival(NamedTuple):
    """The process times between which the server sampled a value."""

    earliest: int
    latest: int


class Change(NamedTuple):
    """A value's source timestamp, if it has a new one, and the process times between which the value changed."""

    source: int | None
    earliest: int
    latest: int

    def time_under(self, offset: int) -> int | None:
        """Return the time of the change if the node's clock has this offset, or None if it cannot have."""
        if self.source is None or not self.earliest - MARGIN <= self.source - offset <= self.latest + MARGIN:
            return None
        return self.source - offset


def _is_bad(value: ua.DataValue) -> bool:
    return value.StatusCode is not None and value.StatusCode.value >> 30 >= BAD


class NodeClocks:
    """Measures the offset of each of a source's nodes, and takes it out of their timestamps.

    An offset is kept for as long as it fits each change, so that pulses keep their lengths. It follows a clock that
    drifts or jumps as soon as it no longer fits.
    """

    def __init__(self, server: ServerClock, items: Sequence[Item]) -> None:
        self.server = server
        self.measured: dict[str, int] = {}
        """The offsets of the nodes that have been seen to change."""
        self.wrong: dict[str, int] = {}
        """The measured offsets that are large enough to report."""
        self.assumed: dict[str, int] = {}
        """The offsets with which values were timed before their nodes had been measured."""
        self._lowest: dict[str, int] = {}
        """The offset under which a node's present value would have changed only just now."""
        self._before_outage: dict[str, int] = {}
        self.use_items(items)

    def use_items(self, items: Sequence[Item]) -> None:
        """Take the source's items. Nodes that no vessel reads any more are forgotten."""
        items = [item for item in items if item.targets]
        by_vessel: dict[str, list[str]] = {}
        for item in items:
            for target in item.targets:
                by_vessel.setdefault(target.vessel, []).append(item.node)
        self.age_nodes = [item.node for item in items if any(target.channel == AGE for target in item.targets)]
        self._probes = {item.node for item in items for each in item.targets if isinstance(each.convert, SpectrumValue)}
        self._neighbours = {item.node: by_vessel[item.targets[0].vessel] for item in items}
        for node in self.measured.keys() - self._neighbours.keys():
            self._forget(node)

    def observe(
        self, node: str, value: ua.DataValue, previous: ua.DataValue | None, arrival: Arrival, sampling: int
    ) -> Change:
        """Work out when a value changed, and learn the node's offset from it. `previous` is the value before it."""
        source, server = self.server.timestamps(value)
        earliest, latest = arrival
        is_repeated = previous is not None and value.SourceTimestamp == previous.SourceTimestamp
        # A trusted clock may be a fast one, which has run far beyond its last tick.
        slack = latest - earliest + TOLERANCE if self.server.trusted else MARGIN
        # Some servers copy the source timestamp into their own, which then says nothing new.
        if server is not None and server != source and earliest - sampling - MARGIN <= server <= latest + slack:
            earliest = latest = server
        elif self.server.trusted and source is not None and not is_repeated:
            earliest, latest = source, max(latest, source) if previous is None else source
        if source is None:
            self._forget(node)
            if previous is None and server is not None and server <= latest:
                return Change(None, server, server)
            return Change(None, arrival.earliest, latest)
        if not is_repeated and (previous is None or _is_bad(previous) or _is_bad(value)):
            # The value may have changed long before we, or the server, could see it.
            self._lowest[node] = source - latest
            if self.measured.get(node, times.FOREVER) < source - latest - MARGIN:
                self._forget(node)
            return Change(source, NEVER, latest)
        lag = MAX_ACQUISITION if node in self._probes else 0
        change, offset = Change(source, earliest - sampling - lag, latest), self.measured.get(node)
        if offset is None or change.time_under(offset) is None:
            if is_repeated:
                self._forget(node)
            else:
                # The change is put as late as it can be, so that no frame has it before it happened.
                self._set(node, source - latest if change.time_under(0) is None else 0)
        return Change(None, earliest, latest) if is_repeated else change

    def _set(self, node: str, offset: int) -> None:
        self.measured[node] = offset
        if abs(offset) > MIN_REPORTED:
            self.wrong[node] = offset
        else:
            self.wrong.pop(node, None)

    def _forget(self, node: str) -> None:
        self.measured.pop(node, None)
        self.wrong.pop(node, None)

    def shared_offset(self, node: str) -> int | None:
        """Return the median offset of the measured nodes of this node's vessel. A tie goes to the smaller one."""
        neighbours = self._neighbours.get(node, [])
        offsets = sorted((self.measured[each] for each in neighbours if each in self.measured), key=abs)
        return offsets[(len(offsets) - 1) // 2] if offsets else None

    def offset(self, node: str) -> int:
        """Return a node's offset. One not yet measured has its vessel's, unless its value is then in the future."""
        if (measured := self.measured.get(node)) is not None:
            return measured
        lowest = self._lowest.get(node, NEVER)
        return next((each for each in (self.shared_offset(node) or 0, 0) if each >= lowest - MARGIN), lowest)

    def time_of(self, node: str, change: Change) -> int:
        """Return the process time of a change. Without a timestamp that fits, it is the latest possible one."""
        if change.source is None:
            return change.latest
        offset = self.offset(node)
        if node not in self.measured:
            self.assumed[node] = offset
        time = change.time_under(offset)
        return change.latest if time is None else time

    def time_of_present(self, node: str, value: ua.DataValue) -> int:
        """Return the process time since which a value that has just been read has held."""
        now = self.server.latest()
        return self.time_of(node, self.observe(node, value, None, Arrival(self.server.now, now), 0))

    def note_outage(self) -> None:
        """Remember how far each node's clock is from ours, for `has_jumped`."""
        self._before_outage = {node: offset + self.server.skew for node, offset in self.measured.items()}

    def has_jumped(self, node: str) -> bool:
        """Say whether a node's clock was set during the last outage, so that its history cannot be placed."""
        before = self._before_outage.get(node)
        if before is None:
            return False
        return abs(self.offset(node) + self.server.skew - before) > TOLERANCE + self.server.tick_delay

    def end_outage(self) -> None:
        self._before_outage = {}
