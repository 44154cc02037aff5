"""Models with spectra against plain PLS, on recorded and simulated batches, and the cost of training them.

python benchmarks/spectra.py DATA [raman] [mir] [simulated] [training]
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import parallel_config
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold

from datasets import PENSIM
from softassay.importer.datasets import Dataset
from softassay.simulator import lab, pensim
from softassay_models.analysis.evaluation import estimate_at_assays, fit_folds, pooled, score, with_samples
from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch, last_at
from softassay_models.data.card import Variable
from softassay_models.data.spectra import Spectra
from softassay_models.parallel import one_thread
from softassay_models.solvers.pls import MAX_COMPONENTS
from softassay_models.spectral.member_fitting import FOLDS
from softassay_models.spectral.pretreatment import candidates
from softassay_models.training import Options, train, trainer

GLUCOSE = [Variable("glucose")]


def snv(X):
    return (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)


PEER_PRETREATMENTS = {
    "none": lambda X: X,
    "SNV": snv,
    "first derivative": lambda X: savgol_filter(X, 15, 2, 1),
    "second derivative": lambda X: savgol_filter(X, 15, 2, 2),
    "first derivative, SNV": lambda X: snv(savgol_filter(X, 15, 2, 1)),
}


def peer(X, y, folds, groups=None, components=12):
    grid = {"n_components": range(1, components + 1)}
    search = GridSearchCV(PLSRegression(scale=False), grid, cv=folds, scoring="neg_mean_squared_error")
    return search.fit(X, y, groups=groups)


def at_assays(batch):
    return batch.spectra.intensities[last_at(batch.spectra.time_h, batch.assay_time_h)].astype(float)


def raman(data):
    """Each batch is left out in turn. Then its probe is also given another gain, and its axis a shift."""
    batches = Dataset.read([], [data / "raman/assays.csv"], spectra=[data / "raman/spectra.csv"]).batches([], GLUCOSE)
    X, y = np.vstack([at_assays(batch) for batch in batches]), np.concatenate([each.assays[:, 0] for each in batches])
    groups = np.repeat(np.arange(len(batches)), [len(batch.assays) for batch in batches])
    errors = {}
    with parallel_config(n_jobs=-1):
        for name, treat in PEER_PRETREATMENTS.items():
            Z, estimates = treat(X), np.empty(len(y))
            for own in (groups == number for number in range(len(batches))):
                estimates[own] = peer(Z[~own], y[~own], GroupKFold(4), groups[~own]).predict(Z[own])
            errors[name] = rmse(np.maximum(estimates, 0) - y)
        fitted = fit_folds(batches, trainer([], GLUCOSE, "auto", Options()))
    best = min(errors, key=errors.get)
    print(f"raman: the best PLS ({best}) has {errors[best]:.3f}")
    for name, gain, shift in (("as measured", 1, 0), ("gain 0.6", 0.6, 0), ("gain 2", 2, 0), ("axis + 2", 1, 2)):
        changed = [
            (replace(batch, spectra=Spectra(old.axis + shift, old.time_h, old.intensities * gain)), estimator)
            for batch, estimator in fitted
            if (old := batch.spectra)
        ]
        (ours,) = pooled(estimate_at_assays(changed))
        print(f"  {name}: {ours.rmse:.3f}, share {ours.rmse / errors[best]:.3f}, coverage {ours.coverage:.2f}")


def mir(data):
    """The models see only the standards. The peer is told the range, and we are not, unless it is named."""
    folder = data / "mir-ethanol"
    files = {"spectra": [folder / "spectra.csv"], "standards": [folder / "standards.csv"]}
    dataset = Dataset.read([], [folder / "assays.csv"], **files)
    (run,), standards = dataset.batches([], GLUCOSE), dataset.standards(GLUCOSE)
    scored = with_samples(run, (run.assay_time_h > 0) & (run.assay_time_h < 23.8))
    y, kept = scored.assays[:, 0], (standards.axis >= 950) & (standards.axis <= 1500)
    errors = []
    for treat in PEER_PRETREATMENTS.values():
        X = treat(standards.intensities[:, kept].astype(float))
        fitted = peer(X, standards.assays[:, 0], KFold(4))
        errors.append(rmse(np.maximum(fitted.predict(treat(at_assays(scored)[:, kept])), 0) - y))
    print(f"mir-ethanol: the best PLS has {min(errors):.3f}")
    for wanted in (None, (950, 1500)):
        model = train([], [], GLUCOSE, options=Options(standards=standards, spectral_range=wanted))
        for delay_h in (None, 1):
            ours = score(y, model.predict(run, scored.assay_time_h, run.ledger(delay_h))[:, 0])
            print(
                f"  range {wanted}, lab delay {delay_h}: {ours.rmse:.3f}, share {ours.rmse / min(errors):.2f}, "
                f"coverage {ours.coverage:.2f}"
            )


def simulated(_):
    """Ten batches train, and ten others are scored against the truth, every 12 h."""
    inputs, analytes = PENSIM
    for materials in (False, True):
        runs = pensim.simulate(20, seed=7, spectra=True, varied_materials=materials)
        samples = [lab.sample(run, seed=number, every_h=12, noise=0.02) for number, run in enumerate(runs[:10])]
        assays = [(each.time_h, each.values) for each in samples]
        assays += [(run.time_h[12::12], run.truth[12::12]) for run in runs[10:]]
        both = [
            Batch("B", run.time_h, run.tags, *own, spectra=run.spectra) for run, own in zip(runs, assays, strict=True)
        ]
        cases = {
            "tags": ([replace(batch, spectra=None) for batch in both], inputs),
            "spectra": ([replace(batch, values=batch.values[:, :0]) for batch in both], []),
            "both": (both, inputs),
        }
        print("simulated,", "varied" if materials else "equal", "materials:", *(each.name for each in analytes))
        for name, (batches, used) in cases.items():
            estimator = trainer(used, analytes, "auto", Options())(batches[:10])
            scores = pooled(estimate_at_assays([(batch, estimator) for batch in batches[10:]]))
            print(f"  {name}:", *(f"{each.rmse:.4f} ({each.coverage:.2f})" for each in scores))


def made_batches(count, channels=3000, per_batch=100):
    rng, axis, ages = np.random.default_rng(0), np.linspace(400, 3400, channels), np.arange(1.0, per_batch + 1)
    bands = np.exp(-(((axis - rng.uniform(500, 3300, (20, 1))) / rng.uniform(10, 200, (20, 1))) ** 2))
    batches = []
    for number in range(count // per_batch):
        amounts = rng.uniform(0, 10, (per_batch, len(bands)))
        spectra = Spectra(axis, ages, (amounts @ bands + rng.normal(0, 0.5, (per_batch, channels))).astype(np.float32))
        batches.append(Batch(f"B{number}", ages, np.empty((per_batch, 0)), ages, amounts[:, :1], spectra=spectra))
    return batches


def training(_):
    """Every spectrum has an assay. scikit-learn's search is timed on one candidate, as all would take hours."""
    seconds = {}
    for count in (500, 5000):
        batches, start = made_batches(count), time.perf_counter()
        train(batches, [], GLUCOSE)
        seconds[count] = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    X, y = np.vstack([at_assays(batch) for batch in batches]), np.concatenate([each.assays[:, 0] for each in batches])
    tried = candidates(X[:500])
    shortest = min(tried, key=lambda each: each.stop - each.start)
    with one_thread():
        start = time.perf_counter()
        peer(shortest(X), y, KFold(FOLDS), components=MAX_COMPONENTS)
        one_candidate = time.perf_counter() - start
    print(f"training: peak {peak:.2f} GB; ten times the spectra take {seconds[5000] / seconds[500]:.1f} times as long")
    print(f"  all {len(tried)} candidates take {seconds[5000] / one_candidate:.2f} of scikit-learn's search for one")


if __name__ == "__main__":
    for part in sys.argv[2:] or ("training", "raman", "mir", "simulated"):
        globals()[part](Path(sys.argv[1]))
