"""Browsing a server's tree of nodes, and printing it as lines for plant.toml."""

import json
import re
from collections.abc import AsyncIterator

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common.errors import UserError
from softassay.config.fields import RESERVED
from softassay.sources.opcua.server_ranges import read_ranges
from softassay.sources.opcua.session import Session, plain_node_id
from softassay.sources.opcua.subscription import explain_status

MAX_NODES = 5000
SERVER = ua.NodeId(ua.Int32(ua.ObjectIds.Server))


def _quoted(text: str) -> str:
    """Quote text for TOML. A JSON string is a valid TOML string, except that TOML also escapes DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _key(name: str, taken: set[str]) -> str:
    """Return a key that plant.toml accepts and that is not yet in `taken`, and add it there."""
    stem = re.sub(r"\W+", "_", name).strip("_")[:90] or "tag"
    key, number = stem, 1
    while key.casefold() in taken:
        number += 1
        key = f"{stem}_{number}"
    taken.add(key.casefold())
    return key if key.isascii() else _quoted(key)


class Browser:
    """Walks a server's tree. It visits each node once, and stops after MAX_NODES."""

    def __init__(self, session: Session, source: str) -> None:
        self.session, self.source = session, source
        self._seen = {SERVER}
        self._vessels: set[str] = set()

    async def lines(self, start: str | None, depth: int) -> AsyncIterator[str]:
        """Yield the tree as comments, with a vessel for each object that has numeric variables."""
        root = self.session.resolve(start or "i=85")
        (name,) = await self.session.read([root], ua.AttributeIds.BrowseName)
        if name.StatusCode and not name.StatusCode.is_good():
            raise UserError(f"{start}: {explain_status(name.StatusCode)}")
        async for line in self._branch(root, [name.to_python().Name], depth):
            yield line
        if len(self._seen) > MAX_NODES:
            yield _comment(f"Stopped after {MAX_NODES} nodes. Give the node of a branch to start from.")

    async def _children(self, node: ua.NodeId) -> list[ua.ReferenceDescription]:
        try:
            found = await self.session.client.get_node(node).get_children_descriptions()
        except UaStatusCodeError:
            return []
        return [each for each in found if each.NodeClass in (ua.NodeClass.Object, ua.NodeClass.Variable)]

    async def _branch(self, node: ua.NodeId, path: list[str], depth: int) -> AsyncIterator[str]:
        heading = f"{' / '.join(path)}  ({self.session.address(node)})"
        if not depth:
            yield _comment(f"{heading} …")
            return
        yield _comment(heading)
        children = {plain_node_id(each.NodeId): each for each in await self._children(node)}
        # Namespace 0 holds only the standard nodes of OPC UA.
        unseen = [(key, each) for key, each in children.items() if key not in self._seen and key.NamespaceIndex]
        room = max(0, MAX_NODES + 1 - len(self._seen))
        new = dict(unseen[:room])
        self._seen |= new.keys()
        variables = {
            key: each.BrowseName.Name or "" for key, each in new.items() if each.NodeClass == ua.NodeClass.Variable
        }
        values, tags = await self.session.read(list(variables)), set(RESERVED)
        numeric = [isinstance(value.to_python(), int | float) for value in values]
        ranges = await read_ranges(self.session, {key: key for key in variables})
        if any(numeric):
            vessel = _key(path[-1], self._vessels)
            yield f"[vessels.{vessel}]\nsource = {_quoted(self.source)}\n[vessels.{vessel}.tags]"
        for (key, name), value, usable in zip(variables.items(), values, numeric, strict=True):
            status = value.StatusCode
            shown = status.name if status and not status.is_good() else f"{value.to_python()!r:.40}"
            if key in ranges:
                shown += f", {ranges[key]}"
            settings = f"node = {_quoted(self.session.address(key))}"
            if usable and (unit := await self._unit(key)):
                settings += f", unit = {_quoted(unit)}"
            line = f"{_key(name, tags)} = {{ {settings} }}"
            if usable:
                yield f"{line}  {_comment(shown)}"
            else:
                yield _comment(f"{line}  is not a number: {shown}")
        for key, child in new.items():
            if key not in variables:
                yield ""
                async for line in self._branch(key, [*path, child.BrowseName.Name or ""], depth - 1):
                    yield line

    async def _unit(self, variable: ua.NodeId) -> str:
        found = [
            plain_node_id(each.NodeId)
            for each in await self._children(variable)
            if each.BrowseName.Name == "EngineeringUnits"
        ]
        units = [each.to_python() for each in await self.session.read(found)]
        return next((each.DisplayName.Text or "" for each in units if isinstance(each, ua.EUInformation)), "")
