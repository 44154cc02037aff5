"""From the text of a formula to a model. Each term that a coefficient multiplies becomes a calculated input."""

import math
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from softassay.formulas.catalog import Formulas
from softassay.formulas.syntax import Call, Chain, FormulaError, Name, Node, Number, names_in, parse
from softassay.preparation.names import find_name
from softassay_models.data.card import FORMULA_METHOD, Card, StatedFormula, Variable
from softassay_models.data.raw_inputs import raw_tags
from softassay_models.features.impossible import HUGE
from softassay_models.formula_sensor.model import FormulaModel

MAX_COEFFICIENTS = 6
# Any longer name needs a guess to count as a coefficient, so that a mistyped tag is not taken for one.
_SHORT_NAME = re.compile(r"[^\W\d_][0-9]*")


class _Addend(NamedTuple):
    """One part of a sum: a coefficient, if it has one, times a number, times or divided by some operands."""

    coefficient: str | None
    factor: float = 1.0
    operands: tuple[tuple[str, Node], ...] = ()

    def combined(self, operator: str, operand: Node) -> "_Addend":
        """Return it multiplied or divided by an operand that has no coefficient."""
        if isinstance(operand, Number) and operand.unit is None and (operator == "*" or operand.value):
            return self._replace(factor=self.factor * operand.value if operator == "*" else self.factor / operand.value)
        return self._replace(operands=(*self.operands, (operator, operand)))

    @property
    def term(self) -> str:
        """The text of the operands. It is empty if there are none."""
        if len(self.operands) == 1 and self.operands[0][0] == "*":
            return self.operands[0][1].text
        texts = (
            f"{sign} ({node.text})" if isinstance(node, Chain) else f"{sign} {node.text}"
            for sign, node in self.operands
        )
        return re.sub("^/", "1 /", " ".join(texts).removeprefix("* "))


def _negated(addends: list[_Addend]) -> list[_Addend]:
    return [each._replace(factor=-each.factor) for each in addends]


def _addends(node: Node, coefficients: Collection[str]) -> list[_Addend]:
    """Multiply a formula out into a sum in which each part has at most one coefficient."""

    def coefficients_in(part: Node) -> list[str]:
        return [name for name in names_in(part) if name in coefficients]

    match node:
        case _ if not coefficients_in(node):
            return [_Addend(None).combined("*", node)]
        case Name():
            return [_Addend(node.name)]
        case Call(function="negative"):
            return _negated(_addends(node.arguments[0], coefficients))
        case Chain(rest=(("+" | "-", _), *_)):
            addends = []
            for sign, operand in (("+", node.first), *node.rest):
                own = _addends(operand, coefficients)
                addends += own if sign == "+" else _negated(own)
            return addends
        case Chain(rest=(("*" | "/", _), *_)):
            operands = [("*", node.first), *node.rest]
            (sign, learnt), *further = (each for each in operands if coefficients_in(each[1]))
            if sign == "*" and not further:
                addends = _addends(learnt, coefficients)
                for operator, operand in operands:
                    if operand is not learnt:
                        addends = [each.combined(operator, operand) for each in addends]
                return addends
    raise FormulaError(
        f"{' and '.join(coefficients_in(node))} in {node.text} cannot be learnt: a coefficient may only stand alone or "
        "multiply tags, as in a + b * integral(base) / volume. Write a number in its place, or move it outside"
    )


def _coefficients(tree: Node, guesses: Mapping[str, float], formulas: Formulas) -> list[str]:
    unknown = [name for name in names_in(tree) if not formulas.knows(name)]
    coefficients = sorted(name for name in unknown if name in guesses or _SHORT_NAME.fullmatch(name))
    for name, guess in guesses.items():
        if name not in coefficients:
            raise FormulaError(
                f"{name} has a guess, but the formula's coefficients are {', '.join(coefficients) or 'none'}"
            )
        if not math.isfinite(guess) or abs(guess) >= HUGE:
            raise FormulaError(f"the guess of {name} must be a number below {HUGE:g}")
    if len(coefficients) > MAX_COEFFICIENTS:
        raise FormulaError(f"the formula has {len(coefficients)} coefficients, and the limit is {MAX_COEFFICIENTS}")
    return coefficients


def _input(term: str, unit: str | None, formulas: Formulas) -> Variable:
    """Describe a term as a calculated input. It is named by its text, unless that would hide a tag that it reads."""
    name = f"the term {term}" if find_name(term, names_in(parse(term))) else term
    return formulas.variable(name, term, unit)


def build_model(text: str, analyte: Variable, guesses: Mapping[str, float], formulas: Formulas) -> FormulaModel:
    """Return the model for a formula over the tags and conditions of `formulas`. Raises FormulaError."""
    try:
        tree = parse(text)
    except FormulaError as error:
        raise FormulaError(f"the formula of {analyte.name}: {error}") from None
    coefficients = _coefficients(tree, guesses, formulas)
    addends = _addends(tree, coefficients)
    # A term without a coefficient has nothing that could absorb its unit, so it is calculated in the analyte's.
    fixed = {addend.term for addend in addends if addend.coefficient is None}
    terms = list(dict.fromkeys(addend.term for addend in addends if addend.term))
    inputs = tuple(_input(term, analyte.unit if term in fixed else None, formulas) for term in terms)
    if not raw_tags(inputs):
        raise FormulaError(f"the formula of {analyte.name} reads no tag; a sensor needs at least one")
    weights = np.zeros((1 + len(terms), 1 + len(coefficients)))
    for addend in addends:
        weights[["", *terms].index(addend.term), [None, *coefficients].index(addend.coefficient)] += addend.factor
    if not (np.abs(weights) < HUGE).all():
        raise FormulaError(f"the formula of {analyte.name} has too large a number")
    card = Card(
        method=FORMULA_METHOD,
        inputs=inputs,
        analytes=(analyte,),
        batches=(),
        recipes=(),
        validation={},
        seed=0,
        uses_age=False,
        grades={},
        formula=StatedFormula(text.strip(), {name: guesses.get(name) for name in coefficients}),
    )
    return FormulaModel(card, weights)
