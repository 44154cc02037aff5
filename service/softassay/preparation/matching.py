"""Matching wanted variables, such as a model's inputs, to the tags or nodes on offer, by name and unit.

A match is sure only where nothing else fits as well. Any other is left to a person, with its alternatives.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from softassay.common.errors import UserError
from softassay.common.units import UnknownUnit, conversion
from softassay.preparation.names import split_unit
from softassay.preparation.tag_words import TagWords
from softassay_models.data.card import Variable

MAX_ALTERNATIVES = 5
# Only one quantity has each of these units, so they say what an instrument such as AIC-101 measures.
_MEANING_OF_UNIT = {"ph": "pH", "%sat": "DO", "%do": "DO"}
# In a description, these say that a node is not the broth's, whatever its name.
_ELSEWHERE = frozenset({"jacket", "room", "ambient", "coolant", "water", "steam", "inlet", "cabinet", "condenser"})


@dataclass(frozen=True)
class Candidate:
    """A tag, node or analyte on offer. Its name must differ from those of the others."""

    name: str
    unit: str | None = None
    aliases: Sequence[str] = ()
    description: str = ""


@dataclass(frozen=True)
class Match:
    """What was found for one variable."""

    sure: str | None = None
    """The candidate's name, if there is no doubt. Its unit fits, or is one that cannot be checked."""
    alternatives: tuple[str, ...] = ()
    """Otherwise the candidates that a person may choose from, the likeliest first."""
    doubt: str = ""
    """Why there is no sure match."""


class _Likeness(IntEnum):
    NONE = 0
    UNIT = 1
    SOME_WORDS = 2
    MEANING_WITHOUT_UNIT = 3
    MEANING = 4
    KEY = 5
    NAME = 6


_DOUBTS = {
    _Likeness.UNIT: "only the unit fits",
    _Likeness.SOME_WORDS: "the name fits only in part",
    _Likeness.MEANING_WITHOUT_UNIT: "the names differ, and the units cannot be compared",
}


@lru_cache(maxsize=4096)
def units_fit(offered: str | None, wanted: str | None) -> bool | None:
    """Whether one unit converts to the other. None if either is missing or unknown."""
    if not offered or not wanted:
        return None
    try:
        conversion(offered, wanted)
    except UnknownUnit:
        return None
    except UserError:
        return False
    return True


@dataclass(frozen=True)
class _Reading:
    """A candidate or a wanted variable, with its names read as words."""

    given: Candidate
    names: list[TagWords]
    meanings: list[frozenset[str]]
    words: frozenset[str]
    parts: frozenset[str]

    @classmethod
    def of(cls, given: Candidate) -> "_Reading":
        names = [TagWords.of(split_unit(name)[0]) for name in (given.name, *given.aliases)]
        described = TagWords.of(given.description)
        meanings = [each.meaning for each in names if each.meaning]
        # A description stands in for a name that is only a number. Beside a name that speaks, it is just a hint.
        if not meanings:
            by_unit = TagWords.of(_MEANING_OF_UNIT.get((given.unit or "").casefold(), ""))
            meanings = [meaning] if (meaning := described.meaning or by_unit.meaning) else []
        quantities = {each.quantity for each in names if each.quantity}
        words = described.meaning.union(quantities, *meanings)
        return cls(given, names, meanings, words, names[0].parts | described.parts)


def _likeness(wanted: _Reading, offered: _Reading) -> _Likeness:
    """How alike two variables are. Whether their units rule a match out is left to the caller."""
    if (offered.words - wanted.words) & _ELSEWHERE and offered.given.description:
        return min(_likeness_of_names(wanted, offered), _Likeness.SOME_WORDS)
    return _likeness_of_names(wanted, offered)


def _likeness_of_names(wanted: _Reading, offered: _Reading) -> _Likeness:
    if wanted.given.name in (offered.given.name, *offered.given.aliases) and (
        wanted.parts == offered.parts or offered.parts == offered.names[0].parts
    ):
        return _Likeness.NAME
    same_key = any(wanted.names[0].key == each.key for each in offered.names)
    if wanted.parts != offered.parts:
        # AIRSP may be Air.SP, but it may also be the air to the sparger.
        return _Likeness.SOME_WORDS if same_key else _Likeness.NONE
    if same_key:
        return _Likeness.KEY
    fit = units_fit(offered.given.unit, wanted.given.unit)
    if any(meaning in offered.meanings for meaning in wanted.meanings):
        return _Likeness.MEANING_WITHOUT_UNIT if fit is None else _Likeness.MEANING
    if any(len(word) > 1 and not word.isdigit() for word in wanted.words & offered.words):
        return _Likeness.SOME_WORDS
    return _Likeness.UNIT if fit else _Likeness.NONE


def _ranked(wanted: _Reading, offered: Sequence[_Reading]) -> tuple[list[tuple[_Likeness, str]], str]:
    """The candidates that could be `wanted`, the likeliest first, and what to say if there is none."""
    found, unit, missing = [], wanted.given.unit, "nothing has a like name or a unit that fits"
    for each in offered:
        if not (likeness := _likeness(wanted, each)):
            continue
        if units_fit(each.given.unit, unit) is False:
            if likeness >= _Likeness.MEANING:
                missing = f"{each.given.name} is in {each.given.unit}, which does not fit {unit}"
            continue
        shared = len(wanted.words & each.words) / max(1, len(wanted.words | each.words))
        found.append((likeness, shared, each.given.unit == unit, each.given.name))
    found.sort(key=lambda each: each[:3], reverse=True)
    return [(likeness, name) for likeness, _, _, name in found], missing


def match_variables(wanted: Sequence[Variable], offered: Sequence[Candidate]) -> dict[str, Match]:
    """The match for each of `wanted`, by its name. No candidate is the sure match of two variables.

    A setpoint, output or limit is never taken for a measured value, nor is a unit of another dimension.
    """
    readings = [_Reading.of(each) for each in offered]
    rankings = {each.name: _ranked(_Reading.of(Candidate(each.name, each.unit)), readings) for each in wanted}
    sure: dict[str, str] = {}
    contested: set[str] = set()
    for level in (_Likeness.NAME, _Likeness.KEY, _Likeness.MEANING):
        taken = set(sure.values())
        fitting = {
            name: [candidate for likeness, candidate in ranked if likeness == level and candidate not in taken]
            for name, (ranked, _) in rankings.items()
            if name not in sure and name not in contested
        }
        claims = Counter(candidate for candidates in fitting.values() for candidate in candidates)
        for name, candidates in fitting.items():
            if len(candidates) == 1 and claims[candidates[0]] == 1:
                sure[name] = candidates[0]
            elif candidates:
                contested.add(name)

    matches, taken = {}, set(sure.values())
    for name, (ranked, missing) in rankings.items():
        free = [(likeness, candidate) for likeness, candidate in ranked if candidate not in taken]
        if name in sure:
            matches[name] = Match(sure[name])
        elif not free:
            matches[name] = Match(doubt=missing)
        else:
            doubt = _DOUBTS.get(free[0][0], "more than one match is as good")
            matches[name] = Match(None, tuple(candidate for _, candidate in free[:MAX_ALTERNATIVES]), doubt)
    return matches
