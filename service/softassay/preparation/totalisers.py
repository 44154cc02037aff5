"""Totalisers, such as the base pumped so far. A model sees what they have counted since inoculation.

That takes two steps. Unwrapping adds back what resets and rollovers took off the count. Zeroing then subtracts the
first value in the batch. The store holds frames between the two steps, because an inoculation time can be corrected.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from softassay.common.errors import UserError
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.card import Variable

# A totaliser that falls below this share of its last value was reset; a smaller fall is noise.
RESET_SHARE = 0.5
# A fall by more than this share of the rollover value is a rollover, and not a reset.
ROLLOVER_SHARE = 0.9

Rollovers = Mapping[int, float | None]
"""For the column of each totaliser, the count at which it starts again from zero, if that is known."""


def is_reset(previous: Any, count: Any) -> Any:
    """Whether the count started again between two readings. It takes numbers or arrays."""
    return (previous > 0) & (count < RESET_SHARE * previous)


@dataclass(slots=True)
class Totaliser:
    """Unwraps the readings of one totaliser, which must come in the order of time."""

    rollover: float | None = None
    last_count: float | None = None
    """The last raw reading."""
    carried: float = 0.0
    """What it had counted before its resets."""

    def unwrap(self, count: float) -> float:
        """The total at one more reading."""
        if self.last_count is not None and is_reset(self.last_count, count):
            self.carried += self._lost(self.last_count, count)
        self.last_count = count
        return self.carried + count

    def unwrap_all(self, counts: Floats) -> Floats:
        """As `unwrap` for each reading in turn. A NaN is passed over and stays NaN."""
        rows = np.flatnonzero(~np.isnan(counts))
        totals = counts.copy()
        if len(rows):
            current = counts[rows]
            previous = np.append(math.nan if self.last_count is None else self.last_count, current[:-1])
            lost = np.zeros(len(rows))
            for row in np.flatnonzero(is_reset(previous, current)):
                lost[row] = self._lost(previous[row], current[row])
            lost[0] += self.carried
            carried = np.cumsum(lost)
            totals[rows] += carried
            self.last_count, self.carried = float(current[-1]), float(carried[-1])
        return totals

    def _lost(self, previous: float, count: float) -> float:
        if self.rollover and previous - count > ROLLOVER_SHARE * self.rollover:
            return self.rollover
        return previous


def check_kind(variable: Variable, tag: str, kind: str) -> None:
    """Refuse a tag whose frames cannot give what the model was trained on.

    A totaliser's raw values are not stored, and a rate is averaged. A level is stored as it is, so that it can still
    be counted for a model that takes it for a totaliser.
    """
    if variable.totaliser is False and kind == "total":
        raise UserError(
            f"{tag} is a totaliser, which is counted from inoculation, but the model was trained on its raw values; "
            f'train it again with --mapping plant.toml, or with kinds = {{ "{variable.name}" = "total" }} in a mapping'
        )
    if variable.totaliser and kind == "rate":
        raise UserError(
            f"{tag} is a rate, but the model was trained on it as a totaliser; "
            'train it again with --mapping plant.toml, or give the tag kind = "total" in plant.toml'
        )


def zeroed(values: Floats, columns: Ints, origin: Floats) -> Floats:
    """`values` (frames, tags), with the unwrapped totalisers in `columns` counted from `origin`.

    `origin` holds each totaliser's first value in the batch. Where it is still NaN, it is filled in from `values`, so
    that a batch can be zeroed part by part.
    """
    if not len(columns) or not len(values):
        return values
    totals = values[:, columns]
    first_rows = (~np.isnan(totals)).argmax(axis=0)
    np.copyto(origin, totals[first_rows, np.arange(len(columns))], where=np.isnan(origin))
    result = values.copy()
    result[:, columns] -= origin
    return result


class BatchTotals:
    """Unwraps and zeroes the raw totalisers of one batch, whose frames may come in several parts."""

    def __init__(self, rollovers: Rollovers) -> None:
        self._columns: Ints = np.array(list(rollovers), np.intp)
        self._totalisers = [Totaliser(rollover) for rollover in rollovers.values()]
        self._origin: Floats = np.full(len(rollovers), np.nan)

    @classmethod
    def of(cls, inputs: Sequence[Variable], counted: Collection[int] = ()) -> "BatchTotals":
        """For the inputs that a model records as totalisers, except those at the indices in `counted`."""
        return cls({index: None for index, each in enumerate(inputs) if each.totaliser and index not in counted})

    def unwrap(self, values: Floats) -> Floats:
        """The next frames (frames, tags), with the totalisers unwrapped but not zeroed."""
        if not self._totalisers:
            return values
        result = values.copy()
        for column, totaliser in zip(self._columns, self._totalisers, strict=True):
            result[:, column] = totaliser.unwrap_all(values[:, column])
        return result

    def count(self, values: Floats) -> Floats:
        """The next frames (frames, tags), with the totalisers counted from inoculation."""
        return zeroed(self.unwrap(values), self._columns, self._origin)

    def save(self) -> Floats:
        """Its state, for a checkpoint: three numbers for each totaliser."""
        last_counts = [math.nan if each.last_count is None else each.last_count for each in self._totalisers]
        return np.concatenate([self._origin, last_counts, [each.carried for each in self._totalisers]])

    def load(self, saved: Floats) -> None:
        """Go on from what `save` gave."""
        self._origin, last_counts, carried = saved.reshape(3, len(self._totalisers)).copy()
        for index, totaliser in enumerate(self._totalisers):
            totaliser.last_count = None if math.isnan(last_counts[index]) else float(last_counts[index])
            totaliser.carried = float(carried[index])
