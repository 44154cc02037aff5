"""How calm the review is on sound batches, how many planted faults it finds, and how long it takes.

python benchmarks/review_findings.py [--data DIR] [--list]
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from datasets import PENSIM, load
from softassay.simulator import lab, pensim
from softassay_models.data.batch import Batch
from softassay_models.review.result import Earlier
from softassay_models.review.reviewing import review
from softassay_models.training import Options

SETS = ("indpensim", "yeast", "bacillus", "ambr-batch", "ecoli-48", "debutanizer")


def simulated(count, seed):
    runs = pensim.simulate(count, seed=seed)
    drawn = [lab.sample(run, seed=100 * seed + index) for index, run in enumerate(runs)]
    pairs = enumerate(zip(runs, drawn, strict=True), 1)
    return [
        Batch(f"B{n}", run.time_h, run.tags, samples.time_h, samples.values) for n, (run, samples) in pairs
    ], *PENSIM


def findings_of(batches, inputs, analytes):
    return review(batches, batches, inputs, analytes, Options(), Earlier()).findings


def spoilt_versions(batch, other, tag, rng):
    """Yield the name of each fault, the kinds of finding that would show it, and the batch with it."""
    age, values, assays = batch.time_h, batch.values, batch.assays
    late = np.clip(2 * age / age[-1] - 1, 0, None)
    stretch, column = (age > 0.5 * age[-1]) & (age < 0.75 * age[-1]), np.arange(values.shape[1]) == tag
    cells, span = stretch[:, None] & column, np.nanmax(values[:, tag]) - np.nanmin(values[:, tag])
    yield "dead tag", {"dead"}, replace(batch, values=np.where(cells, np.nan, values))
    yield "frozen tag", {"constant"}, replace(batch, values=np.where(cells, values[stretch][0], values))
    yield "drift", {"drift"}, replace(batch, values=values + np.outer(2 * span * late, column))
    yield "gap", {"gap"}, replace(batch, time_h=age[~stretch], values=values[~stretch], doubtful=None)
    yield "copy", {"copy"}, replace(other, name=batch.name)
    early = batch.assay_time_h < 0.4 * age[-1]
    yield "assays stop", {"uncovered"}, replace(batch, assays=np.where(early[:, None], assays, np.nan))
    measured = np.flatnonzero(~np.isnan(assays[:, 0]))
    if len(measured) > 3:
        wrong = assays.copy()
        wrong[rng.choice(measured[1:-1]), 0] += 0.5 * np.nanmax(assays[:, 0])
        yield "wrong assay", {"residual", "suspect"}, replace(batch, assays=wrong)


def planted(batches, inputs, analytes, trials, rng):
    """Return, for each fault, whether it was found in each trial. A finding that the sound data has does not count."""
    batches, analytes = [replace(batch, assays=batch.assays[:, :1]) for batch in batches], analytes[:1]
    sound, results = set(findings_of(batches, inputs, analytes)), {}
    for number in rng.choice(np.arange(1, len(batches)), trials, replace=False):
        batch = batches[number]
        tag = rng.choice([n for n, column in enumerate(batch.values.T) if len(np.unique(column)) > len(column) / 10])
        for fault, kinds, spoilt in spoilt_versions(batch, batches[0], tag, rng):
            found = set(findings_of([*batches[:number], spoilt, *batches[number + 1 :]], inputs, analytes)) - sound
            results.setdefault(fault, []).append(any(f.kind in kinds and f.batch == batch.name for f in found))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="The folder of the benchmark sets.")
    parser.add_argument("--trials", type=int, default=2, help="The batches of each set that are spoilt in turn.")
    parser.add_argument("--list", action="store_true", help="Print each finding in the unspoilt data.")
    arguments = parser.parse_args()
    sets = {f"pensim-{count}": simulated(count, seed=count) for count in (5, 10, 30)}
    sets |= {name: load(arguments.data, name) for name in SETS if arguments.data}
    for name, data in sets.items():
        began = time.process_time()
        findings = findings_of(*data)
        seconds = time.process_time() - began
        print(f"{name}: {len(data[0])} batches, {seconds:.1f} s, {dict(Counter(each.kind for each in findings))}")
        if arguments.list:
            print("".join(f"    {each.batch}: {each.text}\n" for each in findings), end="")
        if trials := min(arguments.trials, len(data[0]) - 1):
            results = planted(*data, trials, np.random.default_rng(0))
            print("  found:", ", ".join(f"{fault} {sum(each)}/{len(each)}" for fault, each in results.items()))


if __name__ == "__main__":
    main()
