"""Training: from past batches to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from softassay_models import parallel
from softassay_models.analysis.evaluation import Trainer
from softassay_models.analysis.influence import tag_loss_effects
from softassay_models.analysis.suspect_assays import find_suspect_assays, without_assays
from softassay_models.data.arrays import Floats, Ints, evenly, rmse
from softassay_models.data.batch import Batch, assay_spacing_h, usual_length_h, value_extent
from softassay_models.data.card import DEFAULT_METHOD, Card, SuspectAssay, Validation, Variable
from softassay_models.data.curves import AgeCurves
from softassay_models.data.estimates import Estimates
from softassay_models.data.folds import MAX_FOLDS, assign_folds, rows_by_fold
from softassay_models.errors import DataError
from softassay_models.features.conditions import ConditionColumns, describe_conditions
from softassay_models.features.impossible import without_impossible_readings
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

MAX_ROWS_WITH_RATES = 8000
# In a run with very many assays, the error drifts over about this many of them, not over the whole run.
ASSAYS_PER_DRIFT = 60
MIN_ASSAYS = 6
# The number of assays that the card keeps for each analyte, each with its estimate.
POINTS_KEPT = 100
# An input is constant if its range is less than this share of its value. Unit conversion leaves such rounding errors.
CONSTANT_SHARE = 1e-9
# The loss of each tag is tried on at most LOSS_BATCHES batches, and on fewer if that would be more than LOSS_TRIALS.
LOSS_BATCHES, LOSS_TRIALS = 8, 4000


@dataclass(frozen=True)
class Options:
    """The choices in training that apply to every method."""

    seed: int = 0
    age: bool = True
    """Whether batch age is an input."""
    select: bool = False
    """Whether to keep only the inputs that grey relational analysis and validation choose."""
    keep_suspect_assays: bool = False
    """Whether to learn even from the assays that look like slips."""
    condition_units: Mapping[str, str] = field(default_factory=dict)
    """The units of the batches' conditions, where they are known. They go on the card."""


def training_tables(
    pipeline: Pipeline,
    batches: Sequence[Batch],
    analytes: Sequence[Variable],
    conditions: ConditionColumns,
) -> list[TrainingTable]:
    """Return each analyte's assays with their features. An assay with no recent frame is left out."""
    parts = []
    for number, batch in enumerate(batches):
        frames = batch.frame_at(batch.assay_time_h)
        complete = np.isfinite(batch.values[frames]).mean(axis=1)
        recent = (frames >= 0) & (batch.assay_time_h - batch.time_h[frames] <= pipeline.screen.gap_h)
        rows = np.flatnonzero(recent & (complete >= 0.5))
        if pipeline.rates:  # Rate features take much memory, and the method that uses them fits few rows.
            rows = rows[evenly(len(rows), max(MAX_ROWS_WITH_RATES // len(batches), 30))]
        known = np.tile(conditions.encode(batch.conditions), (len(rows), 1))
        features = np.hstack([known, pipeline.features(batch, frames[rows])])
        assays = batch.assays_without_additions()[rows]
        parts.append((features, assays, np.full(len(rows), number), batch.assay_time_h[rows], complete[rows]))
    X, Y, *others = (np.concatenate(column) for column in zip(*parts, strict=True))
    tables = []
    for analyte, y in zip(analytes, Y.T, strict=True):
        if (count := np.isfinite(y).sum()) < MIN_ASSAYS:
            raise DataError(
                f"{analyte.name} has {count} assays within the online data, and a model needs at least "
                f"{MIN_ASSAYS}; add batches, or check that both files name the batches alike"
            )
        measured = slice(None) if count == len(y) else np.isfinite(y)
        tables.append(
            TrainingTable(
                pipeline, len(conditions.typical), X[measured], y[measured], *(column[measured] for column in others)
            )
        )
    return tables


def _pipeline(batches: Sequence[Batch], history: History, options: Options) -> Pipeline:
    return Pipeline(Screen.fit(batches), replace(history, age=options.age))


def _with_inputs(batch: Batch, kept: Ints) -> Batch:
    doubtful = None if batch.doubtful is None else batch.doubtful[:, kept]
    return replace(batch, values=batch.values[:, kept], doubtful=doubtful)


def _keep_inputs(
    batches: Sequence[Batch], inputs: Sequence[Variable], kept: Ints
) -> tuple[list[Batch], list[Variable]]:
    return [_with_inputs(batch, kept) for batch in batches], [inputs[index] for index in kept.tolist()]


def with_model_inputs(batch: Batch, inputs: Sequence[Variable], model: Model) -> Batch:
    """Return `batch`, whose columns are `inputs`, with only the columns that the model uses."""
    # A model from an earlier release does not know which of its inputs are totalisers, so that is not compared.
    columns = [(variable.name, variable.unit) for variable in inputs]
    kept = [columns.index((variable.name, variable.unit)) for variable in model.card.inputs]
    return _with_inputs(batch, np.array(kept))


def _check_columns(batches: Sequence[Batch], inputs: Sequence[Variable], analytes: Sequence[Variable]) -> None:
    for batch in batches:
        value_columns, assay_columns = batch.values.shape[1], batch.assays.shape[1]
        if (value_columns, assay_columns) != (len(inputs), len(analytes)):
            raise DataError(
                f"batch {batch.name} has {value_columns} columns of values and {assay_columns} of assays, "
                f"but {len(inputs)} inputs and {len(analytes)} analytes are named"
            )


def _informative_inputs(batches: Sequence[Batch]) -> Ints:
    """Return the indices of the inputs that change or, if none does, of those that have a value."""
    lowest, highest = value_extent(batches)
    if np.isnan(lowest).all():
        raise DataError("no input has a value in any training batch")
    changes = highest - lowest > CONSTANT_SHARE * np.abs(highest)
    return np.flatnonzero(changes if changes.any() else ~np.isnan(lowest))


def _select_inputs(batches: Sequence[Batch], analytes: Sequence[Variable], options: Options) -> tuple[Floats, Ints]:
    """Return each input's grey relational grade, and the indices of the inputs to keep."""
    tables = training_tables(_pipeline(batches, present(batches), options), batches, analytes, ConditionColumns())
    problems = [(table.X, table.y, assign_folds(table.batch, len(table.y))) for table in tables]
    with parallel.one_thread():
        return select_inputs(problems, always=int(options.age))


def screen_assays(
    batches: Sequence[Batch], analytes: Sequence[Variable], options: Options
) -> tuple[list[Batch], list[SuspectAssay]]:
    """Return the batches without their suspect assays, unless the options keep those, and the assays left out."""
    suspects = [] if options.keep_suspect_assays else find_suspect_assays(batches, analytes)
    return [without_assays(batch, analytes, suspects) for batch in batches], suspects


def train(
    batches: Sequence[Batch],
    inputs: Sequence[Variable],
    analytes: Sequence[Variable],
    method: str | Method = DEFAULT_METHOD,
    options: Options = Options(),
) -> Model:
    """Train a model by `method`. Raises DataError if the data cannot give a sound one.

    `inputs` and `analytes` describe the columns of the batches' values and assays.
    """
    if isinstance(method, str) and method not in METHODS:
        raise DataError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    chosen = METHODS[method] if isinstance(method, str) else method
    batches = [batch for batch in batches if len(batch.time_h)]
    if not batches or not inputs:
        raise DataError("there are no online readings to train on")
    _check_columns(batches, inputs, analytes)
    batches, suspects = screen_assays(batches, analytes, options)
    batches = without_impossible_readings(batches)
    batches, inputs = _keep_inputs(batches, inputs, _informative_inputs(batches))
    grades = {}
    if options.select or chosen.selects:
        input_grades, kept = _select_inputs(batches, analytes, options)
        grades = {variable.name: float(grade) for variable, grade in zip(inputs, input_grades, strict=True)}
        batches, inputs = _keep_inputs(batches, inputs, kept)
    if not any(len(batch.assay_time_h) for batch in batches):
        raise DataError("no batch has both online data and assays; check that both files name the batches alike")
    pipeline = _pipeline(batches, chosen.history(batches), options)
    known = [batch.conditions for batch in batches]
    conditions = ConditionColumns.fit(describe_conditions(known, options.condition_units), known)
    with parallel.one_thread():
        pipeline = chosen.extend(pipeline, batches, options.seed) if chosen.extend else pipeline
        tables = training_tables(pipeline, batches, analytes, conditions)
        fitted = parallel.each(
            lambda index: _fit_analyte(tables[index], batches, analytes, index, chosen, options.seed),
            range(len(tables)),
        )
    validation = {analyte.name: outcome for analyte, (_, outcome) in zip(analytes, fitted, strict=True)}
    card = Card(
        method=chosen.name,
        inputs=tuple(inputs),
        analytes=tuple(analytes),
        batches=tuple(batch.name for batch in batches),
        recipes=tuple(sorted({batch.recipe for batch in batches if batch.recipe})),
        validation=validation,
        seed=options.seed,
        uses_age=options.age,
        grades=grades,
        suspect_assays=tuple(suspects),
        conditions=conditions.conditions,
    )
    analyte_models = tuple(analyte_model for analyte_model, _ in fitted)
    return _with_tag_losses(Model(card, pipeline, analyte_models, conditions if card.conditions else None), batches)


def _fit_analyte(
    table: TrainingTable,
    batches: Sequence[Batch],
    analytes: Sequence[Variable],
    analyte: int,
    method: Method,
    seed: int,
) -> tuple[AnalyteModel, Validation]:
    """Fit one analyte's regression, and learn its intervals from the estimates for left-out batches."""
    fit, length_h = method.fit(table, seed), usual_length_h(batches)
    series = [(table.age_h[rows], table.y[rows, None]) for rows in rows_by_fold(table.batch)]
    curve = AgeCurves.fit(series)
    floor = -np.inf if table.signed else 0.0
    covariates = covariates_of(fit.predictor, fit.left_out, table.age_h, curve, floor)
    # One long run is validated in blocks, and each block then stands for a batch.
    runs = table.batch if len(series) > 1 else assign_folds(None, len(table.y))
    drift_h = min(length_h, ASSAYS_PER_DRIFT * assay_spacing_h(batches)) or length_h
    residuals = ResidualProcess.fit(covariates, table.y, runs, drift_h)
    signed = is_signed(np.concatenate([batch.assays[:, analyte] for batch in batches]))
    forecaster = Forecaster.fit(batches, analyte, analytes[analyte].name, None if signed else 0.0)
    no_loss = np.zeros(table.pipeline.history.tags)
    analyte_model = AnalyteModel(fit.predictor, curve, residuals, forecaster, table.signed, signed, no_loss)
    points = np.column_stack([table.y, covariates[:, VALUE]])[evenly(len(table.y), POINTS_KEPT)].tolist()
    age_rmse = _age_curve_rmse(series)
    return analyte_model, Validation(len(table.y), rmse(table.y - covariates[:, VALUE]), fit.settings, age_rmse, points)


def _age_curve_rmse(series: Sequence[tuple[Floats, Floats]]) -> float | None:
    """Return the RMSE of the age curve on left-out batches, from each batch's sampling ages and assays."""
    if (folds := min(len(series), MAX_FOLDS)) < 2:
        return None
    errors = []
    for fold in range(folds):
        curve = AgeCurves.fit([each for index, each in enumerate(series) if index % folds != fold])
        errors += [curve.at(ages) - values for ages, values in series[fold::folds]]
    return rmse(np.concatenate(errors))


def _with_tag_losses(model: Model, batches: Sequence[Batch]) -> Model:
    """Return the model with the error that the loss of each tag adds, measured on some training batches."""
    count = min(LOSS_BATCHES, max(LOSS_TRIALS // len(model.card.inputs), 1))
    with parallel.one_thread():
        changes = np.concatenate(
            [tag_loss_effects(model, batches[index]) for index in evenly(len(batches), count).tolist()], axis=1
        )
    loss_sds = np.sqrt(np.mean(changes**2, axis=1)).T  # (analytes, tags)
    updated = [replace(each, tag_loss_sd=sd) for each, sd in zip(model.analyte_models, loss_sds, strict=True)]
    return replace(model, analyte_models=tuple(updated))


def trainer(
    inputs: Sequence[Variable], analytes: Sequence[Variable], method: str | Method, options: Options
) -> Trainer:
    """Return `train` as a function of the batches alone, which is the form that evaluation takes."""
    return lambda batches: SensorEstimator(train(batches, inputs, analytes, method, options), inputs)


@dataclass(frozen=True)
class SensorEstimator:
    """A trained model as an `Estimator` for evaluation. `inputs` are the columns of the batches it is given."""

    model: Model
    inputs: Sequence[Variable]

    def __call__(self, batch: Batch, at_h: Floats, lab_delay_h: float | None) -> Estimates:
        return self.model.predict(with_model_inputs(batch, self.inputs, self.model), at_h, batch.ledger(lab_delay_h))
