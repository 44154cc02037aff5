"""An encrypted OPC UA server on loopback, whose tree a test builds in the style of one control system or another."""

import asyncio
import threading
from dataclasses import dataclass

from asyncua import ua

from softassay.common.certificates import ensure_identity, thumbprint
from softassay.simulator.endpoint import make_server
from support import free_port

NAMESPACE = "urn:works"


@dataclass
class Point:
    """A variable. A dictionary in a tree is a folder."""

    value: object
    unit: str | None = None
    description: str | None = None
    below: dict | None = None


class TreeServer:
    def __init__(self, folder):
        self.url, self.nodes = f"opc.tcp://127.0.0.1:{free_port()}", {}
        identity = ensure_identity(folder, "server")
        self.certificate = identity.certificate
        self.thumbprint = thumbprint(identity.certificate.read_bytes())
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.server = self.run(make_server(self.url, identity))
        self.server.disable_clock(False)
        self._namespace = self.run(self.server.register_namespace(NAMESPACE))
        self.run(self.server.start())

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(120)

    def add(self, tree):
        """Add a tree to the Objects folder. A node's id is its path."""
        self.run(self._add(self.server.nodes.objects, (), tree, numeric=False))

    def add_apart(self, name, tree, numeric=False):
        """Add a tree that a walk from the Objects folder does not reach, and return the node to start from."""
        self.run(self._add(self.server.nodes.types, (), {name: tree}, numeric))
        return self.address(name)

    def address(self, path):
        return f"nsu={NAMESPACE};{self.nodes[path].nodeid.to_string().partition(';')[2]}"

    async def _add(self, parent, path, tree, numeric):
        for name, item in tree.items():
            key = ".".join((*path, name))
            ids = ua.NodeId(0 if numeric else key, self._namespace), ua.QualifiedName(name, self._namespace)
            if isinstance(item, dict):
                self.nodes[key] = node = await parent.add_folder(*ids)
                await self._add(node, (*path, name), item, numeric)
                continue
            self.nodes[key] = node = await parent.add_variable(*ids, item.value)
            if item.unit:
                unit = ua.EUInformation(DisplayName=ua.LocalizedText(item.unit))
                await node.add_property(ua.NodeId(0, self._namespace), "0:EngineeringUnits", unit)
            if item.description:
                text = ua.DataValue(ua.Variant(ua.LocalizedText(item.description)))
                await node.write_attribute(ua.AttributeIds.Description, text)
            await self._add(node, (*path, name), item.below or {}, numeric)

    async def _stop(self):
        await self.server.stop()
        # The session of a client that was killed leaves tasks behind.
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    def stop(self):
        self.run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
