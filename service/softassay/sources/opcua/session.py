"""One session with a server. Its namespaces and limits are read again for every session."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from asyncua import Client, ua

from softassay.common.cancellation import time_limit
from softassay.common.errors import UserError
from softassay.common.files import write_atomically
from softassay.config.node_ids import NodeAddress
from softassay.config.sources import OpcUaSource
from softassay.sources.opcua.client import SourceClient
from softassay.sources.opcua.security import connect_securely

T = TypeVar("T")

CLOSE_TIMEOUT_S = 1
MAX_PER_CALL = 500
LIMITS = (
    "MaxMonitoredItemsPerCall",
    "MaxNodesPerRead",
    "MaxNodesPerWrite",
    "MaxNodesPerHistoryReadData",
    "MaxNodesPerTranslateBrowsePathsToNodeIds",
)
CURRENT_TIME = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_CurrentTime))


@dataclass
class Session:
    """A connected client, with the server's namespaces and its limits on the size of a request."""

    client: Client
    bindings: Path
    """The file that records, for each configured namespace index, the URI that it had when first seen."""
    namespaces: list[str]
    limits: dict[str, int]
    notices: dict[str, str]

    def chunks(self, requests: Sequence[T], limit: str) -> list[list[T]]:
        """Split requests into groups that respect the server's operation limit of this name."""
        size = self.limits[limit]
        return [list(requests[first : first + size]) for first in range(0, len(requests), size)]

    async def read(self, nodes: Sequence[ua.NodeId], attribute: int = ua.AttributeIds.Value) -> list[ua.DataValue]:
        values = []
        for chunk in self.chunks(nodes, "MaxNodesPerRead"):
            wanted = [ua.ReadValueId(NodeId=node, AttributeId=ua.UInt32(attribute)) for node in chunk]
            both = ua.TimestampsToReturn.Both
            values += await self.client.uaclient.read(ua.ReadParameters(TimestampsToReturn=both, NodesToRead=wanted))
        return values

    def resolve(self, node: str) -> ua.NodeId:
        """Turn a node id from plant.toml into this session's NodeId."""
        address = NodeAddress.parse(node)
        uri = address.namespace if isinstance(address.namespace, str) else self._bound_uri(address.namespace)
        if uri not in self.namespaces:
            raise UserError(f"the server has no namespace {uri}")
        return ua.NodeId.from_string(f"ns={self.namespaces.index(uri)};{address.identifier}")

    def resolve_all(self, nodes: Sequence[str]) -> tuple[dict[str, ua.NodeId], dict[str, str]]:
        """Return the NodeIds of the nodes that can be resolved, and what is wrong with each of the others."""
        found, problems = {}, {}
        for node in nodes:
            try:
                found[node] = self.resolve(node)
            except UserError as error:
                problems[node] = str(error)
        return found, problems

    def address(self, node: ua.NodeId) -> str:
        """Write a NodeId in the form for plant.toml. Semicolons in the URI are escaped, as OPC UA Part 6 requires."""
        uri = self.namespaces[node.NamespaceIndex].replace("%", "%25").replace(";", "%3B")
        return f"nsu={uri};{node.to_string().removeprefix(f'ns={node.NamespaceIndex};')}"

    @cached_property
    def _bound(self) -> dict[str, str]:
        return dict(json.loads(self.bindings.read_bytes())) if self.bindings.exists() else {}

    def _bound_uri(self, index: int) -> str:
        bound = self._bound
        if str(index) not in bound:
            if index >= len(self.namespaces):
                raise UserError(f"the server has no namespace {index}")
            write_atomically(self.bindings, json.dumps(bound | {str(index): self.namespaces[index]}, indent=2).encode())
            bound[str(index)] = self.namespaces[index]
        return bound[str(index)]


def plain_node_id(node: ua.NodeId) -> ua.NodeId:
    """Turn the ExpandedNodeId of a browse result into a NodeId."""
    return ua.NodeId(node.Identifier, node.NamespaceIndex, node.NodeIdType)


async def _limit(client: Client, name: str) -> int:
    node = client.get_node(getattr(ua.ObjectIds, f"Server_ServerCapabilities_OperationLimits_{name}"))
    return min((await node.read_data_value(raise_on_bad_status=False)).to_python() or MAX_PER_CALL, MAX_PER_CALL)


@asynccontextmanager
async def connect(name: str, source: OpcUaSource, pki: Path) -> AsyncIterator[Session]:
    """Open a session with a source's server, and close it afterwards."""
    client = SourceClient(source.url)
    try:
        notices = await connect_securely(client, name, source, pki)
        try:
            limits = {limit: await _limit(client, limit) for limit in LIMITS}
            yield Session(
                client, pki / "namespaces" / f"{name}.json", await client.get_namespace_array(), limits, notices
            )
        finally:
            async with time_limit(CLOSE_TIMEOUT_S):
                await client.disconnect()
    finally:
        client.disconnect_socket()
