import json
import os
import resource
import signal
import sqlite3
import time
from contextlib import closing, suppress

import httpx
import numpy as np
import pytest
from sqlalchemy import text

from plantrig import WRITE
from postgres import BINARIES, Postgres
from support import Databases, connected, refusal

PUSHED = '[sources.push]\nkind = "push"\n[vessels.R1]\nsource = "push"\ntags.a = {}'


def locked(plant, _server):
    with closing(sqlite3.connect(plant.home / "softassay.db", isolation_level=None, timeout=30)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


def down(_plant, server):
    server.stop()
    yield
    server.start()


def frozen(plant, server):
    with connected(plant.home) as db:
        pids = db.scalars(text("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")).all()

    def send(number):
        for pid in (int((server.folder / "postmaster.pid").read_text().split()[0]), *pids):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    try:
        send(signal.SIGSTOP)
        yield
    finally:
        send(signal.SIGCONT)


def disk_full(plant, _server):
    """The service can write to no file, its log included."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("this needs Linux")
    before = resource.prlimit(plant.service.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(plant.service.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(plant.service.process.pid, resource.RLIMIT_FSIZE, before)


@pytest.fixture
def server(request, monkeypatch):
    if request.node.callspec.params["fault"] not in (down, frozen):
        yield None
        return
    if BINARIES is None or os.name != "posix":
        pytest.skip("PostgreSQL is not installed")
    monkeypatch.setattr(Databases, "server", own := Postgres())
    yield own
    own.close()


def signed_in(service):
    client = httpx.Client(base_url=f"{service.url}/api/v1", headers={"X-Requested-With": "test"}, trust_env=False)
    secret = service.post("/users", {"name": "watcher", "role": "viewer"})["link"].split("/")[-1]
    client.post("/session/link", json={"secret": secret, "password": "a few plain words"})
    assert client.get("/vessels").is_success
    return client


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("fault", "buffer"), [(locked, 1000), (down, 1000), (frozen, 1000), (disk_full, 1000), (disk_full, 4)]
)
def test_the_plant_goes_on_without_its_database(request, rig, server, fault, buffer, full, within):
    plant = rig(vessel=WRITE, source="write_back = true", tags=f"{PUSHED}\n[storage]\nbuffer = {buffer}")
    service = plant.start()
    watcher, ready = signed_in(service), lambda: service.http.get(f"{service.url}/readyz")
    plant.flows()
    sheet, row = {"file": ("lab.csv", "batch,time_h,titer\nB1,0,10.3\n")}, {"rows": [{"a": 1}]}
    next(course := fault(plant, server))
    request.addfinalizer(course.close)
    began = time.monotonic()
    within(15, "not ready after", lambda: ready().status_code == 503)
    assert "database is not available" in refusal(service.http.post("/assays/uploads", files=sheet), 503)
    assert service.http.post("/vessels/R1/readings", json=row).status_code == 503
    while True:
        plant.peer("writes")
        plant.passes(6)
        assert any(each["node"] == "Out.value" for each in plant.peer("writes"))
        with watcher.stream("GET", "/stream") as stream:
            news = json.loads(next(stream.iter_lines()).removeprefix("data: "))
        assert news["vessels"][0]["estimates"][0]["value"] and "frames wait in memory" in news["problems"][1]
        if time.monotonic() - began > 60 * full:
            break
    next(course, None)
    within(15, "ready after", lambda: ready().is_success)

    missing = round(np.sum(np.diff([frame["time_h"] for frame in plant.frames()]) * 7200 - 1))
    assert missing == ready().json()["lost_frames"] and bool(missing) == (buffer == 4)
    assert len(service.get("/batches/B1/trend")["gaps"]) == bool(missing)
    if missing:
        assert f"{missing} frames did not fit" in service.get("/sources")["items"][0]["notices"][0]
    assert service.get("/assays")["items"] == []
    assert service.post("/assays/uploads", files=sheet)["added"] == 1
    assert service.stop() == 0
