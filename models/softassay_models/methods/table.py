"""What a method is given, and what it gives back."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.features.pipeline import Pipeline
from softassay_models.methods.analyte_model import Predictor


@dataclass(frozen=True)
class TrainingTable:
    """One analyte's assays, each with the features of the last frame at or before it."""

    pipeline: Pipeline
    X: Floats
    y: Floats
    """With the effect of additions taken out."""
    batch: Ints
    age_h: Floats
    complete: Floats
    """The share of the frame's tags that had a value."""

    @property
    def data(self) -> tuple[Floats, Floats, Ints]:
        return self.X, self.y, self.batch

    @property
    def signed(self) -> bool:
        return is_signed(self.y)


def is_signed(y: Floats) -> bool:
    """An analyser's noise around zero does not make a concentration signed."""
    return bool(np.nanmin(y) < -0.05 * np.nanmax(np.abs(y)))


@dataclass(frozen=True)
class MethodFit:
    predictor: Predictor
    left_out: Floats
    """(rows, members): each member's estimate for the row, made without the row's batch."""
    settings: dict[str, float | str]
