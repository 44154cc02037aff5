"""Picking a model's inputs from the available tags, in the model's order and units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.preparation.names import require_name
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.card import Variable


@dataclass(frozen=True)
class InputColumns:
    """For each input, the column of its tag and the scale and offset that convert the tag's unit."""

    columns: Ints
    scale: Floats
    offset: Floats

    @classmethod
    def of(cls, tags: Mapping[str, str | None], inputs: Sequence[Variable], where: str) -> "InputColumns":
        """`tags` gives the unit of each column, in order. `where` names their origin in messages, as a plural."""
        names = list(tags)
        columns, conversions = [], []
        for variable in inputs:
            name = require_name(variable.name, tags, where)
            columns.append(names.index(name))
            try:
                conversions.append(linear(tags[name], variable.unit))
            except UserError as error:
                raise UserError(f"{where}, column {name}: {error}") from None
        scale, offset = np.array(conversions).reshape(-1, 2).T
        return cls(np.array(columns, np.intp), scale, offset)

    def take(self, values: Floats) -> Floats:
        """From (frames, tags) to a new array of (frames, inputs)."""
        return values[:, self.columns] * self.scale + self.offset
