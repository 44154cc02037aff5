"""The limits of an analyte, and which of them are in force on a vessel."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, get_args

from softassay.config.plant import Plant

EVERY_VESSEL = ""
Bound = Literal["low", "high", "widest"]
BOUNDS: tuple[Bound, ...] = get_args(Bound)


@dataclass(frozen=True)
class Limit:
    """The limits of one analyte on one vessel, or on EVERY_VESSEL. `widest` limits the width of the interval."""

    vessel: str
    analyte: str
    unit: str
    low: float | None = None
    high: float | None = None
    widest: float | None = None
    dead_band: float = 0.0
    delay_s: float = 60.0
    from_h: float = 0.0
    off: list[Bound] = field(default_factory=list)
    """The bounds that this vessel does not inherit from the row for every vessel."""

    @property
    def subject(self) -> str:
        return subject_of(self.vessel, self.analyte)

    def bound(self, name: Bound) -> float | None:
        return {"low": self.low, "high": self.high, "widest": self.widest}[name]

    def in_present_unit(self, plant: Plant) -> "Limit":
        """Return the same limits in the unit that plant.toml has now, if they can be converted to it."""
        conversion = plant.for_display(self.analyte, self.unit)
        return replace(
            self,
            unit=conversion.unit or self.unit,
            low=conversion.optional(self.low),
            high=conversion.optional(self.high),
            widest=None if self.widest is None else self.widest * conversion.scale,
            dead_band=self.dead_band * conversion.scale,
        )


Limits = dict[tuple[str, str], Limit]
"""By vessel and analyte."""


class InForce(NamedTuple):
    """A bound's value, and the row that gives it its unit, dead band, delay and first age."""

    value: float
    row: Limit


def subject_of(vessel: str, analyte: str) -> str:
    return f"{analyte} on {vessel or 'every vessel'}"


def in_force(limits: Limits, vessel: str, analyte: str) -> dict[Bound, InForce]:
    """Return a vessel's bounds: each is its own, or else that for every vessel unless it is switched off."""
    found: dict[Bound, InForce] = {}
    for row in filter(None, (limits.get((EVERY_VESSEL, analyte)), limits.get((vessel, analyte)))):
        for name in BOUNDS:
            if name in row.off:
                found.pop(name, None)
            elif (value := row.bound(name)) is not None:
                found[name] = InForce(value, row)
    return found
