"""The [vessels] section of plant.toml: each vessel's tags, batch signals, conditions and write targets."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from softassay.common.times import HOUR, MINUTE
from softassay.common.units import conversion
from softassay.config.axes import Axis, AxisNode, EvenAxis
from softassay.config.fields import Column, Duration, Node, Section
from softassay.config.mapping import Limits, TagRole


class Tag(Section):
    """An online variable. A frame holds a level's last value, a rate's mean, or a totaliser's unwrapped count.

    A tag of the kind "spectrum" is a probe. For it, a frame holds the time of its newest spectrum.
    """

    node: Node | None = None
    unit: str | None = None
    aliases: list[str] = Field(default_factory=list)
    kind: Literal["level", "rate", "total", "spectrum"] = "level"
    rollover: Annotated[float, Field(gt=0)] | None = None
    """The count at which a totaliser starts again from zero."""
    range: Limits | None = None
    """A reading outside it is a missing one. Without it, an OPC UA tag has the range that its server gives."""
    role: TagRole | None = None
    """What it is for the mass balance of a model that is trained here."""
    axis: Axis | None = None
    """A probe's. Without it, the server or each push has to give the axis."""

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        if self.kind != "spectrum" and self.axis:
            raise ValueError('only a probe has an axis; add kind = "spectrum", or leave out the axis')
        if self.kind == "spectrum" and (self.unit or self.rollover or self.range or self.role):
            raise ValueError("a probe takes no unit, rollover, range or role")
        return self

    @property
    def stated_axis(self) -> Sequence[float] | None:
        """A probe's axis in the order of its channels, if plant.toml gives its numbers."""
        if isinstance(self.axis, EvenAxis):
            return self.axis.positions
        return self.axis if isinstance(self.axis, tuple) else None

    @property
    def axis_node(self) -> str | None:
        return self.axis.node if isinstance(self.axis, AxisNode) else None


class ConditionTag(Section):
    """A condition of each batch that the vessel's source gives: from a node, or in a pushed row."""

    node: Node | None = None
    unit: str | None = None
    kind: Literal["word"] | None = None
    """Takes even a number as a word, as for the code of a strain."""

    @model_validator(mode="after")
    def _word_has_no_unit(self) -> Self:
        if self.kind == "word" and self.unit:
            raise ValueError("a word has no unit; leave out one of kind and unit")
        return self


class NodeTest(Section):
    """A test of a node's value: equal to, above or below a given one. With none given, the value must be true."""

    node: Node
    equals: bool | float | str | None = None
    above: float | None = None
    below: float | None = None

    def holds(self, value: float | str) -> bool:
        if self.equals is not None:
            return value == self.equals
        if self.above is None and self.below is None:
            return bool(value)
        if isinstance(value, str):
            return False
        return (self.above is None or value > self.above) and (self.below is None or value < self.below)


class AgeNode(Section):
    """A node that holds the time since inoculation."""

    node: Node
    unit: str = "h"

    @model_validator(mode="after")
    def _is_time(self) -> Self:
        conversion(self.unit, "h")
        return self


class BatchNodes(Section):
    """How the control system shows batches. Whatever is left out is entered by hand."""

    id: Node | None = None
    recipe: Node | None = None
    age: AgeNode | None = None
    inoculated: NodeTest | None = None
    harvested: NodeTest | None = None
    settle: Duration = MINUTE
    """How long another id must stand before it ends the running batch."""


class WriteNodes(Section):
    """The nodes to which one analyte's estimate is written."""

    value: Node
    quality: Node
    lower: Node | None = None
    upper: Node | None = None

    @cached_property
    def numbers(self) -> dict[str, str]:
        return {part: node for part in ("value", "lower", "upper") if (node := getattr(self, part))}


class Vessel(Section):
    """One fermenter or bioreactor."""

    source: str
    batch: BatchNodes = BatchNodes()
    tags: Annotated[dict[Column, Tag], Field(min_length=1, max_length=1000)]
    conditions: Annotated[dict[Column, ConditionTag], Field(max_length=100)] = Field(default_factory=dict)
    conditions_within: Duration = HOUR
    """For how long after inoculation the source may still change a condition."""
    write: dict[str, WriteNodes] = Field(default_factory=dict)
    """By analyte."""
    heartbeat: Node | None = None

    @model_validator(mode="after")
    def _conditions_are_no_tags(self) -> Self:
        if both := self.conditions.keys() & self.tags.keys():
            raise ValueError(f"{min(both)} is both a tag and a condition; rename one of them")
        return self

    @property
    def probes(self) -> dict[str, Tag]:
        return {name: tag for name, tag in self.tags.items() if tag.kind == "spectrum"}

    @property
    def scalar_tags(self) -> dict[str, Tag]:
        """The tags whose readings are process values: all but the probes."""
        return {name: tag for name, tag in self.tags.items() if tag.kind != "spectrum"}

    @property
    def written_nodes(self) -> list[str]:
        nodes = [node for each in self.write.values() for node in (each.quality, *each.numbers.values())]
        return [*nodes, self.heartbeat] if self.heartbeat else nodes

    @property
    def read_nodes(self) -> list[str]:
        batch = self.batch
        signals = (each.node for each in (batch.age, batch.inoculated, batch.harvested) if each)
        tags = (node for tag in self.tags.values() for node in (tag.node, tag.axis_node))
        conditions = (condition.node for condition in self.conditions.values())
        return [node for node in (*tags, *conditions, batch.id, batch.recipe, *signals) if node]
