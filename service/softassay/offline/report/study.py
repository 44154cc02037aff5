"""Methods and baselines, scored on the same left-out batches."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import isnan
from typing import Any

from softassay_models import progress, training
from softassay_models.analysis import baselines, evaluation
from softassay_models.analysis.evaluation import Estimator, Score
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Estimates


@dataclass(frozen=True)
class Entrant:
    name: str
    baseline: bool
    fitted: list[tuple[Batch, Estimator]]
    results: list[tuple[Batch, Estimates]]
    scores: list[Score]


@dataclass(frozen=True)
class Study:
    inputs: Sequence[Variable]
    analytes: Sequence[Variable]
    lab_delay_h: float | None
    entrants: list[Entrant]

    @classmethod
    def run(
        cls,
        batches: Sequence[Batch],
        inputs: Sequence[Variable],
        analytes: Sequence[Variable],
        methods: Sequence[str],
        options: training.Options,
        lab_delay_h: float | None,
    ) -> "Study":
        def enter(name: str, trainer: evaluation.Trainer) -> Entrant:
            fitted = evaluation.fit_folds(batches, trainer)
            results = evaluation.at_assays(fitted, lab_delay_h)
            return Entrant(name, name not in methods, fitted, results, evaluation.pooled(results))

        entrants = progress.each(lambda name: enter(name, training.trainer(inputs, analytes, name, options)), methods)
        plain = {"age curve": baselines.age_curve, "PLS": baselines.pls}
        plain |= {} if lab_delay_h is None else {"last assay": baselines.last_assay}
        with progress.watching(None):
            return cls(inputs, analytes, lab_delay_h, entrants + [enter(*item) for item in plain.items()])

    def best(self, analyte: int, baseline: bool) -> Entrant:
        return min(
            (each for each in self.entrants if each.baseline == baseline), key=lambda each: each.scores[analyte].rmse
        )

    def verdict(self, analyte: int) -> str:
        method, plain = self.best(analyte, False), self.best(analyte, True)
        ours, theirs, name = method.scores[analyte].rmse, plain.scores[analyte].rmse, self.analytes[analyte].name
        if ours >= theirs:
            figures = f"{plain.name} has an RMSE of {theirs:.3g}, {method.name} {ours:.3g}"
            return f"For {name}, no model beats the plain baselines: {figures}."
        return f"For {name}, {method.name} has {1 - ours / theirs:.0%} less error than the best baseline, {plain.name}."

    def rows(self, analyte: int) -> list[dict[str, Any]]:
        rows = []
        for entrant in self.entrants:
            row = {"analyte": self.analytes[analyte].name, "method": entrant.name} | asdict(entrant.scores[analyte])
            unbanded = all(isnan(edge) for _, made in entrant.results for edge in made.upper[:, analyte])
            rows.append(row | dict.fromkeys(("coverage", "interval_score")) if unbanded else row)
        return rows
