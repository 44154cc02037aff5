"""What several test files share: simulated batches, the command line, and a real service process."""

import io
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar
from unittest.mock import patch

import httpx
import numpy as np
import polars as pl
import typer
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import make_url

from launching import fresh
from softassay.cli import main
from softassay.simulator import lab, pensim
from softassay.store.database import Database
from softassay.store.home import DATABASE, Home, sqlite_url
from softassay_models import modelfile
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable

TOKEN = "token-for-tests"
# How long a training may take before it counts as hung. It shares the cores with every other test.
TRAINING_S = 240
START_S = 120
INPUTS = [Variable(*item) for item in pensim.TAGS.items()]
ANALYTES = [Variable(*item) for item in pensim.ANALYTES.items()]
T0 = datetime(2024, 3, 1, tzinfo=UTC)
ANALYTES_TOML = "[analytes]\n" + "".join(f'{each.name} = {{ unit = "{each.unit}" }}\n' for each in ANALYTES)


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["detail"]


@cache
def _simulated(count, seed, faults, **options):
    return pensim.simulate(count, seed=seed, faults=faults, **options)


def pensim_batches(count, seed=0, every_h=12, noise=0.02, faults=(), **options):
    """Many tests ask for the same batches, so each gets a copy of one simulation."""
    batches = []
    for index, run in enumerate(deepcopy(_simulated(count, seed, tuple(faults), **options))):
        samples = lab.sample(run, seed=100 * seed + index, every_h=every_h, noise=noise)
        batches.append(Batch(f"B{index + 1}", run.time_h, run.tags, samples.time_h, samples.values))
    return batches


class Databases:
    """While `server` is set, each new home gets a database on it."""

    server = None
    urls: ClassVar = {}


def new_home(folder):
    folder.mkdir(exist_ok=True)
    if Databases.server and folder not in Databases.urls:
        Databases.urls[folder] = Databases.server.new_database()
    return folder


@cache
def _migrated_file():
    with TemporaryDirectory() as folder:
        Database.open(sqlite_url(file := Path(folder) / DATABASE), [], []).close()
        return file.read_bytes()


@cache
def _migrated_on(server):
    url = server.new_database()
    Database.open(make_url(url).set(drivername="postgresql+psycopg"), [], []).close()
    return url


def migrated_home(folder):
    """A new home whose database is a copy of an empty one, which saves running the migrations for each test."""
    folder.mkdir(exist_ok=True)
    if folder in Databases.urls or (folder / DATABASE).exists():
        return folder
    if Databases.server:
        Databases.urls[folder] = Databases.server.new_database(copy_of=_migrated_on(Databases.server))
    else:
        (folder / DATABASE).touch(mode=0o600)
        (folder / DATABASE).write_bytes(_migrated_file())
    return folder


def environment_of(home):
    return {"SOFTASSAY_DATABASE_URL": Databases.urls[home]} if home in Databases.urls else {}


@contextmanager
def connected(home, writing=False):
    with patch.dict(os.environ, environment_of(home)):
        database = Home(home).database
    try:
        with database.writing() if writing else database.reading() as db:
            yield db
    finally:
        database.close()


def push_plant(folder, units=pensim.TAGS, step="1h"):
    tags = "".join(f'{name} = {{ unit = "{unit}" }}\n' for name, unit in units.items())
    (migrated_home(folder) / "plant.toml").write_text(
        f'timezone = "Europe/Berlin"\nstep = "{step}"\n{ANALYTES_TOML}[sources.push]\nkind = "push"\n'
        + "".join(f'[vessels.{name}]\nsource = "push"\n[vessels.{name}.tags]\n{tags}' for name in ("R1", "R2"))
    )
    return folder


def pushed_rows(batch, frames=slice(None), name="live", start=T0):
    return [
        {"time": (start + timedelta(hours=age)).isoformat(), "batch": name, "time_h": age}
        | dict(zip(pensim.TAGS, values, strict=True))
        for age, values in zip(batch.time_h[frames].tolist(), batch.values[frames].tolist(), strict=True)
    ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(probe, seconds=40, every=0.05):
    """Asks less often as the wait goes on, since asking takes the cores from what is waited for."""
    began = time.monotonic()
    while not (found := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, "timed out"
        time.sleep(max(every, min(waited / 10, 5 * every)))
    return found


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pl.read_csv(self.out.encode(), infer_schema_length=None)


# Typer builds every command anew at each call, which takes longer than most commands do.
_command_of = cache(typer.main.get_command)


def cli(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    home = Path(arguments[arguments.index("--home") + 1]) if "--home" in arguments else None
    with (
        patch.object(sys, "argv", ["softassay", *map(str, arguments)]),
        patch.object(typer.main, "get_command", _command_of),
        patch.dict(os.environ, environment_of(home)),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return Ran(stop.code or 0, out.buffer.getvalue().decode(), err.getvalue())


def end(process):
    process.kill()
    process.wait()


class Simulator:
    def __init__(self, home, speed):
        command = ["simulate", "--same-materials", "--serve", "--home", home, "--port", free_port(), "--speed", speed]
        self.process = subprocess.Popen([sys.executable, "-m", "softassay", *map(str, command)])
        try:
            wait_for((home / "plant.toml").exists, START_S)
        except BaseException:
            end(self.process)
            raise

    def kill(self):
        end(self.process)


class Running:
    launch = fresh

    def __init__(self, home, command="serve", *arguments, **environment):
        self.home, self.log = home, home.parent / f"{home.name}-{time.monotonic_ns()}.log"
        self.log.touch()
        environment = os.environ | {"SOFTASSAY_TOKEN": TOKEN} | environment_of(home) | environment
        self.process = Running.launch([command, "--home", home, "--port", "0", *arguments], environment, self.log)

        def address():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"https?://127.0.0.1:\d+", self.log.read_text())

        try:
            self.url = wait_for(address, TRAINING_S if command == "demo" else START_S)[0]
        except BaseException:
            end(self.process)
            raise
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=60, trust_env=False)

    def get(self, path, **params):
        return self._ok(self.http.get(path, params=params)).json()

    def post(self, path, body=None, **options):
        return self._ok(self.http.post(path, json=body, **options)).json()

    def csv(self, path, **params):
        return self._ok(self.http.get(path, params={"format": "csv", **params})).content

    def _ok(self, response):
        assert response.is_success, response.text + self.log.read_text()
        return response

    def deploy(self, model, vessel, name="sensor", **options):
        self.post("/models", data={"name": name}, files={"file": modelfile.dumps(model)})
        return self.post("/sensors", {"model": name, "vessel": vessel, **options})

    def trained(self, job):
        """The job once it has ended. It yields the cores to the other tests, so that can take a while."""
        wait_for(lambda: self.get(f"/trainings/{job['id']}")["status"] in ("done", "failed"), TRAINING_S, every=0.5)
        return self.get(f"/trainings/{job['id']}")

    def age(self, vessel):
        return (self.get(f"/vessels/{vessel}")["batch"] or {}).get("time_h") or 0

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(30)

    def kill(self):
        self.http.close()
        end(self.process)


def metrics_of(service):
    """By name, followed by the labels' values."""
    families = text_string_to_metric_families(service.http.get(f"{service.url}/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def assert_live_equals_predict(service, batch, model, folder, *options, sensor=None):
    """The stored estimates are what `softassay predict` makes of the exported frames. Returns them."""
    which = {"sensor": sensor} if sensor else {}
    stored = pl.read_csv(service.csv(f"/batches/{batch}/estimates", **which), infer_schema_length=None)
    (folder / "frames.csv").write_bytes(service.csv(f"/batches/{batch}/frames", **which))
    (folder / "model").write_bytes(modelfile.dumps(model))
    again = cli("predict", folder / "model", "--online", folder / "frames.csv", *options).table
    both = stored.join(again, on=["time_h", "analyte"])
    assert len(both) == len(stored) > 0
    for _, part in both.group_by("analyte"):
        span = part["value"].max() - part["value"].min()
        for column in ("value", "lower", "upper"):
            np.testing.assert_allclose(part[column], part[f"{column}_right"], rtol=0, atol=1e-9 * span)
    assert both["quality"].to_list() == both["quality_right"].to_list()
    return stored
