import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from softassay.alarms.monitor import TICK_S
from softassay.simulator.pensim import TAGS
from softassay.store import tables
from support import connected, pensim_batches, push_plant, pushed_rows, refusal, wait_for


@pytest.fixture
def inbox():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}/secret-path", received
        server.shutdown()


def stored_deliveries(home):
    with connected(home) as db:
        return db.execute(tables.deliveries.select()).all()


class Rig:
    def __init__(self, tmp_path, serve, model, timeout="15min", **environment):
        self.home, self.rows, self.sent = push_plant(tmp_path / "home"), pushed_rows(pensim_batches(1, seed=9)[0]), 0
        plant = (self.home / "plant.toml").read_text()
        plant = plant.replace('"push"\n', f'"push"\ntrust_clock = true\ntimeout = "{timeout}"\n', 1)
        (self.home / "plant.toml").write_text(plant + '[alarms]\nsource_delay = "3s"\n')
        self.service = serve(self.home, **environment)
        self.service.deploy(model, "R1")

    def push(self, hours, **values):
        rows, self.sent = self.rows[self.sent : self.sent + hours], self.sent + hours
        self.service.post("/vessels/R1/readings", {"rows": [row | values for row in rows]})
        return next(iter(self.service.get("/vessels/R1")["estimates"]), None)

    def limit(self, **numbers):
        assert self.service.http.put("/alarms/limits", json={"analyte": "Penicillin", **numbers}).is_success

    def alarms(self):
        return {each["kind"]: each for each in self.service.get("/alarms")["items"]}

    def states(self):
        return {kind: each["state"] for kind, each in self.alarms().items()}

    def becomes(self, **states):
        wait_for(lambda: self.states() == states, 30)

    def stays(self, **states):
        time.sleep(2 * TICK_S)
        assert self.states() == states


@pytest.mark.usual_backend("postgresql")
def test_a_limit_has_a_delay_and_a_dead_band_and_its_alarm_survives_a_restart(tmp_path, serve, model, inbox, backend):
    rig = Rig(tmp_path, serve, model, SOFTASSAY_NOTIFY=inbox[0], no_proxy="127.0.0.1")
    value = rig.push(150)["value"]
    rig.limit(high=round(value / 2, 2), delay_s=7200)
    rig.stays()
    rig.push(2)
    rig.becomes(high="unacknowledged")
    assert f"R1 penicillin is above {round(value / 2, 2)} g/L. Check the batch" in wait_for(lambda: inbox[1])[0]

    first = rig.alarms()["high"]
    wait_for(lambda: stored_deliveries(rig.home))
    rig.service.kill()
    rig.service = serve(rig.home, SOFTASSAY_NOTIFY=inbox[0], no_proxy="127.0.0.1")
    assert rig.alarms() == {"high": first}
    value = rig.push(1)["value"]
    rig.limit(high=value + 0.1, dead_band=0.2, delay_s=0)
    rig.stays(high="unacknowledged")
    rig.limit(high=value + 0.3, dead_band=0.2, delay_s=0)
    rig.becomes(high="returned")
    rig.service.post(f"/alarms/{first['id']}/acknowledge")
    assert rig.states() == {} and len(inbox[1]) == 1
    assert [each["state"] for each in rig.service.get("/alarms", closed=True)["items"]] == ["closed"]
    assert "secret-path" not in rig.service.log.read_text()


def test_a_wide_interval_asks_for_a_sample_and_a_shelved_alarm_asks_again(tmp_path, serve, model):
    rig = Rig(tmp_path, serve, model)
    made = rig.push(150)
    rig.limit(widest=100, low=0, delay_s=0)
    rig.limit(vessel="R1", widest=(made["upper"] - made["lower"]) / 2, low=50, from_h=100, delay_s=0)
    rig.becomes(sample="unacknowledged", low="unacknowledged")
    assert rig.alarms()["sample"]["action"].startswith("Take a sample")
    rig.service.post(f"/alarms/{rig.alarms()['low']['id']}/acknowledge")
    rig.service.post(f"/alarms/{rig.alarms()['sample']['id']}/shelve", {"hours": 6 / 3600, "reason": "lab closed"})
    assert rig.states() == {"sample": "shelved", "low": "acknowledged"}
    rig.becomes(sample="unacknowledged", low="acknowledged")
    rig.push(3, batch="")
    rig.becomes(sample="returned")
    wrong = {"analyte": "biomass", "low": 2, "high": 1}
    assert "must be above" in refusal(rig.service.http.put("/alarms/limits", json=wrong), 422)


def test_the_last_frame_before_an_outage_is_not_shown_as_live_after_it(tmp_path, serve, model):
    rig = Rig(tmp_path, serve, model)
    assert rig.push(150)["value"]
    rig.sent += 50
    assert (rig.push(1)["reason"], rig.push(1)["time_h"]) == ("waiting for the next frame", 200)


def test_bad_estimates_and_a_silent_source_raise_alarms_without_any_limit(tmp_path, serve, model):
    rig = Rig(tmp_path, serve, model, timeout="6s")
    rig.push(150)
    assert rig.push(3, **dict.fromkeys(TAGS))["quality"] == "bad"
    rig.stays()
    rig.push(1, **dict.fromkeys(TAGS))
    rig.becomes(quality="unacknowledged")
    rig.becomes(quality="unacknowledged", source="unacknowledged")
    assert rig.alarms()["source"]["message"] == "No data from R1: no reading has come since 2024-03-07 10:00:00 CET"
    assert rig.service.get("/vessels/R1")["last_reading"] == "2024-03-07T10:00:00+01:00"
    assert {tag["status"] for tag in rig.service.get("/sources/push/tags")["items"]} == {"bad"}
    rig.push(3)
    wait_for(lambda: rig.states().items() >= {"quality": "returned", "source": "returned"}.items())
