"""How the CPU time of commands and routes grows when their input is ten times as large. Linux only.

python benchmarks/feature_growth.py commands    # 5 and 50 batches of 400 rows, in this process, imports left out
python benchmarks/feature_growth.py routes      # a batch of 40 h and of 400 h at a 10 s step
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from waiting_times import service_with_batch

# isort: split
from support import cli, push_plant

ROUTES = [
    *(f"/batches/live/{part}" for part in ("report", "trend", "comparison", "conditions", "frames", "estimates")),
    *(f"/batches/live/{part}?format=csv" for part in ("frames", "estimates")),
    *("/batches", "/vessels", "/sensors", "/alarms", "/audit"),
]


def commands(folder, scale):
    cli("simulate", "--out", folder, "--batches", 5 * scale, "--seed", 77)
    online, assays = ("--online", folder / "online.csv"), ("--assays", folder / "assays.csv")
    model, home = folder.parent / "model", ("--home", push_plant(folder / "home"))
    if not model.exists():
        cli("train", *online, *assays, "--target", "penicillin", "--out", model)
    batch = online[1].read_text().splitlines()[1].partition(",")[0]
    for name, *arguments in (
        ("convert", online[1]),
        ("review", *online, *assays, "--target", "penicillin"),
        ("predict", model, *online, *assays, "--lab-delay", "4h"),
        ("forecast", model, *online),
        ("explain", model, *online),
        ("report", batch, *online, *assays, "--model", model),
        ("import", *online, *assays, *home),
        ("export", "--out", folder / "export.zip", *home),
    ):
        began = time.process_time()
        ran = cli(name, *arguments)
        assert ran.code == 0, ran.err
        yield name, time.process_time() - began


def routes(folder, scale):
    def cpu_seconds():
        fields = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    with service_with_batch(folder, 40 * scale) as service:
        for route in ROUTES:
            began = cpu_seconds()
            service.http.get(route).raise_for_status()
            yield route, cpu_seconds() - began


if __name__ == "__main__":
    measure = {"commands": commands, "routes": routes}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        if measure is commands:
            dict(commands(Path(scratch) / "for imports", 1))
        usual = dict(measure(Path(scratch) / "usual", 1))
        for name, large in measure(Path(scratch) / "large", 10):
            growth = f"{large / usual[name]:.1f} times" if usual[name] else "too short to compare"
            print(f"{name:40} {usual[name]:6.2f} s {large:6.2f} s  {growth}", flush=True)
