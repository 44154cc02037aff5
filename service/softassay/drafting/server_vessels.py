"""Finding the vessels in a server's tree, whether they are folders or only the start of their tags' names."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from softassay.preparation.matching import units_fit
from softassay.preparation.tag_words import TagWords
from softassay.sources.opcua.browsing import Variable

Place = tuple[str, ...]
Nodes = dict[str, Variable]
"""A vessel's variables, by their names within it, such as "Loops.pH.PV"."""

_VESSEL = r"(?i:ferm[a-z]*|(?:bio)?rea[ck]tor|vessel|tank|unit|[bf]?r|fv?|v|sub)[-_ ]?\d+[A-Z]?"
_VESSEL_NAME = re.compile(rf"{_VESSEL}|(?i:ferment[eo]r|(?:bio)?reactor|vessel)[-_ ]?[A-Z]?")
# The F1 of F1_TT101 or of TT101_F1.
_NUMBERED_START = re.compile(r"([^\W\d_]+[-_ ]?\d+[A-Z]?)[-_: ]+(.+)")
_VESSEL_AT_END = re.compile(rf"(.+?)[-_: ]+({_VESSEL})")
# A part of the tree that measures this many of temperature, pH, dissolved oxygen and stirring is a vessel's.
MIN_QUANTITIES = 2


def _place_of(variable: Variable) -> Place:
    """The variable's path below the start of the walk, with a flat name taken apart as if it were folders."""
    element = variable.name.rpartition(variable.path[-1])[2] if variable.path[-1] else ""
    place: list[str] = []
    for part in re.split(r"[./]", ".".join(variable.path[1:])):
        if match := _NUMBERED_START.fullmatch(part):
            place += match.groups()
        elif match := _VESSEL_AT_END.fullmatch(part):
            place += [match[2], match[1]]
        else:
            place.append(part)
    return (variable.path[0], *place[:-1], place[-1] + element)


def _quantity(variable: Variable, place: Place) -> str | None:
    """Which of the quantities that mark a fermenter this variable measures, if any."""
    words = TagWords.of(".".join(place[1:][-2:]))
    if words.parts:
        return None
    meaning = {*words.meaning, words.quantity, *TagWords.of(variable.description).meaning}
    if "ph" in meaning or units_fit(variable.unit, "pH"):
        return "pH"
    if "temperature" in meaning or units_fit(variable.unit, "degC"):
        return "temperature"
    if {"dissolved", "o2"} <= meaning:
        return "oxygen"
    return "stirrer" if "stirrer" in meaning else None


def _starts(place: Place) -> list[Place]:
    """The places that hold this one, the nearest first."""
    return [place[:length] for length in range(len(place) - 1, 0, -1)]


def _vessel_around(core: Place) -> Place:
    """The vessel to which a folder of measurements belongs, as F1 for F1/Sensors."""
    around = [core, *_starts(core)]
    named = (each for each in around if _VESSEL_NAME.fullmatch(each[-1]))
    not_generic = (each for each in around if TagWords.of(each[-1]).meaning)
    return next(named, None) or next(not_generic, core)


def _vessel_places(places: Sequence[Place], variables: Sequence[Variable]) -> set[Place]:
    quantities: dict[Place, set[str]] = defaultdict(set)
    for place, variable in zip(places, variables, strict=True):
        if quantity := _quantity(variable, place):
            for start in _starts(place):
                quantities[start].add(quantity)
    measuring = {place for place, found in quantities.items() if len(found) >= MIN_QUANTITIES}
    cores = measuring - {start for place in measuring for start in _starts(place)}
    found = {_vessel_around(core) for core in cores}
    # A vessel beside those may show too few of the quantities.
    halls = {place[:-1] for place in found}
    found |= {
        each for place in places for each in _starts(place) if each[:-1] in halls and _VESSEL_NAME.fullmatch(each[-1])
    }
    # The outermost, because a valve V1 inside a vessel also has such a name.
    named = {
        outermost
        for place in places
        if (outermost := next((each for each in _starts(place)[::-1] if _VESSEL_NAME.fullmatch(each[-1])), None))
    }
    if not any(_VESSEL_NAME.fullmatch(place[-1]) for place in found):
        found |= named
    # A folder that holds vessels is none itself.
    return found - {start for place in found for start in _starts(place)} or {place[:1] for place in places}


def find_vessels(variables: Sequence[Variable]) -> dict[str, Nodes]:
    """Each vessel's nodes, by its name on the server. Variables outside all vessels are left out."""
    # plant.toml takes no node id with a line break.
    variables = [each for each in variables if "\n" not in each.node]
    places = [_place_of(each) for each in variables]
    vessel_places = _vessel_places(places, variables)
    uses = Counter(place[-1] for place in vessel_places)
    vessels: dict[str, Nodes] = defaultdict(dict)
    for place, variable in zip(places, variables, strict=True):
        if vessel := next((each for each in _starts(place) if each in vessel_places), None):
            nodes = vessels[vessel[-1] if uses[vessel[-1]] == 1 else ".".join(vessel[1:])]
            name = ".".join(place[len(vessel) :])
            # Browse names need not be unique. With spaces added, two alike stay equally good matches.
            while name in nodes:
                name += " "
            nodes[name] = variable
    return dict(vessels)
