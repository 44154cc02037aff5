"""Arithmetic with checked units. Each operation adds steps to a list, from which a `Program` is made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from softassay.common.units.vocabulary import HOUR
from softassay.formulas.dimensions import NO_DIMENSION, Dimension, product, spelled, unit_of
from softassay.formulas.program import CAUSES, GOOD, Program, Step, apply
from softassay.formulas.syntax import COMPARISONS, FormulaError
from softassay_models.features.impossible import HUGE

MAX_POWER = 12


@dataclass(frozen=True)
class Term:
    """A part of a formula: the step that gives its value in base units, and what is known of its unit."""

    step: int
    text: str
    dimension: Dimension = NO_DIMENSION
    unit: str | None = None
    """The unit that its writer thinks of it in, where that is clear."""
    is_difference: bool = False
    """A difference of temperatures or pressures cannot be given in a unit whose zero is shifted, such as °C."""

    def __str__(self) -> str:
        if not self.dimension and not self.unit:
            return f"{self.text} has no unit"
        return f"{self.text} is in {self.unit or spelled(self.dimension)}"


class Terms:
    """The steps of some formulas. A step that two of them share is made once."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._index: dict[Step, int] = {}

    def step(self, step: Step) -> int:
        if step not in self._index:
            self._index[step] = len(self._steps)
            self._steps.append(step)
        return self._index[step]

    def constant(self, term: Term) -> float | None:
        """Return a term's value in base units, if it is always the same."""
        step = self._steps[term.step]
        return step.number if step.operation == "constant" else None

    def operate(self, operation: str, text: str, *operands: int) -> int:
        """Add an operation without memory. One on constants is done at once, so that its failure is found now."""
        steps = [self._steps[operand] for operand in operands]
        if operation == "/" and steps[1] == Step("constant", number=0.0):
            raise FormulaError(f"{text} divides by zero")
        if any(step.operation != "constant" for step in steps):
            return self.step(Step(operation, operands))
        with np.errstate(all="ignore"):
            value, code = apply(operation, [(np.float64(step.number), GOOD) for step in steps])
        if code != GOOD:
            raise FormulaError(CAUSES[int(code)].replace("its formula", text))
        return self.step(Step("constant", number=float(value)))

    def linear(self, step: int, text: str, scale: float, offset: float = 0.0) -> int:
        if scale != 1:
            step = self.operate("*", text, step, self.step(Step("constant", number=scale)))
        return self.operate("+", text, step, self.step(Step("constant", number=offset))) if offset else step

    def given(self, step: Step, text: str, spelling: str | None) -> Term:
        """Return a number, tag or condition that comes in the unit `spelling`."""
        if not abs(step.number) < HUGE:
            raise FormulaError(f"{text} is too large a number")
        unit = unit_of(spelling)
        return Term(self.linear(self.step(step), text, unit.scale, unit.offset), text, unit.dimension, spelling)

    def in_unit(self, term: Term, spelling: str | None) -> int:
        """Return the step that gives a term in a unit of its dimension."""
        unit = unit_of(spelling)
        return self.linear(term.step, term.text, 1 / unit.scale, -unit.offset / unit.scale)

    def alike(self, action: str, terms: Sequence[Term], is_sum: bool = False) -> Term:
        """Check that terms have one dimension, and return the one that shows it best. A plain 0 fits any unit."""
        leading = next((term for term in terms if term.unit or term.dimension), terms[0])
        unit = unit_of(leading.unit)
        for term in terms:
            plain = None if term.unit or term.dimension else self.constant(term)
            if plain == 0 and not unit.offset:
                continue
            if term.dimension != leading.dimension:
                cure = f"; write {term.text} {leading.unit}" if plain is not None and leading.unit else ""
                raise FormulaError(f"the units do not fit to {action}: {leading}, but {term}{cure}")
            # In "100 - do", the 100 would be 10,000 %. Only in a sum is it usual to write 1 for the whole.
            if plain is not None and unit.scale != 1 and not (is_sum and plain == 1):
                raise FormulaError(f"{leading}, so {term.text} needs a unit too, as in {term.text} {leading.unit}")
        return leading

    def binary(self, operator: str, left: Term, right: Term, text: str) -> Term:
        if operator == "^":
            return self.power(left, right, text)
        step = self.operate(operator, text, left.step, right.step)
        is_difference = left.is_difference or right.is_difference
        if operator in ("*", "/"):
            dimension = product(left.dimension, right.dimension, 1 if operator == "*" else -1)
            is_scaled = self.constant(right) is not None and not right.unit and not right.dimension
            return Term(step, text, dimension, left.unit if is_scaled else None, is_difference)
        if operator in COMPARISONS:
            self.alike("compare", [left, right])
            return Term(step, text)
        leading = self.alike("add" if operator == "+" else "subtract", [left, right], is_sum=True)
        shifted = [term for term in (left, right) if unit_of(term.unit).offset and not term.is_difference]
        if operator == "+" and len(shifted) == 2 and any(self.constant(term) is not None for term in shifted):
            raise FormulaError(f"{text} adds two readings; write a difference in K or bar, as in temperature + 2 K")
        is_difference = left.is_difference and right.is_difference if operator == "+" else not right.is_difference
        return replace(leading, step=step, text=text, is_difference=is_difference)

    def power(self, base: Term, exponent: Term, text: str) -> Term:
        require_plain(exponent, "an exponent")
        number = self.constant(exponent)
        if base.dimension and number is None:
            raise FormulaError(f"{base}, so its exponent must be a number")
        powers = {quantity: power * (number or 0.0) for quantity, power in base.dimension}
        if any(abs(power - round(power)) > 1e-9 or abs(power) > MAX_POWER for power in powers.values()):
            raise FormulaError(f"{text} has no unit that can be written, because {base}; divide it by its unit first")
        dimension = frozenset((quantity, round(power)) for quantity, power in powers.items() if round(power))
        return Term(self.operate("^", text, base.step, exponent.step), text, dimension)

    def with_history(self, function: str, term: Term, text: str, window_h: float = 0.0) -> Term:
        step = self.step(Step(function, (term.step,), window_h))
        if (power := {"integral": 1, "rate": -1}.get(function)) is None:
            return replace(term, step=step, text=text)
        return Term(self.linear(step, text, HOUR.scale**power), text, product(term.dimension, HOUR.dimension, power))

    def needed_for(self, results: Sequence[int]) -> dict[int, Step]:
        """Return, in order and by index, the steps that these results follow from."""
        needed = set(results)
        for index in range(max(results, default=-1), -1, -1):
            if index in needed:
                needed.update(self._steps[index].operands)
        return {index: self._steps[index] for index in sorted(needed)}

    def program(self, results: Sequence[int], tags: Sequence[str], conditions: Sequence[str]) -> Program:
        needed = self.needed_for(results)
        place = {index: position for position, index in enumerate(needed)}
        steps = (step._replace(operands=tuple(place[each] for each in step.operands)) for step in needed.values())
        return Program(tuple(steps), tuple(place[each] for each in results), tuple(tags), tuple(conditions))


def require_plain(term: Term, role: str) -> None:
    if term.dimension:
        raise FormulaError(f"{role} can have no unit, but {term}; divide it by its unit first")
