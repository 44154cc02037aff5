"""Reading a unit as people and instruments spell it."""

import re
import unicodedata
from dataclasses import replace
from functools import lru_cache, reduce
from operator import mul

from softassay.common.errors import UserError
from softassay.common.units.algebra import Unit
from softassay.common.units.vocabulary import AMBIGUOUS, CELL, LITRE, ONE, RATIO_BASES, UNITS

MAX_LENGTH = 80
_SLASH_OUTSIDE_BRACKETS = re.compile(r"/(?![^()]*\))")
_FACTOR = re.compile(
    r"""[\s*·⋅×.]*(?:
        (?:x\s*)?(?:10\s*\^\s*|10e|e)(?P<power_of_ten>[-+]?\d\d?)(?!\d)
      | (?:x\s*)?(?P<number>\d+(?:\.\d+)?(?:e[-+]?\d\d?)?)(?!\d)
      | (?: \((?P<group>[^()]+)\) | (?P<symbol>[^\s*·⋅×.()^\d-][^\s*·⋅×.()^-]*) )
        (?: (?:\s*\^\s*|(?=-)) (?P<exponent>-?[1-4])(?!\d) )?
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# What is left of 10⁶ and the like where a program has dropped the raised type.
_FLATTENED_POWER = re.compile(r"10([1-9]|1\d)")


class UnknownUnit(UserError):
    """The unit is not known or has several meanings, so it cannot be converted."""


class _Unclear(Exception):
    """A part of a spelling cannot be read. The text says why, and what to write instead."""


def normalised(text: str) -> str:
    """The text in Unicode's form NFKC, which has one sign for micro and no raised digits. 10⁶ becomes 10^6."""
    return unicodedata.normalize("NFKC", re.sub(r"(?<=10)(?=[⁻⁰¹²³⁴-⁹])", "^", text)).strip()


@lru_cache(maxsize=4096)
def parse(spelling: str) -> Unit:
    """The one unit that a spelling can mean. Raises UnknownUnit if there is none, or more than one."""
    text = re.sub(r"(?i)\s+per\s+", "/", normalised(spelling)).replace("−", "-").replace("**", "^")
    try:
        if len(text) > MAX_LENGTH:
            raise _Unclear("is too long for a unit")
        unit = _quotient(text)
    except _Unclear as problem:
        raise UnknownUnit(f"the unit {spelling!r} {problem}") from None
    # A bare number per volume, such as E6/mL, counts cells.
    return CELL * unit if unit.dimension == (LITRE**-1).dimension else unit


def _spellings_by_lower_case() -> dict[str, dict[Unit, str]]:
    found: dict[str, dict[Unit, str]] = {}
    for spelling, unit in UNITS.items():
        found.setdefault(spelling.casefold(), {}).setdefault(unit, spelling)
    return found


_ANY_CASE = _spellings_by_lower_case()


def _look_up(symbol: str) -> Unit | None:
    """The unit with this spelling. Letter case matters only where it tells two units apart, as in mM and mm."""
    if symbol in UNITS:
        return UNITS[symbol]
    if symbol in AMBIGUOUS:
        raise _Unclear(f"has more than one meaning; in place of {symbol}, write {AMBIGUOUS[symbol]}")
    meanings = _ANY_CASE.get(symbol.casefold(), {})
    if len(meanings) > 1:
        raise _Unclear(f"has more than one meaning; in place of {symbol}, write {' or '.join(meanings.values())}")
    return next(iter(meanings), None)


def _joined(text: str) -> str:
    """The text as one word, as "deg C" is degC. Two single letters stay apart, since "h L" is no hectolitre."""
    return text if re.fullmatch("[A-Za-z] +[A-Za-z]", text) else text.replace(" ", "")


def _not_known() -> _Unclear:
    return _Unclear("is not known; write it as docs/units.md does, or spell both units in the same way")


def _in_range(unit: Unit) -> Unit:
    if not 1e-40 < unit.scale < 1e40:
        raise _Unclear("has a factor that is too large or too small")
    return unit


def _quotient(text: str) -> Unit:
    """Read a/b/c. All that follows a slash divides, so mmol/L·h is mmol/(L·h)."""
    if whole := _look_up(_joined(text)):
        return whole
    above, *below = (part.strip() for part in _SLASH_OUTSIDE_BRACKETS.split(text))
    if any(re.search(r"(?i)[^\de^]\^?-\d", part) for part in below):
        raise _Unclear("has both a slash and a negative exponent; write it with only one of them")
    factors = _factors(above) if above or not below else []
    factors += [factor**-1 for part in below for factor in _factors(part)]
    unit = _in_range(reduce(mul, factors, ONE))
    if not unit.dimension and (first := next((each for each in factors if each.dimension), None)):
        return replace(unit, basis=RATIO_BASES.get(first.dimension))
    return unit


def _factors(text: str) -> list[Unit]:
    """The numbers and units of a product such as "1e6 cells" or "g L-1"."""
    if whole := _look_up(_joined(text)):
        return [whole]
    if not (match := _FACTOR.match(text)):
        raise _not_known()
    rest = text[match.end() :]
    return [_factor(match), *(_factors(rest) if rest.strip(" .") else [])]


def _factor(match: re.Match[str]) -> Unit:
    if match["power_of_ten"]:
        return Unit(10.0 ** int(match["power_of_ten"]))
    if number := match["number"]:
        if _FLATTENED_POWER.fullmatch(number):
            raise _Unclear(f"has more than one meaning; in place of {number}, write 1e{number[2:]} or {number}.0")
        return _in_range(Unit(float(number)))
    exponent = int(match["exponent"] or 1)
    if match["group"]:
        return _quotient(match["group"]) ** exponent
    # Nm^3 is a normal cubic metre, and not the cube of a newton metre.
    if abs(exponent) > 1 and (unit := _look_up(f"{match['symbol']}{abs(exponent)}")):
        return unit if exponent > 0 else unit**-1
    if unit := _look_up(match["symbol"]):
        return unit**exponent
    raise _not_known()
