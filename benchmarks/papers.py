"""The three papers' experiments, with the papers' inputs and so without batch age. Prints mean ± sd over seeds.

python benchmarks/papers.py DATA [--seeds 5] [--only first second third indpensim]
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from datasets import PENSIM, load, pensim_batches
from softassay_models.analysis import evaluation
from softassay_models.analysis.baselines import age_curve
from softassay_models.methods.registry import METHODS, Method, fit_drvm, lagged, on_present_values, present
from softassay_models.regressors import KTALSSVR, MLSSVR
from softassay_models.search import Fireworks, Grid
from softassay_models.training import Options, train, trainer, with_model_inputs

BUDGET = 160


method = partial(on_present_values, "")


def narrowed(batches, inputs, analytes, tags=None, targets=None):
    columns = [i for i, each in enumerate(inputs) if tags is None or each.name in tags]
    wanted = [i for i, each in enumerate(analytes) if targets is None or each.name in targets]
    batches = [replace(b, values=b.values[:, columns], assays=b.assays[:, wanted], doubtful=None) for b in batches]
    return batches, [inputs[i] for i in columns], [analytes[i] for i in wanted]


def hold_out(batches, inputs, analytes, chosen, seed, tested):
    """Train on all but the last `tested` batches. Gives each analyte's truth and estimates, and the time for a row."""
    model = train(batches[:-tested], inputs, analytes, chosen, Options(seed, age=False))
    tests = [with_model_inputs(batch, inputs, model) for batch in batches[-tested:]]
    start = time.perf_counter()
    made = np.vstack([model.predict(batch, batch.assay_time_h).value for batch in tests])
    microseconds = 1e6 * (time.perf_counter() - start) / sum(len(batch.time_h) for batch in tests)
    truth = np.vstack([batch.assays for batch in tests])
    pairs = [(y[~np.isnan(y)], np.nan_to_num(f[~np.isnan(y)])) for y, f in zip(truth.T, made.T, strict=True)]
    return pairs, microseconds


def errors(y, f):
    return {"MAE": np.abs(f - y).mean(), "RMSE": np.sqrt(np.mean((f - y) ** 2))}


def rotated(batches, seed):
    """Each seed tests on another real batch."""
    return batches[seed % len(batches) :] + batches[: seed % len(batches)]


def first(data, seed):
    batches = pensim_batches(5, 400, seed, varied=False)
    plain = method(KTALSSVR, search=Grid(BUDGET), align=False)
    for name, chosen, tags in (
        ("LSSVM1 (DO)", plain, {"do"}),
        ("LSSVM2 (DO, CO2, pH, T)", plain, {"do", "co2", "ph", "temp"}),
        ("LSSVM3 (13 inputs)", plain, None),
        ("KTA-LSSVM (grid)", method(KTALSSVR, search=Grid(BUDGET)), None),
        ("KTA-CPSO-LSSVM", METHODS["kta-lssvr"], None),
    ):
        yield name, errors(*hold_out(*narrowed(batches, *PENSIM, tags, {"penicillin"}), chosen, seed, 1)[0][0])
    yield (
        "age curve",
        errors(
            batches[-1].assays[:, 0], age_curve(batches[:-1])(batches[-1], batches[-1].assay_time_h, None).value[:, 0]
        ),
    )


def second(data, seed):
    yeast, *variables = load(data, "yeast")
    sets = {
        "Pensim": (
            narrowed(
                pensim_batches(20, 25, seed), *PENSIM, {"ph", "do", "power", "aeration", "co2", "feed"}, {"biomass"}
            ),
            4,
        ),
        "yeast": (
            narrowed(
                rotated(yeast, seed), *variables, {"ph", "do", "stirrer", "air", "co2", "feed_total"}, {"biomass"}
            ),
            1,
        ),
    }
    pair = [("sigmoid", "rbf")]
    for label, (problem, tested) in sets.items():
        for name, chosen in (
            ("IFWA-MLSSVR", method(MLSSVR, search=Fireworks(BUDGET), pairs=pair)),
            ("FWA-MLSSVR", method(MLSSVR, search=Fireworks(BUDGET, revival=False), pairs=pair)),
            ("IFWA-LSSVR", method(KTALSSVR, search=Fireworks(BUDGET), align=False)),
        ):
            yield f"{label}, {name}", errors(*hold_out(*problem, chosen, seed, tested)[0][0])


def spoiled(batches, seed):
    """In 5 % of rows one input is 5 to 10 standard deviations off, and 10 % of all readings are missing."""
    rng, sd = np.random.default_rng(seed), np.nanstd(np.vstack([batch.values for batch in batches]), axis=0)
    for batch in batches:
        values = batch.values.copy()
        rows = np.flatnonzero(rng.random(len(values)) < 0.05)
        tags = rng.integers(values.shape[1], size=len(rows))
        values[rows, tags] += rng.choice([-1, 1], len(rows)) * rng.uniform(5, 10, len(rows)) * sd[tags]
        yield replace(batch, values=np.where(rng.random(values.shape) < 0.1, np.nan, values))


def third(data, seed):
    single = partial(fit_drvm, clusters=(1,), robust=False)
    methods = {
        "RVM": Method("", present, single),
        "DRVM": Method("", lagged, single),
        "GRA-KFCM-DRVM": METHODS["gra-kfcm-drvm"],
    }
    yeast, *variables = load(data, "yeast")
    for label, (batches, inputs, analytes) in {
        "Pensim": (pensim_batches(5, 58, seed), *PENSIM),
        "yeast": (rotated(yeast, seed), *variables),
    }.items():
        for state, given in (("clean", batches), ("spoiled", list(spoiled(batches, seed)))):
            for name, chosen in methods.items():
                pairs, microseconds = hold_out(given, inputs, analytes, chosen, seed, 1)
                found = {
                    f"largest error % ({a.name})": 100 * np.abs(f - y).max() / np.ptp(y)
                    for a, (y, f) in zip(analytes, pairs, strict=True)
                }
                found |= {
                    f"R² ({a.name})": 1 - np.mean((f - y) ** 2) / y.var()
                    for a, (y, f) in zip(analytes, pairs, strict=True)
                }
                if (name, state) == ("RVM", "clean"):
                    reference = microseconds
                yield f"{label} {state}, {name}", found | {"time / RVM's": microseconds / reference}
    (run,), inputs, analytes = load(data, "debutanizer")
    past, future = evaluation.split([run])[seed % evaluation.BLOCKS]
    for name in ("RVM", "DRVM"):
        yield f"debutanizer, {name}", errors(*hold_out(past + future, inputs, analytes, methods[name], seed, 1)[0][0])


def indpensim(data, seed):
    """The data folder's protocol, with default settings and so with batch age."""
    batches, inputs, analytes = load(data, "indpensim")
    for name in ("kta-lssvr", "mlssvr", "gra-kfcm-drvm"):
        results = evaluation.estimate_at_assays(
            evaluation.fit_folds(batches, trainer(inputs, analytes, name, Options(seed)))
        )
        yield name, {"RMSE": evaluation.pooled(results)[0].rmse}


def report(experiment, data, seeds, jobs):
    found = defaultdict(lambda: defaultdict(list))
    for rows in Parallel(jobs)(delayed(lambda seed: list(experiment(data, seed)))(seed) for seed in range(seeds)):
        for name, figures in rows:
            for key, figure in figures.items():
                found[name][key].append(figure)
    header = None
    for name, figures in found.items():
        if list(figures) != header:
            header = list(figures)
            print(f"\n| {experiment.__name__} | {' | '.join(header)} |\n|{'---|' * (len(header) + 1)}")
        print(
            f"| {name} | {' | '.join(f'{np.mean(each):.3g} ± {np.std(each):.2g}' for each in figures.values())} |",
            flush=True,
        )


if __name__ == "__main__":
    experiments = {each.__name__: each for each in (first, second, third, indpensim)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=experiments, default=experiments)
    options = parser.parse_args()
    for key in options.only:
        report(experiments[key], options.data, options.seeds, options.jobs)
