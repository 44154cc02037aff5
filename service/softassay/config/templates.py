"""Vessel templates in plant.toml: one description for many similar vessels."""

import re
from typing import Any

PLACEHOLDER = re.compile(r"\{(\w+)\}")


def _merged(base: Any, own: Any) -> Any:
    """Merge a vessel's own settings over those of its template, table by table."""
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    merged = dict(base)
    for key, value in own.items():
        if value is False and isinstance(base.get(key), dict):
            # A vessel drops a tag of its template with `tag = false`.
            del merged[key]
        else:
            merged[key] = _merged(base.get(key), value)
    return merged


def _filled(part: Any, words: dict[str, Any], vessel: str) -> Any:
    """Replace each {placeholder} in every string of `part` with its entry in `words`."""

    def word(match: re.Match[str]) -> str:
        if match[1] not in words:
            raise ValueError(f"vessels.{vessel}: its template needs {match[0]}; add fill = {{ {match[1]} = ... }}")
        return str(words[match[1]])

    if isinstance(part, dict):
        return {key: _filled(value, words, vessel) for key, value in part.items()}
    if isinstance(part, list):
        return [_filled(value, words, vessel) for value in part]
    return PLACEHOLDER.sub(word, part) if isinstance(part, str) else part


def _table(part: Any, place: str) -> dict[str, Any]:
    if not isinstance(part, dict):
        raise ValueError(f"{place}: expected a table")
    return dict(part)


def expand_templates(plant: dict[str, Any]) -> dict[str, Any]:
    """Return the content of plant.toml with its templates applied, so that each vessel is written out in full."""
    plant = dict(plant)
    vessels: dict[str, Any] = {}
    templates = {
        key: _table(each, f"templates.{key}") for key, each in _table(plant.pop("templates", {}), "templates").items()
    }
    for key, template in templates.items():
        names = template.pop("vessels", [])
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ValueError(f'templates.{key}.vessels: expected names, as in ["F1", "F2"]')
        for name in names:
            if name in vessels:
                raise ValueError(f"templates.{key}.vessels: {name} is listed twice")
            vessels[name] = {"template": key}
    for name, own in _table(plant.get("vessels", {}), "vessels").items():
        vessels[name] = vessels.get(name, {}) | _table(own, f"vessels.{name}")
    for name, own in vessels.items():
        if "template" in own:
            if (key := str(own.pop("template"))) not in templates:
                raise ValueError(f"vessels.{name}.template: there is no template {key!r}")
            words = {"vessel": name} | _table(own.pop("fill", {}), f"vessels.{name}.fill")
            vessels[name] = _filled(_merged(templates[key], own), words, name)
    return plant | {"vessels": vessels}
