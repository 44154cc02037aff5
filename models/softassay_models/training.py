"""From past batches to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from softassay_models import parallel
from softassay_models.analysis.evaluation import Trainer
from softassay_models.analysis.influence import losses
from softassay_models.data.arrays import Floats, Ints, evenly, rmse
from softassay_models.data.batch import Batch, assay_spacing_h, usual_length_h
from softassay_models.data.card import DEFAULT_METHOD, Card, Validation, Variable
from softassay_models.data.curves import AgeCurves
from softassay_models.data.estimates import Estimates
from softassay_models.data.folds import MAX_FOLDS, assign_folds, rows_by_fold
from softassay_models.errors import DataError
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.screening import Screen
from softassay_models.features.windows import History
from softassay_models.methods.analyte_model import AnalyteModel, covariates_of
from softassay_models.methods.registry import METHODS, Method, present
from softassay_models.methods.table import TrainingTable, is_signed
from softassay_models.model import Model
from softassay_models.solvers.selection import select_inputs
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.residuals import VALUE, ResidualProcess

MAX_WIDE_ROWS = 8000
# In a run with very many assays, the error's drift is on the scale of this many of them, not of the whole run.
ASSAYS_PER_DRIFT = 60
MIN_ASSAYS = 6
POINTS_KEPT = 100


@dataclass(frozen=True)
class Options:
    seed: int = 0
    age: bool = True
    """Whether batch age is an input."""
    select: bool = False
    """Keep only the inputs that grey relational analysis and validation choose."""


def training_tables(pipeline: Pipeline, batches: Sequence[Batch], analytes: Sequence[Variable]) -> list[TrainingTable]:
    """A table for each analyte. An assay with no recent frame teaches nothing and is left out."""
    parts = []
    for number, batch in enumerate(batches):
        frames = batch.frame_at(batch.assay_time_h)
        complete = np.isfinite(batch.values[frames]).mean(axis=1)
        usable = (
            (frames >= 0) & (batch.assay_time_h - batch.time_h[frames] <= pipeline.screen.gap_h) & (complete >= 0.5)
        )
        rows = np.flatnonzero(usable)
        if pipeline.rates:  # Its features are many, and its members use few rows.
            rows = rows[evenly(len(rows), max(MAX_WIDE_ROWS // len(batches), 30))]
        features, index = pipeline.features(batch, frames[rows]), np.full(len(rows), number)
        parts.append(
            (features, batch.assays_without_additions()[rows], index, batch.assay_time_h[rows], complete[rows])
        )
    X, Y, *others = (np.concatenate(column) for column in zip(*parts, strict=True))
    tables = []
    for analyte, y in zip(analytes, Y.T, strict=True):
        if (count := np.isfinite(y).sum()) < MIN_ASSAYS:
            raise DataError(
                f"{analyte.name} has {count} assays within the online data, and a model needs at least "
                f"{MIN_ASSAYS}; add batches, or check that both files name the batches alike"
            )
        own = slice(None) if count == len(y) else np.isfinite(y)
        tables.append(TrainingTable(pipeline, X[own], y[own], *(column[own] for column in others)))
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
    for batch in batches:
        if (widths := (batch.values.shape[1], batch.assays.shape[1])) != (len(inputs), len(analytes)):
            raise DataError(
                f"batch {batch.name} has {widths[0]} columns of values and {widths[1]} of assays, "
                f"but {len(inputs)} inputs and {len(analytes)} analytes are named"
            )
    seen = np.any([np.isfinite(batch.values).any(axis=0) for batch in batches], axis=0)
    if not seen.any():
        raise DataError("no input has a value in any training batch")
    kept: Ints = np.flatnonzero(seen)
    grades = {}
    batches, inputs = [_with_inputs(batch, kept) for batch in batches], [inputs[index] for index in kept.tolist()]
    if options.select or chosen.selects:
        tables = training_tables(_pipeline(batches, present(batches), options), batches, analytes)
        with parallel.one_thread():
            found, kept = select_inputs([(t.X, t.y, assign_folds(t.batch, len(t.y))) for t in tables], int(options.age))
        grades = {variable.name: float(grade) for variable, grade in zip(inputs, found, strict=True)}
        batches, inputs = [_with_inputs(batch, kept) for batch in batches], [inputs[index] for index in kept.tolist()]
    if not any(len(batch.assay_time_h) for batch in batches):
        raise DataError("no batch has both online data and assays; check that both files name the batches alike")
    pipeline = _pipeline(batches, chosen.history(batches), options)
    with parallel.one_thread():
        pipeline = chosen.extend(pipeline, batches, options.seed) if chosen.extend else pipeline
        tables = training_tables(pipeline, batches, analytes)
        fitted = parallel.each(
            lambda index: _fit_analyte(tables[index], batches, index, chosen, options.seed), range(len(tables))
        )
    validation = {analyte.name: found for analyte, (_, found) in zip(analytes, fitted, strict=True)}
    names = tuple(batch.name for batch in batches)
    recipes = tuple(sorted({batch.recipe for batch in batches if batch.recipe}))
    card = Card(
        chosen.name, tuple(inputs), tuple(analytes), names, recipes, validation, options.seed, options.age, grades
    )
    return _with_losses(Model(card, pipeline, tuple(analyte_model for analyte_model, _ in fitted)), batches)


def _fit_analyte(
    table: TrainingTable, batches: Sequence[Batch], analyte: int, method: Method, seed: int
) -> tuple[AnalyteModel, Validation]:
    fit, length_h = method.fit(table, seed), usual_length_h(batches)
    series = {
        number: (table.age_h[rows], table.y[rows, None])
        for rows in rows_by_fold(table.batch)
        for number in table.batch[rows[:1]]
    }
    curve, floor = AgeCurves.fit(list(series.values())), -np.inf if table.signed else 0.0
    covariates = covariates_of(fit.predictor, fit.left_out, table.age_h, curve, floor)
    # One long run is validated in blocks, and each block then stands for a batch.
    runs = table.batch if len(series) > 1 else assign_folds(None, len(table.y))
    residuals = ResidualProcess.fit(
        covariates, table.y, runs, min(length_h, ASSAYS_PER_DRIFT * assay_spacing_h(batches)) or length_h
    )
    signed = is_signed(np.concatenate([batch.assays[:, analyte] for batch in batches]))
    forecaster = Forecaster.fit(
        [(batch.assay_time_h, batch.assays[:, analyte]) for batch in batches], length_h, None if signed else 0.0
    )
    no_loss = np.zeros(table.pipeline.history.tags)
    analyte_model = AnalyteModel(fit.predictor, curve, residuals, forecaster, table.signed, signed, no_loss)
    points = np.column_stack([table.y, covariates[:, VALUE]])[evenly(len(table.y), POINTS_KEPT)].tolist()
    age_rmse = _age_error(list(series.values()))
    return analyte_model, Validation(len(table.y), rmse(table.y - covariates[:, VALUE]), fit.settings, age_rmse, points)


def _age_error(series: Sequence[tuple[Floats, Floats]]) -> float | None:
    if (folds := min(len(series), MAX_FOLDS)) < 2:
        return None
    errors = []
    for fold in range(folds):
        curve = AgeCurves.fit([each for index, each in enumerate(series) if index % folds != fold])
        errors += [curve.at(ages) - values for ages, values in series[fold::folds]]
    return rmse(np.concatenate(errors))


def _with_losses(model: Model, batches: Sequence[Batch]) -> Model:
    with parallel.one_thread():
        changes = np.concatenate([losses(model, batches[index]) for index in evenly(len(batches), 8).tolist()], axis=1)
    sizes = np.sqrt(np.mean(changes**2, axis=1)).T
    return replace(
        model,
        heads=tuple(
            replace(analyte_model, tag_loss_sd=loss) for analyte_model, loss in zip(model.heads, sizes, strict=True)
        ),
    )


def trainer(
    inputs: Sequence[Variable], analytes: Sequence[Variable], method: str | Method, options: Options
) -> Trainer:
    """`train` in the form that evaluation takes."""
    return lambda batches: SensorEstimator(train(batches, inputs, analytes, method, options), inputs)


@dataclass(frozen=True)
class SensorEstimator:
    model: Model
    inputs: Sequence[Variable]

    def __call__(self, batch: Batch, at_h: Floats, lab_delay_h: float | None) -> Estimates:
        return self.model.predict(for_model(batch, self.inputs, self.model), at_h, batch.ledger(lab_delay_h))
