"""Compiled formulas: arrays in, arrays out, for many vessels in one call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from softassay.formulas.history import HISTORY_FUNCTIONS
from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.estimates import Quality
from softassay_models.features.impossible import HUGE

OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "negative": np.negative,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "exp": np.exp,
    "ln": np.log,
    "log10": np.log10,
}
# The state of a value is a code, and the highest code among its operands wins. From FIRST_MISSING on, a code stands for
# one of the program's conditions or tags, which has no value.
GOOD, UNCERTAIN, TOO_LARGE, NO_LOGARITHM, NO_POWER, DIVISION_BY_ZERO, FIRST_MISSING = range(7)
CAUSES = {
    TOO_LARGE: "its formula gives too large a number",
    NO_LOGARITHM: "its formula takes the logarithm of zero or less",
    NO_POWER: "its formula takes a root of a negative number, or another power that has no value",
    DIVISION_BY_ZERO: "its formula divides by zero",
}
FAILURES = {"/": DIVISION_BY_ZERO, "^": NO_POWER, "ln": NO_LOGARITHM, "log10": NO_LOGARITHM}


class Step(NamedTuple):
    """One operation, on the results of earlier steps."""

    operation: str
    operands: tuple[int, ...] = ()
    number: float = 0.0
    """The value of a constant, or a window in hours."""
    name: str = ""
    """That of a tag or a condition."""


class Calculated(NamedTuple):
    """The results of some formulas. Both arrays are (..., formulas)."""

    values: Floats
    """NaN where there is none."""
    codes: Ints
    """`Program.cause` explains a code above UNCERTAIN."""

    @property
    def statuses(self) -> Ints:
        """The `Quality` of each value."""
        statuses: Ints = np.minimum(self.codes, Quality.BAD).astype(np.uint8)
        return statuses


@dataclass(frozen=True)
class Program:
    """Some formulas as a list of steps. It never changes; what it remembers of a batch is in a state of fixed size."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]
    """The step that gives each formula's value."""
    tags: tuple[str, ...]
    conditions: tuple[str, ...]
    """The tags and conditions that `advance` takes, in its order."""

    @cached_property
    def _state_columns(self) -> dict[int, slice]:
        columns, used = {}, 0
        for index, step in enumerate(self.steps):
            if function := HISTORY_FUNCTIONS.get(step.operation):
                columns[index] = slice(used, used + function.state_size)
                used += function.state_size
        return columns

    @cached_property
    def state_size(self) -> int:
        return max((columns.stop for columns in self._state_columns.values()), default=0)

    def start(self, vessels: int = 1) -> Floats:
        """Return the state (vessels, size) of batches that have had no frame yet."""
        return np.full((vessels, self.state_size), np.nan)

    def missing(self, code: int) -> str | None:
        """Return the condition or tag whose lack a code stands for."""
        return (*self.conditions, *self.tags)[code - FIRST_MISSING] if code >= FIRST_MISSING else None

    def cause(self, code: int, name: str | None = None) -> str:
        """Say why a result with this code has no value. `name` replaces the name of what is missing."""
        if (missing := self.missing(code)) is None:
            return CAUSES[code]
        if missing in self.conditions:
            return f"the condition {name or missing} is not given"
        return f"{name or missing} has no value"

    def advance(
        self, state: Floats, age: Floats, values: Floats, conditions: Floats, uncertain: Bools | None = None
    ) -> Calculated:
        """Calculate the next frames (vessels, frames, formulas), and update `state`.

        `age` is (vessels, frames), in hours and rising. `values` and `uncertain` are (vessels, frames, tags), and
        `conditions` is (vessels, conditions). NaN stands for what is missing.
        """
        shape = (*age.shape, len(self.results))
        calculated = Calculated(np.empty(shape), np.empty(shape, np.int16))
        if not age.size:
            return calculated
        done: list[tuple[Any, Any]] = []
        with np.errstate(all="ignore"):
            for index, step in enumerate(self.steps):
                operands = [done[operand] for operand in step.operands]
                if step.operation == "constant":
                    done.append((np.float64(step.number), GOOD))
                elif step.operation == "age":
                    done.append((age, GOOD))
                elif step.operation == "condition":
                    column = self.conditions.index(step.name)
                    done.append(_checked(conditions[:, column, None], GOOD, FIRST_MISSING + column))
                elif step.operation == "tag":
                    column = self.tags.index(step.name)
                    code = GOOD if uncertain is None else uncertain[..., column].astype(np.int16)
                    done.append(_checked(values[..., column], code, FIRST_MISSING + len(self.conditions) + column))
                elif index in self._state_columns:
                    done.append(_with_history(step, state[:, self._state_columns[index]], age, *operands[0]))
                else:
                    done.append(apply(step.operation, operands))
        for column, result in enumerate(self.results):
            calculated.values[..., column], calculated.codes[..., column] = done[result]
        calculated.values[calculated.codes > UNCERTAIN] = np.nan
        return calculated


def _checked(value: Any, code: Any, failure: int) -> tuple[Any, Any]:
    """Give the code `failure` to what is no usable number, unless an operand has explained that already."""
    usable = np.abs(value) < HUGE
    if usable.all():
        return value, code
    return value, np.where(usable | (code > UNCERTAIN), code, failure)


def apply(operation: str, operands: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Return the value and code of an operation without memory, from those of its operands."""
    if operation == "if":
        (test, test_code), (yes, yes_code), (no, no_code) = operands
        return np.where(test != 0, yes, no), np.maximum(test_code, np.where(test != 0, yes_code, no_code))
    value = np.asarray(OPERATIONS[operation](*(value for value, _ in operands)), float)
    code = np.maximum(operands[0][1], operands[-1][1])
    return _checked(value, code, FAILURES.get(operation, TOO_LARGE))


def _with_history(step: Step, memory: Floats, age: Floats, value: Any, code: Any) -> tuple[Any, Any]:
    stream = np.broadcast_to(np.where(code > UNCERTAIN, np.nan, value), age.shape)
    result, doubtful = HISTORY_FUNCTIONS[step.operation].advance(memory, age[..., None], stream[..., None], step.number)
    if step.operation == "initial":
        code = np.where(np.isnan(result[..., 0]), code, GOOD)
    if doubtful is not None:
        code = np.maximum(code, doubtful[..., 0].astype(np.int16))
    return _checked(result[..., 0], code, TOO_LARGE)
