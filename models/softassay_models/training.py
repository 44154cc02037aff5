"""Training: from past batches to a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from softassay_models import parallel, progress
from softassay_models.analysis.evaluation import Trainer
from softassay_models.analysis.influence import condition_loss_effects, tag_loss_effects
from softassay_models.analysis.suspect_assays import find_suspect_assays, without_assays
from softassay_models.data.arrays import Floats, Ints, evenly
from softassay_models.data.batch import Batch, value_extent
from softassay_models.data.card import DEFAULT_METHOD, Card, SuspectAssay, Variable
from softassay_models.data.estimates import Estimates
from softassay_models.data.exclusions import Exclusion
from softassay_models.data.folds import assign_folds
from softassay_models.data.spectra import Standards
from softassay_models.errors import DataError
from softassay_models.features.conditions import ConditionColumns, describe_conditions
from softassay_models.features.continuous import ever_rising, is_continuous
from softassay_models.features.impossible import without_impossible_readings
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.scale import without_needless_start_volume
from softassay_models.features.screening import Screen
from softassay_models.features.signal_choice import Signal, propose_signals
from softassay_models.features.signals import STEPS
from softassay_models.features.windows import History
from softassay_models.methods.analyte_fitting import fit_analyte
from softassay_models.methods.analyte_model import AnalyteModel
from softassay_models.methods.auto.blend import Blend
from softassay_models.methods.balance.fitting import fit_balance, pose_balance
from softassay_models.methods.registry import METHODS, WITHOUT_TAGS, Method, present
from softassay_models.methods.table import Samples
from softassay_models.model import Model, SpectralStage
from softassay_models.solvers.selection import select_inputs
from softassay_models.spectral.calibrating import Calibrated, calibrate
from softassay_models.spectral.fusion_fitting import age_limits, joined
from softassay_models.standards import model_from_standards
from softassay_models.uncertainty.cross_correction import fit_correlations
from softassay_models.uncertainty.directions import Directions
from softassay_models.uncertainty.support import Support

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
    exclusions: Sequence[Exclusion] = ()
    """What `analysis.excluding` has taken out of the batches. It goes on the card."""
    standards: Standards | None = None
    """Calibration standards, which stand in for batches with spectra or add to them."""
    spectral_range: tuple[float, float] | None = None
    """The part of the spectra's axis to use. Without it, training chooses."""


def make_pipeline(screen: Screen, history: History, options: Options) -> Pipeline:
    """Return a pipeline without features that grow with age, if the process is continuous."""
    ends = not screen.continuous
    return Pipeline(screen, replace(history, age=options.age and ends, integrals=history.integrals and ends))


def _with_inputs(batch: Batch, kept: Ints) -> Batch:
    doubtful = None if batch.doubtful is None else batch.doubtful[:, kept]
    excluded = None if batch.excluded is None else batch.excluded[:, kept]
    return replace(batch, values=batch.values[:, kept], doubtful=doubtful, excluded=excluded)


def keep_inputs(batches: Sequence[Batch], inputs: Sequence[Variable], kept: Ints) -> tuple[list[Batch], list[Variable]]:
    return [_with_inputs(batch, kept) for batch in batches], [inputs[index] for index in kept.tolist()]


def with_model_inputs(batch: Batch, inputs: Sequence[Variable], model: Model) -> Batch:
    """Return `batch`, whose columns are `inputs`, with only the columns that the model uses."""
    # A model from an earlier release does not know which of its inputs are totalisers, so that is not compared.
    columns = [(variable.name, variable.unit) for variable in inputs]
    kept = [columns.index((variable.name, variable.unit)) for variable in model.card.inputs]
    return _with_inputs(batch, np.array(kept, np.intp))


def _check_columns(batches: Sequence[Batch], inputs: Sequence[Variable], analytes: Sequence[Variable]) -> None:
    for batch in batches:
        value_columns, assay_columns = batch.values.shape[1], batch.assays.shape[1]
        if (value_columns, assay_columns) != (len(inputs), len(analytes)):
            raise DataError(
                f"batch {batch.name} has {value_columns} columns of values and {assay_columns} of assays, "
                f"but {len(inputs)} inputs and {len(analytes)} analytes are named"
            )


def informative_inputs(batches: Sequence[Batch]) -> Ints:
    """Return the indices of the inputs that change or, if none does, of those that have a value.

    In a continuous process a totaliser leaves any range in the end, so it does not count as one that changes.
    """
    lowest, highest = value_extent(batches)
    if np.isnan(lowest).all():
        raise DataError("no input has a value in any training batch")
    changes = highest - lowest > CONSTANT_SHARE * np.abs(highest)
    if is_continuous(batches):
        changes &= ~ever_rising(batches)
    return np.flatnonzero(changes if changes.any() else ~np.isnan(lowest))


def _select_inputs(batches: Sequence[Batch], analytes: Sequence[Variable], options: Options) -> tuple[Floats, Ints]:
    """Return each input's grey relational grade, and the indices of the inputs to keep."""
    pipeline = make_pipeline(Screen.fit(batches), present(batches), options)
    tables = Samples.of(pipeline, batches, ConditionColumns()).tables(analytes)
    problems = [(X, y, assign_folds(groups, len(y))) for X, y, groups in (table.data for table in tables)]
    with parallel.one_thread():
        return select_inputs(problems, always=int(pipeline.history.age))


def screen_assays(
    batches: Sequence[Batch], analytes: Sequence[Variable], options: Options
) -> tuple[list[Batch], list[SuspectAssay]]:
    """Return the batches without their suspect assays, unless the options keep those, and the assays left out."""
    suspects = [] if options.keep_suspect_assays else find_suspect_assays(batches, analytes)
    return [without_assays(batch, analytes, suspects) for batch in batches], suspects


def has_spectra(batches: Sequence[Batch]) -> bool:
    return any(batch.measured_spectra for batch in batches)


def clean_batches(
    batches: Sequence[Batch], inputs: Sequence[Variable], analytes: Sequence[Variable], options: Options
) -> tuple[list[Batch], list[SuspectAssay]]:
    """Return the batches with only the readings and assays that training learns from, and the suspect assays."""
    batches = [batch for batch in batches if len(batch.time_h)]
    if not batches or not (inputs or has_spectra(batches)):
        raise DataError("there are no online readings to train on")
    _check_columns(batches, inputs, analytes)
    batches, suspects = screen_assays(batches, analytes, options)
    return without_impossible_readings(without_needless_start_volume(batches, inputs)), suspects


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
    if options.standards and not any(len(batch.assay_time_h) for batch in batches):
        with parallel.one_thread():
            return model_from_standards(options.standards, analytes, chosen.name, options.spectral_range, options.seed)
    batches, suspects = clean_batches(batches, inputs, analytes, options)
    if inputs:
        batches, inputs = keep_inputs(batches, inputs, informative_inputs(batches))
    grades = {}
    if inputs and (options.select or chosen.selects):
        input_grades, kept = _select_inputs(batches, analytes, options)
        grades = {variable.name: float(grade) for variable, grade in zip(inputs, input_grades, strict=True)}
        batches, inputs = keep_inputs(batches, inputs, kept)
    if not any(len(batch.assay_time_h) for batch in batches):
        raise DataError("no batch has both online data and assays; check that both files name the batches alike")
    card = Card(
        method=chosen.name,
        inputs=tuple(inputs),
        analytes=tuple(analytes),
        batches=tuple(batch.name for batch in batches),
        recipes=tuple(sorted({batch.recipe for batch in batches if batch.recipe})),
        validation={},
        seed=options.seed,
        uses_age=options.age,
        grades=grades,
        suspect_assays=tuple(suspects),
        conditions=describe_conditions([batch.conditions for batch in batches], options.condition_units),
        exclusions=tuple(options.exclusions),
    )
    with parallel.one_thread():
        if not (options.standards or has_spectra(batches)):
            return _with_losses(_fit(card, batches, chosen, options, None), batches)
        with progress.part(0, 2):
            calibrated = calibrate(batches, options.standards, len(analytes), options.spectral_range)
        with progress.part(1, 2):
            card = replace(card, spectra=calibrated.description)
            return _with_losses(_fit(card, batches, chosen if inputs else WITHOUT_TAGS, options, calibrated), batches)


def _fit(
    card: Card, batches: Sequence[Batch], method: Method, options: Options, calibrated: Calibrated | None
) -> Model:
    """Fit the pipeline, the mass balance and each analyte, and put their validation on the card."""
    screen = Screen.fit(batches)
    if not (card.inputs or options.age):  # The age curve of a continuous process is level.
        screen = replace(screen, continuous=True)
    pipeline = make_pipeline(screen, method.history(batches), options)
    pipeline = method.extend(pipeline, batches, options.seed) if method.extend else pipeline
    signals: list[Signal] = []
    if method.balances and not pipeline.continuous:
        signals, stage = propose_signals(batches, card.inputs, pipeline.screen, options.age)
        pipeline = replace(pipeline, signals=stage)
    conditions = ConditionColumns.fit(card.conditions, [batch.conditions for batch in batches])
    samples = Samples.of(pipeline, batches, conditions)
    tables, names = samples.tables(card.analytes), card.analyte_names
    balance = directions = None
    if signals:
        balance, balanced = fit_balance(pose_balance(samples, signals, names))
        tables = [replace(table, balances=balanced) for table in tables]
        amounts = samples.Y * balanced[-1].dilution
        directions = Directions.fit(amounts, balanced[-1].feed, samples.batch, samples.age_h, samples.length_h / STEPS)
    fitted = parallel.each(
        lambda index: fit_analyte(tables[index], batches, names[index], method, options.seed, calibrated),
        range(len(tables)),
    )
    validation = {name: each.validation for name, each in zip(names, fitted, strict=True)}
    assayed_h = [] if pipeline.continuous else [table.age_h for table in tables]
    spectral = None
    if calibrated:
        fusions, limits_h = [each.fusion for each in fitted if each.fusion], age_limits(batches, samples.length_h)
        spectral = SpectralStage(calibrated.calibration, joined(fusions, limits_h, has_tags=bool(card.inputs)))
    pipeline, analyte_models = _with_summed_rates(pipeline, [each.model for each in fitted])
    return Model(
        card=replace(card, validation=validation, uses_age=pipeline.history.age),
        pipeline=pipeline,
        analyte_models=tuple(analyte_models),
        conditions=conditions,
        condition_losses=None,
        balance=balance,
        directions=directions,
        support=Support.fit(np.vstack([batch.assays for batch in batches]), assayed_h, samples.length_h),
        correlations=fit_correlations(np.column_stack([each.errors for each in fitted]), samples.batch),
        spectral=spectral,
    )


def _with_summed_rates(pipeline: Pipeline, models: list[AnalyteModel]) -> tuple[Pipeline, list[AnalyteModel]]:
    """Move the kinetic members' weights into the pipeline. The estimates stay the same, and take far less work."""
    if pipeline.rates is None:
        return pipeline, models
    blends = [each.predictor for each in models if isinstance(each.predictor, Blend)]
    rates, weights = pipeline.rates.summed(np.array([blend.rate_weights for blend in blends]))
    return replace(pipeline, rates=rates), [
        replace(model, predictor=replace(blend, rate_weights=own))
        for model, blend, own in zip(models, blends, weights, strict=True)
    ]


def _with_losses(model: Model, batches: Sequence[Batch]) -> Model:
    """Return the model with the error that the loss of each tag and condition adds, in some training batches."""
    count = min(LOSS_BATCHES, max(LOSS_TRIALS // max(len(model.card.inputs), 1), 1))
    some = [batches[index] for index in evenly(len(batches), count).tolist()]

    def sizes(effects: Callable[[Model, Batch], Floats]) -> Floats:
        changes = np.concatenate([effects(model, batch) for batch in some], axis=1)
        root_mean_square: Floats = np.sqrt(np.mean(changes**2, axis=1))
        return root_mean_square

    if model.card.conditions:
        errors = np.array([each.residuals.error for each in model.analyte_models])
        model = replace(model, condition_losses=sizes(condition_loss_effects) / errors)
    by_analyte = zip(model.analyte_models, sizes(tag_loss_effects).T, strict=True)
    return replace(model, analyte_models=tuple(replace(each, tag_loss_sd=sd) for each, sd in by_analyte))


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
