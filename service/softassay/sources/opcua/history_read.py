"""Reading raw history from a server."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeVar

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common import times
from softassay.sources.opcua.node_clocks import NodeClocks
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.statuses import CODE_BITS, status_name

K = TypeVar("K")
Stamped = list[tuple[int, ua.DataValue]]

PAGE_SIZE = 1000
NODES_PER_CALL = 20
RETRY_PAUSES_S = (0.0, 0.1, 0.3)
SIMILAR_OFFSET = 10 * times.SECOND
LOOK_BACK = 365 * 24 * times.HOUR
READABLE = 1 << ua.AccessLevel.HistoryRead
NO_VALUE = ua.StatusCodes.BadBoundNotFound, ua.StatusCodes.BadBoundNotSupported
MAX_POINTS = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerCapabilities_MaxHistoryContinuationPoints))


async def nodes_with_history(session: Session, nodes: Mapping[K, ua.NodeId]) -> dict[K, ua.NodeId]:
    """Return those of the nodes whose history can be read."""
    levels = await session.read(list(nodes.values()), ua.AttributeIds.AccessLevel)
    return {key: nodes[key] for key, level in zip(nodes, levels, strict=True) if (level.to_python() or 0) & READABLE}


class Page(NamedTuple):
    """One node's answer to one request, oldest first. Its times still hold the node's offset."""

    values: Stamped
    has_more: bool
    refusal: str | None = None


class HistoryReader:
    """Reads the history of some nodes, within the server's limits and by each node's own clock."""

    def __init__(self, session: Session, nodes: Mapping[str, ua.NodeId], clocks: NodeClocks, per_call: int) -> None:
        self.session, self.nodes, self.clock, self.per_call = session, nodes, clocks.server, per_call
        # Live values go on refining the offsets, but all spans of one history must fit together.
        self.offsets = {node: clocks.offset(node) for node in nodes}
        self.problems = {node: "its clock was set during the outage" for node in nodes if clocks.has_jumped(node)}
        """Why a node's history is not read, or is read no further back."""

    @classmethod
    async def open(cls, session: Session, nodes: Mapping[str, ua.NodeId], clocks: NodeClocks) -> "HistoryReader":
        """Make a reader that asks for no more nodes at once than the server has continuation points."""
        points = (await session.read([MAX_POINTS]))[0].to_python() or NODES_PER_CALL
        return cls(session, nodes, clocks, min(points, NODES_PER_CALL, session.limits["MaxNodesPerHistoryReadData"]))

    async def read_span(self, nodes: Collection[str], first: int, last: int) -> dict[str, Stamped]:
        """Read each node's values from `first` up to, but not including, `last`.

        Each list begins with the value that held at `first`, if the server has it. A node that the server keeps
        refusing is left out and put in `problems`, so that no value is held across a stretch that was not read.
        """
        found: dict[str, Stamped] = {}
        wanted = sorted((node for node in nodes if node not in self.problems), key=self.offsets.__getitem__)
        # A request has one time range, so it can serve only nodes whose clocks are alike.
        for _, group in groupby(wanted, lambda node: round(self.offsets[node] / SIMILAR_OFFSET)):
            alike = list(group)
            for start in range(0, len(alike), self.per_call):
                found |= await self._read_together(alike[start : start + self.per_call], first, last)
        return found

    async def _read_together(self, nodes: list[str], first: int, last: int) -> dict[str, Stamped]:
        start, end = first + self.offsets[nodes[0]], last + self.offsets[nodes[-1]]
        # With the start after the end, a server reads backwards. One that cannot has still given the span itself.
        earlier = await self._read_pages(nodes, start, start - LOOK_BACK, 1)
        found = {}
        for node, held, page in zip(nodes, earlier, await self._read_pages(nodes, start, end), strict=True):
            values = held.values[-1:] + page.values
            while page.has_more and page.values and page.values[-1][0] + 1 < end:
                (page,) = await self._read_pages([node], page.values[-1][0] + 1, end)
                values += page.values
            if page.refusal:
                self.problems[node] = f"the server answers {page.refusal}"
            else:
                offset = self.offsets[node]
                found[node] = [(time - offset, value) for time, value in values if time - offset < last]
        return found

    async def _read_pages(self, nodes: list[str], first: int, last: int, count: int = PAGE_SIZE) -> list[Page]:
        """Read up to `count` values of each node from `first` towards `last`, and ask again for those refused."""
        # If the time for history runs out, the request still ends by releasing its continuation points.
        pages = dict(zip(nodes, await asyncio.shield(self._request(nodes, first, last, count)), strict=True))
        for pause_s in RETRY_PAUSES_S:
            if not (refused := [node for node, page in pages.items() if page.refusal]):
                break
            await asyncio.sleep(pause_s)
            # A server may have fewer continuation points than it states, so each node is asked for alone.
            for node in refused:
                (pages[node],) = await asyncio.shield(self._request([node], first, last, count))
        return list(pages.values())

    async def _request(self, nodes: list[str], first: int, last: int, count: int) -> list[Page]:
        start, end = (times.to_datetime(time + self.clock.skew) for time in (first, last))
        details = ua.ReadRawModifiedDetails(False, start, end, count, ReturnBounds=False)

        async def send(wanted: list[ua.HistoryReadValueId], release: bool) -> list[ua.HistoryReadResult]:
            parameters = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, release, wanted)
            return await self.session.client.uaclient.history_read(parameters)

        try:
            results = await send([ua.HistoryReadValueId(NodeId=self.nodes[node]) for node in nodes], release=False)
        except UaStatusCodeError as error:
            return [Page([], False, status_name(ua.StatusCode(error.code)))] * len(nodes)
        # Servers have few continuation points, and some reuse one. So they are released, and paging goes by time.
        points = [
            ua.HistoryReadValueId(NodeId=self.nodes[node], ContinuationPoint=result.ContinuationPoint)
            for node, result in zip(nodes, results, strict=True)
            if result.ContinuationPoint
        ]
        if points:
            with suppress(UaStatusCodeError):
                await send(points, release=True)
        return [self._page(result, min(first, last), max(first, last), count) for result in results]

    def _page(self, result: ua.HistoryReadResult, earliest: int, latest: int, count: int) -> Page:
        # Some servers answer BadNoData, in place of GoodNoData, for a span in which the value did not change.
        if result.StatusCode.is_bad() and result.StatusCode.value & CODE_BITS != ua.StatusCodes.BadNoData:
            return Page([], False, status_name(result.StatusCode))
        values = getattr(result.HistoryData, "DataValues", None) or []
        inside = []
        for value in values:
            source, server = self.clock.timestamps(value)
            time = server if source is None else source
            is_value = not value.StatusCode or value.StatusCode.value & CODE_BITS not in NO_VALUE
            if is_value and time is not None and earliest <= time <= latest:
                inside.append((time, value))
        return Page(sorted(inside, key=itemgetter(0)), bool(result.ContinuationPoint) or len(values) >= count)
