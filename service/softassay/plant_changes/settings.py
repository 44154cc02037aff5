"""A plant.toml as plain settings that may be stored and shown, and the difference between two of them."""

import hashlib
import json
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from softassay.config.loading import from_toml, read_plant_file
from softassay.config.plant import Plant
from softassay.config.templates import expand_templates
from softassay.preparation.conditions import analyte_of, condition_name

Settings = dict[str, Any]
"""The tables of plant.toml, with its templates written out and with a digest in place of each log-in setting."""
KeyPath = tuple[str, ...]

LOGIN_KEYS = "user", "password"
HIDDEN = "(not shown)"
# These keys do not affect how a vessel's frames are made.
WRITE_KEYS, FILE_KEYS = ("write", "heartbeat"), ("aliases", "role")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _is_login(path: KeyPath) -> bool:
    return len(path) == 3 and path[0] == "sources" and path[2].startswith(LOGIN_KEYS)


def _is_ordered(path: KeyPath) -> bool:
    """Say whether the order of this table's keys has any effect."""
    match path:
        case ("analytes" | "sources" | "vessels",) | ("vessels", _, "tags") | ("files", _):
            return True
    return False


def _normalised(value: Any, path: KeyPath = ()) -> Any:
    if _is_login(path):
        return digest(value)
    if not isinstance(value, dict):
        return value
    return {key: _normalised(value[key], (*path, key)) for key in (value if _is_ordered(path) else sorted(value))}


@dataclass(frozen=True)
class PlantFile:
    """A valid plant.toml. Files that differ only in comments, spacing or the use of templates have one fingerprint."""

    content: bytes
    plant: Plant
    settings: Settings
    fingerprint: str

    @classmethod
    def parse(cls, name: object, content: bytes) -> "PlantFile":
        return cls.of(content, from_toml(Plant, name, content))

    @classmethod
    def of(cls, content: bytes, plant: Plant) -> "PlantFile":
        tables = expand_templates(tomllib.loads(content.decode("utf-8-sig")))
        settings = _normalised(json.loads(json.dumps(tables, default=str)))
        return cls(content, plant, settings, digest(settings))

    @classmethod
    def read(cls, path: Path) -> "PlantFile":
        return cls.parse(path, read_plant_file(path))


class Difference(NamedTuple):
    """One key of plant.toml, with its values as TOML. A value is None where the key is not set."""

    key: str
    old: str | None
    new: str | None

    def __str__(self) -> str:
        if self.old is None:
            return f"added: {self.key} = {self.new}"
        if self.new is None:
            return f"removed: {self.key} = {self.old}"
        return f"changed: {self.key} from {self.old} to {self.new}"


def _shown(value: Any, path: KeyPath) -> str | None:
    if value is None:
        return None
    if _is_login(path):
        return HIDDEN
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_shown(each, (*path, key))}" for key, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def differences(old: Any, new: Any, path: KeyPath = ()) -> Iterator[Difference]:
    """Compare two settings. A vessel, tag or other table that only one of them has is a single difference."""
    if len(path) == 1 and isinstance(old or new, dict):
        old, new = old or {}, new or {}
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), (*path, key))
        before, after = [key for key in old if key in new], [key for key in new if key in old]
        if before != after:
            yield Difference(f"the order of {'.'.join(path)}", ", ".join(before), ", ".join(after))
    elif digest(old) != digest(new):
        yield Difference(".".join(path), _shown(old, path), _shown(new, path))


def changed_sources(old: Settings, new: Settings) -> set[str]:
    """Return the sources that must be started, stopped, or started again."""

    def of_source(settings: Settings, name: str) -> object:
        has_vessels = any(vessel["source"] == name for vessel in settings.get("vessels", {}).values())
        return settings.get("sources", {}).get(name), settings.get("step"), has_vessels

    names = old.get("sources", {}) | new.get("sources", {})
    return {name for name in names if of_source(old, name) != of_source(new, name)}


def analytes_of_conditions(settings: Settings, vessel: str) -> Settings:
    """Return the analytes in whose unit the vessel reads a condition, such as initial_glucose."""
    conditions = [condition_name(heading) for heading in settings["vessels"][vessel].get("conditions", {})]
    return {
        analyte: config
        for analyte, config in settings.get("analytes", {}).items()
        if any(analyte_of(condition, [analyte]) for condition in conditions)
    }


def _framing(settings: Settings, name: str) -> object:
    """Return all that a vessel's frames are made by, or None if there is no such vessel."""
    if (vessel := settings.get("vessels", {}).get(name)) is None:
        return None
    own = {key: value for key, value in vessel.items() if key not in (*WRITE_KEYS, "tags")}
    tags = [(tag, {key: each[key] for key in each.keys() - FILE_KEYS}) for tag, each in vessel["tags"].items()]
    analytes = analytes_of_conditions(settings, name)
    return own, tags, analytes, settings["sources"][vessel["source"]], settings.get("step")


def changed_vessels(old: Settings, new: Settings) -> list[str]:
    """Return the vessels that are added or removed, or that must be taken up anew from their last stored frame."""
    names = old.get("vessels", {}) | new.get("vessels", {})
    return [name for name in names if _framing(old, name) != _framing(new, name)]
