"""Proposing a binding for each of a model's variables. A proposal is only shown: a deployment takes no guess."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from softassay.common.errors import UserError
from softassay.preparation.matching import Candidate, Match, match_variables
from softassay.preparation.names import find_name, look_up
from softassay.sensors.bindings import Binder, Bound, Part
from softassay.sensors.queries import SPECTRA
from softassay_models.data.card import SpectralInput, Variable
from softassay_models.data.raw_inputs import all_conditions, raw_tags


@dataclass
class ProposedBinding:
    """One of a model's variables, and what it would be bound to."""

    part: Part
    variable: str
    model_unit: str | None
    name: str | None
    """The plant's name. None where nothing fits."""
    unit: str | None = None
    """The plant's unit."""
    scale: float = 1.0
    offset: float = 0.0
    """An input or condition reaches the model, and an output the plant, as value * scale + offset."""
    doubt: str | None = None
    """Why a person has to look at this proposal."""
    alternatives: list[str] = field(default_factory=list)
    """The likeliest names, where there is a doubt."""
    unchecked: str | None = None
    """Why a person has to confirm that the units agree."""
    problem: str | None = None
    """Why a deployment would be refused."""


@dataclass(frozen=True)
class Proposal:
    bindings: list[ProposedBinding]
    offered: dict[Part, dict[str, str | None]]
    """The names that can be chosen, with their units."""


def propose(binder: Binder, earlier: Mapping[str, str]) -> Proposal:
    """Complete the names that the binder was given: from `earlier` deployments, else by name and unit."""
    card, needed = binder.card, raw_tags(binder.card.inputs)
    tags = [Candidate(name, tag.unit, tag.aliases) for name, tag in binder.tags.items()]
    analytes = [Candidate(name, each.unit, each.aliases) for name, each in binder.plant.analytes.items()]
    inputs = _propose("input", needed, tags, binder.plant_names, earlier)
    outputs = _propose("output", card.analytes, analytes, binder.plant_names, earlier)
    binder = binder.with_names({each.variable: each.name for each in (*inputs, *outputs) if each.name})
    for proposed, variable in zip(inputs, needed, strict=True):
        _check(proposed, partial(binder.input, variable))
    for proposed, variable in zip(outputs, card.analytes, strict=True):
        _check(proposed, partial(binder.output, variable))
    given = [Candidate(name, each.unit) for name, each in binder.conditions.items()]
    conditions = _propose_conditions(binder, given, earlier)
    by_people = [Candidate(binder.usual_name(each)) for each in all_conditions(card)]
    by_people += [Candidate(each.name) for each in conditions if each.name]
    offered: dict[Part, list[Candidate]] = {"input": tags, "output": analytes, "condition": [*by_people, *given]}
    if card.spectra:
        offered["probe"] = [Candidate(name) for name in binder.probes]
        inputs.append(_propose_probe(binder, card.spectra, earlier))
    units = {part: {each.name: each.unit for each in own} for part, own in offered.items()}
    bindings = [*inputs, *outputs, *conditions]
    for each in bindings:
        each.unit = look_up(each.name, units[each.part]) if each.name else None
    return Proposal(bindings, units)


def _propose(
    part: Part,
    variables: Sequence[Variable],
    offered: Sequence[Candidate],
    chosen: Mapping[str, str],
    earlier: Mapping[str, str],
) -> list[ProposedBinding]:
    names = [each.name for each in offered]
    settled = {}
    for variable in variables:
        if variable.name in chosen:
            settled[variable.name] = find_name(chosen[variable.name], names) or chosen[variable.name]
        elif name := find_name(earlier.get(variable.name, variable.name), names):
            settled[variable.name] = name
    taken = set(settled.values())
    open_variables = [each for each in variables if each.name not in settled]
    matches = match_variables(open_variables, [each for each in offered if each.name not in taken])
    proposals = []
    for variable in variables:
        match = matches.get(variable.name) or Match(settled[variable.name])
        name = match.sure or next((each for each in match.alternatives if each not in taken), None)
        taken.add(name or "")
        doubt = None if match.sure else match.doubt
        proposals.append(
            ProposedBinding(part, variable.name, variable.unit, name, doubt=doubt, alternatives=[*match.alternatives])
        )
    return proposals


def _propose_probe(binder: Binder, needed: SpectralInput, earlier: Mapping[str, str]) -> ProposedBinding:
    names, chosen = list(binder.probes), binder.plant_names.get(SPECTRA)
    settled = chosen or find_name(earlier.get(SPECTRA, SPECTRA), names)
    proposed = ProposedBinding("probe", SPECTRA, None, settled or next(iter(names), None))
    if settled is None and len(names) > 1:
        proposed.doubt, proposed.alternatives = f"{binder.vessel} has several probes", names
    try:
        proposed.name = binder.with_names({SPECTRA: proposed.name or SPECTRA}).probe(needed).binding.name
    except UserError as error:
        proposed.problem = str(error)
    return proposed


def _propose_conditions(
    binder: Binder, given: Sequence[Candidate], earlier: Mapping[str, str]
) -> list[ProposedBinding]:
    """A condition keeps its usual name, under which people enter it, unless one that is `given` surely means it."""
    conditions = all_conditions(binder.card)
    usual = {each.name: binder.usual_name(each) for each in conditions}
    matches = match_variables([Variable(usual[each.name], each.unit) for each in conditions], given)
    proposals = []
    for condition in conditions:
        own = condition.name
        name = binder.plant_names.get(own) or earlier.get(own) or matches[usual[own]].sure or usual[own]
        proposals.append(ProposedBinding("condition", own, condition.unit, name))
        _check(proposals[-1], partial(binder.with_names({own: name}).condition, condition))
    return proposals


def _check(proposed: ProposedBinding, bind: Callable[[], Bound]) -> None:
    """Add what a deployment would make of the proposal."""
    if proposed.name is None:
        proposed.problem, proposed.doubt = proposed.doubt, None
        return
    try:
        _, (proposed.scale, proposed.offset), proposed.unchecked = bind()
    except UserError as error:
        proposed.problem = str(error)
