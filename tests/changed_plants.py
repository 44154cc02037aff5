"""A home with a sensor part of the way through a batch, whose plant.toml a test then changes.

Each step opens the home anew, as a restart does, and runs the engine in this process.
"""

import asyncio
import os
from contextlib import closing, contextmanager
from unittest.mock import patch

from softassay.alarms.limits import editing as limits
from softassay.batches import queries as batches
from softassay.common.times import HOUR, from_aware
from softassay.lab.additions.entry import AdditionEntry, ReportedAddition
from softassay.lab.assays.entry import AssayEntry, Result
from softassay.lab.batch_lookup import Origin
from softassay.live.runtime import Runtime
from softassay.preparation.replicates import Replicate
from softassay.sensors.catalog import StoredSensors
from softassay.sensors.deployment import deploy
from softassay.sensors.estimates.comparison import compare
from softassay.sensors.models import queries as models
from softassay.simulator import pensim
from softassay.sources import push
from softassay.store.home import Home
from softassay_models import modelfile
from support import T0, cli, environment_of, push_plant

START = from_aware(T0)
MOLAR_MASS = 334.4
IN_GRAMS = 'penicillin = { unit = "g/L" }'
IN_MOLES = f'penicillin = {{ unit = "mmol/L", molar_mass = {MOLAR_MASS} }}'
MMOL_PER_GRAM = 1000 / MOLAR_MASS


class ChangedPlant:
    def __init__(self, folder, batch):
        self.folder, self.batch = push_plant(folder), batch
        self.toml = folder / "plant.toml"

    def edit(self, old, new):
        assert old in self.toml.read_text()
        self.toml.write_text(self.toml.read_text().replace(old, new))

    def command(self, *words):
        return cli(*words, "--home", self.folder)

    @contextmanager
    def home(self):
        with patch.dict(os.environ, environment_of(self.folder)), closing(Home(self.folder)) as home:
            yield home

    @contextmanager
    def writing(self):
        with self.home() as home, home.database.writing() as db:
            yield db, home.plant

    def deploy(self, model, vessel="R1"):
        with self.writing() as (db, plant):
            return deploy(db, plant, vessel, models.add(db, "sensor", modelfile.dumps(model), "test"), "test")

    def run(self, frames, vessel="R1", names=pensim.TAGS):
        """Push these frames of the batch, and return the live estimates by analyte."""
        rows = [
            push.Row(
                START + round(age * HOUR), dict(zip(names, values, strict=True)), (), push.batch_signals("B", age, None)
            )
            for age, values in zip(self.batch.time_h[frames].tolist(), self.batch.values[frames].tolist(), strict=True)
        ]

        async def play(home):
            runtime = Runtime(home.plant, home.database, StoredSensors())
            await push.PushReceiver("push", runtime, home.pki).open()
            await runtime.updater.catch_up()
            runtime.status.set_link([vessel], 60, "")
            self.status = runtime.status
            return {each.analyte: each for each in runtime.status.vessels[vessel].estimates()}

        with self.home() as home:
            with home.database.writing() as db:
                push.pack(home.plant, vessel, rows).push(db)
            return asyncio.run(play(home))

    def assay(self, time_h, value, analyte="penicillin", unit=None):
        with self.writing() as (db, plant), AssayEntry(db, plant, "test") as entry:
            return entry.enter(Result(Origin("B", time_h=time_h), analyte, [Replicate(value, unit)]))

    def addition(self, time_h, volume, confirmed=False, **concentrations):
        given = {name: (value, None) for name, value in concentrations.items()}
        with self.writing() as (db, plant), AdditionEntry(db, plant, "test") as entry:
            return entry.enter(ReportedAddition(Origin("B", time_h=time_h), volume, 100, given, None, confirmed))

    def limit(self, high, analyte="penicillin", vessel="R1"):
        with self.writing() as (db, plant):
            return limits.change(db, plant, vessel, analyte, {"high": high, "delay_s": 0}, "test", None)

    def pairs(self):
        with self.writing() as (db, plant):
            return compare(db, plant, batches.find(db, "B"))
