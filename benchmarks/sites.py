"""Homes of any size for the service's benchmarks."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
from sqlalchemy import insert, literal, select, update

from softassay.common import times
from softassay.lab.assays import entry as assays
from softassay.lab.batch_lookup import Origin
from softassay.live import engine
from softassay.live.held_values import GOOD
from softassay.live.lifecycle import AGE, ID
from softassay.live.queries.saving import save_advances
from softassay.live.rebuild import resume
from softassay.preparation.replicates import Replicate
from softassay.sensors.catalog import StoredSensors
from softassay.sensors.deployment import deploy
from softassay.sensors.models import queries as models
from softassay.simulator import lab, pensim
from softassay.store import tables
from softassay.store.home import Home
from softassay.trends.tiles import next_tiles
from softassay_models import modelfile
from softassay_models.training import train

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import ANALYTES, ANALYTES_TOML, INPUTS, pensim_batches

STEP = 10 * times.SECOND


@cache
def default_model():
    return modelfile.dumps(train(pensim_batches(12, step_h=0.2), INPUTS, ANALYTES))


def values_at(run, ages_h):
    return np.column_stack([np.interp(ages_h, run.time_h, column) for column in run.tags.T])


def running_site(folder, vessels, frames, seed=31):
    """Push vessels V0, V1, … in batches B0, B1, …, each `frames` steps old with an assay every 12 h.

    V0 goes through the engine, and the others are copies. Returns the row that would come next.
    """
    tags = "".join(f'{name} = {{ unit = "{unit}" }}\n' for name, unit in pensim.TAGS.items())
    sections = "".join(f'[vessels.V{n}]\nsource = "push"\n[vessels.V{n}.tags]\n{tags}' for n in range(vessels))
    folder.mkdir()
    source = '[sources.push]\nkind = "push"\ntrust_clock = true\ngrace = "0s"\n'
    (folder / "plant.toml").write_text(f'step = "10s"\n{ANALYTES_TOML}{source}{sections}')
    home, run = Home(folder), pensim.simulate(1, seed=seed, step_h=0.2)[0]
    start, samples = (times.now() // STEP - frames) * STEP, lab.sample(run, seed=seed)
    values = values_at(run, np.arange(frames + 1) * STEP / times.HOUR).tolist()
    with home.database.writing() as db:
        model = models.add(db, "auto", default_model(), "benchmark")
        sensor = deploy(db, home.plant, "V0", model, "benchmark")
        catalog = StoredSensors()
        # The last frame comes after the assays, so that nothing waits to be acted on.
        for first, last in ((0, frames - 1), (frames - 1, frames)):
            vessel = resume(db, home.plant, "V0", catalog)
            vessel.layout.store(db)
            if not first:
                vessel.framer.receive([(start, ID, "B0", GOOD, start), (start, AGE, 0.0, GOOD, start)])
            for row in range(first, last):
                time = start + row * STEP
                vessel.framer.receive([(time, tag, value, GOOD, time) for tag, value in enumerate(values[row])])
                if row % 1000 == 0 or row == last - 1:
                    save_advances(db, engine.advance([(vessel, time + 1)]))
            with assays.AssayEntry(db, home.plant, "benchmark") as entry:
                for age_h, results in zip(samples.time_h.tolist(), samples.values.tolist(), strict=True):
                    for analyte, value in zip(pensim.ANALYTES, results, strict=True):
                        if not first and age_h * times.HOUR < last * STEP:
                            entry.enter(assays.Result(Origin("B0", time_h=age_h), analyte, [Replicate(value)]))
        while (new := next_tiles(db, sensor.vessel_id)).tiles:
            new.store(db)
    for number in range(1, vessels):
        with home.database.writing() as db:
            _copy_vessel(db, sensor, number)
    home.close()
    time = times.to_datetime(start + frames * STEP + 1).isoformat()
    return dict(zip(pensim.TAGS, values[-1], strict=True)) | {"time": time}


def _copy_vessel(db, sensor, number):
    def copy(table, where, **changes):
        kept = [column for column in table.c if column.name != "id" or "id" in changes]
        columns = [literal(changes[each.name]) if each.name in changes else each for each in kept]
        db.execute(insert(table).from_select(kept, select(*columns).where(where)))

    first = db.execute(select(tables.vessels).where(tables.vessels.c.id == sensor.vessel_id)).one()
    memory = first.memory.replace(b'"B0"', b'"B%d"' % number)
    change = update(tables.vessels).where(tables.vessels.c.name == f"V{number}")
    vessel = db.scalar(change.values(last_frame=first.last_frame, memory=memory).returning(tables.vessels.c.id))
    name, own_sensor = f"B{number}", sensor.id + number
    batch = db.scalar(select(tables.batches.c.id).where(tables.batches.c.name == "B0"))
    copy(tables.batches, tables.batches.c.id == batch, id=name, name=name, label=name, vessel_id=vessel)
    copy(tables.sensors, tables.sensors.c.id == sensor.id, id=own_sensor, vessel_id=vessel)
    copy(tables.assays, tables.assays.c.batch_id == batch, batch_id=name)
    copy(tables.checkpoints, tables.checkpoints.c.sensor_id == sensor.id, sensor_id=own_sensor, batch_id=name)
    copy(tables.estimates, tables.estimates.c.sensor_id == sensor.id, sensor_id=own_sensor)
    for table in (tables.frames, tables.tiles):
        copy(table, table.c.vessel_id == sensor.vessel_id, vessel_id=vessel)
