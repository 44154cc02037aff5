"""The methods by name: which history each needs, and how it is fitted to labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from softassay_models.data.batch import Batch, assay_spacing_h, reading_interval_h, usual_length_h
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.windows import History
from softassay_models.methods.analyte_model import Predictor
from softassay_models.methods.auto import fitting
from softassay_models.methods.simple import fit_age_curve, fit_pls
from softassay_models.methods.table import MethodFit, TrainingTable

if TYPE_CHECKING:
    from softassay_models.regressors.base import Regressor

LAGS = 24


@dataclass(frozen=True)
class Method:
    """A way to train a model. To offer a new one, add it to `METHODS` and its name to `card.METHOD_NAMES`."""

    name: str
    history: Callable[[Sequence[Batch]], History]
    """Chooses the features, given the training batches."""
    fit: Callable[[TrainingTable, int], MethodFit[Predictor]]
    """Fits one analyte, given its table and a seed."""
    selects: bool = False
    """Whether it chooses its inputs by grey relational analysis."""
    extend: Callable[[Pipeline, Sequence[Batch], int], Pipeline] | None = None
    """Adds a stage to the pipeline, given the training batches and a seed."""
    balances: bool = False
    """Whether it needs a mass balance."""


def present(batches: Sequence[Batch]) -> History:
    """Return a history of only the latest values."""
    return History(batches[0].values.shape[1])


def lagged(batches: Sequence[Batch]) -> History:
    """Return a history with lags that are as fine as the assays can resolve, and no finer than the readings."""
    lag_h = max(reading_interval_h(batches), min(assay_spacing_h(batches) / 4, usual_length_h(batches) / 100), 1e-3)
    return History(batches[0].values.shape[1], lags=LAGS, lag_h=lag_h)


def _regressor(name: str) -> "Callable[..., Regressor]":
    """Return what makes the regressor of that name. It imports scikit-learn, which takes a second, only when called."""
    return lambda **settings: getattr(import_module("softassay_models.regressors"), name)(**settings)


def _method_fit(regressor: "Regressor", table: TrainingTable, **settings: float) -> MethodFit[Predictor]:
    return MethodFit(regressor.predictor_, (table.y - regressor.left_out_)[:, None], regressor.settings_ | settings)


def on_present_values(name: str, regressor: "Callable[..., Regressor]", **settings: object) -> Method:
    """Return a method that fits `regressor`, made with `settings`, to the latest values."""

    def fit(table: TrainingTable, seed: int) -> MethodFit[Predictor]:
        return _method_fit(regressor(random_state=seed, **settings).fit(*table.data), table)

    return Method(name, present, fit)


def fit_drvm(table: TrainingTable, seed: int, **settings: Any) -> MethodFit[Predictor]:
    """Fit GRA-KFCM-DRVM to a table whose inputs are already selected. Rows with missing tags weigh less."""
    samples, history = table.samples, table.samples.pipeline.history
    from softassay_models.regressors import GRAKFCMDRVM

    regressor = GRAKFCMDRVM(
        taps=history.blocks,
        static=len(samples.conditions.typical) + history.age,
        select=False,
        random_state=seed,
        **settings,
    )
    regressor.fit(*table.data, trust=np.maximum(samples.complete[table.rows], 0.1) ** 4)
    return _method_fit(regressor, table, lag_h=history.lag_h)


METHODS = {
    method.name: method
    for method in (
        Method("auto", fitting.history, fitting.fit, extend=fitting.with_rates, balances=True),
        on_present_values("kta-lssvr", _regressor("KTALSSVR")),
        on_present_values("mlssvr", _regressor("MLSSVR")),
        Method("gra-kfcm-drvm", lagged, fit_drvm, selects=True),
        Method("pls", present, fit_pls),
    )
}
# What stands in for any method where a model has spectra and no tags.
WITHOUT_TAGS = Method("age curve", present, fit_age_curve)
