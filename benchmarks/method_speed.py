"""The published methods' speed against their peers, side by side on one thread.

python benchmarks/method_speed.py DATA [tuning] [rvm] [predict] [scale]     (rvm needs: pip install fastrvm)
"""

import resource
import sys
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from datasets import PENSIM, load, pensim_batches
from softassay_models.data.arrays import evenly, rmse
from softassay_models.data.batch import Batch
from softassay_models.methods.registry import METHODS
from softassay_models.regressors import KTALSSVR, RVM
from softassay_models.search import ChaosSwarm
from softassay_models.training import Options, train

CANDIDATES = ChaosSwarm().budget


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def problems(data):
    """Four training batches of 400 labelled rows and 13 inputs, and test batches."""
    yield "pensim", [replace(b, assays=b.assays[:, :1]) for b in pensim_batches(8, samples=400, varied=False)]
    dense = []
    for batch in load(data, "indpensim")[0][:8]:
        ages = batch.time_h[evenly(len(batch.time_h), 400)]
        titer = np.interp(ages, batch.assay_time_h, batch.assays[:, 0])[:, None]
        dense.append(Batch(batch.name, batch.time_h, batch.values[:, -13:], ages, titer))
    yield "indpensim", dense


def table(batches):
    X = np.vstack([batch.values[batch.frame_at(batch.assay_time_h)] for batch in batches])
    groups = np.concatenate([np.full(len(batch.assays), index) for index, batch in enumerate(batches)])
    return X, np.concatenate([batch.assays[:, 0] for batch in batches]), groups


def tuning(data):
    for name, batches in problems(data):
        (X, y, groups), (Xt, yt, _) = table(batches[:4]), table(batches[4:])
        ours, seconds = timed(lambda: KTALSSVR().fit(X, y, groups))
        exact = KTALSSVR(exact=True).fit(X, y, groups)
        Z, rng = ours.predictor_.projection(X), np.random.default_rng(0)
        ridges = [
            KernelRidge(alpha=2 ** -rng.uniform(-3, 16), kernel="rbf", gamma=0.5 / 4 ** rng.uniform(-3, 7))
            for _ in range(CANDIDATES)
        ]
        _, peer = timed(lambda: [cross_val_score(ridge, Z, y, groups=groups, cv=GroupKFold(4)) for ridge in ridges])
        ratio = rmse(ours.predict(Xt) - yt) / rmse(exact.predict(Xt) - yt)
        print(f"tuning, {name}: {peer / seconds:.1f} times KernelRidge's speed; RMSE {ratio:.3f} of the exact solver's")


def rvm(data):
    from fastrvm import RVR

    for name, batches in problems(data):
        (X, y, _), (Xt, yt, _) = table(batches[:4]), table(batches[4:])
        speeds, errors = [], []
        for sigma in np.sqrt(X.shape[1]) * np.array([0.7, 1, 1.5, 2, 3]):
            ours, seconds = timed(lambda: RVM(sigma).fit(X, y))
            peer = make_pipeline(StandardScaler(), RVR(gamma=0.5 / sigma**2, fit_intercept=True))
            speeds.append(timed(lambda: peer.fit(X, y))[1] / seconds)
            errors.append(rmse(ours.predict(Xt) - yt) / rmse(peer.predict(Xt) - yt))
        for what, ratios in (("speed", speeds), ("RMSE", errors)):
            print(f"RVM, {name}: {what} {gmean(ratios):.2f} times fastrvm's ({min(ratios):.2f} to {max(ratios):.2f})")


def predict(data):
    def each(work):
        return min(timeit.repeat(work, number=300, repeat=7))

    for name, batches in problems(data):
        X, y, _ = table(batches[:4])
        peer = make_pipeline(StandardScaler(), KernelRidge(kernel="rbf")).fit(X, y)
        model = train(batches[:4], PENSIM[0], PENSIM[1][:1], "kta-lssvr", Options(age=False))
        row, age, peer_seconds = (
            X[200:201],
            batches[0].assay_time_h[None, 200:201],
            each(lambda: peer.predict(X[200:201])),
        )
        track = model.start_batch()
        model.advance([track], batches[0].assay_time_h[None, :200], X[None, :200])
        state = track.state

        def next_frame():
            track.state = state
            return model.advance([track], age, row[None])

        regression, whole = each(lambda: model.analyte_models[0].predictor.predict(row)), each(next_frame)
        print(
            f"one row, {name}: the regression {peer_seconds / regression:.1f} times scikit-learn's speed; "
            f"with screening, interval and quality {peer_seconds / whole:.1f} times"
        )


def _train_rows(method, rows):
    batches = [replace(b, assays=b.assays[:, :1]) for b in pensim_batches(rows // 400, samples=400)]
    _, seconds = timed(lambda: train(batches, PENSIM[0], PENSIM[1][:1], method))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def scale(_data):
    for method in METHODS:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            (small, _), (large, gigabytes) = (
                fresh.submit(_train_rows, method, rows).result() for rows in (10_000, 100_000)
            )
        print(f"scale, {method}: 100,000 rows take {large / small:.1f} times as long as 10,000, in {gigabytes:.2f} GB")


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in (tuning, rvm, predict, scale):
            if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                part(Path(sys.argv[1]))
