"""A unit of measure as a multiple of base units, and products and quotients of such units."""

from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    """A value in this unit is `value * scale + offset` in the base units. A product or quotient has no offset."""

    scale: float = 1.0
    dimension: frozenset[tuple[str, int]] = frozenset()
    """Each base quantity with its exponent."""
    offset: float = 0.0
    basis: str | None = None
    """What tells it from other units of its dimension, such as "gauge" for a pressure or "by mass" for a fraction."""

    @classmethod
    def base(cls, quantity: str) -> "Unit":
        """The unit of a quantity that converts into no other."""
        return cls(dimension=frozenset({(quantity, 1)}))

    def __rmul__(self, factor: float) -> "Unit":
        return Unit(factor * self.scale, self.dimension, self.offset, self.basis)

    def __mul__(self, other: "Unit") -> "Unit":
        if not self.dimension and not self.basis:
            return self.scale * other
        exponents = Counter(dict(self.dimension))
        exponents.update(dict(other.dimension))
        return Unit(self.scale * other.scale, frozenset(item for item in exponents.items() if item[1]))

    def __pow__(self, power: int) -> "Unit":
        if power == 1:
            return self
        return Unit(self.scale**power, frozenset((name, exponent * power) for name, exponent in self.dimension))

    def __truediv__(self, other: "Unit") -> "Unit":
        return self * other**-1
