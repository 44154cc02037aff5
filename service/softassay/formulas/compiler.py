"""From the text of formulas to a `Program`, with every name and unit checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from softassay.common.units import UnknownUnit
from softassay.common.units.parsing import parse as parse_unit
from softassay.common.units.vocabulary import LITRE
from softassay.formulas.dimensions import spelled, unit_of
from softassay.formulas.functions import FUNCTIONS, total
from softassay.formulas.program import Program, Step
from softassay.formulas.ready_made import READY_MADE
from softassay.formulas.syntax import Call, Chain, FormulaError, Name, Node, Number, names_in, parse
from softassay.formulas.terms import Term, Terms
from softassay.preparation.names import find_name, look_up
from softassay_models.data.conditions import START_VOLUME
from softassay_models.data.formula import Definition

AGE = "time_h"
MAX_CHAIN = 10
"""How many calculated tags may build on one another in a row."""
MAX_NAMES_SHOWN = 40
Units = Mapping[str, str | None]
Resolve = Callable[[str], Term]


class UnknownName(FormulaError):
    """A formula needs a tag or condition that is not there."""

    name = ""


class Compiled(NamedTuple):
    """One formula, with all that it needs."""

    definition: Definition
    """Its unit is filled in, if it was left out and can be derived."""
    term: Term
    result: int
    """The step that gives its value in its own unit."""
    parts: tuple[Definition, ...]
    """The calculated tags that it builds on, directly or not."""
    tags: tuple[str, ...]
    conditions: tuple[str, ...]
    divisors: frozenset[str]
    """The tags and conditions that enter what it divides by."""
    chain: int


class Compiler:
    """Compiles formulas over one set of tags and conditions, each given with its unit.

    A calculated tag hides a tag of the same name, and a tag hides a condition.
    """

    def __init__(self, tags: Units, conditions: Units) -> None:
        self._tags, self._conditions, self._terms = tags, conditions, Terms()
        self._scopes: dict[tuple[Definition, ...], dict[str, Compiled]] = {}

    def compile(self, name: str, definitions: Sequence[Definition]) -> Compiled:
        """Compile the one of `definitions` with this name. It may use the others. Raises FormulaError."""
        done = self._scopes.setdefault(tuple(definitions), {})
        return self._compile([name], {each.name: each for each in definitions}, done)

    def program(self, formulas: Sequence[Compiled]) -> Program:
        """Return the program for some compiled formulas. It takes all the compiler's tags and conditions, in order."""
        return self._terms.program([each.result for each in formulas], list(self._tags), list(self._conditions))

    def _compile(self, path: list[str], definitions: Mapping[str, Definition], done: dict[str, Compiled]) -> Compiled:
        """`path` ends with the name to compile, after those that wait for it."""
        *waiting, name = path
        if name in waiting:
            cycle = " → ".join(path[path.index(name) :])
            raise FormulaError(f"the formula of {name} depends on itself, in the cycle {cycle}")
        if name not in done and len(path) <= MAX_CHAIN:
            try:
                tree = parse(definitions[name].text)
            except FormulaError as error:
                raise FormulaError(f"the formula of {name}: {error}") from None
            used = (find_name(each, definitions) for each in names_in(tree))
            parts = {each: self._compile([*path, each], definitions, done) for each in used if each}
            try:
                done[name] = self._formula(definitions[name], tree, parts, list(definitions))
            except FormulaError as error:
                error.args = (f"the formula of {name}: {error}",)
                raise
        if name not in done or done[name].chain > MAX_CHAIN:
            raise FormulaError(f"the formula of {path[0]} builds on calculated tags more than {MAX_CHAIN} levels deep")
        return done[name]

    def _formula(self, definition: Definition, tree: Node, parts: Mapping[str, Compiled], known: list[str]) -> Compiled:
        given_units: list[str | None] = []

        def resolve(name: str) -> Term:
            term = self._named(name, parts, known)
            part = look_up(name, parts)
            given_units.append(part.definition.unit if part else term.unit)
            return term

        term = self._term(tree, resolve)
        unit = definition.unit or _derived_unit(term, given_units)
        _check_result(term, unit, None in given_units)
        result = self._terms.in_unit(term, unit)
        steps = self._terms.needed_for([result]).values()
        below = self._terms.needed_for([step.operands[1] for step in steps if step.operation == "/"]).values()
        return Compiled(
            definition=replace(definition, unit=unit if definition.unit or None not in given_units else None),
            term=replace(term, text=definition.name, unit=unit),
            result=result,
            parts=tuple(dict.fromkeys(each for part in parts.values() for each in (*part.parts, part.definition))),
            tags=tuple(step.name for step in steps if step.operation == "tag"),
            conditions=tuple(step.name for step in steps if step.operation == "condition"),
            divisors=frozenset(step.name for step in below if step.name),
            chain=1 + max((part.chain for part in parts.values()), default=0),
        )

    def _named(self, name: str, parts: Mapping[str, Compiled], known: list[str]) -> Term:
        if found := find_name(name, parts):
            return parts[found].term
        if name == AGE:
            return self._terms.given(Step("age"), name, "h")
        for operation, units in (("tag", self._tags), ("condition", self._conditions)):
            if found := find_name(name, units):
                return self._terms.given(Step(operation, name=found), name, units[found])
        offered = [*self._tags, *known, *self._conditions, AGE]
        close = get_close_matches(name, offered, n=1)
        hint = f"the closest name is {close[0]}" if close else f"the names are {', '.join(offered[:MAX_NAMES_SHOWN])}"
        error = UnknownName(f"there is no tag or condition {name!r}; {hint}")
        error.name = name
        raise error

    def _term(self, node: Node, resolve: Resolve) -> Term:
        match node:
            case Number():
                self._check_unit(node)
                return self._terms.given(Step("constant", number=node.value), node.text, node.unit)
            case Name():
                return resolve(node.name)
            case Call():
                return self._call(node, [self._term(each, resolve) for each in node.arguments], resolve)
            case Chain():
                term = self._term(node.first, resolve)
                for count, (operator, operand) in enumerate(node.rest, 1):
                    text = node.text if count == len(node.rest) else f"{term.text} {operator} {operand.text}"
                    term = self._terms.binary(operator, term, self._term(operand, resolve), text)
                return term

    def _check_unit(self, number: Number) -> None:
        if number.unit and number.unit not in (*self._tags.values(), *self._conditions.values()):
            try:
                parse_unit(number.unit)
            except UnknownUnit as error:
                raise FormulaError(
                    f"in {number.text}, {error}. Between a number and a name, write an operator with spaces around it"
                ) from None

    def _call(self, call: Call, arguments: list[Term], resolve: Resolve) -> Term:
        if call.function == "broth_volume":
            return self._broth_volume(call, arguments, resolve)
        if call.function in READY_MADE:
            return self._ready_made(call, arguments)
        if (function := FUNCTIONS.get(call.function)) is None:
            names = sorted({*FUNCTIONS, *READY_MADE, "broth_volume"} - {"negative"})
            raise FormulaError(f"there is no function {call.function!r}; the functions are {', '.join(names)}")
        if not function.min_arguments <= len(arguments) <= function.max_arguments:
            raise FormulaError(f"{call.text} has the wrong number of arguments; write it as {function.example}")
        return function.build(self._terms, call, arguments)

    def _ready_made(self, call: Call, arguments: list[Term]) -> Term:
        parameters, formula = READY_MADE[call.function]
        required = [each.name for each in parameters if each.default is None]
        if not len(required) <= len(arguments) <= len(parameters):
            usage = f"{call.function}({', '.join(required)})"
            raise FormulaError(f"{call.text} has the wrong number of arguments; write it as {usage}")
        given: dict[str, Term] = {}
        for index, (name, units, default) in enumerate(parameters):
            term = arguments[index] if index < len(arguments) else self._term(parse(default or ""), given.__getitem__)
            fits = any(unit_of(unit).dimension == term.dimension for unit in units)
            # Without a unit, 19.5 could be meant as a percentage but would be taken for a fraction.
            if not fits or not (term.unit or term.dimension):
                raise FormulaError(f"{name} of {call.function} needs a unit such as {' or '.join(units)}, but {term}")
            given[name] = term
        term = self._term(parse(formula), given.__getitem__)
        return replace(term, text=call.text)

    def _broth_volume(self, call: Call, flows: list[Term], resolve: Resolve) -> Term:
        volume = resolve(START_VOLUME)
        for flow in flows:
            if (amount := total(self._terms, flow)).dimension != LITRE.dimension:
                raise FormulaError(f"broth_volume takes volumes and flows of volume, but {flow}")
            volume = self._terms.binary("+", volume, amount, call.text)
        return volume


def _derived_unit(term: Term, given_units: Sequence[str | None]) -> str | None:
    """Return the unit of a formula that states none."""
    usable = [each for each in (term.unit, *given_units) if each and not (term.is_difference and unit_of(each).offset)]
    if not term.dimension:
        return term.unit or (None if None in given_units else "1")
    unit = spelled(term.dimension, usable)
    if unit_of(unit).dimension != term.dimension:
        raise FormulaError(f"no unit can be derived for {term.text}; give the formula one")
    return unit


def _check_result(term: Term, unit: str | None, lacks_units: bool) -> None:
    if unit_of(unit).dimension != term.dimension:
        cure = "; a tag or condition in it has no unit, so give it one" if lacks_units else ""
        raise FormulaError(f"{term}, which does not fit the formula's unit {unit}{cure}")
    if term.is_difference and unit_of(unit).offset:
        raise FormulaError(f"{term.text} is a difference, which cannot be in {unit}; give it a unit such as K or bar")
