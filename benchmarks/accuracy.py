"""The default method against its peers and under stress, with one set of defaults.

python benchmarks/accuracy.py DATA [tasks] [lost_tag] [paper] [faults] [thinning] [training_time]
"""

import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from datasets import LAB_DELAY_H, PENSIM, load, pensim_batches
from peers import best_peers, fit_peers
from softassay.simulator.faults import Fault
from softassay_models.analysis.evaluation import estimate_at_assays, pooled, split
from softassay_models.data.arrays import rmse
from softassay_models.training import Options, train, trainer


def fitted_folds(batches, inputs, analytes):
    folds, fit = split(batches), trainer(inputs, analytes, "auto", Options())
    estimators = Parallel(2)(delayed(fit)(past) for past, _ in folds)
    return [(batch, estimator) for (_, tests), estimator in zip(folds, estimators, strict=True) for batch in tests]


@cache
def fitted(data, name):
    return fitted_folds(*load(data, name))


def trust(score):
    return score.coverage, score.coverage_good, score.not_good, score.rmse_not_good / score.rmse_good


def tasks(data):
    """Print the errors against the best peers, and then how the intervals and the flags hold."""
    errors, flags = [], []
    for name, delay in LAB_DELAY_H.items():
        batches, _, analytes = load(data, name)
        alone, lab = (pooled(estimate_at_assays(fitted(data, name), each)) for each in (None, delay))
        peers = Parallel(2)(delayed(best_peers)(batches, index, delay) for index in range(len(analytes)))
        for analyte, *scores, peer in zip(analytes, alone, lab, peers, strict=True):
            task = f"{name} {analyte.name}"
            errors.append((task, [peer[0], scores[0].rmse / peer[0], peer[1], scores[1].rmse / peer[1]]))
            flags.append((task, [number for score in scores for number in trust(score)]))
    print("| Task | Best peer | Share | Peer with lab | Share |", "|---" * 5 + "|", sep="\n")
    for task, row in errors:
        print("| {} | {:.4g} | {:.2f} | {:.4g} | {:.2f} |".format(task, *row))
    print("| geometric mean | | {:.3f} | | {:.3f} |\n".format(*gmean([row for _, row in errors])[1::2]))
    columns = "Coverage", "When good", "Not good", "Its error"
    print("| Task", *columns, *(f"{each}, with lab" for each in columns), sep=" | ", end=" |\n")
    print("|---" * 9 + "|")
    for task, row in [*flags, ("mean", np.mean([row for _, row in flags], axis=0))]:
        print(f"| {task}", *(f"{number:.2f}" for number in row), sep=" | ", end=" |\n")


def lost_tag(data):
    def without(batch, tag):
        values = batch.values.copy()
        values[len(values) // 2 :, tag] = np.nan
        return replace(batch, values=values)

    folds, inputs = fitted(data, "indpensim"), load(data, "indpensim")[1]
    intact = pooled(estimate_at_assays(folds))[0].rmse
    scores = {
        each.name: pooled(estimate_at_assays([(without(b, tag), e) for b, e in folds]))[0]
        for tag, each in enumerate(inputs)
    }
    name, worst = max(scores.items(), key=lambda item: item[1].rmse)
    print(f"worst tag to lose: {name}, {worst.rmse / intact:.2f} times the RMSE, coverage {worst.coverage:.2f}")


def paper(_data):
    def error(seed):
        batches = pensim_batches(5, 400, seed, varied=False, hold_h=1)
        *past, test = (replace(batch, assays=batch.assays[:, :1]) for batch in batches)
        model = train(past, PENSIM[0], PENSIM[1][:1], options=Options(seed))
        return rmse(model.predict(test, test.assay_time_h).value - test.assays)

    errors = Parallel(2)(delayed(error)(seed) for seed in range(5))
    print(f"the first paper's protocol: RMSE {np.mean(errors):.4f} ± {np.std(errors):.4f} g/L")


def faults(_data):
    for varied in (False, True):
        past = [replace(b, assays=b.assays[:, :1]) for b in pensim_batches(10, 34, varied=varied)]
        model = train(past, PENSIM[0], PENSIM[1][:1])
        flagged = np.mean([model.predict(batch).quality > 0 for batch in pensim_batches(20, 2, 1, varied=varied)])
        delays = []
        for fault in (
            f"{drop}@{start}-400"
            for drop in ("aeration:step:-15", "power:step:-15", "feed:step:-30")
            for start in (80, 200, 350)
        ):
            (batch,) = pensim_batches(1, 2, 2, varied=False, step_h=0.2, faults=[Fault.parse(fault)])
            since = batch.time_h - float(fault.split("@")[1].split("-")[0])
            delays.append(min(since[(model.predict(batch).quality[:, 0] > 0) & (since >= 0)], default=np.inf))
        print(f"{varied=}: faults flagged within {max(delays):.1f} h, and {flagged:.2%} of normal frames")


def thinning(data):
    def thinned(batch):
        return replace(batch, time_h=batch.time_h[::12], values=batch.values[::12], doubtful=None)

    for name, (batches, inputs, analytes) in (
        ("bacillus", load(data, "bacillus")),
        ("Pensim", (pensim_batches(8, 34, step_h=1 / 60), *PENSIM)),
    ):
        whole = {batch.name: batch for batch in batches}
        coarse = fitted_folds([thinned(batch) for batch in batches], inputs, analytes)
        served = pooled(estimate_at_assays([(whole[batch.name], estimator) for batch, estimator in coarse]))
        for label, reference in (
            ("served at 12 minutes", coarse),
            ("trained at 1 minute", fitted_folds(batches, inputs, analytes)),
        ):
            ratios = [a.rmse / b.rmse for a, b in zip(served, pooled(estimate_at_assays(reference)), strict=True)]
            print(f"{name}, trained at 12 minutes and served at 1: RMSE {np.round(ratios, 3)} of that {label}")


def training_time(data):
    batches, inputs, analytes = load(data, "indpensim")
    seconds = []
    with threadpool_limits(1):
        for work in (lambda: fit_peers(batches[:35], 0), lambda: train(batches[:35], inputs, analytes)):
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
    print(f"training on 35 IndPenSim batches takes {seconds[1] / seconds[0]:.1f} times as long as the four peers")


if __name__ == "__main__":
    for part in (tasks, lost_tag, paper, faults, thinning, training_time):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
