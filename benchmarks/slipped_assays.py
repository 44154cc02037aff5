"""What training makes of misplaced decimal points, and how many sound assays it leaves out.

python benchmarks/slipped_assays.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from datasets import load
from softassay_models.analysis import evaluation
from softassay_models.analysis.suspect_assays import find_suspect_assays
from softassay_models.training import Options, trainer

SETS = "yeast", "bacillus", "ambr-batch", "indpensim", "ecoli-48"
SLIPPED_SHARE, SEEDS = 0.03, range(100, 103)


def slipped(batch, rng):
    shape = batch.assays.shape
    factors = np.where(rng.random(shape) < SLIPPED_SHARE, rng.choice([10, 0.1], shape), 1)
    return replace(batch, assays=batch.assays * factors)


def errors(trained_on, judged_by, train):
    """Each analyte's RMSE on left-out batches, against their sound assays."""
    sound = {batch.name: batch for batch in judged_by}
    fitted = [(sound[batch.name], estimator) for batch, estimator in evaluation.fit_folds(trained_on, train)]
    return np.array([score.rmse for score in evaluation.pooled(evaluation.estimate_at_assays(fitted))])


def main(data):
    for name in SETS:
        batches, inputs, analytes = load(data, name)
        train = trainer(inputs, analytes, "auto", Options())
        clean, ratios = errors(batches, batches, train), []
        for rng in map(np.random.default_rng, SEEDS):
            ratios.append(errors([slipped(batch, rng) for batch in batches], batches, train) / clean)
        count = sum(np.isfinite(batch.assays).sum() for batch in batches)
        print(
            f"{name}: {len(find_suspect_assays(batches, analytes))} of {count} sound assays left out; "
            f"RMSE with slips {np.mean(ratios):.2f} times the clean one, at worst {np.max(ratios):.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
