"""The functions that a formula can call, apart from the ready-made ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from softassay.common.units.vocabulary import HOUR
from softassay.formulas.program import Step
from softassay.formulas.syntax import Call, FormulaError
from softassay.formulas.terms import Term, Terms, require_plain

MIN_WINDOW_H, MAX_WINDOW_H = 0.01, 1000.0
MAX_ARGUMENTS = 20


class Function(NamedTuple):
    build: Callable[[Terms, Call, Sequence[Term]], Term]
    example: str
    min_arguments: int = 1
    max_arguments: int = 1


def _keeps_unit(terms: Terms, call: Call, arguments: Sequence[Term]) -> Term:
    return replace(arguments[0], step=terms.operate(call.function, call.text, arguments[0].step), text=call.text)


def _of_plain_number(terms: Terms, call: Call, arguments: Sequence[Term]) -> Term:
    require_plain(arguments[0], f"the argument of {call.function}")
    return Term(terms.operate(call.function, call.text, arguments[0].step), call.text)


def _square_root(terms: Terms, call: Call, arguments: Sequence[Term]) -> Term:
    return terms.power(arguments[0], terms.given(Step("constant", number=0.5), "0.5", None), call.text)


def _extreme(terms: Terms, call: Call, arguments: Sequence[Term]) -> Term:
    steps = (argument.step for argument in arguments)
    step = reduce(lambda left, right: terms.operate(call.function, call.text, left, right), steps)
    return replace(terms.alike("compare", arguments), step=step, text=call.text)


def _choice(terms: Terms, call: Call, arguments: Sequence[Term]) -> Term:
    require_plain(arguments[0], "the test of if")
    step = terms.operate("if", call.text, *(argument.step for argument in arguments))
    return replace(terms.alike("choose between", arguments[1:]), step=step, text=call.text)


def _since_inoculation(terms: Terms, call: Call, arguments: Sequence[Term]) -> Term:
    return terms.with_history(call.function, arguments[0], call.text)


def _over_window(terms: Terms, call: Call, arguments: Sequence[Term]) -> Term:
    value, window = arguments
    length = terms.constant(window)
    if length is None or (window.dimension and window.dimension != HOUR.dimension):
        raise FormulaError(f"the window of {call.function} must be a fixed time, such as 2 h, not {window.text}")
    window_h = length / HOUR.scale if window.dimension else length
    if not MIN_WINDOW_H <= window_h <= MAX_WINDOW_H:
        raise FormulaError(f"a window must be from {MIN_WINDOW_H:g} h to {MAX_WINDOW_H:g} h, not {window.text}")
    return terms.with_history(call.function, value, call.text, window_h)


def total(terms: Terms, term: Term) -> Term:
    """Return the amount since inoculation: the integral of a flow, or a totaliser's count as it is."""
    is_flow = ("time", -1) in term.dimension
    return terms.with_history("integral", term, f"total({term.text})") if is_flow else term


FUNCTIONS = {
    "negative": Function(_keeps_unit, "negative(x)"),
    "abs": Function(_keeps_unit, "abs(x)"),
    "sqrt": Function(_square_root, "sqrt(x)"),
    "exp": Function(_of_plain_number, "exp(x)"),
    "ln": Function(_of_plain_number, "ln(x)"),
    "log10": Function(_of_plain_number, "log10(x)"),
    "min": Function(_extreme, "min(x, y)", 2, MAX_ARGUMENTS),
    "max": Function(_extreme, "max(x, y)", 2, MAX_ARGUMENTS),
    "if": Function(_choice, "if(x > 0, y, z)", 3, 3),
    "integral": Function(_since_inoculation, "integral(x)"),
    "initial": Function(_since_inoculation, "initial(x)"),
    "total": Function(lambda terms, _, arguments: total(terms, arguments[0]), "total(feed)"),
    "average": Function(_over_window, "average(x, 2 h)", 2, 2),
    "rate": Function(_over_window, "rate(x, 2 h)", 2, 2),
}
