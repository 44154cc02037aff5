"""How a model's calculated input follows from raw tags. The service parses and calculates it; here it is only data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Definition:
    """A calculated tag as it was written."""

    name: str
    text: str
    unit: str | None = None


@dataclass(frozen=True)
class RawTag:
    """A tag that a formula reads."""

    name: str
    unit: str | None
    totaliser: bool | None
    """Whether it is counted from inoculation, across resets, before the formula takes it."""


@dataclass(frozen=True)
class RawCondition:
    """A condition that a formula reads. It is a number."""

    name: str
    unit: str | None


@dataclass(frozen=True)
class Formula:
    """A formula with all that it needs, so that it means the same on any plant."""

    text: str
    parts: tuple[Definition, ...]
    """The calculated tags that it builds on, directly or not."""
    tags: tuple[RawTag, ...]
    conditions: tuple[RawCondition, ...]
    per_volume: bool
    """Whether it divides by the broth's volume, so that it does not grow with the scale."""
