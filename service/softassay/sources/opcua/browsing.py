"""A server's tree, as lines for plant.toml."""

import json
import re
from collections.abc import AsyncIterator

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common.errors import UserError
from softassay.config.plant import RESERVED
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.subscription import refused

MAX_NODES = 5000
SERVER = ua.NodeId(ua.Int32(ua.ObjectIds.Server))


def _quoted(text: str) -> str:
    """Every JSON string is a TOML string, but for DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _key(name: str, taken: set[str]) -> str:
    """A name that plant.toml accepts, and that is not yet in `taken`."""
    stem = re.sub(r"\W+", "_", name).strip("_")[:90] or "tag"
    key = next(key for n in range(len(taken) + 2) if (key := f"{stem}_{n + 1}" if n else stem).casefold() not in taken)
    taken.add(key.casefold())
    return key if key.isascii() else _quoted(key)


class Browser:
    def __init__(self, session: Session, source: str) -> None:
        self.session, self.source = session, source
        self._seen = {SERVER}
        self._vessels: set[str] = set()

    async def lines(self, start: str | None, depth: int) -> AsyncIterator[str]:
        """The tree as comments, with a vessel for each object that has numeric variables."""
        root = self.session.resolve(start or "i=85")
        (name,) = await self.session.read([root], ua.AttributeIds.BrowseName)
        if name.StatusCode and not name.StatusCode.is_good():
            raise UserError(f"{start}: {refused(name.StatusCode)}")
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
        yield _comment(f"{' / '.join(path)}  ({self.session.address(node)})" + " …" * (not depth))
        new = {_plain(each.NodeId): each for each in await self._children(node)} if depth else {}
        new = {key: each for key, each in new.items() if key not in self._seen and key.NamespaceIndex}
        new = dict(list(new.items())[: max(0, MAX_NODES + 1 - len(self._seen))])
        self._seen |= new.keys()
        variables = {
            key: each.BrowseName.Name or "" for key, each in new.items() if each.NodeClass == ua.NodeClass.Variable
        }
        values, tags = await self.session.read(list(variables)), set(RESERVED)
        numeric = [isinstance(value.to_python(), int | float) for value in values]
        if any(numeric):
            vessel = _key(path[-1], self._vessels)
            yield f"[vessels.{vessel}]\nsource = {_quoted(self.source)}\n[vessels.{vessel}.tags]"
        for (key, name), value, usable in zip(variables.items(), values, numeric, strict=True):
            address, good = (
                f"node = {_quoted(self.session.address(key))}",
                not value.StatusCode or value.StatusCode.is_good(),
            )
            shown = f"{value.to_python()!r:.40}" if good or not value.StatusCode else value.StatusCode.name
            unit = await self._unit(key) if usable else ""
            line = f"{_key(name, tags)} = {{ {address}{unit and f', unit = {_quoted(unit)}'} }}"
            yield f"{line}  {_comment(shown)}" if usable else _comment(f"{line}  is not a number: {shown}")
        for key, child in new.items():
            if key not in variables:
                yield ""
                async for line in self._branch(key, [*path, child.BrowseName.Name or ""], depth - 1):
                    yield line

    async def _unit(self, variable: ua.NodeId) -> str:
        found = [
            _plain(each.NodeId) for each in await self._children(variable) if each.BrowseName.Name == "EngineeringUnits"
        ]
        units = [each.to_python() for each in await self.session.read(found)]
        return next((each.DisplayName.Text or "" for each in units if isinstance(each, ua.EUInformation)), "")


def _plain(node: ua.NodeId) -> ua.NodeId:
    return ua.NodeId(node.Identifier, node.NamespaceIndex, node.NodeIdType)
