"""The methods by name: which history each needs, and how it is fitted to labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models import progress
from softassay_models.arrays import Floats, Ints
from softassay_models.batch import Batch
from softassay_models.history import History
from softassay_models.predictors import Predictor
from softassay_models.regressors import KTALSSVR
from softassay_models.regressors.base import Regressor


@dataclass(frozen=True)
class Table:
    """One row for each assayed sample."""

    history: History
    features: Floats
    targets: Floats
    """(rows, analytes), NaN where not measured."""
    batch: Ints

    def rows(self, analyte: int) -> Ints:
        return np.flatnonzero(~np.isnan(self.targets[:, analyte]))


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    left_out: Floats
    """The residuals of the analyte's rows, each with its batch left out."""
    settings: dict[str, float | str]


@dataclass(frozen=True)
class Method:
    history: Callable[[Sequence[Batch]], History]
    regressor: Callable[[History, int], Regressor]
    """An unfitted regressor, given the history and a seed."""

    def fit(self, table: Table, seed: int) -> list[Fit]:
        def fit_analyte(analyte: int) -> Fit:
            rows = table.rows(analyte)
            regressor = self.regressor(table.history, seed)
            regressor.fit(table.features[rows], table.targets[rows, analyte], table.batch[rows])
            return Fit(regressor.predictor_, regressor.left_out_, regressor.settings())

        return progress.each(fit_analyte, range(table.targets.shape[1]))


def _present(batches: Sequence[Batch]) -> History:
    return History(batches[0].values.shape[1])


METHODS = {"kta-lssvr": Method(_present, lambda _, seed: KTALSSVR(random_state=seed))}
