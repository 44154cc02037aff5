"""Simulator, OPC UA, engine, database and REST together."""

import asyncio
import re
import shlex
import signal
import sqlite3
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

from softassay.common.certificates import ensure_identity
from softassay.simulator import lab, pensim
from softassay.simulator.server import PlantServer, Recording
from softassay.simulator.site import vessel_toml
from softassay_models import modelfile
from softassay_models.data.arrays import rmse
from softassay_models.data.card import METHOD_NAMES
from support import ANALYTES_TOML, T0, assert_live_equals_predict, cli, free_port, wait_for

pytestmark = pytest.mark.fresh_processes


@pytest.fixture
def plant(tmp_path):
    """A server with one batch on F1, whose clock moves only when the test says so."""
    run, url = pensim.simulate(1, seed=7)[0], f"opc.tcp://127.0.0.1:{free_port()}"
    home = tmp_path / "home"
    home.mkdir()
    source = f'[sources.dcs]\nkind = "opcua"\nurl = "{url}"\ntrust_clock = true\nsampling = "100ms"\nqueue = 1000\n'
    (home / "plant.toml").write_text(f'step = "1h"\n{ANALYTES_TOML}{source}{vessel_toml("F1", "dcs", pensim.TAGS)}')

    def server(hours):
        vessels = {"F1": [Recording("E2E", T0, run.time_h, run.tags)]}
        return PlantServer(url, ensure_identity(tmp_path, "server"), list(pensim.TAGS), vessels, at(hours), 360_000)

    return home, run, server


def at(hours):
    return T0 + timedelta(hours=hours)


def test_a_batch_from_tags_to_comparison_across_a_crash_and_an_outage(plant, serve, model, tmp_path):
    home, run, make_server = plant
    wait = lambda probe: asyncio.to_thread(wait_for, probe)  # noqa: E731

    async def play():
        async with make_server(-3) as server:
            service = await asyncio.to_thread(serve, home)
            service.deploy(model, "F1")
            command = await wait(lambda: re.search(r"run: softassay (.*)", service.get("/vessels/F1")["problem"]))
            assert "offered the thumbprint" in cli("opcua", "trust", "dcs", "00", "--home", home).err
            assert cli(*shlex.split(command[1])).code == 0
            await wait(lambda: service.get("/vessels/F1")["problem"] is None)
            await server.run(at(150.5))
            await wait(lambda: service.age("F1") == 150)
            assert {each["quality"] for each in service.get("/vessels/F1")["estimates"]} == {"good"}

            service.stop(signal.SIGKILL)
            service = await asyncio.to_thread(serve, home)
            await wait(lambda: service.get("/vessels/F1")["problem"] is None)
            await server.run(at(300.5))
            await wait(lambda: service.age("F1") == 300)

        await wait(lambda: service.get("/vessels/F1")["problem"])
        assert {(each["quality"], each["value"]) for each in service.get("/vessels/F1")["estimates"]} == {("bad", None)}
        async with make_server(305.5) as server:
            await wait(lambda: service.get("/vessels/F1")["problem"] is None)
            await server.run(at(404))
            await wait(lambda: service.get("/batches/E2E")["end"])
        return service

    service = asyncio.run(play())
    assert [(each["name"], each["duration_h"]) for each in service.get("/batches")["items"]] == [("E2E", 400)]
    frames = service.get("/batches/E2E/frames")["items"]
    ages = [int(frame["time_h"]) for frame in frames]
    assert set(range(401)) - set(ages) <= {149, 150, 301, 302, 303, 304, 305}
    np.testing.assert_array_equal([list(frame["values"].values()) for frame in frames], run.tags[ages])
    assert len(assert_live_equals_predict(service, "E2E", model, tmp_path)) == 3 * len(frames)
    with closing(sqlite3.connect(home / "softassay.db")) as db:
        assert (6 * 3_600_000,) in db.execute("select until - after from gaps").fetchall()

    samples = lab.sample(run, seed=1)
    sheet = "batch,time_h,penicillin\n" + "".join(
        f"E2E,{t},{v[0]}\n" for t, v in zip(samples.time_h, samples.values, strict=True)
    )
    service.post("/assays/uploads", files={"file": ("lab.csv", sheet)})
    comparison = service.get("/batches/E2E/comparison")
    paired = [each for each in comparison["items"] if each["estimate"] is not None]
    assert len(paired) >= len(samples.time_h) - 1
    assert rmse(np.array([each["estimate"] - run.truth[int(each["time_h"]), 0] for each in paired])) < 0.06
    assert comparison["summary"][0]["rmse"] == pytest.approx(
        rmse(np.array([e["estimate"] - e["assay"] for e in paired]))
    )


def shadows(service, model):
    return sum((each["model"], each["mode"]) == (model, "shadow") for each in service.get("/sensors")["items"])


def test_the_demo_goes_live_ends_cleanly_and_resumes(tmp_path, serve, model):
    home = tmp_path / "demo"
    ages = []
    for _ in range(2):
        demo = serve(
            home, "demo", "--speed", "3600", SOFTASSAY_DATABASE_URL="postgresql://a-real-plant@127.0.0.1:1/data"
        )
        started = demo.age("F4")
        wait_for(lambda demo=demo, started=started: demo.age("F4") > started + 2)
        vessels = demo.get("/vessels")["items"]
        assert len({vessel["batch"]["time_h"] for vessel in vessels}) == 4
        assert [each["quality"] for vessel in vessels for each in vessel["estimates"][:3]] == ["good"] * 12
        growth = vessels[2]["estimates"][3]
        assert (growth["analyte"], growth["quality"]) == ("growth_rate", "good") and 0 < growth["value"] < 0.02
        assert [vessel["estimates"][0]["model"] for vessel in vessels] == ["auto"] * 4
        ordered = wait_for(lambda demo=demo: demo.get("/trainings")["items"])
        assert {job["order"]["method"] for job in ordered} == set(METHOD_NAMES) - {"auto"}
        # This upload stands in for the end of a training, which would take long.
        demo.post("/models", data={"name": "kta-lssvr"}, files={"file": modelfile.dumps(model)})
        wait_for(lambda demo=demo: shadows(demo, "kta-lssvr") == 4)
        assert demo.get("/batches/F1-001/comparison")["summary"]
        conditions = demo.get("/batches/F4-001/conditions")["history"]
        assert [(each["name"], each["origin"]) for each in conditions] == [
            (name, "source") for name in pensim.CONDITIONS
        ]
        ages.append([frame["time_h"] for frame in demo.get("/batches/F4-001/frames")["items"]])
        assert demo.stop(signal.SIGINT) == 0
        assert "Traceback" not in demo.log.read_text()
        assert not (demo.home / "softassay.db-wal").exists()
    assert "Simulating" not in demo.log.read_text()
    assert len(ages[1]) > len(ages[0])
    np.testing.assert_allclose(np.diff(ages[1]), 0.2)
