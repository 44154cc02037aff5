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
from softassay_models.analysis.baselines import age_curve
from softassay_models.analysis.evaluation import estimate_at_assays, fit_folds, pooled, split
from softassay_models.data.arrays import rmse
from softassay_models.training import Options, train, trainer


def fitted_folds(batches, inputs, analytes):
    folds, fit = split(batches), trainer(inputs, analytes, "auto", Options())
    estimators = Parallel(2)(delayed(fit)(past) for past, _ in folds)
    return [(batch, estimator) for (_, tests), estimator in zip(folds, estimators, strict=True) for batch in tests]


@cache
def fitted(data, name):
    return fitted_folds(*load(data, name))


def tasks(data):
    print("| Task | Best peer | Share | Peer with lab | Share | Coverage | With lab | Interval score | With lab |")
    print("|---" * 9 + "|")
    shares = []
    for name, delay in LAB_DELAY_H.items():
        batches, _, analytes = load(data, name)
        alone, lab = (pooled(estimate_at_assays(fitted(data, name), each)) for each in (None, delay))
        curve = pooled(estimate_at_assays(fit_folds(batches, age_curve)))
        peers = Parallel(2)(delayed(best_peers)(batches, index, delay) for index in range(len(analytes)))
        for analyte, a, b, band, peer in zip(analytes, alone, lab, curve, peers, strict=True):
            shares.append((a.rmse / peer[0], b.rmse / peer[1]))
            print(
                f"| {name} {analyte.name} | {peer[0]:.4g} | {shares[-1][0]:.2f} | {peer[1]:.4g} | {shares[-1][1]:.2f} "
                f"| {a.coverage:.2f} | {b.coverage:.2f} "
                f"| {a.interval_score / band.interval_score:.2f} | {b.interval_score / band.interval_score:.2f} |"
            )
    print("| geometric mean | | {:.2f} | | {:.2f} | | | | |".format(*gmean(shares)))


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
        *past, test = (replace(b, assays=b.assays[:, :1]) for b in pensim_batches(5, 400, seed, varied=False))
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
