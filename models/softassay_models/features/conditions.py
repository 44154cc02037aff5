"""Turns a batch's conditions into columns of numbers for a regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.conditions import GROUP, Condition, Conditions
from softassay_models.errors import DataError

MAX_CONDITIONS, MAX_WORDS = 100, 50


def _describe(name: str, unit: str | None, values: Sequence[float | str]) -> Condition:
    words = sorted({value for value in values if isinstance(value, str)})
    numbers = [value for value in values if not isinstance(value, str)]
    if words and numbers:
        raise DataError(f"the condition {name} is a number in some batches and a word, such as {words[0]!r}, in others")
    if len(words) > MAX_WORDS:
        raise DataError(f"the condition {name} has {len(words)} different words, and the limit is {MAX_WORDS}")
    return Condition(name, unit, tuple(words), min(numbers, default=None), max(numbers, default=None))


def describe_conditions(batches: Sequence[Conditions], units: Mapping[str, str]) -> tuple[Condition, ...]:
    """Return the conditions that some training batch has, with the values seen. Raises DataError for unusable ones."""
    names = sorted({name for conditions in batches for name in conditions} - {GROUP})
    if len(names) > MAX_CONDITIONS:
        raise DataError(f"the batches have {len(names)} conditions, and the limit is {MAX_CONDITIONS}")
    return tuple(
        _describe(name, units.get(name), [conditions[name] for conditions in batches if name in conditions])
        for name in names
    )


def _columns_of(condition: Condition, value: float | str | None) -> list[float]:
    """Return the columns of one condition. They are NaN if its value is missing, or is a word that was never seen."""
    if condition.words:
        if len(condition.words) == 1:
            return []
        return [float(value == word) if value in condition.words else np.nan for word in condition.words]
    if condition.low == condition.high:
        return []
    return [np.nan if value is None or isinstance(value, str) else value]


def _as_numbers(condition: Condition) -> list[Condition]:
    if not condition.words:
        return [condition]
    words = condition.words if len(condition.words) > 1 else ()
    return [Condition(f"{condition.name}={word}", low=0, high=1) for word in words]


@dataclass(frozen=True)
class ConditionColumns:
    """One column for each number, and one for each word, of the conditions that varied in training."""

    conditions: tuple[Condition, ...] = ()
    typical: tuple[float, ...] = ()
    """For each column, the training batches' mean, which stands in for an unknown value."""

    @classmethod
    def fit(cls, conditions: Sequence[Condition], batches: Sequence[Conditions]) -> "ConditionColumns":
        unfitted = cls(tuple(conditions))
        return cls(
            tuple(conditions), tuple(np.nanmean([unfitted._with_gaps(each) for each in batches], axis=0).tolist())
        )

    def _with_gaps(self, conditions: Conditions) -> Floats:
        return np.array([cell for each in self.conditions for cell in _columns_of(each, conditions.get(each.name))])

    def encode(self, conditions: Conditions) -> Floats:
        """Return the columns (columns,) of one batch."""
        columns = self._with_gaps(conditions)
        return np.where(np.isnan(columns), self.typical, columns)

    @cached_property
    def numeric(self) -> tuple[Condition, ...]:
        """The conditions as numbers, whether they varied or not. A word that varied is 1 or 0, named as "strain=B"."""
        return tuple(number for each in self.conditions for number in _as_numbers(each))

    def numbers(self, conditions: Conditions) -> Floats:
        """Return one batch's values of the `numeric` conditions, and then the constants 0 and 1."""
        columns, numbers = iter(self.encode(conditions).tolist()), []
        for each in self.numeric:
            value = next(columns) if each.low != each.high else conditions.get(each.name)
            numbers.append(each.low if value is None or isinstance(value, str) else value)
        return np.array([*numbers, 0, 1], float)
