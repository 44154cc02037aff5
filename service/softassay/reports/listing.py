"""The list of batches with their key figures: filtering by date and condition, and sorting."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, get_args

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common.batch_names import name_key
from softassay.common.errors import UserError
from softassay.config.analytes import Conversion
from softassay.config.mapping import key_of
from softassay.config.plant import Plant
from softassay.preparation.conditions import ConditionRecord, clean_condition, same_value
from softassay.preparation.stored_conditions import standing_records
from softassay.reports.figures.key_figures import FigureName, KeyFigures
from softassay.reports.figures.stored import StoredFigures
from softassay.store import conditions

# Filtering by a condition, and sorting by one or by a figure, reads all matching batches at once.
MAX_COMPARED = 10_000
CONDITION_PREFIX = "condition."
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_TEST = re.compile(r"([^<>=!]+)(<=|>=|!=|<|>|=)([^<>=].*)")
Conditions = Mapping[str, ConditionRecord]
"""A batch's conditions, by the keys of their names."""


def _natural_key(name: str | None) -> list[tuple[str, int]] | None:
    """Return a key by which B2 comes before B10."""
    if name is None:
        return None
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name_key(name))]


_BATCH_KEYS: dict[str, Callable[[StoredBatch], Any]] = {
    "name": lambda batch: _natural_key(batch.name),
    "vessel": lambda batch: _natural_key(batch.vessel),
    "recipe": lambda batch: _natural_key(batch.recipe),
    "start": lambda batch: batch.started_at if batch.dated else None,
    "duration": lambda batch: None if batch.ended_at is None else batch.ended_at - batch.first,
}
SORT_KEYS = (*_BATCH_KEYS, *get_args(FigureName), f"{CONDITION_PREFIX}NAME")


@dataclass(frozen=True)
class ConditionTest:
    """A filter such as strain=K12 or start_volume>=2 L. A batch that lacks the condition passes none."""

    sign: str
    wanted: ConditionRecord

    @classmethod
    def parse(cls, text: str) -> "ConditionTest":
        if not (match := _TEST.fullmatch(text.strip())):
            raise UserError(f"{text!r} is no test of a condition; write it like strain=K12 or initial_glucose>=10")
        wanted = clean_condition(match[1].strip(), match[3])
        if match[2] in _COMPARISONS and isinstance(wanted.value, str):
            raise UserError(f"{match[2]} needs a number, not {wanted.value!r}; compare a word with = or !=")
        return cls(match[2], wanted)

    def holds(self, own: Conditions) -> bool:
        if (found := own.get(key_of(self.wanted.name))) is None:
            return False
        if self.sign not in _COMPARISONS:
            return same_value(found, self.wanted) == (self.sign == "=")
        convert = Conversion.between(found.unit, self.wanted.unit)
        if convert is None or isinstance(found.value, str):
            return False
        return bool(_COMPARISONS[self.sign](convert(found.value), self.wanted.value))


def started_between(
    batches: Sequence[StoredBatch], plant: Plant, first: date | None, last: date | None
) -> list[StoredBatch]:
    """Keep the batches that were inoculated on these days of the plant's calendar, or between them."""
    if first and last and first > last:
        raise UserError(f"the first day, {first}, is after the last, {last}; swap them")

    def is_between(batch: StoredBatch) -> bool:
        start = plant.local_time(batch.started_at, batch.dated)
        return start is not None and (first or date.min) <= start.date() <= (last or date.max)

    return [batch for batch in batches if not (first or last) or is_between(batch)]


def _refuse_too_many(batches: Sequence[StoredBatch]) -> None:
    if len(batches) > MAX_COMPARED:
        raise UserError(
            f"{len(batches):,} batches match, and at most {MAX_COMPARED:,} can be compared by a figure or a condition; "
            "choose a recipe or some dates"
        )


def _conditions_of(db: Connection, batches: Sequence[StoredBatch]) -> dict[str, Conditions]:
    _refuse_too_many(batches)
    found = conditions.of_batches(db, [batch.id for batch in batches])
    return {key: {key_of(each.name): each for each in standing_records(rows)} for key, rows in found.items()}


def passing(db: Connection, batches: Sequence[StoredBatch], tests: Sequence[ConditionTest]) -> Sequence[StoredBatch]:
    if not tests:
        return batches
    own = _conditions_of(db, batches)
    return [batch for batch in batches if all(test.holds(own[batch.id]) for test in tests)]


def _condition_keys(found: Mapping[str, Conditions], name: str) -> dict[str, Any]:
    """Return each batch's sort key. Numbers are compared in one unit where they can be, and come before words."""
    records = {key: own[key_of(name)] for key, own in found.items() if key_of(name) in own}
    unit = next((each.unit for each in records.values() if each.unit), None)
    keys: dict[str, Any] = {}
    for key, record in records.items():
        if isinstance(record.value, str):
            keys[key] = True, _natural_key(record.value)
        else:
            keys[key] = False, (Conversion.between(record.unit, unit) or Conversion(record.unit))(record.value)
    return keys


def _figure_keys(found: Mapping[str, KeyFigures], name: Any) -> dict[str, Any]:
    """Return each batch's sort key. Figures in different units are kept apart."""
    figures = {key: own[name] for key, own in found.items()}
    return {key: (each.unit or "", each.value) for key, each in figures.items() if each.value is not None}


def in_order(
    db: Connection, plant: Plant, figures: StoredFigures, batches: Sequence[StoredBatch], sort: str
) -> list[StoredBatch]:
    """Sort by one of SORT_KEYS, and backwards if it has a leading minus. Batches without a value always come last."""
    name = sort.removeprefix("-")
    if name in _BATCH_KEYS:
        keys = {batch.id: _BATCH_KEYS[name](batch) for batch in batches}
    elif name in get_args(FigureName):
        _refuse_too_many(batches)
        keys = _figure_keys(figures.of(db, plant, batches), name)
    elif name.startswith(CONDITION_PREFIX):
        keys = _condition_keys(_conditions_of(db, batches), name.removeprefix(CONDITION_PREFIX))
    else:
        raise UserError(f"batches cannot be sorted by {name!r}; choose one of {', '.join(SORT_KEYS)}")
    with_value = (batch for batch in batches if keys.get(batch.id) is not None)
    ordered = sorted(with_value, key=lambda batch: keys[batch.id], reverse=sort.startswith("-"))
    return ordered + [batch for batch in batches if keys.get(batch.id) is None]
