"""The methods by name: which history each needs, and how it is fitted to labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models.arrays import Floats, Ints
from softassay_models.batch import Batch
from softassay_models.history import History
from softassay_models.regressors import GRAKFCMDRVM, KTALSSVR, MLSSVR
from softassay_models.regressors.base import Regressor

LAGS = 24


@dataclass(frozen=True)
class Table:
    """One analyte's assays, each with the features of the last frame at or before it."""

    history: History
    X: Floats
    y: Floats
    batch: Ints
    age_h: Floats
    complete: Floats
    """The share of the frame's tags that had a value."""

    @property
    def data(self) -> tuple[Floats, Floats, Ints]:
        return self.X, self.y, self.batch


@dataclass(frozen=True)
class Method:
    name: str
    history: Callable[[Sequence[Batch]], History]
    fit: Callable[[Table, int], Regressor]
    """Given a seed."""
    selects: bool = False
    """Whether it chooses its inputs by grey relational analysis."""


def present(batches: Sequence[Batch]) -> History:
    return History(batches[0].values.shape[1])


def lagged(batches: Sequence[Batch]) -> History:
    """Lags as fine as the assays can tell apart, and no finer than the readings."""
    step_h = np.median(np.concatenate([np.diff(batch.time_h, prepend=0) for batch in batches]))
    between_h = np.median(np.concatenate([np.diff(batch.assay_time_h, prepend=0) for batch in batches]))
    length_h = np.median([batch.time_h[-1] for batch in batches])
    return History(
        batches[0].values.shape[1], lags=LAGS, lag_h=float(max(step_h, min(between_h / 4, length_h / 100), 1e-3))
    )


def fit_drvm(
    table: Table, seed: int, clusters: Sequence[int] = GRAKFCMDRVM().clusters, robust: bool = True
) -> Regressor:
    regressor = GRAKFCMDRVM(table.history.blocks, int(table.history.age), False, clusters, robust, seed)
    regressor.fit(*table.data, trust=np.maximum(table.complete, 0.1) ** 4)
    if table.history.lags:
        regressor.settings_["lag_h"] = table.history.lag_h
    return regressor


METHODS = {
    method.name: method
    for method in (
        Method("kta-lssvr", present, lambda table, seed: KTALSSVR(random_state=seed).fit(*table.data)),
        Method("mlssvr", present, lambda table, seed: MLSSVR(random_state=seed).fit(*table.data)),
        Method("gra-kfcm-drvm", lagged, fit_drvm, selects=True),
    )
}
