"""Browsing a server's tree of nodes."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace

from asyncua import ua
from asyncua.ua.uaerrors import UaStatusCodeError

from softassay.common.errors import UserError
from softassay.sources.opcua.server_ranges import ServerRange, read_ranges
from softassay.sources.opcua.session import Session, plain_node_id
from softassay.sources.opcua.statuses import explain_status, status_name
from softassay.sources.opcua.values import is_number_array, is_numeral, plain

MAX_NODES = 5000
MAX_ELEMENTS = 32
"""A longer array, such as a spectrum, is listed as one variable."""
DEFAULT_DEPTH = 6
SERVER = ua.NodeId(ua.Int32(ua.ObjectIds.Server))
HAS_PROPERTY = ua.NodeId(ua.Int32(ua.ObjectIds.HasProperty))
UNIT_PROPERTY = "EngineeringUnits"

Children = dict[ua.NodeId, ua.ReferenceDescription]


@dataclass(frozen=True)
class Variable:
    """A variable of the server, or one element of it."""

    path: tuple[str, ...]
    """The browse names from the start of the walk down to the variable."""
    name: str
    """Its name within its object, such as "pH", "Loop.PV" or "Zones[2]"."""
    node: str
    """Its node id, as plant.toml takes it."""
    data_type: str
    """The built-in type of its present value, such as "Float" or "LocalizedText"; "Null" if it has none."""
    value: object
    status: str | None
    """The name of its status, unless that is good."""
    unit: str | None
    range: ServerRange | None
    description: str = ""

    @property
    def is_numeric(self) -> bool:
        """Whether a tag can take its present value."""
        return isinstance(self.value, int | float) or is_numeral(self.value)

    @property
    def is_spectrum(self) -> bool:
        """Whether its present value is a long array of numbers, which a probe can take."""
        return isinstance(self.value, list) and len(self.value) > MAX_ELEMENTS and is_number_array(self.value)


@dataclass
class Branch:
    """An object or folder with its variables, including those under other variables."""

    path: tuple[str, ...]
    node: str
    variables: list[Variable] = field(default_factory=list)
    has_more: bool = False
    """Whether the walk ended here because of its depth."""


class Browser:
    """Walks a server's tree. It visits each node once, and stops after `max_nodes`."""

    def __init__(self, session: Session, max_nodes: int = MAX_NODES) -> None:
        self.session, self.max_nodes = session, max_nodes
        self._seen = {SERVER}

    @property
    def stopped(self) -> bool:
        """Whether nodes were left out because there are too many."""
        return len(self._seen) > self.max_nodes

    async def branches(self, start: str | None = None, depth: int = DEFAULT_DEPTH) -> AsyncIterator[Branch]:
        """Yield the node `start`, or else the Objects folder, and then each object below it."""
        root = self.session.resolve(start or "i=85")
        (name,) = await self.session.read([root], ua.AttributeIds.BrowseName)
        if name.StatusCode and not name.StatusCode.is_good():
            raise UserError(f"{start}: {explain_status(name.StatusCode)}")
        async for branch in self._walk(root, (name.to_python().Name,), depth):
            yield branch

    async def _walk(self, node: ua.NodeId, path: tuple[str, ...], depth: int) -> AsyncIterator[Branch]:
        branch = Branch(path, self.session.address(node), has_more=not depth)
        objects = await self._collect(branch, await self._children(node), (), depth) if depth else {}
        yield branch
        for child, names in objects.items():
            async for below in self._walk(child, (*path, *names), depth - len(names)):
                yield below

    async def _collect(
        self, branch: Branch, children: Children, parents: tuple[str, ...], depth: int
    ) -> dict[ua.NodeId, tuple[str, ...]]:
        """Add the variables among and below `children` to the branch. Return the objects, with their paths from it."""
        names = {key: (*parents, children[key].BrowseName.Name or "") for key in self._admit(children)}
        variables = [key for key in names if children[key].NodeClass == ua.NodeClass.Variable]
        objects = {key: each for key, each in names.items() if children[key].NodeClass == ua.NodeClass.Object}
        ranges = await read_ranges(self.session, {key: key for key in variables})
        descriptions = await self.session.read(variables, ua.AttributeIds.Description)
        for key, data, description in zip(variables, await self.session.read(variables), descriptions, strict=True):
            below = await self._children(key)
            variable = Variable(
                path=(*branch.path, *names[key]),
                name=".".join(names[key]),
                node=self.session.address(key),
                data_type=data.Value.VariantType.name if data.Value else "Null",
                value=plain(data.to_python()),
                status=status_name(data.StatusCode) if data.StatusCode and not data.StatusCode.is_good() else None,
                unit=await self._unit(below),
                range=ranges.get(key),
                description=str(plain(description.to_python()) or ""),
            )
            branch.variables += _elements(variable) or [variable]
            if len(names[key]) < depth:
                objects |= await self._collect(branch, below, names[key], depth)
            elif any(_is_process_node(*each) for each in below.items()):
                branch.has_more = True
        return objects

    def _admit(self, children: Children) -> list[ua.NodeId]:
        """Return the children that are yet to be listed, as far as `max_nodes` allows."""
        unseen = [key for key, each in children.items() if key not in self._seen and _is_process_node(key, each)]
        admitted = unseen[: max(0, self.max_nodes + 1 - len(self._seen))]
        self._seen.update(admitted)
        return admitted

    async def _children(self, node: ua.NodeId) -> Children:
        try:
            found = await self.session.client.get_node(node).get_children_descriptions()
        except UaStatusCodeError:
            return {}
        classes = ua.NodeClass.Object, ua.NodeClass.Variable
        return {plain_node_id(each.NodeId): each for each in found if each.NodeClass in classes}

    async def _unit(self, children: Children) -> str | None:
        found = [key for key, each in children.items() if each.BrowseName.Name == UNIT_PROPERTY]
        units = [each.to_python() for each in await self.session.read(found)]
        return next((each.DisplayName.Text or None for each in units if isinstance(each, ua.EUInformation)), None)


def _is_process_node(node: ua.NodeId, reference: ua.ReferenceDescription) -> bool:
    """Namespace 0 holds only the standard nodes of OPC UA, and the names of standard properties such as EURange."""
    name = reference.BrowseName
    is_standard_property = reference.ReferenceTypeId == HAS_PROPERTY and not name.NamespaceIndex
    return bool(node.NamespaceIndex) and not is_standard_property and name.Name != UNIT_PROPERTY


def _elements(array: Variable) -> list[Variable]:
    """Return a variable for each element of a short, one-dimensional array, and nothing for any other value."""
    values = array.value
    if not isinstance(values, list) or len(values) > MAX_ELEMENTS or any(isinstance(each, list) for each in values):
        return []
    return [
        replace(array, name=f"{array.name}[{index}]", node=f"element={index};{array.node}", value=plain(value))
        for index, value in enumerate(values)
    ]
