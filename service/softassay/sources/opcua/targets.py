"""The nodes that estimates are written to, and each value in exactly its node's type."""

from dataclasses import dataclass

from asyncua import ua
from asyncua.common.ua_utils import data_type_to_variant_type

from softassay.config.plant import Plant
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.subscription import refused
from softassay_models.data.estimates import QUALITY_NAMES, Quality

Type = ua.VariantType
REALS = {Type.Float: 3.4e38, Type.Double: 1.7e308}
"""With the largest number that each holds."""
WHOLE = {Type.Byte, Type.Int16, Type.UInt16, Type.Int32, Type.UInt32, Type.Int64, Type.UInt64}
FITTING = {
    "number": {*REALS},
    "quality": {*REALS, *WHOLE, Type.Boolean, Type.String},
    "heartbeat": {*REALS, *WHOLE, Type.Boolean},
}
# As in OPC Classic. A node that a controller's restart sets to 0 then reads as bad.
QUALITY_CODES = 192, 64, 0
WRITABLE = 1 << ua.AccessLevel.CurrentWrite


@dataclass(frozen=True)
class Target:
    node: ua.NodeId
    type: Type

    def number(self, value: float | None) -> ua.Variant | None:
        return ua.Variant(value, self.type) if value is not None and abs(value) < REALS[self.type] else None

    def quality(self, quality: int) -> ua.Variant:
        if self.type == Type.String:
            return ua.Variant(QUALITY_NAMES[quality], self.type)
        return self._count(quality == Quality.GOOD, QUALITY_CODES[quality])

    def heartbeat(self, beats: int) -> ua.Variant:
        return self._count(beats % 2 == 1, beats % 256)

    def _count(self, flag: bool, count: int) -> ua.Variant:
        return ua.Variant(
            flag if self.type == Type.Boolean else float(count) if self.type in REALS else count, self.type
        )


def configured(plant: Plant, source: str) -> dict[str, tuple[str, str, str]]:
    """Each target's vessel, its use in words, and what it holds."""
    found: dict[str, tuple[str, str, str]] = {}
    for name in plant.vessels_of(source):
        for analyte, nodes in (vessel := plant.vessels[name]).write.items():
            found |= {node: (name, f"{analyte} {part}", "number") for part, node in nodes.numbers.items()}
            found[nodes.quality] = name, f"{analyte} quality", "quality"
        if vessel.heartbeat:
            found[vessel.heartbeat] = name, "heartbeat", "heartbeat"
    return found


async def find_targets(session: Session, plant: Plant, source: str) -> tuple[dict[str, Target], dict[str, str]]:
    """The source's targets that can be written, and what is wrong with the others. Nothing is written."""
    uses, ids = {node: holds for node, (_, _, holds) in configured(plant, source).items()}, ua.AttributeIds
    nodes, problems = session.resolve_all(list(uses))
    columns = [
        await session.read(list(nodes.values()), each) for each in (ids.DataType, ids.UserAccessLevel, ids.ValueRank)
    ]
    types: dict[ua.NodeId, Type] = {}
    targets = {}
    for (name, node), declared, access, rank in zip(nodes.items(), *columns, strict=True):
        if declared.StatusCode and not declared.StatusCode.is_good():
            problems[name] = refused(declared.StatusCode)
            continue
        if (type_id := declared.to_python()) not in types:
            types[type_id] = await data_type_to_variant_type(session.client.get_node(type_id))
        # A node that takes any type takes a Double.
        kind = Type.Double if types[type_id] == Type.Variant else types[type_id]
        if not (access.to_python() or 0) & WRITABLE:
            problems[name] = "this user may not write to it"
        elif (rank.to_python() or 0) > 0:
            problems[name] = "it is an array"
        elif kind not in FITTING[uses[name]]:
            fitting = ", ".join(sorted(each.name for each in FITTING[uses[name]]))
            problems[name] = f"its type {kind.name} cannot hold a {uses[name]}; use {fitting}"
        else:
            targets[name] = Target(node, kind)
    return targets, problems
