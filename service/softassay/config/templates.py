"""Vessel templates in plant.toml: one description for many like vessels."""

import re
from typing import Any

PLACEHOLDER = re.compile(r"\{(\w+)\}")


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    # A vessel drops a tag of its template with `tag = false`.
    kept = {key: value for key, value in base.items() if not (own.get(key) is False and isinstance(value, dict))}
    return kept | {key: _merged(base.get(key), value) for key, value in own.items() if key in kept or key not in base}


def _filled(part: Any, words: dict[str, Any], vessel: str) -> Any:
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


def expanded(plant: dict[str, Any]) -> dict[str, Any]:
    """The file's content with each vessel written out in full."""
    plant, vessels = dict(plant), dict[str, Any]()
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
