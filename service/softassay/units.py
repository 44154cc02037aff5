"""Units of measure."""

from functools import cache
from typing import Any

from softassay.errors import UserError

# Each is a dimension of its own, so that none converts into another or into a percentage.
_OWN_DIMENSIONS = ("pH", "OD", "cell", "vvm")


class UnknownUnit(UserError):
    """Nothing says how the unit relates to another."""


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for name in _OWN_DIMENSIONS:
        registry.define(f"{name} = [{name}]")
    return registry


def _parse(unit: str) -> Any:
    try:
        return _registry().parse_expression(unit)
    except Exception as error:  # pint's parser raises anything from AssertionError to TokenError
        raise UnknownUnit(f"the unit {unit!r} is not known") from error


@cache
def conversion(source: str, target: str) -> tuple[float, float]:
    """The scale and offset that turn a value in `source` into one in `target`."""
    if source == target:
        return 1.0, 0.0
    from pint import PintError

    quantity = _registry().Quantity
    given, wanted = quantity(_parse(source)), quantity(_parse(target))
    try:
        zero, one = (quantity(x * given.magnitude, given.units).m_as(wanted.units) / wanted.magnitude for x in (0, 1))
    except PintError as error:
        raise UserError(f"{source} cannot be converted to {target}") from error
    return float(f"{one - zero:.12g}"), float(zero)


def linear(source: str | None, target: str | None) -> tuple[float, float]:
    """As `conversion`, except that a value without a unit is taken as it is."""
    return conversion(source, target) if source and target else (1.0, 0.0)


def converted(value: float, source: str | None, target: str | None) -> float:
    scale, offset = linear(source, target)
    return value * scale + offset
