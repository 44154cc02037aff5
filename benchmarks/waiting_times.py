"""How long a user waits for a small `predict`, a long batch's estimates as a file, and the demo, beside their peers.

python benchmarks/waiting_times.py predict
python benchmarks/waiting_times.py files [HOURS]
python benchmarks/waiting_times.py demo CHECKOUT_OF_9AFCA3E
"""

import io
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import polars as pl
import xlsxwriter

from softassay.simulator import pensim
from softassay_models.data.card import Variable
from softassay_models.training import train

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import Running, cli, pensim_batches, push_plant, pushed_rows, wait_for

STEP_H, PUSHED_ROWS = 10 / 3600, 3600


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def show(what, own, peer, bar):
    print(f"{what}: {own:.2f} s against {peer:.2f} s, {own / peer:.2f} times (bar: at most {bar})", flush=True)


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def predict(folder):
    online, model, small = folder / "online.csv", folder / "model", folder / "small.csv"
    cli("simulate", "--out", folder, "--batches", 4)
    cli("train", "--online", online, "--assays", folder / "assays.csv", "--target", "penicillin", "--out", model)
    pl.read_csv(online, n_rows=400).write_csv(small)
    commands = ("-m", "softassay", "predict", model, "--online", small), ("-c", "import numpy, polars")
    rounds = [[seconds(lambda each=each: python(*each)) for each in commands] for _ in range(7)]
    show("predict on 400 rows", *map(min, zip(*rounds, strict=True)), 3)


@contextmanager
def service_with_batch(folder, hours):
    """A service whose batch `live` has that many hours at a 10 s step, with estimates of three analytes."""
    inputs, analytes = ([Variable(*item) for item in units.items()] for units in (pensim.TAGS, pensim.ANALYTES))
    run = pensim_batches(1, seed=31, step_h=1 / 60, hours=hours)[0]
    minutes = pushed_rows(run)
    ages = [step * STEP_H for step in range(round(hours / STEP_H) + 1)]
    start = pl.Series([minutes[0]["time"]]).str.to_datetime(time_zone="UTC")[0]
    times = pl.datetime_range(start, start + timedelta(hours=hours), "10s", eager=True)
    rows = [minutes[step // 6] | {"time": times[step].isoformat(), "time_h": age} for step, age in enumerate(ages)]
    service = Running(push_plant(folder, step="10s"))
    try:
        service.deploy(train(pensim_batches(3), inputs, analytes, "pls"), "R1")
        for first in range(0, len(rows), PUSHED_ROWS):
            service.post("/vessels/R1/readings", {"rows": rows[first : first + PUSHED_ROWS]})
        wait_for(lambda: service.age("R1") > hours - 2 * STEP_H, 120)
        service.http.timeout = 300
        yield service
    finally:
        service.kill()


def files(folder, hours="400"):
    def read():
        with closing(sqlite3.connect(service.home / "softassay.db")) as db:
            return db.execute("SELECT * FROM estimates ORDER BY time, analyte").fetchall()

    def plain_csv():
        pl.DataFrame(read(), orient="row", infer_schema_length=None).write_csv()

    def plain_xlsx():
        options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
        with xlsxwriter.Workbook(io.BytesIO(), options) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(cells):
                sheet.write_row(number, 0, row)

    def download(format):
        return service.http.get("/batches/live/estimates", params={"format": format}).raise_for_status().content

    with service_with_batch(folder / "home", int(hours)) as service:
        # Looking for dates in every row would take longer than all that is measured here.
        cells = pl.read_csv(download("csv"), try_parse_dates=True, infer_schema_length=1000).rows()
        show(f"{len(cells):,} estimates as CSV", seconds(lambda: download("csv")), seconds(plain_csv), 3)
        show("as XLSX", seconds(lambda: download("xlsx")), seconds(plain_xlsx), 1.5)


def demo(folder, release):
    def until_live(home, **environment):
        began = time.perf_counter()
        service = Running(home, "demo", **environment)
        try:
            age = service.age("F1")
            wait_for(lambda: service.age("F1") > age and service.get("/vessels/F1")["estimates"])
            return time.perf_counter() - began
        finally:
            service.kill()

    checkout = Path(release).resolve()
    (folder / "softassay_migrations").symlink_to(checkout / "migrations")
    release_path = f"{checkout / 'service'}:{checkout / 'models'}:{folder}"
    show("the demo", until_live(folder / "now"), until_live(folder / "released", PYTHONPATH=release_path), 0.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"predict": predict, "files": files, "demo": demo}[sys.argv[1]](Path(scratch), *sys.argv[2:])
