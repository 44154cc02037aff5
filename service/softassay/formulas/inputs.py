"""Calculating a model's inputs from raw tags, alike for files, the store, requests and live frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from softassay.common.units import converted
from softassay.formulas.compiler import Compiler
from softassay.formulas.program import UNCERTAIN
from softassay.preparation.names import look_up
from softassay_models.data.arrays import Bools, Floats, Ints, part_of
from softassay_models.data.batch import Batch
from softassay_models.data.card import Card, Variable
from softassay_models.data.conditions import Condition, Conditions
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.formula import Definition
from softassay_models.data.ledger import Ledger
from softassay_models.data.raw_inputs import all_conditions, formula_conditions, raw_tags
from softassay_models.sensor_model import SensorModel

# A long batch is calculated in parts of this many frames, which bounds the memory for the steps' results.
PART_FRAMES = 8192


class Inputs(NamedTuple):
    """A model's inputs at some frames."""

    values: Floats
    uncertain: Bools
    """Both are (..., inputs)."""
    codes: Ints
    """(..., calculated inputs), as `Program` gives them."""


class Calculation:
    """The way from the columns `raw_tags(inputs)` to the columns `inputs`.

    `conditions` gives the names and units in which a batch's conditions will come.
    """

    def __init__(self, inputs: Sequence[Variable], conditions: Sequence[Condition]) -> None:
        tags, self._needed = raw_tags(inputs), formula_conditions(inputs)
        self._given_units = {each.name: each.unit for each in conditions}
        compiler = Compiler({tag.name: tag.unit for tag in tags}, {each.name: each.unit for each in self._needed})
        formulas = [
            compiler.compile(each.name, [*each.formula.parts, Definition(each.name, each.formula.text, each.unit)])
            for each in inputs
            if each.formula
        ]
        self.program = compiler.program(formulas)
        self.names = [each.name for each in inputs if each.formula]
        # The calculated columns are appended to the raw ones, and the inputs are then picked from all.
        raw, calculated = iter(range(len(tags))), iter(range(len(tags), len(tags) + len(formulas)))
        self.columns = np.array([next(calculated if each.formula else raw) for each in inputs])

    def numbers(self, conditions: Conditions) -> Floats:
        """Return a batch's conditions as `advance` takes them."""
        numbers = np.full(len(self._needed), np.nan)
        for index, each in enumerate(self._needed):
            if isinstance(value := look_up(each.name, conditions), int | float):
                numbers[index] = converted(value, look_up(each.name, self._given_units), each.unit)
        return numbers

    def _picked(self, raw: np.ndarray, calculated: np.ndarray) -> np.ndarray:
        return np.concatenate([raw, calculated], axis=-1).take(self.columns, axis=-1)

    def advance(self, state: Floats, age: Floats, values: Floats, uncertain: Bools | None, numbers: Floats) -> Inputs:
        """Return the inputs at the next frames of several batches. The arguments are as for `Program.advance`."""
        found = self.program.advance(state, age, values, numbers, uncertain)
        raw_uncertain = np.zeros(values.shape, bool) if uncertain is None else uncertain
        doubts = self._picked(raw_uncertain, found.codes == UNCERTAIN)
        return Inputs(self._picked(values, found.values), doubts, found.codes)

    def advance_one(
        self, state: Floats, age: Floats, values: Floats, uncertain: Bools | None, numbers: Floats
    ) -> Inputs:
        """As `advance` for a single batch, without the axis of vessels."""
        parts = []
        for first in range(0, max(len(age), 1), PART_FRAMES):
            rows = None, slice(first, first + PART_FRAMES)
            doubts = part_of(uncertain, rows)
            parts.append(self.advance(state[None], age[rows], values[rows], doubts, numbers[None]))
        return Inputs(*(np.concatenate(arrays, axis=1)[0] for arrays in zip(*parts, strict=True)))

    def of_batch(self, raw: Batch, conditions: Conditions) -> tuple[Batch, Ints]:
        """Return a whole batch with the columns of the inputs, and the codes of the calculated ones."""
        start, numbers = self.program.start()[0], self.numbers(conditions)
        values, uncertain, codes = self.advance_one(start, raw.time_h, raw.values, raw.doubtful, numbers)
        return replace(raw, values=values, doubtful=uncertain), codes

    def failures(self, codes: Ints, names: Mapping[str, str] | None = None) -> list[tuple[Bools, str]]:
        """Return each reason why calculated inputs have no value, after the frames (...) at which it holds.

        `names` gives the plant's name for the tags that it calls otherwise.
        """
        failures = []
        for code in np.unique(codes[codes > UNCERTAIN]).tolist():
            cause = self.program.cause(code, (names or {}).get(self.program.missing(code) or ""))
            failed = codes == code
            for pattern in np.unique(failed[failed.any(axis=-1)], axis=0):
                which = ", ".join(name for name, has_failed in zip(self.names, pattern, strict=True) if has_failed)
                failures.append(((failed == pattern).all(axis=-1), f"{which} cannot be calculated, because {cause}"))
        return failures

    def explain(self, estimates: Estimates, codes: Ints, names: Mapping[str, str] | None = None) -> None:
        """Add to the estimates' reasons why calculated inputs have no value."""
        if codes.max(initial=0) > UNCERTAIN:
            for frames, reason in self.failures(codes, names):
                estimates.lower_quality(frames, Quality.UNCERTAIN, reason)


_cached_calculation = lru_cache(maxsize=256)(Calculation)


def calculation_of(inputs: Sequence[Variable], conditions: Sequence[Condition]) -> Calculation | None:
    """Return None if no input is calculated. Raises FormulaError if a formula is damaged."""
    if not any(each.formula for each in inputs):
        return None
    return _cached_calculation(tuple(inputs), tuple(conditions))


def calculation_for(card: Card) -> Calculation | None:
    """Return the calculation of a model's inputs, if it needs one."""
    return calculation_of(card.inputs, all_conditions(card)) if any(each.formula for each in card.inputs) else None


class CalculatingRun(Protocol):
    """One batch whose inputs are calculated as its frames come."""

    formula_state: Floats
    formula_conditions: Floats

    @property
    def plant_names(self) -> Mapping[str, str] | None: ...


def advance_from_raw(
    calculation: Calculation | None,
    runs: Sequence[CalculatingRun],
    advance: Callable[[Floats, Floats, Any], Estimates],
    age: Floats,
    values: Floats,
    uncertain: Bools | None,
) -> Estimates:
    """Calculate the inputs at the next frames of several batches, estimate them, and say why any input has no value.

    `advance` takes `age`, and `values` and `uncertain` for the inputs. If it raises, no formula is advanced.
    """
    if calculation is None:
        return advance(age, values, uncertain)
    state, numbers = np.array([run.formula_state for run in runs]), np.array([run.formula_conditions for run in runs])
    inputs = calculation.advance(state, age, values, uncertain, numbers)
    estimates = advance(age, inputs.values, inputs.uncertain)
    for index, run in enumerate(runs):
        run.formula_state = state[index]
        calculation.explain(estimates[index], inputs.codes[index], run.plant_names)
    return estimates


def with_calculated_inputs(raw: Batch, inputs: Sequence[Variable], conditions: Sequence[Condition]) -> Batch:
    """Turn a batch with the columns `raw_tags(inputs)` into one with the columns `inputs`."""
    calculation = calculation_of(inputs, conditions)
    return calculation.of_batch(raw, raw.conditions)[0] if calculation else raw


def predict_from_raw(
    model: SensorModel, raw: Batch, at_h: Floats | None = None, ledger: Ledger | None = None
) -> Estimates:
    """As `model.predict`, for a batch with the model's raw tags and `all_conditions`."""
    if (calculation := calculation_for(model.card)) is None:
        return model.predict(raw, at_h, ledger)
    predict = partial(_predict_with_fixed_conditions, model, calculation, raw, at_h)
    return model.by_conditions(raw, at_h, ledger or raw.ledger(), predict)


def _predict_with_fixed_conditions(
    model: SensorModel, calculation: Calculation, raw: Batch, at_h: Floats | None, ledger: Ledger
) -> Estimates:
    batch, codes = calculation.of_batch(raw, ledger.standing_conditions)
    estimates = model.predict(batch, at_h, ledger)
    if at_h is not None:
        # An age before the first frame takes the row that is appended here.
        codes = np.vstack([codes, np.zeros((1, codes.shape[1]), codes.dtype)])[batch.frame_at(at_h)]
    calculation.explain(estimates, codes)
    return estimates
