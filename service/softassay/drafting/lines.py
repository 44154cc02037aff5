"""The lines of a drafted vessel, before they are written as TOML."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from softassay.config.fields import Column
from softassay.config.mapping import key_of

Settings = dict[str, str | list[str]]
_COLUMN = TypeAdapter[str](Column)


@dataclass(frozen=True)
class Option:
    """One way to fill in a line, with a remark for the reader."""

    settings: Settings
    remark: str = ""
    origin: str = ""
    """The name of its node within the vessel."""


@dataclass(frozen=True)
class Line:
    """A tag, a condition or a batch signal of one vessel."""

    section: str
    """One of "tags", "conditions" and "batch"."""
    name: str
    chosen: Option | None = None
    """Without it, the line is written as a comment and has no effect."""
    alternatives: tuple[Option, ...] = ()
    doubt: str = ""

    @property
    def key(self) -> tuple[str, str]:
        return self.section, self.name


def plant_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, one that plant.toml accepts and that no other has. Where it can, it is the name itself."""
    given = list(names)
    taken = {key_of(name) for name in given if _is_allowed(name)}
    found: dict[str, str] = {}
    kept: set[str] = set()
    for name in given:
        if _is_allowed(name) and key_of(name) not in kept:
            kept.add(key_of(name))
            found[name] = name
            continue
        stem = re.sub(r"\W+", "_", name).strip("_")[:90] or "tag"
        own, number = stem, 1
        while key_of(own) in taken or not _is_allowed(own):
            number += 1
            own = f"{stem}_{number}"
        taken.add(key_of(own))
        found[name] = own
    return found


def _is_allowed(name: str) -> bool:
    try:
        _COLUMN.validate_python(name)
    except ValidationError:
        return False
    return True
