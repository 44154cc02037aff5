"""The units of a formula's values. A formula is calculated in the base units of `common.units`."""

from collections.abc import Iterable
from functools import lru_cache

from softassay.common.units import UnknownUnit
from softassay.common.units.algebra import Unit
from softassay.common.units.parsing import normalised, parse
from softassay.common.units.vocabulary import CELL, LITRE, MINUTE, ONE

Dimension = frozenset[tuple[str, int]]
NO_DIMENSION: Dimension = frozenset()
_SYMBOLS = {"mass": "g", "amount": "mol", "activity": "U", "length": "m", "temperature": "K", "time": "h"}
_ORDER = [*_SYMBOLS]


@lru_cache(maxsize=4096)
def unit_of(spelling: str | None) -> Unit:
    """Return the unit of a tag, a condition or a result. One that is not known agrees only with itself."""
    if not spelling:
        return ONE
    try:
        unit = parse(spelling)
    except UnknownUnit:
        return Unit.base(normalised(spelling))
    # Elsewhere 1/L counts cells. Here it is what a plain number over a volume gives.
    if spelling.startswith("1/") and unit.dimension == (CELL / LITRE).dimension:
        return unit / CELL
    # Elsewhere vvm is kept apart from rpm. Here it has to follow from a flow and a volume.
    return MINUTE**-1 if unit == Unit.base("vvm") else unit


def product(left: Dimension, right: Dimension, power: int = 1) -> Dimension:
    """Return the dimension of left × right ^ power."""
    return (Unit(dimension=left) * Unit(dimension=right) ** power).dimension


def spelled(dimension: Dimension, preferred: Iterable[str] = ()) -> str:
    """Return a unit of this dimension: one of `preferred`, as it is or per litre, or else one made of g, L and h."""
    exponents = dict(sorted(dimension, key=lambda item: (_ORDER.index(item[0]) if item[0] in _ORDER else -1, item)))
    candidates = list(preferred)
    if exponents.get("length", 0) % 3 or "current" in exponents:
        candidates += [f"{each}/L" for each in candidates] + ["W", "W/L", "kJ", "kJ/L", "bar"]
    if fitting := next((each for each in candidates if dimension and unit_of(each).dimension == dimension), None):
        return fitting
    above: list[str] = []
    below: list[str] = []
    for quantity, exponent in exponents.items():
        in_litres = quantity == "length" and exponent % 3 == 0
        symbol, power = ("L", exponent // 3) if in_litres else (_SYMBOLS.get(quantity, quantity), exponent)
        (above if power > 0 else below).append(symbol if abs(power) == 1 else f"{symbol}^{abs(power)}")
    return "/".join(["*".join(above) or "1", *below])
