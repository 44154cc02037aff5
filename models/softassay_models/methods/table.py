"""The tables that a method is fitted to, and the result of fitting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, evenly
from softassay_models.data.balanced import Balanced
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.data.card import Variable
from softassay_models.data.conditions import INITIAL_PREFIX
from softassay_models.data.folds import assign_folds, group_numbers
from softassay_models.errors import DataError
from softassay_models.features.conditions import ConditionColumns
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.screening import Screen

P_co = TypeVar("P_co", covariant=True)

MIN_ASSAYS = 6
MAX_ROWS_WITH_RATES = 8000
# Up to FEW_GROUPS groups of batches, each is a fold of its own; more are divided into FOLDS folds.
FOLDS, FEW_GROUPS = 5, 8


class SampleFrames(NamedTuple):
    """The last frame at or before each sample of a batch. All arrays are (samples,)."""

    frames: Ints
    recent: Bools
    """False where there is no such frame, or a gap lies between it and the sample."""
    complete: Floats
    """The share of the frame's tags that had a value."""
    usable: Bools
    """True where a model can learn from the sample."""

    @classmethod
    def of(cls, batch: Batch, screen: Screen) -> "SampleFrames":
        frames = batch.frame_at(batch.assay_time_h)
        complete = screen.known_share(batch, frames)
        recent = (frames >= 0) & (batch.assay_time_h - batch.time_h[frames] <= screen.gap_h)
        return cls(frames, recent, complete, recent & (complete >= 0.5))


@dataclass(frozen=True)
class Samples:
    """The samples of the training batches, in order of batch and age, each with the last frame at or before it."""

    pipeline: Pipeline
    conditions: ConditionColumns
    length_h: float
    """A batch's usual length."""
    X: Floats
    """(rows, columns): the columns of the conditions, and then the pipeline's features."""
    numbers: Floats
    """(rows, numbers): the conditions that are numbers."""
    Y: Floats
    """(rows, analytes): the assays, with the effect of additions taken out. NaN where not measured."""
    batch: Ints
    group: Ints
    """The numbers of each row's batch, and of the group that it is left out with."""
    age_h: Floats
    complete: Floats
    """The share of the frame's tags that had a value."""

    @classmethod
    def of(cls, pipeline: Pipeline, batches: Sequence[Batch], conditions: ConditionColumns) -> "Samples":
        """Collect the samples. One with no recent frame is left out."""
        parts = []
        for number, (batch, group) in enumerate(zip(batches, group_numbers(batches), strict=True)):
            frames, _, complete, usable = SampleFrames.of(batch, pipeline.screen)
            rows = np.flatnonzero(usable)
            if pipeline.rates:  # Rate features take much memory, and the method that uses them fits few rows.
                rows = rows[evenly(len(rows), max(MAX_ROWS_WITH_RATES // len(batches), 30))]
            columns, numbers = (
                np.tile(each(batch.conditions), (len(rows), 1)) for each in (conditions.encode, conditions.numbers)
            )
            X = np.hstack([columns, pipeline.features(batch, frames[rows])])
            labels = np.full(len(rows), number), np.full(len(rows), group)
            assays = batch.assays_without_additions()[rows]
            parts.append((X, numbers, assays, *labels, batch.assay_time_h[rows], complete[rows]))
        arrays = (np.concatenate(column) for column in zip(*parts, strict=True))
        return cls(pipeline, conditions, usual_length_h(batches), *arrays)

    @property
    def folds(self) -> Ints:
        """(rows,): the folds that `auto` validates on. They are the same for all analytes."""
        few = len(np.unique(self.group)) <= FEW_GROUPS
        return assign_folds(self.group, len(self.group), FEW_GROUPS if few else FOLDS)

    def tables(self, analytes: Sequence[Variable]) -> list["TrainingTable"]:
        """Return each analyte's table, without a mass balance. Raises DataError if one has too few assays."""
        absent = [Balanced.absent(*self.Y.shape)] * (FEW_GROUPS + 1)
        places = {condition.name: index for index, condition in enumerate(self.conditions.numeric)}
        tables = [
            TrainingTable(self, index, np.flatnonzero(~np.isnan(y)), absent, places.get(INITIAL_PREFIX + analyte.name))
            for index, (analyte, y) in enumerate(zip(analytes, self.Y.T, strict=True))
        ]
        for analyte, table in zip(analytes, tables, strict=True):
            if len(table.rows) < MIN_ASSAYS:
                raise DataError(
                    f"{analyte.name} has {len(table.rows)} assays within the online data, and a model needs at least "
                    f"{MIN_ASSAYS}; add batches, or check that both files name the batches alike"
                )
        return tables


@dataclass(frozen=True)
class TrainingTable:
    """The samples in which one analyte was measured."""

    samples: Samples
    analyte: int
    rows: Ints
    balances: Sequence[Balanced]
    """The mass balance at all samples, fitted without each fold in turn, and then with all."""
    initial: int | None
    """The place of the analyte's initial value among the samples' numbers, if that is a condition."""

    @property
    def left_out_balance_columns(self) -> Floats:
        """(rows, 4): the analyte's `Balanced.columns`, each from the balance that was fitted without its row."""
        by_fold = np.array([each.columns[:, self.analyte] for each in self.balances])
        columns: Floats = by_fold[self.samples.folds[self.rows], self.rows]
        return columns

    @property
    def y(self) -> Floats:
        return self.samples.Y[:, self.analyte].take(self.rows)

    @property
    def batch(self) -> Ints:
        return self.samples.batch[self.rows]

    @property
    def group(self) -> Ints:
        return self.samples.group[self.rows]

    @property
    def age_h(self) -> Floats:
        return self.samples.age_h[self.rows]

    @property
    def data(self) -> tuple[Floats, Floats, Ints]:
        """The arguments of a regressor's `fit`: X, y and the groups."""
        X = self.samples.X
        return X if len(self.rows) == len(X) else X[self.rows], self.y, self.group


def floor_of(y: Floats) -> float:
    """Return 0, or minus infinity if the values are really negative at times. Noise around zero does not count."""
    return -np.inf if np.nanmin(y) < -0.05 * np.nanmax(np.abs(y)) else 0.0


@dataclass(frozen=True)
class MethodFit(Generic[P_co]):
    """A fitted regression, with its estimates for left-out batches and the settings that tuning chose."""

    predictor: P_co
    left_out: Floats
    """(rows, members): each member's estimate for the row, made without the row's batch."""
    settings: dict[str, float | str]
