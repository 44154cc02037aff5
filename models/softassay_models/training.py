"""From past batches to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from softassay_models import progress
from softassay_models.arrays import Ints, rmse
from softassay_models.batch import Batch
from softassay_models.card import DEFAULT_METHOD, Card, Validation, Variable
from softassay_models.errors import DataError
from softassay_models.evaluation import Estimator, Trainer
from softassay_models.folds import assign_folds
from softassay_models.history import History
from softassay_models.intervals import Spread
from softassay_models.methods import METHODS, Method, Table, present
from softassay_models.model import Head, Model
from softassay_models.pipeline import Pipeline
from softassay_models.regressors.base import one_thread
from softassay_models.screening import Screen
from softassay_models.selection import select_inputs

FEWEST_ASSAYS = 6


@dataclass(frozen=True)
class Options:
    seed: int = 0
    age: bool = True
    """Whether batch age is an input."""
    select: bool = False
    """Keep only the inputs that grey relational analysis and validation choose."""


def label(pipeline: Pipeline, batches: Sequence[Batch], analytes: Sequence[Variable]) -> list[Table]:
    """A table for each analyte. An assay with no recent frame teaches nothing and is left out."""
    parts = []
    for number, batch in enumerate(batches):
        frames = batch.frame_at(batch.assay_time_h)
        usable = (frames >= 0) & (batch.assay_time_h - batch.time_h[frames] <= pipeline.screen.gap_h)
        complete = np.isfinite(batch.values[frames]).mean(axis=1)
        usable &= complete >= 0.5
        features, index = pipeline.features(batch, frames[usable]), np.full(usable.sum(), number)
        parts.append((features, batch.assays[usable], index, batch.assay_time_h[usable], complete[usable]))
    X, Y, *others = (np.concatenate(column) for column in zip(*parts, strict=True))
    tables = []
    for analyte, y in zip(analytes, Y.T, strict=True):
        if (count := np.isfinite(y).sum()) < FEWEST_ASSAYS:
            raise DataError(
                f"{analyte.name} has {count} assays within the online data, and a model needs at least "
                f"{FEWEST_ASSAYS}; add batches, or check that both files name the batches alike"
            )
        rows = slice(None) if count == len(y) else np.isfinite(y)
        tables.append(Table(pipeline.history, X[rows], y[rows], *(column[rows] for column in others)))
    return tables


def _pipeline(batches: Sequence[Batch], history: History, options: Options) -> Pipeline:
    return Pipeline(Screen.fit(batches), replace(history, age=options.age))


def _with_inputs(batch: Batch, kept: Ints) -> Batch:
    return replace(
        batch, values=batch.values[:, kept], doubtful=None if batch.doubtful is None else batch.doubtful[:, kept]
    )


def for_model(batch: Batch, inputs: Sequence[Variable], model: Model) -> Batch:
    """`batch`, whose columns are `inputs`, with only those that the model kept."""
    return _with_inputs(batch, np.array([inputs.index(variable) for variable in model.card.inputs]))


def train(
    batches: Sequence[Batch],
    inputs: Sequence[Variable],
    analytes: Sequence[Variable],
    method: str | Method = DEFAULT_METHOD,
    options: Options = Options(),
) -> Model:
    """Fit `method`. `inputs` and `analytes` describe the columns of the batches' values and assays."""
    if isinstance(method, str) and method not in METHODS:
        raise DataError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    chosen = METHODS[method] if isinstance(method, str) else method
    batches = [batch for batch in batches if len(batch.time_h)]
    if not batches or not inputs:
        raise DataError("there are no online readings to train on")
    seen = np.any([np.isfinite(batch.values).any(axis=0) for batch in batches], axis=0)
    if not seen.any():
        raise DataError("no input has a value in any training batch")
    kept: Ints = np.flatnonzero(seen)
    grades = {}
    batches, inputs = [_with_inputs(batch, kept) for batch in batches], [inputs[index] for index in kept.tolist()]
    if options.select or chosen.selects:
        tables = label(_pipeline(batches, present(batches), options), batches, analytes)
        with one_thread():
            found, kept = select_inputs([(t.X, t.y, assign_folds(t.batch, len(t.y))) for t in tables], int(options.age))
        grades = {variable.name: float(grade) for variable, grade in zip(inputs, found, strict=True)}
        batches, inputs = [_with_inputs(batch, kept) for batch in batches], [inputs[index] for index in kept.tolist()]
    if not any(len(batch.assay_time_h) for batch in batches):
        raise DataError("no batch has both online data and assays; check that both files name the batches alike")
    pipeline = _pipeline(batches, chosen.history(batches), options)
    fitted = progress.each(lambda table: _fit_head(table, chosen, options.seed), label(pipeline, batches, analytes))
    validation = {analyte.name: found for analyte, (_, found) in zip(analytes, fitted, strict=True)}
    names = tuple(batch.name for batch in batches)
    recipes = tuple(sorted({batch.recipe for batch in batches if batch.recipe}))
    card = Card(
        chosen.name, tuple(inputs), tuple(analytes), names, recipes, validation, options.seed, options.age, grades
    )
    return Model(card, pipeline, tuple(head for head, _ in fitted))


def _fit_head(table: Table, method: Method, seed: int) -> tuple[Head, Validation]:
    regressor, y = method.fit(table, seed), table.y
    # An analyser's noise around zero does not make a concentration signed.
    signed = bool(y.min() < -0.05 * np.abs(y).max())
    value = np.maximum(y - regressor.left_out_, -np.inf if signed else 0)
    head = Head(regressor.predictor_, Spread.fit(value, y - value, table.batch), signed)
    return head, Validation(len(y), rmse(y - value), regressor.settings_)


def trainer(
    inputs: Sequence[Variable], analytes: Sequence[Variable], method: str | Method, options: Options
) -> Trainer:
    """`train` in the form that evaluation takes."""

    def fit(batches: Sequence[Batch]) -> Estimator:
        model = train(batches, inputs, analytes, method, options)
        return lambda batch: model.predict(for_model(batch, inputs, model), batch.assay_time_h)

    return fit
