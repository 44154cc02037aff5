"""Methods and baselines, scored on the same left-out batches."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import isnan
from typing import Any

from softassay_models import progress, training
from softassay_models.analysis import baselines, evaluation
from softassay_models.analysis.evaluation import Estimator, Score
from softassay_models.analysis.lab_baselines import BIAS_UPDATES, LAST_ASSAY, corrected_by_lab, with_additions
from softassay_models.analysis.suspect_assays import without_assays
from softassay_models.data.batch import Batch
from softassay_models.data.card import SuspectAssay, Variable
from softassay_models.data.estimates import Estimates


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


@dataclass(frozen=True)
class Comparison:
    """The outcome of `softassay evaluate`: the methods and the baselines with their scores."""

    inputs: Sequence[Variable]
    analytes: Sequence[Variable]
    lab_delay_h: float | None
    methods: list[ScoredMethod]
    suspect_assays: list[SuspectAssay]
    """They neither correct nor judge any method or baseline."""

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

        def score(name: str, trainer: evaluation.Trainer) -> ScoredMethod:
            fitted = [
                (without_assays(batch, analytes, suspects), estimator)
                for batch, estimator in evaluation.fit_folds(batches, trainer)
            ]
            results = evaluation.estimate_at_assays(fitted, lab_delay_h)
            return ScoredMethod(name, name not in methods, fitted, results, evaluation.pooled(results))

        def screened(trainer: evaluation.Trainer) -> evaluation.Trainer:
            """Each fold finds its own suspect assays, as `train` does, so that no fit depends on a test batch."""
            return lambda some: trainer(training.screen_assays(some, analytes, options)[0])

        scored = progress.each(lambda name: score(name, training.trainer(inputs, analytes, name, options)), methods)
        with progress.watching(None):
            scored += [score(name, screened(trainer)) for name, trainer in _baselines(lab_delay_h).items()]
        return cls(inputs, analytes, lab_delay_h, scored, suspects)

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
            has_no_interval = all(
                isnan(edge) for _, estimates in method.results for edge in estimates.upper[:, analyte]
            )
            rows.append(row | dict.fromkeys(("coverage", "interval_score")) if has_no_interval else row)
        return rows
