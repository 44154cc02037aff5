"""The default method from the command line: against an earlier release, against the number of tags, and its peers.

python benchmarks/model_speed.py DATA RELEASE [predict] [tags] [evaluate]     (RELEASE is a checkout of 9afca3e)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from datasets import load
from peers import left_out_estimates

HERE = Path(__file__).parents[1]
FRAMES, FRAMES_PER_HOUR = 144_000, 360
ANALYTES = "penicillin,biomass,glucose"


def run(checkout, *arguments):
    """Run a checkout's command line. Returns the seconds, and the peak memory of its largest process in GB."""
    command = [sys.executable, "-c", "from softassay.cli import main; main()", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": f"{checkout / 'service'}{os.pathsep}{checkout / 'models'}"}
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            sys.exit(output.read().decode()[-2000:])
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def train(checkout, folder, online, targets, *options):
    files = "--online", online, "--assays", folder / "assays.csv", "--out", folder / "auto.model"
    return run(checkout, "train", *files, "--target", targets, *options)


def predict(folder, _data, release):
    run(HERE, "simulate", "--out", folder / "long", "--batches", 1, "--seed", 5, "--step", "1min", "--same-materials")
    minutes, age_h = pl.read_csv(folder / "long/online.csv"), np.arange(FRAMES) / FRAMES_PER_HOUR
    tags = {name: np.interp(age_h, minutes["time_h"], minutes[name]).round(5) for name in minutes.columns[2:]}
    pl.DataFrame({"batch": "long", "time_h": age_h} | tags).write_csv(folder / "long.csv")
    seconds, sizes, model = [], [], folder / "auto.model"
    for checkout in (release, HERE):
        train(checkout, folder, folder / "online.csv", ANALYTES)
        sizes.append(model.stat().st_size / 1e6)
        seconds.append(min(run(checkout, "predict", model, "--online", folder / "long.csv")[0] for _ in range(2)))
    print(f"predict: {seconds[1]:.1f} s, {seconds[0] / seconds[1]:.2f} times the release's speed (bar: at least 2)")
    print(f"model file: {sizes[1]:.1f} MB, {sizes[1] / sizes[0]:.2f} of the release's (bar: at most 0.5)")


def tags(folder, _data, _release):
    """The further tags are noisy mixtures of the simulator's."""
    online, rng, before = pl.read_csv(folder / "online.csv"), np.random.default_rng(0), None
    values = online[:, 2:].to_numpy()
    for count in (13, 200, 1990):
        further = count - values.shape[1]
        mixed = values / values.std(axis=0) @ rng.normal(size=(values.shape[1], further))
        noisy = (mixed + rng.normal(size=mixed.shape)).round(3)
        online.with_columns(**{f"tag{index}": each for index, each in enumerate(noisy.T)}).write_csv(
            folder / "wide.csv"
        )
        seconds, gigabytes = train(HERE, folder, folder / "wide.csv", "penicillin", "--jobs", 1)
        print(f"train, {count} tags: {seconds:.1f} s, {gigabytes:.2f} GB (bar: under 2)")
        if before:
            growth = f"{seconds / before[1]:.1f} times the time, {gigabytes / before[2]:.1f} times the memory"
            print(f"  {growth} (bar: at most {count / before[0]:.1f})")
        before = count, seconds, gigabytes


def evaluate(_folder, data, _release):
    files = "--online", data / "indpensim/online.csv", "--assays", data / "indpensim/assays.csv"
    seconds, _ = run(HERE, "evaluate", *files, "--target", "penicillin")
    start = time.perf_counter()
    list(left_out_estimates(load(data, "indpensim")[0], 0))
    print(f"evaluate: {seconds:.1f} s, {seconds / (time.perf_counter() - start):.2f} of the peers' (bar: at most 1)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run(HERE, "simulate", "--out", temporary, "--same-materials")
        for part in (predict, tags, evaluate):
            if part.__name__ in sys.argv[3:] or not sys.argv[3:]:
                part(Path(temporary), Path(sys.argv[1]), Path(sys.argv[2]).resolve())
