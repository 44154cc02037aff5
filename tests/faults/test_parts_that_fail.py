import asyncio
import os
import socket
from datetime import timedelta
from pathlib import Path

import httpx
import numpy as np
import pytest
from sqlalchemy import select, update

from softassay.common import times
from softassay.live.runtime import Runtime
from softassay.sensors import deployment, modes
from softassay.sensors import queries as sensors
from softassay.sensors.catalog import StoredSensors
from softassay.sensors.models import queries as models
from softassay.sources import push
from softassay.store import tables
from softassay.store.home import Home
from softassay_models import modelfile
from softassay_models.features.pipeline import Pipeline
from support import INPUTS, T0, TOKEN, connected, push_plant, pushed_rows, refusal


def resident_mb(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def test_a_damaged_model_stops_only_its_own_sensor(tmp_path, serve, model, auto, past):
    service = serve(home := push_plant(tmp_path / "home"))
    service.deploy(model, "R1", name="damaged")
    service.deploy(auto, "R2")
    service.stop()
    with connected(home, writing=True) as db:
        content = bytearray(modelfile.dumps(model))
        content[-99] ^= 1
        db.execute(update(tables.models).where(tables.models.c.name == "damaged").values(content=bytes(content)))
    service = serve(home)
    for vessel in ("R1", "R2"):
        service.post(f"/vessels/{vessel}/readings", {"rows": pushed_rows(past[0], slice(9), vessel)})
    assert {each["reason"][:21] for each in service.get("/batches/R1/estimates")["items"]} == {"the sensor cannot run"}
    assert {each["quality"] for each in service.get("/batches/R2/estimates")["items"]} == {"good"}
    row = dict.fromkeys(["time_h", *model.card.input_names], 1)
    assert "damaged" in refusal(service.http.post("/models/damaged/predict", json={"rows": [row]}), 422)


def test_a_sensor_that_raises_on_one_vessel_leaves_the_other_alone(tmp_path, monkeypatch, model, past):
    home, advance, poison = Home(push_plant(tmp_path)), Pipeline.advance, 12345.0

    def fragile(self, state, age, values, *more):
        if (values == poison).any():
            raise FloatingPointError("poisoned")
        return advance(self, state, age, values, *more)

    monkeypatch.setattr(Pipeline, "advance", fragile)
    with home.database.writing() as db:
        stored = models.add(db, "m", modelfile.dumps(model), "test")
        for vessel in ("R1", "R2"):
            deployment.deploy(db, home.plant, vessel, stored, "test")

    async def run():
        runtime = Runtime(home.plant, home.database, StoredSensors())
        await push.PushReceiver("push", runtime, home.pki).open()
        for hour, values in enumerate(past[0].values[:9].tolist()):
            with home.database.writing() as db:
                for vessel in ("R1", "R2"):
                    tags = {
                        each.name: poison if (vessel, hour) == ("R1", 3) else value
                        for each, value in zip(INPUTS, values, strict=True)
                    }
                    row = push.Row(
                        times.from_aware(T0) + hour * times.HOUR,
                        tags,
                        (),
                        push.batch_signals(vessel, float(hour), None),
                    )
                    push.pack(home.plant, vessel, [row]).push(db)
                if hour == 6:
                    modes.set_correction(db, sensors.find(db, 1), False, "test")
            await runtime.updater.catch_up()

    asyncio.run(run())
    with home.database.reading() as db:
        made = db.execute(select(tables.estimates).where(tables.estimates.c.analyte == "penicillin")).all()
    assert [row.age_h for row in made if "poisoned" in row.reason] == [3, 5, 6, 7]
    np.testing.assert_allclose([row.value for row in made if row.sensor_id == 2], model.predict(past[0]).value[:8, 0])


@pytest.mark.timeout(600)
def test_memory_is_flat_over_many_batches_while_a_browser_never_reads(
    tmp_path, serve, auto, past, full, record_property
):
    if not Path("/proc/self/statm").exists():
        pytest.skip("this needs Linux")
    service = serve(push_plant(tmp_path / "home"))
    service.deploy(auto, "R1")
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        deaf.connect(("127.0.0.1", httpx.URL(service.url).port))
        deaf.sendall(f"GET /api/v1/stream HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
        sizes, batches = [], 1000 if full else 100
        for number in range(batches):
            rows = pushed_rows(past[number % 6], slice(100), f"B{number}", T0 - timedelta(days=5 * (batches - number)))
            service.post("/vessels/R1/readings", {"rows": rows[:50]})
            service.post("/assays", {"batch": f"B{number}", "time_h": 24, "analyte": "biomass", "value": 1.5})
            service.post("/vessels/R1/readings", {"rows": rows[50:]})
            sizes.append(resident_mb(service.process))
    assert len(service.get("/batches")["items"]) == batches
    record_property("resident MB after a fifth, and after all", f"{sizes[batches // 5]:.0f}, {sizes[-1]:.0f}")
    # A leak shows in every tenth of the run. A background job takes its working memory once, whenever it first runs.
    growth = np.diff(sizes[batches // 5 - 1 :: batches // 10])
    assert np.median(growth) * len(growth) < 12
