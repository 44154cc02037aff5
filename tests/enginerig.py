"""The engine in this process, on a home with pushed vessels R1 and R2."""

import asyncio
import os
from unittest.mock import patch

from sqlalchemy import select

from softassay.common import times
from softassay.health.readiness import problems
from softassay.live.runtime import Runtime
from softassay.sensors import deployment
from softassay.sensors.catalog import StoredSensors
from softassay.sensors.models import queries as models
from softassay.sources import push
from softassay.store import tables
from softassay.store.frames import Frames, Layout, read_frames
from softassay.store.home import Home
from softassay.store.vessels import find_vessel
from softassay_models import modelfile
from softassay_models.data.estimates import QUALITY_NAMES
from support import INPUTS, T0, environment_of, push_plant

START = times.from_aware(T0)


def trusted_plant(folder, **options):
    """A plant whose old readings count as live."""
    toml = push_plant(folder, **options) / "plant.toml"
    toml.write_text(toml.read_text().replace('kind = "push"', 'kind = "push"\ntrust_clock = true'))
    return folder


def rows_of(batch, hours, name="A", start=START, shift=0):
    """The batch's readings at these ages, stamped by a clock that is `shift` ms off."""
    return [
        push.Row(
            start + shift + hour * times.HOUR,
            dict(zip((each.name for each in INPUTS), batch.values[batch.frame_at(hour)].tolist(), strict=True)),
            (),
            push.batch_signals(name, float(hour), None),
        )
        for hour in hours
    ]


class EngineRig:
    def __init__(self, folder):
        with patch.dict(os.environ, environment_of(folder)):
            self.home, self.runner = Home(folder), asyncio.Runner()
            self.restart()

    def restart(self):
        """Forget all that is in memory, as kill -9 does."""
        self.runtime = Runtime(self.home.plant, self.home.database, StoredSensors())
        for name in self.home.plant.push_sources:
            self.runner.run(push.PushReceiver(name, self.runtime, self.home.pki).open())

    def close(self):
        self.runner.close()
        self.home.database.close()

    def catch_up(self):
        self.runner.run(self.runtime.updater.catch_up())

    def write(self, work):
        with self.home.database.writing() as db:
            return work(db)

    def change(self, work):
        result = self.write(work)
        self.catch_up()
        return result

    def deploy(self, model, *vessels, name="m", **options):
        with self.home.database.writing() as db:
            stored = models.add(db, name, modelfile.dumps(model), "test")
            for vessel in vessels:
                deployment.deploy(db, self.home.plant, vessel, stored, "test", **options)
        self.catch_up()

    def journal(self, rows, vessel="R1"):
        """Store a push, and return how many of its rows are late."""
        return self.write(push.pack(self.home.plant, vessel, rows).push)

    def push(self, rows, vessel="R1"):
        late = self.journal(rows, vessel)
        self.catch_up()
        return late

    def status(self, vessel="R1"):
        return self.runtime.status.vessels[vessel]

    def shown(self, vessel="R1"):
        """The quality and reason of the vessel's first live estimate."""
        estimate = self.status(vessel).estimates()[0]
        return QUALITY_NAMES[estimate.quality], estimate.reason

    def problems(self):
        return [problem.detail for problem in problems(self.runtime)]

    def table(self, name):
        table = tables.metadata.tables[name]
        with self.home.database.reading() as db:
            return db.execute(select(table).order_by(*table.primary_key)).all()

    def frames(self, vessel="R1"):
        layout = Layout.of(self.home.plant.vessels[vessel])
        with self.home.database.reading() as db:
            return Frames.joined(list(read_frames(db, find_vessel(db, vessel).id, layout, 0, times.FOREVER)))

    def hours(self, vessel="R1"):
        return ((self.frames(vessel).time - START) / times.HOUR).tolist()

    def estimates(self, sensor=1):
        """The sensor's stored estimates of penicillin, by age."""
        rows = self.table("estimates")
        return {row.age_h: row for row in rows if (row.sensor_id, row.analyte) == (sensor, "penicillin")}
