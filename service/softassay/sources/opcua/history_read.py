"""Reading raw history from a server."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common import times
from softassay.sources.opcua.clock import ServerClock
from softassay.sources.opcua.session import Session

K = TypeVar("K")
Stamped = list[tuple[int, ua.DataValue]]

PAGE_SIZE = 1000
NODES_PER_CALL = 20
READABLE = 1 << ua.AccessLevel.HistoryRead
NO_VALUE = ua.StatusCodes.BadBoundNotFound, ua.StatusCodes.BadBoundNotSupported


async def nodes_with_history(session: Session, nodes: Mapping[K, ua.NodeId]) -> dict[K, ua.NodeId]:
    """Return those of the nodes whose history can be read."""
    levels = await session.read(list(nodes.values()), ua.AttributeIds.AccessLevel)
    return {key: nodes[key] for key, level in zip(nodes, levels, strict=True) if (level.to_python() or 0) & READABLE}


async def _read_page(
    session: Session, nodes: list[ua.NodeId], clock: ServerClock, first: int, last: int, count: int = PAGE_SIZE
) -> list[tuple[Stamped, bool]]:
    """Read up to `count` values of each node from `first` towards `last`, and whether the node may have more."""
    start, end = (times.to_datetime(time + clock.skew) for time in (first, last))
    details = ua.ReadRawModifiedDetails(False, start, end, count, ReturnBounds=False)
    wanted = [ua.HistoryReadValueId(NodeId=node) for node in nodes]
    results = await session.client.uaclient.history_read(
        ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, False, wanted)
    )
    # Servers have few continuation points, and some reuse one. So they are released, and paging goes by time.
    points = [
        ua.HistoryReadValueId(NodeId=node, ContinuationPoint=result.ContinuationPoint)
        for node, result in zip(nodes, results, strict=True)
        if result.ContinuationPoint
    ]
    if points:
        with suppress(UaStatusCodeError):
            await session.client.uaclient.history_read(
                ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, True, points)
            )
    pages = []
    for result in results:
        values = getattr(result.HistoryData, "DataValues", None) or []
        stamped = [
            (clock.stamp(value), value)
            for value in values
            if not value.StatusCode or value.StatusCode.value not in NO_VALUE
        ]
        inside = [
            (time, value)
            for time, value in stamped
            if time is not None and min(first, last) <= time <= max(first, last)
        ]
        pages.append((sorted(inside, key=lambda each: each[0]), bool(result.ContinuationPoint) or len(values) >= count))
    return pages


async def read_span(
    session: Session, nodes: list[ua.NodeId], clock: ServerClock, first: int, last: int
) -> list[Stamped]:
    """Read each node's values from `first` up to, but not including, `last`.

    Each list begins with the value that held at `first`, if the server has it.
    """
    found: list[Stamped] = []
    for start in range(0, len(nodes), NODES_PER_CALL):
        for chunk in session.chunks(nodes[start : start + NODES_PER_CALL], "MaxNodesPerHistoryReadData"):
            # With the start after the end, a server reads backwards.
            before = await _read_page(session, chunk, clock, first, first - 365 * 24 * times.HOUR, 1)
            first_pages = await _read_page(session, chunk, clock, first, last)
            for node, (held, _), (values, more) in zip(chunk, before, first_pages, strict=True):
                while more and values and values[-1][0] + 1 < last:
                    ((page, more),) = await _read_page(session, [node], clock, values[-1][0] + 1, last)
                    values, more = values + page, more and bool(page)
                found.append(held[-1:] + [each for each in values if each[0] < last])
    return found
