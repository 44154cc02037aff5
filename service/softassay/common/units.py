"""Units of measure."""

from contextlib import suppress
from functools import cache
from typing import Any

from softassay.common.errors import UserError

# Each is a dimension of its own, so that none converts into another or into a percentage.
_OWN_DIMENSIONS = ("pH", "OD", "cell", "vvm")
# As instruments write them. To pint, "C" is a coulomb and "lpm" nothing.
SPELLINGS = {"c": "degC", "°c": "degC", "℃": "degC", "lpm": "L/min", "slpm": "L/min", "sl/h": "L/h", "ph": "pH"}
SPELLINGS |= dict.fromkeys(("%sat", "%do", "vol.%", "vol%"), "percent")
SPELLINGS |= {unit.casefold(): unit for unit in ("g/L", "mg/L", "mmol/L", "mL", "L/h", "mL/h", "rpm")}


class UnknownUnit(UserError):
    """The unit is not known, so it cannot be converted."""


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for name in _OWN_DIMENSIONS:
        registry.define(f"{name} = [{name}]")
    return registry


def _parse(unit: str) -> Any:
    try:
        return _registry().parse_expression(SPELLINGS.get(unit.casefold().replace(" ", ""), unit))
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
