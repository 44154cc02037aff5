"""Forecasts of left-out batches, up to half a batch ahead, against the age curve and the last slope.

python benchmarks/forecasts.py DATA
"""

import sys
from pathlib import Path

from datasets import LAB_DELAY_H, load
from softassay_models.analysis.baselines import age_curve
from softassay_models.analysis.evaluation import fit_folds
from softassay_models.analysis.forecast_scores import HORIZON_SHARES, LeftOutBatch, forecast_outcomes, score_forecasts
from softassay_models.data.batch import usual_length_h
from softassay_models.training import Options, trainer, with_model_inputs


def cells(score):
    shares = score.rmse / score.age_curve_rmse, score.rmse / score.last_slope_rmse
    return " | ".join(f"{number:.2f}" for number in (*shares, score.coverage, score.not_good))


def main(data):
    columns = "Of age curve", "Of last slope", "Coverage", "Not good"
    print(f"| Task | {' | '.join(columns)} | {' | '.join(f'{each}, with lab' for each in columns)} |")
    print("|---" * 9 + "|")
    for name, delay in LAB_DELAY_H.items():
        batches, inputs, analytes = load(data, name)
        sensors = fit_folds(batches, trainer(inputs, analytes, "auto", Options()))
        left_out = [
            LeftOutBatch(with_model_inputs(batch, inputs, sensor.model), sensor.model, curve)
            for (batch, sensor), (_, curve) in zip(sensors, fit_folds(batches, age_curve), strict=True)
        ]
        alone_and_with_lab = [forecast_outcomes(left_out, each) for each in (None, delay)]
        ahead_h = HORIZON_SHARES[-1] * usual_length_h(batches)
        for index, analyte in enumerate(analytes):
            own = ([each for each in outcomes if each.analyte == index] for outcomes in alone_and_with_lab)
            print(f"| {name} {analyte.name} | {' | '.join(cells(score_forecasts(each, 0, ahead_h)) for each in own)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
