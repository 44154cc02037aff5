"""Writing a draft as a commented plant.toml. tomlkit quotes each key and value, so that any name stays text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit

from softassay.common.wording import toml_comment
from softassay.drafting.lines import Line, Option, plant_names
from softassay.drafting.templates import Group, grouped, has_tags
from softassay.drafting.vessels import Vessels
from softassay_models.data.card import Variable


@dataclass(frozen=True)
class Draft:
    """All that goes into a drafted plant.toml."""

    origins: Sequence[str]
    timezone: str
    analytes: Sequence[Variable]
    files: Mapping[str, Any]
    source_name: str
    source: Mapping[str, Any]
    vessels: Vessels


def _value(value: Any) -> str:
    if not isinstance(value, dict):
        return str(tomlkit.item(value).as_string())
    return f"{{ {', '.join(_pair([key], each) for key, each in value.items())} }}" if value else "{}"


def _pair(key: Sequence[str], value: Any, remark: str = "") -> str:
    pair = f"{tomlkit.key(key).as_string()} = {_value(value)}"
    return f"{pair}  {toml_comment(remark)}" if remark else pair


def _heading(*key: str) -> str:
    return f"[{tomlkit.key(key).as_string()}]"


def _option(line: Line, option: Option) -> str:
    is_bare_node = line.key in (("batch", "id"), ("batch", "recipe"))
    return _pair(line.key, option.settings["node"] if is_bare_node else option.settings, option.remark)


def _lines(lines: Sequence[Line]) -> Iterator[str]:
    yield from (_option(line, line.chosen) for line in lines if line.chosen)
    for line in lines:
        if line.chosen is None:
            yield ""
            yield toml_comment(
                f"{'DOUBTFUL' if line.alternatives else 'NOT FOUND'} {'.'.join(line.key)}: {line.doubt}."
            )
            yield from (f"# {_option(line, each)}" for each in line.alternatives)


def _analytes(analytes: Sequence[Variable]) -> Iterator[str]:
    yield _heading("analytes")
    if not analytes:
        yield toml_comment('titer = { unit = "g/L" }  # one line for each quantity that the lab measures')
    names = plant_names(each.name for each in analytes)
    for each in analytes:
        settings: dict[str, Any] = {"unit": each.unit or ""}
        if names[each.name] != each.name:
            settings["aliases"] = [each.name]
        yield _pair([names[each.name]], settings, "" if each.unit else 'CHECK: no unit is known; give one, as "g/L"')


def _template(name: str, group: Group, source: str) -> Iterator[str]:
    yield toml_comment(f"{{vessel}} stands for each vessel's name. The remarks here are on {next(iter(group.own))}.")
    yield _heading("templates", name)
    yield _pair(["vessels"], list(group.own))
    yield _pair(["source"], source)
    yield from _lines(group.shared)
    for vessel, lines in group.own.items():
        if lines:
            yield from ("", _heading("vessels", vessel), *_lines(lines))


def _single_vessel(name: str, lines: Sequence[Line], source: str) -> Iterator[str]:
    head = [_heading("vessels", name), _pair(["source"], source)]
    if has_tags(lines):
        yield from (*head, *_lines(lines))
        return
    yield toml_comment(f"No tag of {name} is sure. To use it, take the # from its first lines and from the right tags.")
    for text in (*head, *_lines(lines)):
        yield text if text.startswith("#") or not text else f"# {text}"


def _document(draft: Draft) -> Iterator[str]:
    yield toml_comment(f"Drafted from {', '.join(draft.origins)}. Every key is described in docs/plant.md.")
    yield toml_comment("A doubtful match is a comment, so it feeds no sensor. To accept one, take the # from its line.")
    yield ""
    yield _pair(["timezone"], draft.timezone, 'of the times in files and on screen, such as "Europe/Berlin"')
    yield _pair(["step"], "10s", "one frame, and one estimate, every step")
    yield from ("", *_analytes(draft.analytes))
    if draft.files:
        yield from ("", toml_comment("How files are read."), tomlkit.dumps({"files": draft.files}).rstrip())
    yield from ("", _heading("sources", draft.source_name))
    yield from (_pair([key], value) for key, value in draft.source.items())
    templates = 0
    for group in grouped(draft.vessels):
        yield ""
        if len(group.own) > 1:
            templates += 1
            yield from _template("fermenter" if templates == 1 else f"fermenter_{templates}", group, draft.source_name)
        else:
            ((name, lines),) = group.own.items()
            yield from _single_vessel(name, lines, draft.source_name)


def as_toml(draft: Draft) -> bytes:
    """The content of plant.toml."""
    return "".join(f"{line}\n" for line in _document(draft)).encode()
