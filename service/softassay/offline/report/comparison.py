"""Methods and baselines, scored on the same left-out batches."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import isnan
from typing import Any

import numpy as np

from softassay_models import progress, training
from softassay_models.analysis import baselines, evaluation
from softassay_models.analysis.evaluation import Estimator, Score
from softassay_models.analysis.forecast_scores import ForecastScore, LeftOutBatch, forecast_outcomes, scores_by_horizon
from softassay_models.analysis.lab_baselines import BIAS_UPDATES, LAST_ASSAY, corrected_by_lab, with_additions
from softassay_models.analysis.suspect_assays import without_assays
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.data.card import SuspectAssay, Variable
from softassay_models.data.estimates import Estimates
from softassay_models.data.exclusions import Exclusion
from softassay_models.data.spectra import Spectra, Standards

# The scores that need a quality, which a baseline does not have.
QUALITY_SCORES = ("not_good", "rmse_good", "rmse_not_good", "coverage_good")


@dataclass(frozen=True)
class ScoredMethod:
    """A method or a baseline, with its estimator and estimates for each left-out batch and a score for each analyte."""

    name: str
    baseline: bool
    fitted: list[tuple[Batch, Estimator]]
    results: list[tuple[Batch, Estimates]]
    scores: list[Score]


def _baselines(lab_delay_h: float | None) -> dict[str, evaluation.Trainer]:
    """Return the baselines by name. They get the same additions as the methods and, with a delay, the same assays."""
    trainers: dict[str, evaluation.Trainer] = {"age curve": baselines.age_curve, "PLS": baselines.pls}
    if lab_delay_h is not None:
        trainers = {name: corrected_by_lab(trainer, BIAS_UPDATES, lab_delay_h) for name, trainer in trainers.items()}
        trainers["last assay"] = corrected_by_lab(baselines.age_curve, LAST_ASSAY, lab_delay_h)
    return {name: with_additions(trainer) for name, trainer in trainers.items()}


def _as_batches(standards: Standards, tags: int) -> list[Batch]:
    """Return each standard as a batch of one sample at age zero, which is the form that the baselines learn from."""
    age_h, no_readings = np.zeros(1), np.full((1, tags), np.nan)
    return [
        Batch(
            str(index), age_h, no_readings, age_h, assays[None], spectra=Spectra(standards.axis, age_h, spectrum[None])
        )
        for index, (assays, spectrum) in enumerate(zip(standards.assays, standards.intensities, strict=True))
    ]


def _forecast_scores(
    method: ScoredMethod, age_curves: Sequence[Estimator], lab_delay_h: float | None
) -> list[list[ForecastScore]]:
    """Return a method's forecast scores by analyte and horizon. `age_curves` has one for each left-out batch."""
    left_out = []
    for (batch, sensor), age_curve in zip(method.fitted, age_curves, strict=True):
        assert isinstance(sensor, training.SensorEstimator)
        as_inputs = training.with_model_inputs(batch, sensor.inputs, sensor.model)
        left_out.append(LeftOutBatch(as_inputs, sensor.model, age_curve))
    outcomes = forecast_outcomes(left_out, lab_delay_h)
    length_h = usual_length_h([batch for batch, _ in method.fitted if len(batch.time_h)])
    return [scores_by_horizon(outcomes, analyte, length_h) for analyte in range(len(method.scores))]


@dataclass(frozen=True)
class Comparison:
    """The outcome of `softassay evaluate`: the methods and the baselines with their scores."""

    inputs: Sequence[Variable]
    analytes: Sequence[Variable]
    lab_delay_h: float | None
    methods: list[ScoredMethod]
    suspect_assays: list[SuspectAssay]
    """They neither correct nor judge any method or baseline."""
    forecasts: dict[str, list[list[ForecastScore]]]
    """By method, analyte and horizon. One long run has none, since its model knows the run's later assays."""
    exclusions: Sequence[Exclusion] = ()
    """What was taken out of the batches before any method or baseline got them."""
    from_standards: bool = False
    """Whether everything was fitted to standards alone, and scored on the only batch."""

    @classmethod
    def run(
        cls,
        batches: Sequence[Batch],
        inputs: Sequence[Variable],
        analytes: Sequence[Variable],
        methods: Sequence[str],
        options: training.Options,
        lab_delay_h: float | None,
    ) -> "Comparison":
        """Train and score each of `methods`, and the baselines, on the same folds."""

        _, suspects = training.screen_assays(batches, analytes, options)
        # Standards that have every analyte make it needless to cut the only batch into blocks.
        standards = options.standards if len(batches) == 1 else None
        if standards and np.isnan(standards.assays).all(axis=0).any():
            standards = None

        def score(name: str, trainer: evaluation.Trainer) -> ScoredMethod:
            if standards:
                folds = [(batches[0], trainer([] if name in methods else _as_batches(standards, len(inputs))))]
            else:
                folds = evaluation.fit_folds(batches, trainer)
            fitted = [(without_assays(batch, analytes, suspects), estimator) for batch, estimator in folds]
            results = evaluation.estimate_at_assays(fitted, lab_delay_h)
            return ScoredMethod(name, name not in methods, fitted, results, evaluation.pooled(results))

        def screened(trainer: evaluation.Trainer) -> evaluation.Trainer:
            """Each fold finds its own suspect assays, as `train` does, so that no fit depends on a test batch."""
            if standards:
                return trainer
            return lambda some: trainer(training.screen_assays(some, analytes, options)[0])

        scored = progress.each(lambda name: score(name, training.trainer(inputs, analytes, name, options)), methods)
        forecasts = {}
        with progress.watching(None):
            if len(batches) > 1:
                age_curves = [curve for _, curve in evaluation.fit_folds(batches, screened(baselines.age_curve))]
                forecasts = {method.name: _forecast_scores(method, age_curves, lab_delay_h) for method in scored}
            plain = _baselines(lab_delay_h)
            if standards:  # They have no age.
                del plain["age curve"]
            scored += [score(name, screened(trainer)) for name, trainer in plain.items()]
        return cls(
            inputs, analytes, lab_delay_h, scored, suspects, forecasts, options.exclusions, standards is not None
        )

    def best(self, analyte: int, baseline: bool) -> ScoredMethod:
        """The baseline, or else the method, with the lowest RMSE."""
        return min(
            (each for each in self.methods if each.baseline == baseline), key=lambda each: each.scores[analyte].rmse
        )

    def verdict(self, analyte: int) -> str:
        """A sentence that says whether any method beats the baselines."""
        method, plain = self.best(analyte, False), self.best(analyte, True)
        ours, theirs, name = method.scores[analyte].rmse, plain.scores[analyte].rmse, self.analytes[analyte].name
        if ours >= theirs:
            figures = f"{plain.name} has an RMSE of {theirs:.3g}, {method.name} {ours:.3g}"
            return f"For {name}, no model beats the plain baselines: {figures}."
        return f"For {name}, {method.name} has {1 - ours / theirs:.0%} less error than the best baseline, {plain.name}."

    def rows(self, analyte: int) -> list[dict[str, Any]]:
        """The scores for one analyte, with a row for each method and baseline."""
        rows = []
        for method in self.methods:
            row = {"analyte": self.analytes[analyte].name, "method": method.name} | asdict(method.scores[analyte])
            if method.baseline:
                row |= dict.fromkeys(QUALITY_SCORES)
            has_no_interval = all(
                isnan(edge) for _, estimates in method.results for edge in estimates.upper[:, analyte]
            )
            rows.append(row | dict.fromkeys(("coverage", "interval_score")) if has_no_interval else row)
        return rows

    def forecast_rows(self, analyte: int) -> list[dict[str, Any]]:
        """The scores of one analyte's forecasts, with a row for each method and range of horizons."""
        return [
            {"analyte": self.analytes[analyte].name, "method": method} | asdict(score)
            for method, scores in self.forecasts.items()
            for score in scores[analyte]
        ]
