"""The demo: a simulated site, its lab and the real service, in one process."""

import asyncio
import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from softassay.api.server import Listener
from softassay.auth.queries import links, tokens, users
from softassay.auth.roles import Role
from softassay.batches import queries as batches
from softassay.batches.conditions import entry as condition_entry
from softassay.common import times
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.common.files import write_atomically
from softassay.common.supervision import restart_on_failure
from softassay.lab.assays import entry as assays
from softassay.lab.batch_lookup import Origin
from softassay.live import engine
from softassay.live.framing import Reading
from softassay.live.held_values import GOOD
from softassay.live.lifecycle import AGE, ID, INOCULATED
from softassay.live.queries.saving import save_advances
from softassay.live.rebuild import resume
from softassay.offline.importing import staging
from softassay.preparation.conditions import ConditionRecord
from softassay.preparation.replicates import Replicate
from softassay.retraining import queries as trainings
from softassay.retraining.jobs import order_training
from softassay.retraining.order import Order
from softassay.retraining.planning import make_plan
from softassay.sensors.catalog import StoredSensors
from softassay.sensors.deployment import deploy
from softassay.sensors.models import queries as models
from softassay.sensors.queries import list_sensors
from softassay.service import Service
from softassay.simulator import lab, pensim
from softassay.simulator.site import AGES_H, BATCH_H, STEP, Site, conditions_toml, plant_toml, trust_simulator
from softassay.simulator.tidy import batch_name
from softassay.sources.push import condition_signals
from softassay.store import rates
from softassay.store.frames import Layout, LayoutTag
from softassay.store.home import Home
from softassay.store.vessels import list_vessels
from softassay_models import modelfile
from softassay_models.data.batch import Batch
from softassay_models.data.card import DEFAULT_METHOD, METHOD_NAMES, Variable
from softassay_models.data.conditions import Conditions

PAST_BATCHES = 12
# In reverse, since the last of them is the quickest to train.
OTHER_METHODS = [name for name in reversed(METHOD_NAMES) if name != DEFAULT_METHOD]
WHO = "demo"
RATES = """
[rates]
growth_rate = { kind = "growth", of = "biomass", unit = "1/h" }
"""
FORMULAS = """
[formulas]
glucose_fed = { formula = "fed_mass(feed, feed_glucose)", unit = "kg" }
co2_rate = { formula = "rate(co2, 12 h)", unit = "mmol/L/h" }
"""


@dataclass
class Demo:
    """A home whose plant is the simulated site, served over OPC UA at `url`."""

    home: Home
    site: Site
    url: str

    @classmethod
    @contextmanager
    def opened(cls, folder: Path) -> Iterator["Demo"]:
        # These may be set for a real plant, whose database and recipients the demo must never reach.
        for name in ("SOFTASSAY_DATABASE_URL", "SOFTASSAY_NOTIFY"):
            os.environ.pop(name, None)
        home, marker = Home(folder), folder / "demo.json"
        if home.plant_file.exists() and not marker.exists():
            raise Conflict(f"{folder} is the home of another plant; give the demo its own with --home")
        folder.mkdir(parents=True, exist_ok=True)
        with home.owned():
            if not marker.exists():
                write_atomically(marker, json.dumps({"epoch": times.now(), "varied_materials": True}).encode())
            with socket.create_server(("127.0.0.1", 0)) as free:
                url = f"opc.tcp://127.0.0.1:{free.getsockname()[1]}"
            settings = (
                f"# Written anew each time the demo starts.\n{plant_toml(url)}{conditions_toml()}{FORMULAS}{RATES}"
            )
            write_atomically(home.plant_file, settings.encode())
            trust_simulator(home.pki)
            # A home from before conditions has models that were trained on batches of the same materials.
            saved = json.loads(marker.read_bytes())
            yield cls(home, Site(saved["epoch"], varied_materials=saved.get("varied_materials", False)), url)

    @property
    def _last_frame(self) -> int | None:
        with self.home.database.reading() as db:
            return max((vessel.last_frame for vessel in list_vessels(db) if vessel.last_frame), default=None)

    @property
    def prepared(self) -> bool:
        return self._last_frame is not None

    @property
    def first_batch(self) -> str:
        vessel = next(iter(AGES_H))
        return self.site.batch(vessel, self.site.number_at(vessel, self._last_frame or 0)).name

    def new_credentials(self) -> tuple[str, str]:
        """Return a link that signs in, and an API token. Those of the last start stop working."""
        with self.home.database.writing() as db:
            with suppress(NotFound):
                tokens.revoke(db, WHO, WHO)
            user = users.get(db, WHO) or users.add(db, WHO, Role.ADMINISTRATOR, WHO)
            users.change(db, user, WHO, Role.ADMINISTRATOR, disabled=False)
            return links.create(db, "enter", user.id), tokens.create(db, WHO, Role.ADMINISTRATOR, WHO)

    def prepare(self) -> None:
        """Store past batches, a model trained on them, and the running batches up to now: all of that, or none."""
        from joblib import parallel_config

        from softassay_models.parallel import ALL_CORES
        from softassay_models.training import Options, train

        runs = pensim.simulate(PAST_BATCHES, step_h=STEP / times.HOUR, varied_materials=True)
        drawn = [lab.sample(run, seed=index) for index, run in enumerate(runs)]
        past = [
            Batch(batch_name(index), run.time_h, run.tags, samples.time_h, samples.values, conditions=run.conditions)
            for index, (run, samples) in enumerate(zip(runs, drawn, strict=True))
        ]
        inputs, analytes = ([Variable(*item) for item in units.items()] for units in (pensim.TAGS, pensim.ANALYTES))
        options = Options(condition_units={name: unit for name, unit in pensim.CONDITIONS.items() if unit})
        # Threads start at once, and most of the work releases the interpreter's lock.
        with parallel_config(backend="threading", n_jobs=ALL_CORES):
            trained = train(past, inputs, analytes, DEFAULT_METHOD, options)
        plant, layout = (
            self.home.plant,
            Layout(tuple(LayoutTag(name, unit, "level") for name, unit in pensim.TAGS.items())),
        )
        with staging(self.home.database, past, layout, {}) as staged, self.home.database.writing() as db:
            rates.record(db, plant)
            with assays.AssayEntry(db, plant, WHO) as entry:
                for each, samples in zip(staged, drawn, strict=True):
                    condition_entry.enter_from_file(db, each.publish(db, WHO), _records(each.batch.conditions), WHO)
                    for result in _results(each.batch.name, samples, -1, float("inf")):
                        entry.enter(result)
            stored = models.add(db, DEFAULT_METHOD, modelfile.dumps(trained), WHO)
            for vessel in AGES_H:
                deploy(db, plant, vessel, stored, WHO)
                self._run_batch_so_far(db, vessel)

    def _run_batch_so_far(self, db: Connection, name: str) -> None:
        """Put the vessel's batch so far through the engine, as if the service had been watching."""
        batch = self.site.batch(name, 0)
        vessel = resume(db, self.home.plant, name, StoredSensors())
        readings: list[Reading] = [
            (batch.start, signal, value, GOOD, batch.start)
            for signal, value in ((ID, batch.name), (INOCULATED, 1.0), (AGE, 0.0))
        ]
        conditions = condition_signals(_records(batch.run.conditions))
        readings += [(batch.start, signal, value, GOOD, batch.start) for signal, value in conditions.items()]
        for row, values in enumerate(batch.run.tags[: AGES_H[name] * times.HOUR // STEP + 1].tolist()):
            time = batch.start + row * STEP
            readings += [(time, tag, value, GOOD, time) for tag, value in enumerate(values)]
        vessel.framer.receive(readings)
        while advances := engine.advance([(vessel, readings[-1][0] + 1)]):
            save_advances(db, advances)

    def _enter_lab_results(self, since: int, until: int) -> None:
        """Enter the results that the lab finished in that time."""
        with self.home.database.writing() as db, assays.AssayEntry(db, self.home.plant, "simulated lab") as entry:
            for vessel in AGES_H:
                for number in range(self.site.number_at(vessel, since), self.site.number_at(vessel, until) + 1):
                    batch = self.site.batch(vessel, number)
                    if batches.with_name(db, batch.name):
                        ages = ((time - batch.start) / times.HOUR for time in (since, until))
                        for result in _results(batch.name, batch.samples, *ages):
                            # Someone trying the demo may have ended the batch, or entered this sample themselves.
                            with suppress(UserError):
                                entry.enter(result)

    def _order_other_methods(self) -> None:
        """Queue a training for each method that has no model yet, so that the start does not wait for them."""
        past = [batch_name(index) for index in range(PAST_BATCHES)]
        with self.home.database.writing() as db:
            taken = {key.name for key in models.list_keys(db)} | {job.order.name for job in trainings.unfinished(db)}
            for method in OTHER_METHODS:
                if method not in taken:
                    order = Order(method, method, list(pensim.ANALYTES), list(pensim.TAGS), batches=past)
                    # Someone trying the demo may have renamed or discarded these batches.
                    with suppress(UserError):
                        order_training(db, order, make_plan(db, self.home.plant, order), WHO)

    def _deploy_other_methods(self) -> None:
        """Run each newly trained method in shadow on every vessel."""
        with self.home.database.writing() as db:
            for key in models.list_keys(db):
                if key.name in OTHER_METHODS and not list_sensors(db, model=key.name):
                    for vessel in AGES_H:
                        deploy(db, self.home.plant, vessel, models.find(db, key.name), WHO, "shadow")

    async def run(self, listener: Listener, speed: float, announce: Callable[[], None]) -> None:
        now = self._last_frame or self.site.epoch
        await asyncio.to_thread(self._enter_lab_results, now - BATCH_H * times.HOUR, now)
        service = Service(self.home)
        vessels = service.runtime.status.vessels
        async with self.site.server(self.url, self.home.pki, now, speed) as server:

            async def run_plant() -> None:
                # The clock stands still until the service is listening, so that no frame is missed.
                while any(vessel.link_problem for vessel in vessels.values()):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
                announce()
                await server.run()

            async def run_lab() -> None:
                reported = now
                while True:
                    await asyncio.sleep(1)
                    until = min(vessel.time or now for vessel in vessels.values())
                    await asyncio.to_thread(self._enter_lab_results, reported, until)
                    reported = until

            async def add_other_methods() -> None:
                await asyncio.sleep(3)  # The first estimates come first.
                await asyncio.to_thread(self._order_other_methods)
                while True:
                    await asyncio.to_thread(self._deploy_other_methods)
                    await asyncio.sleep(2)

            supervised = {"the simulated lab": run_lab, "the demo's other methods": add_other_methods}
            jobs = [partial(restart_on_failure, name, job) for name, job in supervised.items()]
            await service.run(listener, beside=[run_plant, *jobs])


def _records(conditions: Conditions) -> list[ConditionRecord]:
    return [ConditionRecord(name, value, pensim.CONDITIONS[name]) for name, value in conditions.items()]


def _results(batch: str, samples: lab.Samples, since_h: float, until_h: float) -> list[assays.Result]:
    return [
        assays.Result(Origin(batch, time_h=time_h), analyte, [Replicate(float(f"{value:.4g}"))])
        for time_h, reported_h, values in zip(samples.time_h.tolist(), samples.reported_h, samples.values, strict=True)
        if since_h < reported_h <= until_h
        for analyte, value in zip(pensim.ANALYTES, values, strict=True)
    ]
