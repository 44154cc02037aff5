"""Measuring the nodes' clocks by reading them again and again, before their first values are timed."""

import asyncio
import time
from collections.abc import Sequence

from asyncua import ua

from softassay.common import times
from softassay.sources.opcua.items import Item
from softassay.sources.opcua.node_clocks import Arrival, NodeClocks
from softassay.sources.opcua.session import Session

PAUSE_S = 1.1
MAX_ROUNDS = 5
AGE_ERROR = times.MINUTE
"""An error in a batch's age that is too small to matter."""


async def probe_clocks(session: Session, items: Sequence[Item], clocks: NodeClocks, patient: bool) -> dict[str, int]:
    """Read the items twice, and learn the offsets of those that change in between.

    If `patient`, reading goes on for some seconds while a vessel has no measured node, or an age tag is in doubt.
    Returns the age tags that stay in doubt, each with how old its timestamp is.
    """
    nodes, _ = session.resolve_all([item.node for item in items])
    ages = [node for node in clocks.age_nodes if node in nodes]
    last: dict[str, ua.DataValue] = {}
    doubtful: dict[str, int] = {}
    last_began = time.monotonic()
    for round_number in range(1 + (MAX_ROUNDS if patient and not clocks.server.trusted else 1)):
        if round_number:
            await asyncio.sleep(PAUSE_S)
        began, earliest = time.monotonic(), clocks.server.latest()
        values = dict(zip(nodes, await session.read(list(nodes.values())), strict=True))
        arrival = Arrival(earliest, clocks.server.latest())
        interval, last_began = round((began - last_began) * times.SECOND), began
        for node, value in values.items():
            if (previous := last.get(node)) is None or previous.SourceTimestamp != value.SourceTimestamp:
                clocks.observe(node, value, previous, arrival, interval)
        last |= values
        if clocks.server.trusted and all(each.SourceTimestamp == each.ServerTimestamp for each in values.values()):
            break
        unmeasured_ages = [node for node in ages if node not in clocks.measured and last[node].to_python()]
        waited = {node: arrival.latest - clocks.time_of_present(node, last[node]) for node in unmeasured_ages}
        doubtful = {node: span for node, span in waited.items() if span > AGE_ERROR}
        if round_number:
            nodes = {
                node: node_id
                for node, node_id in nodes.items()
                if node in doubtful or (node not in clocks.measured and clocks.shared_offset(node) is None)
            }
        if not nodes:
            break
    return doubtful
