"""Drafting each vessel's lines: from the needs alone, or by matching them to a server's nodes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from softassay.common.errors import UserError
from softassay.drafting.batch_signals import batch_lines
from softassay.drafting.lines import Line, Option, Settings, plant_names
from softassay.drafting.needs import Needs, kind_of
from softassay.drafting.node_options import option_for
from softassay.drafting.server_vessels import Nodes
from softassay.preparation.matching import Candidate, match_variables, units_fit
from softassay.preparation.tag_words import TagWords
from softassay.sources.opcua.browsing import Variable as Node
from softassay_models.data.card import Variable
from softassay_models.data.conditions import Condition

Vessels = dict[str, list[Line]]
Choose = Callable[[str, Line], Option | None]
"""Asks a person to pick one of a line's alternatives for a vessel."""
PUSH_VESSEL = "R1"
PROBE = "spectra"
# Conditions usually lie in such folders, whose names say nothing about them.
_CONDITION_FOLDERS = re.compile(r"^((recipe|batch|conditions|parameters)[._])+", re.IGNORECASE)


def names_in_plant(needs: Needs) -> dict[str, str]:
    """The name in plant.toml of each tag and condition."""
    tags = [tag.name for tag in (*needs.inputs, *needs.other_tags)]
    return plant_names([*tags, *(condition.name for condition in needs.conditions), *([PROBE] if needs.probe else [])])


def _tag_settings(tag: Variable, name: str, unit: str | None) -> Settings:
    settings: Settings = {"unit": unit} if unit else {}
    if (kind := kind_of(tag, unit or tag.unit)) != "level":
        settings["kind"] = kind
    if tag.role:
        settings["role"] = tag.role
    if name != tag.name:
        settings["aliases"] = [tag.name]
    return settings


def _condition_settings(condition: Condition, unit: str | None) -> Settings:
    if condition.words:
        return {"kind": "word"}
    return {"unit": unit} if unit else {}


def pushed_vessels(needs: Needs, wanted: Sequence[str]) -> Vessels:
    """The vessels of a push source, which will send their readings as the models or files have them."""
    names = names_in_plant(needs)
    lines = [
        Line("tags", names[tag.name], Option(_tag_settings(tag, names[tag.name], tag.unit)))
        for tag in (*needs.inputs, *needs.other_tags)
    ]
    lines += [
        Line("conditions", names[each.name], Option(_condition_settings(each, each.unit), "pushed, or entered by hand"))
        for each in needs.conditions
    ]
    if needs.probe:
        lines.append(Line("tags", names[PROBE], Option({"kind": "spectrum"}, "each push gives its axis")))
    return dict.fromkeys(plant_names(wanted or needs.vessels or [PUSH_VESSEL]).values(), lines)


def _is_number(node: Node) -> bool:
    """A node without a value, as between batches, may well hold a number later."""
    return node.is_numeric or node.value is None


def _unit_caution(node: Node, wanted: str | None) -> str:
    if not wanted or units_fit(node.unit, wanted):
        return ""
    return f". CHECK that its unit is {wanted}"


def _tag_lines(needs: Needs, nodes: Nodes, names: Mapping[str, str]) -> Iterator[Line]:
    def option(tag: Variable, name: str) -> Option:
        node = nodes[name]
        settings: Settings = {"node": node.node, **_tag_settings(tag, names[tag.name], node.unit)}
        return option_for(name, node, settings, _unit_caution(node, tag.unit))

    offered = [Candidate(name, node.unit, (), node.description) for name, node in nodes.items() if _is_number(node)]
    matches = match_variables([*needs.inputs, *needs.other_tags], offered)
    # The other tags are rivals for a node, but a person may still give it to an input.
    among_inputs = match_variables(needs.inputs, offered)
    for tag in (*needs.inputs, *needs.other_tags):
        match = matches[tag.name]
        if match.sure is not None:
            yield Line("tags", names[tag.name], option(tag, match.sure))
        elif own := among_inputs.get(tag.name):
            alternatives = own.alternatives if own.sure is None else (own.sure,)
            doubt = own.doubt or "its node may be that of another column in the files"
            yield Line("tags", names[tag.name], None, tuple(option(tag, name) for name in alternatives), doubt)


def _condition_lines(needs: Needs, nodes: Nodes, names: Mapping[str, str]) -> Iterator[Line]:
    def option(condition: Condition, name: str) -> Option:
        node = nodes[name]
        settings: Settings = {"node": node.node, **_condition_settings(condition, node.unit)}
        return option_for(name, node, settings, _unit_caution(node, condition.unit))

    for condition in needs.conditions:
        offered = [
            Candidate(name, node.unit, [_CONDITION_FOLDERS.sub("", name)], node.description)
            for name, node in nodes.items()
            if condition.words or _is_number(node)
        ]
        match = match_variables([Variable(condition.name, condition.unit)], offered)[condition.name]
        line = Line("conditions", names[condition.name])
        # No deployment asks about a condition's unit, so one that cannot be checked is a doubt already here.
        if match.sure is not None and not _unit_caution(nodes[match.sure], condition.unit):
            yield replace(line, chosen=option(condition, match.sure))
        else:
            alternatives = match.alternatives if match.sure is None else (match.sure,)
            doubt = f"{match.doubt or 'its unit cannot be checked'}; without a node, it is entered in the console"
            yield replace(line, alternatives=tuple(option(condition, name) for name in alternatives), doubt=doubt)


def _probe_line(name: str, nodes: Nodes) -> Line:
    """The vessel's long array is its probe. Of several, one may well be the axis, so a person has to choose."""
    caution = ". CHECK: add its axis, unless the node has an XAxisDefinition"
    options = tuple(
        option_for(own, node, {"node": node.node, "kind": "spectrum"}, caution)
        for own, node in nodes.items()
        if node.is_spectrum
    )
    if len(options) == 1:
        return Line("tags", name, options[0])
    return Line(
        "tags", name, None, options, "several arrays may be the spectrum" if options else "no node holds an array"
    )


def _measured_lines(nodes: Nodes) -> Iterator[Line]:
    """A tag for each measured value, for when no model or file says which are needed."""
    measured = {
        name: node
        for name, node in nodes.items()
        if _is_number(node) and not isinstance(node.value, bool) and not TagWords.of(name).parts
        # A loop whose PV is listed has the same value, or none.
        if f"{name}.PV" not in nodes
    }
    short = {name: name.removesuffix(".PV").removesuffix(".Value") for name in measured}
    wanted = short if len(set(short.values())) == len(short) else {name: name for name in measured}
    names = plant_names(wanted.values())
    for name, node in measured.items():
        own = names[wanted[name]]
        settings: Settings = {"node": node.node, **_tag_settings(Variable(own), own, node.unit)}
        yield Line("tags", own, option_for(name, node, settings))


def _without(nodes: Nodes, lines: Sequence[Line]) -> Nodes:
    used = {line.chosen.origin for line in lines if line.chosen}
    return {name: node for name, node in nodes.items() if name not in used}


def _vessel_lines(needs: Needs, nodes: Nodes) -> list[Line]:
    lines, names = list(batch_lines(nodes)), names_in_plant(needs)
    if needs.probe:
        lines.append(_probe_line(names[PROBE], nodes))
    if not needs.inputs and not needs.other_tags:
        return [*lines, *_measured_lines(_without(nodes, lines))]
    lines += _tag_lines(needs, _without(nodes, lines), names)
    return [*lines, *_condition_lines(needs, _without(nodes, lines), names)]


def server_vessels(needs: Needs, found: Mapping[str, Nodes], wanted: Sequence[str]) -> tuple[Vessels, list[str]]:
    """The lines of the vessels in `wanted`, or else of all that fit the needs, and the names of those that do not."""
    if unknown := [name for name in wanted if name not in found]:
        raise UserError(f"the server shows no vessel {unknown[0]!r}; it shows {', '.join(found)}")
    drafted = {name: _vessel_lines(needs, found[name]) for name in wanted or found}
    counts = {
        name: sum(line.section == "tags" for line in lines if line.chosen or line.alternatives)
        for name, lines in drafted.items()
    }
    # Media tanks and cleaning skids also measure temperature and pH, but they have few of a fermenter's tags.
    unlike = (
        [name for name in drafted if 2 * counts[name] < max(counts.values())] if needs.inputs and not wanted else []
    )
    names = plant_names(name for name in drafted if name not in unlike)
    return {own: drafted[name] for name, own in names.items()}, unlike


def with_choices(vessels: Vessels, choose: Choose) -> Vessels:
    """Let a person settle the doubts. One answer serves all vessels that have the same alternatives for a line."""
    answers: dict[object, str | None] = {}
    settled: Vessels = {}
    for vessel, lines in vessels.items():
        settled[vessel], taken = [], set()
        for line in lines:
            free = tuple(each for each in line.alternatives if each.origin not in taken)
            line = replace(line, alternatives=free)
            # A phase's name has to be typed into the file.
            complete = {each.origin: each for each in free if "equals" not in each.settings}
            question = (line.key, *complete)
            if complete and question not in answers:
                chosen = choose(vessel, replace(line, alternatives=tuple(complete.values())))
                answers[question] = chosen.origin if chosen else None
            if (origin := answers.get(question)) is not None:
                line = Line(line.section, line.name, complete[origin])
                taken.add(origin)
            settled[vessel].append(line)
    return settled
