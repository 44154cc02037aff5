"""What a long batch and a large upload cost the running service.

python benchmarks/live_speed.py [HOURS] [--postgresql]
"""

import argparse
import json
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from softassay_models import modelfile
from softassay_models.training import train
from waiting_times import PUSHED_ROWS, STEP_H, python, seconds, show

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from postgres import Postgres
from support import ANALYTES, INPUTS, T0, Databases, Running, pensim_batches, push_plant, wait_for

EARLY_H, LAB_DELAY_H, UPLOADED = 20, 2, 20_000


def main(folder, hours):
    model, run = train(pensim_batches(10), INPUTS, ANALYTES), pensim_batches(1, seed=31, step_h=0.1, hours=hours)[0]
    ages = np.arange(round(hours / STEP_H) + 1) * STEP_H
    tags = {tag.name: np.interp(ages, run.time_h, column) for tag, column in zip(INPUTS, run.values.T, strict=True)}
    table = pl.DataFrame({"time_h": ages} | tags).with_columns(batch=pl.lit("live"))
    rows = [
        row | {"time": (T0 + timedelta(seconds=10 * step)).isoformat()} for step, row in enumerate(table.to_dicts())
    ]
    table.write_csv(folder / "online.csv")
    (folder / "model").write_bytes(modelfile.dumps(model))
    service = Running(push_plant(folder / "home", step="10s"))
    service.http.timeout = 300

    def seconds_to_push(part):
        """The requests are written out beforehand, as the file of `predict` is."""
        bodies = [json.dumps({"rows": part[first : first + PUSHED_ROWS]}) for first in range(0, len(part), PUSHED_ROWS)]

        def push():
            for body in bodies:
                service.post("/vessels/R1/readings", content=body, headers={"Content-Type": "application/json"})
            wait_for(lambda: service.age("R1") > part[-1]["time_h"] - 2 * STEP_H, 300)

        return seconds(push)

    def enter_assays(now_h):
        """Return the median time of five results, each with a sample of its own. The answer waits for the engine."""
        sampled_h = now_h - LAB_DELAY_H - 0.1 * np.arange(5)
        values = np.interp(sampled_h, run.assay_time_h, run.assays[:, 1])
        results = [
            {"batch": "live", "time_h": time_h, "analyte": "biomass", "value": value}
            for time_h, value in zip(sampled_h, values, strict=True)
        ]
        return statistics.median(seconds(lambda each=each: service.post("/assays", each)) for each in results)

    def push_to_other_vessel():
        rows[0]["time"] = (T0 + timedelta(seconds=10 * next(steps))).isoformat()
        return seconds(lambda: service.post("/vessels/R2/readings", {"rows": [rows[0] | {"batch": "other"}]}))

    try:
        service.deploy(model, "R1")
        early = round(EARLY_H / STEP_H)
        pushing = seconds_to_push(rows[:early])
        at_first = enter_assays(EARLY_H)
        pushing += seconds_to_push(rows[early:])
        show(f"an assay at {hours} h, against one at {EARLY_H} h", enter_assays(hours), at_first, 2)
        command = "-m", "softassay", "predict", folder / "model", "--online", folder / "online.csv"
        show("pushing the batch, against predict", pushing, seconds(lambda: python(*command)), 2)

        steps = iter(range(len(rows)))
        idle = statistics.median(push_to_other_vessel() for _ in range(20))
        sampled_h = np.linspace(1, hours - 5, UPLOADED)
        lab = {
            "batch": "live",
            "time_h": sampled_h,
            "biomass [g/L]": np.interp(sampled_h, run.assay_time_h, run.assays[:, 1]),
        }
        files = {"file": ("lab.csv", pl.DataFrame(lab).write_csv())}
        upload = threading.Thread(target=lambda: print(service.http.post("/assays/uploads", files=files).status_code))
        upload.start()
        waits = []
        while upload.is_alive():
            waits.append(push_to_other_vessel())
            time.sleep(0.1)
        for name, wait in (("median", statistics.median(waits)), ("slowest", max(waits))):
            show(f"the {name} push during an upload, against an idle one", wait, idle, 10)
    finally:
        service.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hours", type=int, nargs="?", default=400)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        if options.postgresql:
            Databases.server = stack.enter_context(closing(Postgres()))
        main(Path(scratch), options.hours)
