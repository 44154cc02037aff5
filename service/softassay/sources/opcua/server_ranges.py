"""The ranges that a server gives its analog variables, as OPC UA Part 8, 5.3.2 defines them.

EURange is the range in normal operation, and InstrumentRange is all that the instrument can return. Both are in the
unit of the variable's value, and the service takes that value as it comes, so they are not converted.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar, cast

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.preparation.ranges import ANY_READING, Range
from softassay.sources.opcua.session import Session, plain_node_id

K = TypeVar("K")

# Real values pass the EURange a little, such as a flow of -0.1 or a dissolved oxygen of 104 %. This is a share of it.
MARGIN = 0.1


class ServerRange(NamedTuple):
    """A variable's EURange and InstrumentRange."""

    normal: Range
    instrument: Range

    def __str__(self) -> str:
        named = ("range", self.normal), ("instrument range", self.instrument)
        return ", ".join(f"{name} {each}" for name, each in named if each != ANY_READING)

    def possible(self, totaliser: bool = False) -> Range:
        """The readings that are taken. A totaliser may count on past the end of its normal range."""
        low, high = self.normal
        margin = MARGIN * (high - low) if math.isfinite(high - low) else 0.0
        highest = math.inf if totaliser else high + margin
        return Range(max(low - margin, self.instrument.low), min(highest, self.instrument.high))


async def read_ranges(session: Session, nodes: Mapping[K, ua.NodeId]) -> dict[K, ServerRange]:
    """Return the ranges of those nodes that have one."""
    normal = await _read_ranges(session, nodes, "EURange")
    # An AnalogItem must have an EURange, so the other nodes are not asked a second time.
    instrument = await _read_ranges(session, {key: nodes[key] for key in normal}, "InstrumentRange")
    ranges = {key: ServerRange(each, instrument.get(key, ANY_READING)) for key, each in normal.items()}
    return {key: each for key, each in ranges.items() if each.possible() != ANY_READING}


async def _read_ranges(session: Session, nodes: Mapping[K, ua.NodeId], name: str) -> dict[K, Range]:
    return {key: _as_range(value) for key, value in (await read_property(session, nodes, name)).items()}


async def read_property(session: Session, nodes: Mapping[K, ua.NodeId], name: str) -> dict[K, ua.DataValue]:
    """Read a property from each node that has it, in as few requests as the server allows."""
    has_property = ua.NodeId(ua.Int32(ua.ObjectIds.HasProperty))
    inverse, with_subtypes = cast(ua.Boolean, False), cast(ua.Boolean, True)
    path = ua.RelativePath([ua.RelativePathElement(has_property, inverse, with_subtypes, ua.QualifiedName(name, 0))])
    properties: dict[K, ua.DataValue] = {}
    for keys in session.chunks(list(nodes), "MaxNodesPerTranslateBrowsePathsToNodeIds"):
        # A server that refuses these requests can still be used, without its properties.
        with suppress(UaStatusCodeError):
            paths = [ua.BrowsePath(nodes[key], path) for key in keys]
            results = await session.client.uaclient.translate_browsepaths_to_nodeids(paths)
            found = {key: each.Targets[0].TargetId for key, each in zip(keys, results, strict=True) if each.Targets}
            values = await session.read([plain_node_id(node) for node in found.values()])
            properties |= dict(zip(found, values, strict=True))
    return properties


def _as_range(value: ua.DataValue) -> Range:
    """A limit that is not known is NaN (Part 8, 5.6.2), and a range that was never set is 0 to 0."""
    given = value.to_python()
    if not isinstance(given, ua.Range) or (value.StatusCode and not value.StatusCode.is_good()):
        return ANY_READING
    low = -math.inf if math.isnan(given.Low) else given.Low
    high = math.inf if math.isnan(given.High) else given.High
    return Range(low, high) if low < high else ANY_READING
