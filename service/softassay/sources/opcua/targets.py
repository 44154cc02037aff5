"""The nodes that estimates are written to, and the conversion of each value to its node's type."""

from dataclasses import dataclass

from asyncua import ua
from asyncua.common.ua_utils import data_type_to_variant_type, get_base_data_type

from softassay.config.plant import Plant
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.statuses import explain_status
from softassay_models.data.estimates import QUALITY_NAMES, Quality

Type = ua.VariantType
FLOAT_TYPES = {Type.Float: 3.4e38, Type.Double: 1.7e308}
"""The floating-point types, with the largest number that each can hold."""
INTEGER_TYPES = {Type.Byte, Type.Int16, Type.UInt16, Type.Int32, Type.UInt32, Type.Int64, Type.UInt64}
ALLOWED_TYPES = {
    "number": {*FLOAT_TYPES},
    "quality": {*FLOAT_TYPES, *INTEGER_TYPES, Type.Boolean, Type.String},
    "heartbeat": {*FLOAT_TYPES, *INTEGER_TYPES, Type.Boolean},
}
# Good, uncertain and bad, as in OPC Classic. A node that a controller's restart sets to 0 then reads as bad.
QUALITY_CODES = 192, 64, 0
# The type that is written to a node of an abstract type. Each of these takes any of its subtypes (Part 3, 8).
CONCRETE_TYPES: dict[object, Type] = {
    ua.ObjectIds.BaseDataType: Type.Double,
    ua.ObjectIds.Number: Type.Double,
    ua.ObjectIds.Integer: Type.Int32,
    ua.ObjectIds.UInteger: Type.UInt32,
}
WRITABLE = 1 << ua.AccessLevel.CurrentWrite


@dataclass(frozen=True)
class Target:
    """A node that is written to. Its methods give a value exactly the node's type, which servers require."""

    node: ua.NodeId
    type: Type

    def number(self, value: float | None) -> ua.Variant | None:
        """Return None if there is no value, or if it is too large for the node's type."""
        return ua.Variant(value, self.type) if value is not None and abs(value) < FLOAT_TYPES[self.type] else None

    def quality(self, quality: int) -> ua.Variant:
        if self.type == Type.String:
            return ua.Variant(QUALITY_NAMES[quality], self.type)
        return self._flag_or_count(quality == Quality.GOOD, QUALITY_CODES[quality])

    def heartbeat(self, beats: int) -> ua.Variant:
        return self._flag_or_count(beats % 2 == 1, beats % 256)

    def _flag_or_count(self, flag: bool, count: int) -> ua.Variant:
        """Return `flag` for a Boolean node, and `count` for a numeric one."""
        if self.type == Type.Boolean:
            return ua.Variant(flag, self.type)
        if self.type in FLOAT_TYPES:
            return ua.Variant(float(count), self.type)
        return ua.Variant(count, self.type)


def configured(plant: Plant, source: str) -> dict[str, tuple[str, str, str]]:
    """Return, for each node to be written, its vessel, its use in words, and what it holds (a key of ALLOWED_TYPES)."""
    found: dict[str, tuple[str, str, str]] = {}
    for name in plant.vessels_of(source):
        for analyte, nodes in (vessel := plant.vessels[name]).write.items():
            found |= {node: (name, f"{analyte} {part}", "number") for part, node in nodes.numbers.items()}
            found[nodes.quality] = name, f"{analyte} quality", "quality"
        if vessel.heartbeat:
            found[vessel.heartbeat] = name, "heartbeat", "heartbeat"
    return found


async def find_targets(session: Session, plant: Plant, source: str) -> tuple[dict[str, Target], dict[str, str]]:
    """Return the source's targets that can be written, and what is wrong with the others. Nothing is written."""
    uses = {node: holds for node, (_, _, holds) in configured(plant, source).items()}
    ids = ua.AttributeIds
    nodes, problems = session.resolve_all(list(uses))
    columns = [
        await session.read(list(nodes.values()), each) for each in (ids.DataType, ids.UserAccessLevel, ids.ValueRank)
    ]
    types: dict[ua.NodeId, Type] = {}
    targets = {}
    for (name, node), declared, access, rank in zip(nodes.items(), *columns, strict=True):
        if declared.StatusCode and not declared.StatusCode.is_good():
            problems[name] = explain_status(declared.StatusCode)
            continue
        if (type_id := declared.to_python()) not in types:
            base = await get_base_data_type(session.client.get_node(type_id))
            types[type_id] = CONCRETE_TYPES.get(base.nodeid.Identifier) or await data_type_to_variant_type(base)
        kind, dimensions = types[type_id], rank.to_python()
        if not (access.to_python() or 0) & WRITABLE:
            problems[name] = "this user may not write to it"
        elif dimensions is not None and dimensions >= ua.ValueRank.OneOrMoreDimensions:
            problems[name] = "it is an array"
        elif kind not in ALLOWED_TYPES[uses[name]]:
            fitting = ", ".join(sorted(each.name for each in ALLOWED_TYPES[uses[name]]))
            problems[name] = f"its type {kind.name} cannot hold a {uses[name]}; use {fitting}"
        else:
            targets[name] = Target(node, kind)
    return targets, problems
