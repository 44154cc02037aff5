import random
import signal
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count

import httpx
import pytest

from support import T0, cli, push_plant, pushed_rows

PUSHED = """[sources.push]
kind = "push"
grace = "0s"
[templates.pushed]
vessels = ["R1", "R2"]
source = "push"
tags = { a.unit = "degC", b.unit = "L/h" }"""
ROWS_A_FILE = 25


class Clients:
    """A pusher and an uploader that note what the service acknowledged."""

    def __init__(self):
        self.numbers, self.files = count(1), count()
        self.pushed, self.uploaded = [], []

    def push(self, service):
        numbers = [next(self.numbers) for _ in range(5)]
        rows = [{"time": (T0 + timedelta(seconds=n / 2)).isoformat(), "a": n, "b": 20} for n in numbers]
        service.post("/vessels/R1/readings", {"rows": rows})
        self.pushed += numbers

    def upload(self, service):
        number = next(self.files)
        rows = "".join(f"lab,{number + row / 100},{number}\n" for row in range(ROWS_A_FILE))
        service.post("/assays/uploads", files={"file": ("lab.csv", f"batch,time_h,titer\n{rows}")})
        self.uploaded.append(number)

    def start(self, service):
        # The first upload starts a worker process. The kill should fall among uploads, not before them.
        self.upload(service)

        def keep_on(act):
            with suppress(httpx.TransportError):
                for _ in range(1000):
                    act(service)

        threads = [threading.Thread(target=keep_on, args=[act]) for act in (self.push, self.upload)]
        for thread in threads:
            thread.start()
        return threads


def every(service, path, **params):
    page = service.get(path, limit=10_000, **params)
    return page["items"] + (every(service, path, **params | {"cursor": page["next"]}) if page["next"] else [])


@pytest.mark.timeout(1500)
def test_kill_9_loses_nothing_that_was_acknowledged(rig, full, record_property):
    plant = rig(peer={"sessions": 100}, tags=PUSHED)
    service, clients, dice = plant.start(), Clients(), random.Random(0)
    service.post("/sensors", {"model": "sensor", "vessel": "R1"})
    service.post("/batches", {"name": "pushed", "vessel": "R1", "start": T0.isoformat()})
    service.post("/batches", {"name": "lab", "vessel": "R2", "start": T0.isoformat()})
    kills = []
    for _ in range(100 if full else 2):
        plant.flows()
        threads = clients.start(service)
        time.sleep(dice.uniform(0, 1.5))
        shown = plant.now()["time"]
        kills.append(datetime.fromisoformat(shown).timestamp())
        service.stop(signal.SIGKILL)
        for thread in threads:
            thread.join()
        service = plant.start()
    acknowledged = set(clients.pushed)
    clients.push(service)

    frames = every(service, "/batches/pushed/frames")
    assert len({frame["time"] for frame in frames}) == len(frames)
    assert acknowledged and acknowledged <= {
        frame["values"]["a"] for frame in frames if frame["values"]["a"] == round(frame["time_h"] * 7200)
    }
    assert len(every(service, "/batches/pushed/estimates")) == len(frames)
    stored = [assay["value"] for assay in every(service, "/assays")]
    assert clients.uploaded and set(clients.uploaded) <= set(stored)
    assert {stored.count(number) for number in set(stored)} == {ROWS_A_FILE}

    plant.flows()
    stamps = [datetime.fromisoformat(frame["time"]).timestamp() for frame in plant.frames()]
    lost_s = [shown - max(stamp for stamp in stamps if stamp <= shown) for shown in kills]
    assert max(lost_s) <= (1 if full else 4)
    record_property("kept", f"{len(acknowledged)} readings, {len(stored)} assays")
    record_property("closed subscribed frames lost", f"{sum(lost_s) * 2:.0f} in {len(kills)} kills")


def test_sigterm_stores_every_closed_frame_and_a_second_service_is_refused(tmp_path, serve, past, backend):
    service = serve(home := push_plant(tmp_path / "home"))
    second = cli("serve", "--home", home, "--port", 0)
    assert second.code == 1 and "a service is already running" in second.err
    service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(300))})
    with service.http.stream("GET", "/stream") as stream:
        next(lines := stream.iter_lines())
        assert service.stop(signal.SIGTERM) == 0 and len(list(lines)) < 20
    assert '"level": "error"' not in service.log.read_text()
    assert len(serve(home).get("/batches/live/frames")["items"]) == 299
