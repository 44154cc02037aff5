"""The nodes that a source subscribes to, and what each one's values mean to the vessels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from asyncua import ua

from softassay.common.errors import UserError
from softassay.common.times import SECOND
from softassay.common.units import conversion
from softassay.config.node_ids import NodeAddress
from softassay.config.plant import Plant
from softassay.config.vessels import ConditionTag, NodeTest, Tag
from softassay.live import lifecycle
from softassay.live.condition_signals import condition_channel
from softassay.live.framing import Reading
from softassay.live.held_values import BAD, GOOD
from softassay.preparation.conditions import condition_name
from softassay.preparation.ranges import ANY_READING, Range
from softassay.preparation.stored_conditions import condition_unit, tag_condition
from softassay.sources.opcua.probes import SpectrumValue, use_server_axes
from softassay.sources.opcua.server_ranges import ServerRange, read_ranges
from softassay.sources.opcua.session import Session
from softassay.sources.opcua.statuses import is_unknown_node, status_name
from softassay.sources.opcua.values import element_of, is_numeral, number, plain, text
from softassay.store.spectra import Spectrum

Convert = Callable[[object], float | str | Spectrum | None]
"""Raises ValueError, naming what it got, for a value that cannot be used. Returns None for an empty one."""


class Target(NamedTuple):
    """A tag, batch signal or condition of one vessel, into which a node's values go."""

    vessel: str
    channel: int | str
    convert: Convert


@dataclass
class Item:
    """A monitored node, or one element of it. It is subscribed once, however many vessels share it."""

    node: str
    sampling: int
    targets: list[Target] = field(default_factory=list)
    element: int | None = field(init=False)

    def __post_init__(self) -> None:
        self.element = NodeAddress.parse(self.node).element

    def value_of(self, data: ua.DataValue) -> object:
        """Return the item's part of `data`. Raises ValueError if there is no such element."""
        value = data.Value.Value if data.Value else None
        # The whole array is asked for, since not every server takes an index range, above all for its history.
        return plain(value if self.element is None else element_of(value, self.element))

    def read(self, data: ua.DataValue, at: int, stamp: int, readings: dict[str, list[Reading]]) -> str | None:
        """Add to each vessel's readings what `data` means to it. Return what is wrong with the value."""
        # The two top bits are the severity: 00 good, 01 uncertain, 1x bad. A bad status may come with a number.
        status, problem = data.StatusCode.value >> 30 if data.StatusCode else GOOD, None
        if status >= BAD and data.StatusCode:
            unknown = is_unknown_node(data.StatusCode)
            problem = "the server has no such node" if unknown else f"its status is {status_name(data.StatusCode)}"
        for vessel, channel, convert in self.targets:
            try:
                value = None if status >= BAD else convert(self.value_of(data))
            except ValueError as error:
                value, problem = None, str(error)
            readings.setdefault(vessel, []).append((at, channel, value, BAD if value is None else status, stamp))
        return problem


@dataclass(slots=True)
class TagValue:
    """Converts a tag's values, and refuses those outside its range: that in plant.toml, or else the server's."""

    tag: Tag
    range: Range = ANY_READING

    def __post_init__(self) -> None:
        self.use(None)

    def use(self, given: ServerRange | None) -> None:
        """Take the range that the server now gives, unless plant.toml has one."""
        if self.tag.range:
            self.range = Range(*self.tag.range)
        else:
            self.range = given.possible(totaliser=self.tag.kind == "total") if given else ANY_READING

    def __call__(self, value: object) -> float:
        reading = number(value)
        if self.range.admits(reading):
            return reading
        # The value is not named, because the problem is logged each time that its text changes.
        if not ANY_READING.admits(reading):
            raise ValueError("its value is one that no instrument reads, such as -9999 or 1e30")
        if self.tag.range:
            raise ValueError(f"its value is outside {self.range}, its range in plant.toml")
        raise ValueError(
            f"its value is outside {self.range}, which follows from the server's range; "
            "if the value is right, give the tag a range in plant.toml"
        )


def _test(test: NodeTest) -> Convert:
    def convert(value: object) -> float:
        as_text = isinstance(value, str) and (isinstance(test.equals, str) or not is_numeral(value))
        return float(test.holds(text(value) if as_text else number(value)))

    return convert


def _condition(plant: Plant, name: str, tag: ConditionTag) -> Convert:
    def convert(value: object) -> float | str | None:
        given = text(value) if tag.kind == "word" or isinstance(value, str) else number(value)
        if given == "":
            return None
        try:
            record = tag_condition(plant, name, tag, given)
        except UserError as error:
            raise ValueError(str(error)) from None
        if record.unit and record.unit != condition_unit(plant, name, tag):
            raise ValueError(f"its value {given!r:.40} has a unit of its own; give the condition that unit")
        return record.value

    return convert


def _hours(unit: str) -> Convert:
    scale, _ = conversion(unit, "h")
    return lambda value: number(value) * scale


def items_of(plant: Plant, source: str) -> list[Item]:
    """List the nodes that the source's vessels read, each with its sampling interval."""
    items: dict[str, Item] = {}
    configured = plant.opcua_sources[source].sampling
    # A controller can serve only so many samples. A level needs ten a step, but a rate must not miss a pump's pulse.
    quick = min(plant.step, SECOND)
    slow = min(max(plant.step // 10, quick), 10 * SECOND)
    for name, vessel in plant.vessels.items():
        if vessel.source != source:
            continue
        batch, rates = vessel.batch, {index for index, tag in enumerate(vessel.tags.values()) if tag.kind == "rate"}
        wanted: list[tuple[str | None, int | str, Convert]] = [
            *(
                (tag.node, index, SpectrumValue(tag) if tag.kind == "spectrum" else TagValue(tag))
                for index, tag in enumerate(vessel.tags.values())
            ),
            (batch.id, lifecycle.ID, text),
            (batch.recipe, lifecycle.RECIPE, text),
        ]
        if batch.age:
            wanted.append((batch.age.node, lifecycle.AGE, _hours(batch.age.unit)))
        for signal, test in ((lifecycle.INOCULATED, batch.inoculated), (lifecycle.HARVESTED, batch.harvested)):
            if test:
                wanted.append((test.node, signal, _test(test)))
        for heading, tag in vessel.conditions.items():
            signal = condition_channel(condition_name(heading), condition_unit(plant, heading, tag))
            wanted.append((tag.node, signal, _condition(plant, heading, tag)))
        for node, channel, convert in wanted:
            if node:
                sampling = configured or (quick if channel in rates else slow)
                item = items.setdefault(node, Item(node, sampling))
                item.sampling = min(item.sampling, sampling)
                item.targets.append(Target(name, channel, convert))
    return list(items.values())


async def read_axes(session: Session, items: Sequence[Item]) -> None:
    """Give the items' probes the server's axes, where plant.toml states none."""
    targets = ((item.node, target.convert) for item in items for target in item.targets)
    await use_server_axes(session, [(node, convert) for node, convert in targets if isinstance(convert, SpectrumValue)])


async def use_server_ranges(session: Session, items: Sequence[Item]) -> None:
    """Give the items' tags the server's ranges, where plant.toml gives them none."""
    tags = [
        (item.node, target.convert)
        for item in items
        for target in item.targets
        if isinstance(target.convert, TagValue) and not target.convert.tag.range
    ]
    nodes, _ = session.resolve_all([node for node, _ in tags])
    ranges = await read_ranges(session, nodes)
    for node, tag in tags:
        tag.use(ranges.get(node))
