"""Matching the names of tags and analytes, which files, models and plant.toml may each spell in their own way."""

import re
from collections.abc import Collection, Mapping
from typing import TypeVar

from softassay.common.errors import UserError
from softassay.config.mapping import key_of

T = TypeVar("T")

# A name, followed by its unit in square or round brackets.
WITH_UNIT = re.compile(r"(.*?\S)\s*(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))")


def find_name(wanted: str, names: Collection[str]) -> str | None:
    """The one of `names` that `wanted` means, whatever its letter case and punctuation, or None.

    Where several fit, such as "pH1.1" and "pH11", the closest spelling is taken.
    """
    if wanted in names:
        return wanted
    key = key_of(wanted)
    fitting = [name for name in names if key_of(name) == key]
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
