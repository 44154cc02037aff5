"""The nodes that a source subscribes to, and what each one's values mean to the vessels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from softassay.live import lifecycle
from softassay.plant import Condition, Plant
from softassay.units import conversion

Convert = Callable[[object], float | str]
"""Raises ValueError, naming what it got, for a value of the wrong type."""


@dataclass(frozen=True)
class Target:
    vessel: str
    channel: int | str
    convert: Convert


@dataclass
class Item:
    """A node is subscribed once, however many vessels share it."""

    node: str
    targets: list[Target] = field(default_factory=list)
    subscribed: bool = False
    problem: str | None = None


def number(value: object) -> float:
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    raise ValueError(f"its value {value!r:.40} is not a finite number")


def text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int):
        raise ValueError(f"its value {value!r:.40} is neither text nor a whole number")
    # Controllers pad text to a fixed length, and show "no batch" as 0.
    return "".join(filter(str.isprintable, str(value or ""))).strip()[:190]


def _condition(condition: Condition) -> Convert:
    return lambda value: float(condition.holds(text(value) if isinstance(value, str) else number(value)))


def _hours(unit: str) -> Convert:
    scale, _ = conversion(unit, "h")
    return lambda value: number(value) * scale


def items_of(plant: Plant, source: str) -> list[Item]:
    items: dict[str, Item] = {}
    for name, vessel in plant.vessels.items():
        if vessel.source != source:
            continue
        batch = vessel.batch
        wanted: list[tuple[str | None, int | str, Convert]] = [
            *((tag.node, index, number) for index, tag in enumerate(vessel.tags.values())),
            (batch.id, lifecycle.ID, text),
            (batch.recipe, lifecycle.RECIPE, text),
        ]
        if batch.age:
            wanted.append((batch.age.node, lifecycle.AGE, _hours(batch.age.unit)))
        for signal, condition in ((lifecycle.INOCULATED, batch.inoculated), (lifecycle.HARVESTED, batch.harvested)):
            if condition:
                wanted.append((condition.node, signal, _condition(condition)))
        for node, channel, convert in wanted:
            if node:
                items.setdefault(node, Item(node)).targets.append(Target(name, channel, convert))
    return list(items.values())
