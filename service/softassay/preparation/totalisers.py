"""Totalisers, such as the base pumped so far. A model sees what they have counted since inoculation.

That takes two steps. Unwrapping adds back what resets and rollovers took off the count. Zeroing then subtracts the
first value in the batch. The store holds frames between the two steps, because an inoculation time can be corrected.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter

import numpy as np

from softassay.common.errors import UserError
from softassay.preparation.jumps import JumpScreen
from softassay.preparation.unwrapping import Unwrapper
from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.card import Variable
from softassay_models.features.impossible import HUGE

Rollovers = Mapping[int, float | None]
"""For the column of each totaliser, the count at which it starts again from zero, if that is known."""

_UNWRAPPER_FIELDS, _SCREEN_FIELDS = ([each.name for each in fields(part)] for part in (Unwrapper, JumpScreen))
_unwrapper_state, _screen_state = attrgetter(*_UNWRAPPER_FIELDS), attrgetter(*_SCREEN_FIELDS)


@dataclass(slots=True)
class Totaliser:
    """One totaliser. It takes each reading, in the order of time, and is told when a frame closes."""

    rollover: float | None = None
    unwrapper: Unwrapper = field(default_factory=Unwrapper)
    jumps: JumpScreen = field(default_factory=JumpScreen)

    def unwrap(self, count: float) -> float:
        """The total at one more reading, or NaN if the reading is no count."""
        # A reset goes to zero, so a jump to far below zero is a code for "no value".
        if count < 0 and min(self.unwrapper.last_count, 0) - count > self.jumps.largest_step:
            return math.nan
        return self.unwrapper.unwrap(count, self.rollover, self.jumps.pace)

    def close_frame(self, total: float) -> tuple[float, bool]:
        """From the last total in a frame, or NaN, to the frame's value and whether that is uncertain."""
        self.unwrapper.frames_since_event += 1
        total = self.jumps.screen(total)
        return total, not math.isnan(total) and (self.unwrapper.may_be_dropout or self.jumps.may_be_spike)

    def save(self) -> list[float]:
        """Its state. The first two numbers are the last count and what it had counted before its resets."""
        return [*_unwrapper_state(self.unwrapper), *_screen_state(self.jumps)]

    def load(self, saved: Sequence[float], scale: float = 1.0) -> None:
        """Go on from what `save` gave, or from its first two numbers. `scale` converts from the unit it had then."""
        self.unwrapper = Unwrapper(*saved[: len(_UNWRAPPER_FIELDS)])
        self.jumps = JumpScreen(*saved[len(_UNWRAPPER_FIELDS) :])  # type: ignore[arg-type]
        # Earlier releases took a reading such as 1e30 for a count, and carried it on.
        if abs(self.unwrapper.last_count) >= HUGE:
            self.unwrapper.last_count = math.nan
        if abs(self.unwrapper.carried) >= HUGE:
            self.unwrapper.carried = 0.0
        for part in (self.unwrapper, self.jumps):
            for name in part.AMOUNTS:
                setattr(part, name, getattr(part, name) * scale)


def check_kind(variable: Variable, tag: str, kind: str) -> None:
    """Refuse a tag whose frames cannot give what the model was trained on.

    A totaliser's raw values are not stored, and a rate is averaged. A level is stored as it is, so that it can still
    be counted for a model that takes it for a totaliser.
    """
    if variable.totaliser is False and kind == "total":
        raise UserError(
            f"{tag} is a totaliser, which is counted from inoculation, but the model was trained on its raw values; "
            f'train it again with plant.toml as its mapping, or with kinds = {{ "{variable.name}" = "total" }} in one'
        )
    if variable.totaliser and kind == "rate":
        raise UserError(
            f"{tag} is a rate, but the model was trained on it as a totaliser; "
            'train it again with plant.toml as its mapping, or give the tag kind = "total" in plant.toml'
        )


def zeroed(values: Floats, columns: Ints, origin: Floats) -> Floats:
    """`values` (frames, tags), with the unwrapped totalisers in `columns` counted from `origin`.

    `origin` holds each totaliser's first value in the batch. Where it is still NaN, it is filled in from `values`, so
    that a batch can be zeroed part by part. An impossible total, which older frames may hold, is a missing one.
    """
    if not len(columns) or not len(values):
        return values
    totals = values[:, columns]
    possible = np.abs(totals) < HUGE
    totals[~possible] = np.nan
    if not (known := np.abs(origin) < HUGE).all():
        np.copyto(origin, totals[possible.argmax(axis=0), np.arange(len(columns))], where=~known)
    result = values.copy()
    result[:, columns] = totals - origin
    return result


class BatchTotals:
    """Unwraps and zeroes the raw totalisers of one batch, whose frames may come in several parts."""

    def __init__(self, rollovers: Rollovers) -> None:
        self._columns: Ints = np.array(list(rollovers), np.intp)
        self._totalisers = [Totaliser(rollover) for rollover in rollovers.values()]
        self._origin: Floats = np.full(len(rollovers), np.nan)
        self._uncertain_cells: list[tuple[int, int]] = []

    @classmethod
    def of(cls, inputs: Sequence[Variable], counted: Collection[int] = ()) -> "BatchTotals":
        """For the inputs that a model records as totalisers, except those at the indices in `counted`."""
        return cls({index: None for index, each in enumerate(inputs) if each.totaliser and index not in counted})

    def unwrap(self, values: Floats) -> Floats:
        """The next frames (frames, tags), with the totalisers unwrapped but not zeroed."""
        if not self._totalisers:
            return values
        result, self._uncertain_cells = values.copy(), []
        for column, totaliser in zip(self._columns.tolist(), self._totalisers, strict=True):
            totals = values[:, column].tolist()
            for row, count in enumerate(totals):
                totals[row], uncertain = totaliser.close_frame(totaliser.unwrap(count))
                if uncertain:
                    self._uncertain_cells.append((row, column))
            result[:, column] = totals
        return result

    def count(self, values: Floats) -> Floats:
        """The next frames (frames, tags), with the totalisers counted from inoculation."""
        return zeroed(self.unwrap(values), self._columns, self._origin)

    def with_uncertain(self, uncertain: Bools) -> Bools:
        """`uncertain` (frames, tags), with the totals added that the last `unwrap` or `count` could not yet judge."""
        if not self._uncertain_cells:
            return uncertain
        result = uncertain.copy()
        result[tuple(np.array(self._uncertain_cells).T)] = True
        return result

    def save(self) -> Floats:
        """Its state, for a checkpoint: the origins, and then each totaliser's numbers."""
        return np.concatenate([self._origin, *(each.save() for each in self._totalisers)])

    def load(self, saved: Floats) -> None:
        """Go on from what `save` gave."""
        if count := len(self._totalisers):
            self._origin = saved[:count].copy()
            for totaliser, numbers in zip(self._totalisers, saved[count:].reshape(count, -1).tolist(), strict=True):
                totaliser.load(numbers)
