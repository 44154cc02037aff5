"""The inputs of the growth benchmarks: files and homes of the usual size, and ten times as large in one way."""

import shutil
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from softassay.common.times import FOREVER
from softassay.simulator import pensim
from softassay.store.frames import count_frames
from softassay.store.vessels import find_vessel
from softassay.trends.queries import tiled_until
from softassay.trends.tiles import TILE_FRAMES

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import T0, Running, cli, connected, push_plant, wait_for

FORMULAS_AND_RATES = """
[formulas]
feed_per_litre = "feed / volume"
base_rate = "rate(integral(base), 2 h) / volume"
[rates]
growth_rate = { kind = "growth", of = "biomass", unit = "1/h" }
"""
PROBE = 'raman = { kind = "spectrum", axis = { first = 400, last = 1800, channels = 351 } }\n'
FORMULA = "a + b * integral(base) / volume"
TARGETS = "--target", *pensim.ANALYTES
BATCH, PUSHED_ROWS = "B001", 3600


@dataclass(frozen=True)
class Size:
    batches: int
    hours: int
    step_s: int
    spectra: bool = False


SIZES = {
    "many": (Size(5, 400, 3600), Size(50, 400, 3600)),
    "long": (Size(1, 40, 10), Size(1, 400, 10)),
    "spectra": (Size(4, 100, 3600, True), Size(40, 100, 3600, True)),
}


def run(*arguments):
    ran = cli(*arguments)
    assert ran.code == 0, ran.err


@dataclass(frozen=True)
class Files:
    """Simulated batches as files, beside a plant that they fit."""

    folder: Path
    size: Size

    @classmethod
    def simulated(cls, folder, size, seed=77):
        options = "--batches", size.batches, "--hours", size.hours, "--step", f"{max(size.step_s, 60)}s"
        run("simulate", "--out", folder, "--seed", seed, *options, *["--spectra"] * size.spectra)
        if size.step_s < 60:
            # The simulator's shortest step is a minute, so each of its rows holds for several.
            minutes, repeats = pl.read_csv(folder / "online.csv"), 60 // size.step_s
            steps = np.arange((len(minutes) - 1) * repeats + 1)
            minutes[steps // repeats].with_columns(time_h=steps * size.step_s / 3600).write_csv(folder / "online.csv")
        settings = push_plant(folder / "home", step=f"{size.step_s}s") / "plant.toml"
        text = settings.read_text() + FORMULAS_AND_RATES
        settings.write_text(text.replace("aeration = ", PROBE * size.spectra + "aeration = "))
        return cls(folder, size)

    @property
    def home(self):
        return self.folder / "home"

    def options(self, *kinds):
        kinds = [kind for kind in kinds if kind != "spectra" or self.size.spectra]
        return [word for kind in kinds for word in (f"--{kind}", self.folder / f"{kind}.csv")]

    @property
    def readings(self):
        return self.options("online", "conditions", "spectra")

    @property
    def everything(self):
        return [*self.readings, *self.options("assays")]

    def copy_of_home(self, name):
        return shutil.copytree(self.home, self.folder / name)

    def rows(self):
        """The first batch's rows as a program would push them, without a batch's name."""
        table = pl.read_csv(self.folder / "online.csv").filter(batch=BATCH).drop("batch")
        return table.rename(lambda heading: heading.partition(" [")[0]).to_dicts()


def default_model(folder, spectra):
    """A model file of `auto` for three analytes, from other batches than those that are measured."""
    files, model = Files.simulated(folder, Size(4, 400, 3600, spectra), seed=5), folder / "auto.model"
    run("train", *files.everything, *TARGETS, "--mapping", files.home / "plant.toml", "--jobs", 1, "--out", model)
    return model


def is_tiled(home, vessel):
    """Whether the service has thinned the vessel's trends, which it does in the background after a backlog."""
    with connected(home) as db:
        vessel_id = find_vessel(db, vessel).id
        return count_frames(db, vessel_id, tiled_until(db, vessel_id), FOREVER) < TILE_FRAMES


@contextmanager
def service_with(files, model):
    """A service that has the files' batches as imported ones, and the first of them once more as the batch `live`."""
    home = "--home", files.home
    run("import", *files.everything, *home)
    run("model", "add", model, *home)
    run("model", "deploy", "auto", "--vessel", "R1", "--confirm-units", *home)
    rows = [row | {"batch": "live", "time": (T0 + timedelta(hours=row["time_h"])).isoformat()} for row in files.rows()]
    service = Running(files.home)
    try:
        service.http.timeout = 300
        for first in range(0, len(rows), PUSHED_ROWS):
            service.post("/vessels/R1/readings", {"rows": rows[first : first + PUSHED_ROWS]})
        wait_for(lambda: service.age("R1") >= rows[-3]["time_h"], 300, every=0.5)
        wait_for(lambda: is_tiled(files.home, "R1"), 300, every=0.5)
        yield service
    finally:
        service.kill()


def show_growth(usual, large):
    """Print each piece of work with its seconds at both sizes. Each argument yields names with seconds."""
    usual = dict(usual)
    print(f"{'':50} {'usual':>8} {'ten times':>10} {'ratio':>6}")
    for name, seconds in large:
        print(f"{name:50} {usual[name]:6.3f} s {seconds:8.3f} s {seconds / usual[name]:6.1f}", flush=True)
