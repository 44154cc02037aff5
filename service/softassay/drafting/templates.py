"""Gathering what like vessels share into templates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from softassay.config.templates import PLACEHOLDER
from softassay.drafting.lines import Line, Option, Settings
from softassay.drafting.vessels import Vessels


@dataclass(frozen=True)
class Group:
    """Like vessels: the lines of their template, and what remains for each of them."""

    shared: list[Line]
    own: Vessels


def has_tags(lines: Sequence[Line]) -> bool:
    """Whether these lines make a vessel that plant.toml accepts."""
    return any(line.chosen and line.section == "tags" for line in lines)


def _can_use_template(lines: Sequence[Line]) -> bool:
    """A template would take a word in braces, such as a node id may hold, for a placeholder."""
    options = (option for line in lines for option in (line.chosen, *line.alternatives) if option)
    return has_tags(lines) and not any(PLACEHOLDER.search(str(v)) for each in options for v in each.settings.values())


def _are_alike(one: Sequence[Line], other: Sequence[Line]) -> bool:
    own, theirs = ({line.key for line in lines if line.chosen} for lines in (one, other))
    return _can_use_template(one) and _can_use_template(other) and 2 * len(own & theirs) > len(own | theirs)


def _general(option: Option, vessel: str) -> Settings:
    """The option's settings, with the vessel's name in its node replaced by the placeholder."""
    if not isinstance(node := option.settings.get("node"), str):
        return option.settings
    namespace, separator, identifier = node.partition(";s=")
    identifier = re.sub(rf"(?<![^\W_]){re.escape(vessel)}(?!\d)", "{vessel}", identifier)
    return option.settings | {"node": namespace + separator + identifier}


def _group(vessels: Vessels) -> Group:
    remaining = {vessel: {line.key: line for line in lines} for vessel, lines in vessels.items()}
    first, shared = next(iter(vessels)), []
    for line in vessels[first]:
        same = {vessel: lines[line.key] for vessel, lines in remaining.items() if line.key in lines}
        if len(same) < len(vessels):
            continue
        chosen = {vessel: each.chosen for vessel, each in same.items() if each.chosen}
        if not chosen:
            choices = [[_general(option, vessel) for option in each.alternatives] for vessel, each in same.items()]
            if all(each == choices[0] for each in choices):
                general = (replace(each, settings=_general(each, first)) for each in line.alternatives)
                shared.append(replace(line, alternatives=tuple(general)))
                for lines in remaining.values():
                    del lines[line.key]
        elif line.chosen and len(chosen) == len(vessels):
            settings = [_general(option, vessel) for vessel, option in chosen.items()]
            common = {key: value for key, value in settings[0].items() if all(s.get(key) == value for s in settings)}
            is_whole = all(each == common for each in settings)
            if is_whole or common:
                shared.append(replace(line, chosen=Option(common, line.chosen.remark if is_whole else "")))
            for vessel, option in chosen.items():
                rest = {key: value for key, value in option.settings.items() if key not in common}
                if rest:
                    remaining[vessel][line.key] = replace(line, chosen=replace(option, settings=rest))
                elif is_whole or common:
                    del remaining[vessel][line.key]
    return Group(shared, {vessel: list(lines.values()) for vessel, lines in remaining.items()})


def grouped(vessels: Vessels) -> list[Group]:
    """The vessels in groups. A vessel that is like no other is a group without shared lines."""
    groups: list[Vessels] = []
    for vessel, lines in vessels.items():
        like = next((group for group in groups if _are_alike(next(iter(group.values())), lines)), None)
        if like is None:
            groups.append({vessel: lines})
        else:
            like[vessel] = lines
    return [_group(group) if len(group) > 1 else Group([], group) for group in groups]
