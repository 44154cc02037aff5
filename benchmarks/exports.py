"""The peak memory of exporting many long batches, and of reading the export for training.

python benchmarks/exports.py FOLDER BATCHES [csv] [parquet] [read]

Each batch has 144,000 frames of 8 tags. They all share one vessel's frames, so that the home is made quickly.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from softassay.batches import queries
from softassay.offline.importing import staging
from softassay.store.frames import Layout, LayoutTag
from softassay.store.home import Home
from softassay_models.data.batch import Batch

FRAMES, TAGS = 144_000, 8
READ = """
from pathlib import Path
from softassay.config.mapping import Mapping
from softassay.importer.exports.reading import export_among, read_export
dataset = read_export(export_among([Path({path!r})]), Mapping())
dataset.batches(dataset.inputs(None, {{}}))
"""


def make_home(folder, count):
    folder.mkdir(parents=True)
    (folder / "plant.toml").write_text('[analytes]\ntiter = { unit = "g/L" }\n')
    database, values = Home(folder).database, np.random.default_rng(0).normal(size=(FRAMES, TAGS))
    batch = Batch("B0", np.arange(FRAMES) / 360, values, np.empty(0), np.empty((0, 1)))
    layout = Layout(tuple(LayoutTag(f"tag{number}", "K", "level") for number in range(TAGS)))
    with staging(database, [batch], layout, {}) as (staged,), database.writing() as db:
        first = staged.publish(db, "benchmark")
        for number in range(1, count):
            queries.add(db, replace(first, id=f"{number:032x}", name=f"B{number}"))


def peak_megabytes(*arguments):
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *map(str, arguments)], os.environ), 0)
    assert status == 0
    return usage.ru_maxrss // 1024


if __name__ == "__main__":
    home, count = Path(sys.argv[1]), int(sys.argv[2])
    if not home.exists():
        make_home(home, count)
    for step in sys.argv[3:]:
        if step == "read":
            peak = peak_megabytes("-c", READ.format(path=str(home / "parquet.zip")))
        else:
            out = home / f"{step}.zip"
            peak = peak_megabytes("-m", "softassay", "export", "--out", out, "--format", step, "--home", home)
        print(f"{count} batches, {step}: {peak} MB", flush=True)
