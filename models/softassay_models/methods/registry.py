"""The methods by name: which history each needs, and how it is fitted to labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models.data.batch import Batch, assay_spacing_h, reading_interval_h, usual_length_h
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.windows import History
from softassay_models.methods.auto import fitting
from softassay_models.methods.table import MethodFit, TrainingTable
from softassay_models.regressors import GRAKFCMDRVM, KTALSSVR, MLSSVR
from softassay_models.regressors.base import Regressor

LAGS = 24


@dataclass(frozen=True)
class Method:
    """The integers are seeds."""

    name: str
    history: Callable[[Sequence[Batch]], History]
    fit: Callable[[TrainingTable, int], MethodFit]
    selects: bool = False
    """Whether it chooses its inputs by grey relational analysis."""
    extend: Callable[[Pipeline, Sequence[Batch], int], Pipeline] | None = None


def present(batches: Sequence[Batch]) -> History:
    return History(batches[0].values.shape[1])


def lagged(batches: Sequence[Batch]) -> History:
    """Lags as fine as the assays can tell apart, and no finer than the readings."""
    lag_h = max(reading_interval_h(batches), min(assay_spacing_h(batches) / 4, usual_length_h(batches) / 100), 1e-3)
    return History(batches[0].values.shape[1], lags=LAGS, lag_h=lag_h)


def _fit_of(regressor: Regressor, table: TrainingTable, **settings: float) -> MethodFit:
    return MethodFit(regressor.predictor_, (table.y - regressor.left_out_)[:, None], regressor.settings_ | settings)


def on_present_values(name: str, regressor: Callable[..., Regressor], **settings: object) -> Method:
    return Method(
        name, present, lambda table, seed: _fit_of(regressor(random_state=seed, **settings).fit(*table.data), table)
    )


def fit_drvm(
    table: TrainingTable, seed: int, clusters: Sequence[int] = GRAKFCMDRVM().clusters, robust: bool = True
) -> MethodFit:
    history = table.pipeline.history
    regressor = GRAKFCMDRVM(history.blocks, int(history.age), False, clusters, robust, seed)
    return _fit_of(regressor.fit(*table.data, trust=np.maximum(table.complete, 0.1) ** 4), table, lag_h=history.lag_h)


METHODS = {
    method.name: method
    for method in (
        Method("auto", fitting.history, fitting.fit, extend=fitting.with_rates),
        on_present_values("kta-lssvr", KTALSSVR),
        on_present_values("mlssvr", MLSSVR),
        Method("gra-kfcm-drvm", lagged, fit_drvm, selects=True),
    )
}
