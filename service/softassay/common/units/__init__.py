"""Converting between units of measure. docs/units.md describes the spellings."""

from contextlib import suppress
from functools import lru_cache

from softassay.common.errors import UserError
from softassay.common.units.parsing import UnknownUnit, normalised, parse
from softassay.common.units.vocabulary import PASCAL

__all__ = ["UnknownUnit", "conversion", "converted", "is_known", "linear"]


@lru_cache(maxsize=4096)
def is_known(spelling: str) -> bool:
    """Whether the text is a unit with one meaning."""
    try:
        parse(spelling)
    except UnknownUnit:
        return False
    return True


@lru_cache(maxsize=4096)
def conversion(source: str, target: str) -> tuple[float, float]:
    """The scale and offset that turn a value in `source` into one in `target`.

    Raises UnknownUnit if a spelling is unknown or has several meanings, and UserError if the units do not fit.
    """
    if normalised(source) == normalised(target):
        return 1.0, 0.0
    given, wanted = parse(source), parse(target)
    if given.dimension != wanted.dimension:
        raise UserError(f"{source} cannot be converted to {target}")
    if given.dimension == PASCAL.dimension:
        if bool(given.basis) != bool(wanted.basis):
            raise UnknownUnit(
                f"{source} cannot be converted to {target}, because {target if given.basis else source} can mean gauge "
                "or absolute pressure; write (g) or (a) after it, as in bar(g)"
            )
    elif given.basis and wanted.basis and given.basis != wanted.basis:
        raise UserError(f"{source} ({given.basis}) cannot be converted to {target} ({wanted.basis})")
    scale, offset = given.scale / wanted.scale, (given.offset - wanted.offset) / wanted.scale
    return float(f"{scale:.12g}"), float(f"{offset:.12g}")


def linear(source: str | None, target: str | None, molar_mass: float | None = None) -> tuple[float, float]:
    """As `conversion`, except that a value without a unit is taken as it is.

    With a molar mass, in g/mol, it also converts between molar and mass concentrations.
    """
    if not source or not target or source == target:
        return 1.0, 0.0
    if molar_mass is not None:
        for given, wanted, factor in (("mol/L", "g/L", molar_mass), ("g/L", "mol/L", 1 / molar_mass)):
            with suppress(UserError):
                return conversion(source, given)[0] * factor * conversion(wanted, target)[0], 0.0
    return conversion(source, target)


def converted(value: float, source: str | None, target: str | None, molar_mass: float | None = None) -> float:
    """The value in the unit `target`, by the rules of `linear`."""
    scale, offset = linear(source, target, molar_mass)
    return value * scale + offset
