"""The table that a method is fitted to, and the result of fitting."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.features.pipeline import Pipeline

P_co = TypeVar("P_co", covariant=True)


@dataclass(frozen=True)
class TrainingTable:
    """One analyte's assays, each with the features of the last frame at or before it."""

    pipeline: Pipeline
    condition_columns: int
    X: Floats
    """(rows, columns): the columns of the conditions, and then the pipeline's features."""
    y: Floats
    """(rows,): the assays, with the effect of additions taken out."""
    batch: Ints
    """(rows,): the number of each row's batch."""
    age_h: Floats
    complete: Floats
    """The share of the frame's tags that had a value."""

    @property
    def data(self) -> tuple[Floats, Floats, Ints]:
        """The arguments of a regressor's `fit`: X, y and the groups."""
        return self.X, self.y, self.batch

    @property
    def signed(self) -> bool:
        """Whether the target can be negative."""
        return is_signed(self.y)


def is_signed(y: Floats) -> bool:
    """Return whether the values are really negative at times. An analyser's noise around zero does not count."""
    return bool(np.nanmin(y) < -0.05 * np.nanmax(np.abs(y)))


@dataclass(frozen=True)
class MethodFit(Generic[P_co]):
    """A fitted regression, with its estimates for left-out batches and the settings that tuning chose."""

    predictor: P_co
    left_out: Floats
    """(rows, members): each member's estimate for the row, made without the row's batch."""
    settings: dict[str, float | str]
