"""The CPU time of each feature at the usual size and at ten times that, with the ratio. Linux only.

python benchmarks/feature_growth.py library|commands|routes many|long|spectra

`many` is 5 and 50 batches of 400 rows, `long` is one batch of 40 h and of 400 h at a 10 s step, and `spectra` is 4 and
40 batches of 200 spectra. The model is `auto` for three analytes, and the plant has two calculated tags and a growth
rate. The library and the commands run in this process, after a small run that does their imports. A route's time is
that of the service and its workers, until they are idle again.
"""

import ctypes
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import polars as pl
import psutil

from growth_plants import (
    BATCH,
    FORMULA,
    SIZES,
    TARGETS,
    Files,
    Size,
    default_model,
    run,
    service_with,
    show_growth,
)
from softassay.importer.datasets import Dataset
from softassay_models import modelfile
from softassay_models.analysis.forecasts import forecast_batch
from softassay_models.analysis.influence import contributions
from softassay_models.analysis.suspect_assays import find_suspect_assays
from softassay_models.training import train

IDLE_CHECK_S, IDLE_SHARE = 0.1, 0.1


def cpu_seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def library(files, model_file):
    def read(analytes):
        paths = {kind: [files.folder / f"{kind}.csv"] for kind in ("conditions", "spectra")[: 1 + files.size.spectra]}
        data = Dataset.read([files.folder / "online.csv"], [files.folder / "assays.csv"], **paths)
        return data.batches(inputs, analytes)

    model = modelfile.loads(model_file.read_bytes())
    inputs, analytes = model.card.inputs, model.card.analytes
    batches, of_first = read(analytes), read(analytes[:1])
    calls = {
        "Dataset.read and batches": lambda: read(analytes),
        "find_suspect_assays": lambda: find_suspect_assays(batches, analytes),
        "predict": lambda: [model.predict(each) for each in batches],
        "predict with assays": lambda: [model.predict(each, ledger=each.ledger(4)) for each in batches],
        "predict at the assays": lambda: [model.predict(each, each.assay_time_h) for each in batches],
        "forecast_batch": lambda: [forecast_batch(model, each, each.ledger(4)) for each in batches],
        "contributions": lambda: [contributions(model, each) for each in batches],
    }
    for name, call in calls.items():
        yield name, cpu_seconds(call)
    if files.size.batches > 1:
        trained = []
        for method in ("pls", "kta-lssvr", "auto"):
            yield f"train {method}", cpu_seconds(lambda: trained.append(train(of_first, inputs, analytes[:1], method)))
        yield "modelfile.dumps and loads", cpu_seconds(lambda: modelfile.loads(modelfile.dumps(trained[-1])))


def commands(files, model):
    folder, home, mapping = files.folder, ("--home", files.home), ("--mapping", files.home / "plant.toml")
    online, assays, delay = files.options("online"), files.options("assays"), ("--lab-delay", "4h")
    live = "--home", files.copy_of_home("live")
    export, backup, formula = folder / "export.zip", folder / "backup.zip", folder / "formula.model"
    one = "--target", "penicillin", "--jobs", 1
    for place in (home, live):
        run("model", "add", model, *place)
    run("model", "deploy", "auto", "--vessel", "R1", "--confirm-units", *live)
    run("formula", FORMULA, "--target", "biomass", *online, "--out", formula)
    lines = {
        "convert": ("convert", *(files.options("spectra") or online[1:])),
        "init --from": ("init", "--from", online[1], *assays, "--home", folder / "drafted"),
        "review --report": ("review", *files.everything, *TARGETS, "--report", folder / "review.html"),
        "predict, with assays and rates": ("predict", model, *files.everything, *delay, *mapping),
        "predict by a formula": ("predict", formula, *online, *assays, *delay),
        "forecast": ("forecast", model, *files.readings),
        "explain": ("explain", model, *files.readings),
        "report, from files": ("report", BATCH, *files.everything, "--model", model),
        "import": ("import", *files.everything, *home),
        "import, again": ("import", *files.everything, *home),
        "upload, again": ("upload", assays[1], *home),
        "report, stored": ("report", BATCH, *home),
        "model exclude": ("model", "exclude", BATCH, "--tag", "do", "--to-h", 4, "--reason", "fouled", *home),
        "model backtest": ("model", "backtest", "auto", *delay, *home),
        "export": ("export", "--out", export, *home),
        "export as Parquet": ("export", "--out", folder / "parquet.zip", "--format", "parquet", *home),
        "predict from an export": ("predict", model, "--online", export),
        "backup": ("backup", backup, *home),
        "restore": ("restore", backup, "--home", folder / "restored"),
        "plant check": ("plant", "check", *home),
        "plant rename": ("plant", "rename", "tag", "ph", "acidity", "--home", folder / "restored"),
        "replay of one batch": ("replay", online[1], "--batch", BATCH, "--vessel", "R1", *live),
        "report, replayed": ("report", BATCH, *live),
    }
    if files.size.batches > 1:
        lines["model retrain by pls"] = "model", "retrain", "second", *one, "--method", "pls", *home
    if files.size.batches > 1 and not files.size.spectra:
        report = "--report", folder / "scores.html"
        lines["evaluate pls --report"] = "evaluate", *files.everything, *one, "--method", "pls", *delay, *report
    for name, arguments in lines.items():
        yield name, cpu_seconds(partial(run, *arguments))


def requests(files):
    """Yield each request's name, method, path and options. The changes come last, and each builds on those before."""
    reads = ["report", "trend", "trend?from_h=10&to_h=16", "comparison", "conditions", "assays", "frames", "estimates"]
    reads += ["frames?format=csv", "estimates?format=csv", "forecast?analyte=biomass", "explanation?analyte=biomass"]
    imported = ["report", "trend", *["spectra", "spectra?format=csv"] * files.size.spectra]
    lists = ["batches", "key-figures", "key-figures?sort=yield", "vessels", "sensors", "sensors/1/performance"]
    lists += ["models", "conditions", "alarms", "assays", "assays?format=xlsx", "samples", "exclusions", "setup"]
    lists += ["audit", "audit?search=biomass", "audit?format=csv", "plant/changes"]
    lists += [f"backtest?model=auto&batch={BATCH}&lab_delay_h=4", f"export?batch={BATCH}&model=auto", "export"]
    for path in (
        *(f"batches/live/{each}" for each in reads),
        *(f"batches/{BATCH}/{each}" for each in imported),
        *lists,
    ):
        yield f"GET {path}", "GET", path, {}

    def post(path, **body):
        return f"POST {path}", "POST", path, {"json": body}

    def upload(path, *contents):
        return f"POST {path}", "POST", path, {"files": [("file", each) for each in contents]}

    def at(age_h):
        return f"2024-03-{1 + age_h // 24:02}T{age_h % 24:02}:00Z"

    why, hours = {"reason": "benchmark"}, files.size.hours
    assays = pl.read_csv(files.folder / "assays.csv")
    results = assays.with_columns(pl.col("batch").replace(BATCH, "live")).write_csv().encode()
    kinds = ("online", "assays", "spectra")[: 2 + files.size.spectra]
    past = [(f"{kind}.csv", (files.folder / f"{kind}.csv").read_bytes().replace(b"\nB", b"\nP")) for kind in kinds]
    yield upload("assays/uploads?preview=true", ("lab.csv", results))
    yield upload("assays/uploads", ("lab.csv", results))
    yield upload("batches/uploads?preview=true", *past)
    yield upload("batches/uploads", *past)
    yield post("models/auto/predict", rows=files.rows())
    yield post("trainings/preview", name="auto")
    yield post("trainings/review", name="auto")
    yield post("sensors/preview", model="auto", vessel="R2")
    yield post("exclusions", batch=BATCH, tag="do", to_h=4, **why)
    yield post("samples", id="S1", batch="live", time_h=hours - 3)
    yield post("assays", sample="S1", analyte="biomass", value=11)
    yield post("samples/1/void", **why)
    yield post("batches/live/notes", text="antifoam added")
    yield post("batches/live/additions", time_h=hours - 3, volume=1, broth_volume=100)
    yield post("batches/live/conditions", conditions={"strain": "improved"})
    yield post("sensors/formula", vessels=["R1"], analyte="biomass", formula=FORMULA)
    yield "GET sensors/2/coefficients", "GET", "sensors/2/coefficients", {}
    yield "PATCH sensors/2, promoting it", "PATCH", "sensors/2", {"json": {"mode": "live"}}
    yield post("sensors/2/rollback")
    yield "PUT alarms/limits", "PUT", "alarms/limits", {"json": {"analyte": "biomass", "high": 1}}
    yield post("plant/apply")
    yield post("batches/live/split", end=at(hours // 2), start=at(hours // 2 + 1), name="second", **why)
    yield post("batches/second/merge", into="live", **why)
    yield post("batches/live/discard", **why)


def service_cpu_seconds(service):
    """The CPU time of the service and its workers. Their clocks are finer than the 10 ms in which psutil counts."""
    process, clock, total = psutil.Process(service.process.pid), ctypes.c_int(), 0.0
    for each in (process, *process.children(recursive=True)):
        if ctypes.CDLL(None).clock_getcpuclockid(each.pid, ctypes.byref(clock)) == 0:
            total += time.clock_gettime(clock.value)
    return total


def cpu_seconds_when_idle(service):
    while True:
        before = service_cpu_seconds(service)
        time.sleep(IDLE_CHECK_S)
        if service_cpu_seconds(service) - before < IDLE_SHARE * IDLE_CHECK_S:
            return before


def routes(files, model):
    with service_with(files, model) as service:
        # The first upload starts a worker.
        service.post("/assays/uploads?preview=true", files={"file": ("lab.csv", b"batch,time_h,biomass\nlive,1,1\n")})
        cpu_seconds_when_idle(service)
        for name, method, path, options in requests(files):
            began = service_cpu_seconds(service)
            answer = service.http.request(method, path, **options)
            assert answer.is_success, f"{name}: {answer.text}"
            yield name[:50], cpu_seconds_when_idle(service) - began


if __name__ == "__main__":
    measure = {"library": library, "commands": commands, "routes": routes}[sys.argv[1]]
    usual, large = SIZES[sys.argv[2]]
    with tempfile.TemporaryDirectory() as scratch:
        model_file = default_model(Path(scratch) / "training", usual.spectra)

        def measured(name, size):
            return measure(Files.simulated(Path(scratch) / name, size), model_file)

        if measure is not routes:
            list(measured("imports", Size(min(usual.batches, 3), 100, 3600, usual.spectra)))
        show_growth(measured("usual", usual), measured("large", large))
