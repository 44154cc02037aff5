"""Matching the names of tags and analytes, which files, models and plant.toml may each spell in their own way."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from softassay.common.errors import UserError
from softassay.common.units import is_known
from softassay.config.mapping import key_of

T = TypeVar("T")

# A name, followed by its unit in square or round brackets.
WITH_UNIT = re.compile(r"(.*?\S)\s*(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))")
# In "Pressure bar(g)", the brackets hold only the end of the unit.
_WITH_PRESSURE = re.compile(r"(.*?[^\s,])[\s,_]+\[?(m?bar|psi|[hkM]?Pa)\]?\s*(\((?:g|a|abs)\))", re.IGNORECASE)
_WITH_POWER = re.compile(r"(.+?) \(x10\^(\d+)\) (\S+)")
_AFTER_COMMA = re.compile(r"(.*\S)\s*,\s*(-|[^,]*[^\d\s,.][^,]*)")
# Without brackets or a comma, only a word that no name would end in is a unit: not the A of "Pump A".
_LAST_WORD = re.compile(
    r"(.*?[^\s/])(?: in | / |[\s_]+)"
    r"((?:(?:x ?)?(?:10\^\d+|10[3-9]|1?[eE]\d+|million) ?)?(?:[^\s_]*/[^\s_]+|[%°]\S*|[mμu]M|rpm|ppm))"
)


@lru_cache(maxsize=4096)
def split_unit(heading: str) -> tuple[str, str | None]:
    """The name and the unit in a heading such as "Titer [g/L]", "Air, L/min" or "Penicillin mg/L"."""
    if match := _WITH_POWER.fullmatch(heading):
        return match[1], f"1e{match[2]} {match[3]}"
    if match := _WITH_PRESSURE.fullmatch(heading):
        return match[1], match[2] + match[3]
    if match := WITH_UNIT.fullmatch(heading):
        return match[1], (match[2] or match[3] or "").strip(" -") or None
    for pattern in (_AFTER_COMMA, _LAST_WORD):
        if (match := pattern.fullmatch(heading)) and (match[2] == "-" or is_known(match[2])):
            return match[1], match[2].strip("-") or None
    return heading, None


def find_name(wanted: str, names: Collection[str]) -> str | None:
    """The one of `names` that `wanted` means, whatever its letter case and punctuation, or None.

    Where several fit, such as "pH1.1" and "pH11", the closest spelling is taken. "Penicillin mg/L" also means
    "Penicillin", which is the name that a file with this heading gives its column.
    """
    if wanted in names:
        return wanted
    key = key_of(wanted)
    fitting = [name for name in names if key_of(name) == key]
    if not fitting and not wanted.endswith((")", "]")) and (name := split_unit(wanted)[0]) != wanted:
        return find_name(name, names)
    return min(fitting, key=lambda name: name.casefold() != wanted.casefold(), default=None)


def require_name(wanted: str, names: Collection[str], where: str) -> str:
    """As `find_name`, but a missing name is an error. `where` is a plural, such as "the online files"."""
    name = find_name(wanted, names)
    if name is None:
        raise UserError(f"{where} have no column {wanted!r}; they have {', '.join(names) or 'none'}")
    return name


def look_up(wanted: str, by_name: Mapping[str, T]) -> T | None:
    """The value under any spelling of `wanted`, or None."""
    name = find_name(wanted, by_name)
    return None if name is None else by_name[name]


def common_names(lists: Sequence[Collection[str]]) -> list[str]:
    """Those names of the first list that most of the lists have, or else all of its names."""
    common = [name for name in lists[0] if 2 * sum(find_name(name, each) is not None for each in lists) > len(lists)]
    return common or list(lists[0])
