"""Writes the fixtures in this folder with release 9afca3e. It does not run with later code; see ../README.md.

The service runs as a shared instance on PostgreSQL, because only then does it write `duties.report`. The backup is
taken while it runs, and the home is that backup as the release restores it.
"""

import json
import shutil
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import polars as pl

from plantrig import NODE, Peer, trust
from postgres import Postgres
from support import T0, Databases, Running, cli, new_home, pensim_batches, wait_for

HERE = Path(__file__).parent
METHODS = ("auto", "kta-lssvr", "mlssvr", "gra-kfcm-drvm")
PASSWORD = "password only for tests"
STEP_H, HOUR_MS = 2, 3_600_000
TAGS = {"feed": "L/h", "co2": "mmol/L", "volume": "L", "base_total": "mL"}

PLANT = """timezone = "Europe/Berlin"
step = "2h"

[alarms]
source_delay = "1d"

[analytes]
penicillin = { unit = "g/L" }
biomass = { unit = "g/L" }

[sources.push]
kind = "push"
trust_clock = true

[vessels.R1]
source = "push"

[vessels.R1.tags]
feed = { unit = "L/h", kind = "rate" }
co2 = { unit = "mmol/L" }
volume = { unit = "L" }
base_total = { unit = "mL", kind = "total", rollover = 100000 }
"""
F1_ON_OPC_UA = """
[sources.dcs]
kind = "opcua"
url = "opc.tcp://127.0.0.1:{port}"
history = "60s"

[vessels.F1]
source = "dcs"
batch = {{ id = "{node}F1.batch", inoculated.node = "{node}F1.running", age.node = "{node}F1.hours" }}
tags.a = {{ node = "{node}F1.a", unit = "degC" }}
"""
# So that the finished home connects to nothing and needs no keys.
F1_ON_PUSHES = """
[vessels.F1]
source = "push"
tags.a = { unit = "degC" }
"""

BATCH_PARTS = ("", "/frames", "/estimates", "/comparison", "/additions", "/notes")
PATHS = [
    *("/batches", "/assays", "/assays?held=true", "/samples", "/audit?limit=1000", "/users", "/tokens"),
    *("/models", "/models/titer/versions/1", "/models/titer/versions/2", "/sensors", "/trainings"),
    *("/alarms?closed=true", "/alarms/limits", "/batches/B1/frames", "/batches/past1", "/batches/past1/frames"),
    *(f"/batches/running{part}" for part in BATCH_PARTS),
    *("/batches/ended", "/batches/ended/comparison", "/batches/ended/trend?points=10"),
]


def run(*arguments):
    ran = cli(*arguments)
    assert ran.code == 0, ran.err
    return ran.out


def simulated(count):
    """Online and assay tables of penicillin batches, with four tags of which one is a totaliser."""
    online, assays = [], []
    for number, batch in enumerate(pensim_batches(count, every_h=24), 1):
        columns = {"feed": batch.values[:, 2], "co2": batch.values[:, 6], "volume": batch.values[:, 5]}
        columns["base_total"] = np.cumsum(batch.values[:, 12]) - batch.values[0, 12]
        rounded = {name: values.round(4) for name, values in columns.items()}
        online.append(pl.DataFrame({"batch": f"past{number}", "time_h": batch.time_h, **rounded})[::STEP_H])
        results = {"penicillin": batch.assays[:, 0].round(4), "biomass": batch.assays[:, 1].round(4)}
        assays.append(pl.DataFrame({"batch": f"past{number}", "time_h": batch.assay_time_h, **results}))
    return online, assays


def write_table(table, path):
    units = TAGS | {"penicillin": "g/L", "biomass": "g/L"}
    table.rename({name: f"{name} [{unit}]" for name, unit in units.items()}, strict=False).write_csv(path)


def write_models(work, online, assays):
    folder = HERE / "models"
    folder.mkdir()
    write_table(pl.concat(online[:3]).filter(pl.col("time_h") % 4 == 0), work / "online.csv")
    # The forest of `auto` takes about 9 kB for each result.
    write_table(pl.concat([each[1::4] for each in assays[:3]]), work / "assays.csv")
    # The probe's outage makes the model use its stand-in for a missing tag.
    outage = pl.when(pl.col("time_h").is_between(200, 230)).then(None).otherwise("co2").alias("co2")
    write_table(online[4].with_columns(outage, batch=pl.lit("new"))[::2], folder / "online.csv")
    write_table(assays[4].with_columns(batch=pl.lit("new"))[::3], folder / "assays.csv")
    (folder / "additions.csv").write_text("batch,time_h,volume,broth_volume,biomass\nnew,100,2,100,30\n")
    (folder / "at.csv").write_text("batch,time_h\n" + "".join(f"new,{age}\n" for age in range(0, 401, 20)))
    past = "--online", work / "online.csv", "--assays", work / "assays.csv", "--target", "penicillin", "biomass"
    lab = "--assays", folder / "assays.csv", "--lab-delay", "4h", "--additions", folder / "additions.csv"
    for method in METHODS:
        run("train", *past, "--method", method, "--out", model := folder / f"{method}.model")
        predict = "predict", model, "--online", folder / "online.csv", "--at", folder / "at.csv"
        (folder / f"{method}.alone.csv").write_text(run(*predict))
        (folder / f"{method}.corrected.csv").write_text(run(*predict, *lab))


def readings(table, batch, start):
    """Rows to push. The totaliser does not start from zero."""
    table = table.with_columns(pl.col("base_total") + 5000, batch=pl.lit(batch))
    return [row | {"time": (start + timedelta(hours=row["time_h"])).isoformat()} for row in table.to_dicts()]


def fill_from_history(work, home, stack):
    """Join an OPC UA batch ten hours late, so that its frames are made from the server's history."""
    now = round(time.time()) * 1000
    history = [[start, start + 500] for start in range(now - 10 * HOUR_MS, now + 1, 60_000)]
    peer = Peer(work / "peer", history=history, hours=10, since=now)
    stack.callback(peer.kill)
    (home / "plant.toml").write_text(PLANT + F1_ON_OPC_UA.format(port=peer.options["port"], node=NODE))
    trust(home, cli("opcua", "check", "--home", home).err)
    stack.callback((service := Running(home)).kill)
    wait_for(lambda: service.http.get("/batches/B1/frames").json().get("items"))
    service.post("/batches/B1/end", {})
    assert service.stop() == 0
    shutil.rmtree(home / "pki")
    (home / "plant.toml").write_text(PLANT + F1_ON_PUSHES)


def add_people(service):
    link = service.post("/users", {"name": "Engineer", "role": "engineer"})["link"]
    with httpx.Client(base_url=f"{service.url}/api/v1", headers={"X-Requested-With": "x"}, trust_env=False) as browser:
        browser.post("/session/link", json={"secret": link.split("/")[-1], "password": PASSWORD}).raise_for_status()
    service.post("/users", {"name": "Invited", "role": "viewer"})
    with patch("secrets.token_urlsafe", return_value="token-only-for-tests"):
        run("token", "create", "lims", "--role", "analyst", "--home", service.home)


def run_plant(service, online, assays):
    """Run one batch to its end and another half way. Returns the readings that come next."""

    def push(rows):
        service.post("/vessels/R1/readings", {"rows": rows})

    def enter(time_h, value, analyte="biomass", **more):
        return service.post(
            "/assays", {"batch": "running", "time_h": time_h, "analyte": analyte, "value": value, **more}
        )

    def set_limit(**numbers):
        service.http.put("/alarms/limits", json={"delay_s": 0, **numbers}).raise_for_status()

    def open_alarms():
        return service.get("/alarms")["items"]

    service.post("/models", data={"name": "titer"}, files={"file": (HERE / "models/auto.model").read_bytes()})
    service.post("/sensors", {"model": "titer", "vessel": "R1"})
    ended = readings(online[4], "ended", T0)
    push(ended[:60] + ended[66:180])
    sheet = assays[4].with_columns(batch=pl.lit("ended")).filter(pl.col("time_h") < 300).write_csv()
    service.post("/assays/uploads", files={"file": ("lab.csv", sheet)})
    set_limit(analyte="penicillin", high=0.1)
    service.post(f"/alarms/{wait_for(open_alarms)[0]['id']}/acknowledge")
    set_limit(analyte="penicillin", high=50)
    wait_for(lambda: not open_alarms())
    push([*ended[180:-1], ended[-1] | {"batch": ""}])
    job = service.post("/trainings", {"name": "titer", "method": "kta-lssvr", "leave_out": {"past2": "contaminated"}})
    assert service.trained(job)["status"] == "done"

    running = readings(online[5], "running", T0 + timedelta(days=20))
    biomass = {age: round(np.interp(age, assays[5]["time_h"], assays[5]["biomass"]), 2) for age in (24, 48, 72, 96)}
    push(running[:40])
    enter(24, 10 * biomass[24])
    enter(24, biomass[24], reason="slipped decimal point")
    service.post(f"/assays/{enter(48, biomass[48])['id']}/void", {"reason": "wrong vessel"})
    service.post("/samples", {"id": "S-1", "batch": "running", "time_h": 72})
    sheet = f"batch,time_h,biomass,penicillin\nrunning,72,{biomass[72]},\nrunning,72,{biomass[72] + 0.1},\n"
    sheet += "running,60,3,\nrunning,60,9,\nrunning,12,,< 0.01\n"
    service.post("/assays/uploads", files={"file": ("replicates.csv", sheet)})
    for time_h in (70, 74):
        feed = {"time_h": time_h, "volume": 1, "broth_volume": 100, "concentrations": {"biomass": 20}}
        additions = service.post("/batches/running/additions", feed)["items"]
    service.post(f"/batches/running/additions/{additions[-1]['id']}/void", {"reason": "entered twice"})
    service.post("/batches/running/notes", {"text": "Foam at the lid, 37 °C"})
    push(running[40:65])
    service.post(f"/assays/{enter(96, 1.1 * biomass[96])['id']}/accept")
    enter(120, 90, "penicillin")
    push(running[65:70])
    wait_for(lambda: service.get("/assays", held=True)["items"])
    # These frames come after the last checkpoint, and the last reading stays in the journal.
    push(running[70:80])
    return running[80:100]


def count_rows(database):
    with closing(sqlite3.connect(database)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}


def write_json(name, content):
    (HERE / name).write_text(json.dumps(content, separators=(",", ":")) + "\n")


def main(work, stack):
    online, assays = simulated(6)
    write_models(work, online, assays)

    Databases.server = Postgres()
    stack.callback(Databases.server.close)
    fill_from_history(work, home := new_home(work / "home"), stack)
    run("import", "--online", work / "online.csv", "--assays", work / "assays.csv", "--home", home)
    stack.callback((service := Running(home, "serve", "--shared")).kill)
    add_people(service)
    next_readings = run_plant(service, online, assays)
    run("backup", HERE / "backup.zip", "--home", home)
    run("restore", HERE / "backup.zip", "--home", restored := work / "restored")
    (HERE / "home").mkdir()
    for name in ("plant.toml", "softassay.db"):
        shutil.copyfile(restored / name, HERE / "home" / name)
    counts = count_rows(restored / "softassay.db")
    assert all(counts.values()), counts

    stack.callback((service := Running(restored)).kill)
    write_json("answers.json", {path: service.http.get(path).raise_for_status().json() for path in PATHS})
    service.post("/vessels/R1/readings", {"rows": next_readings})
    estimates = {
        sensor["id"]: service.get("/batches/running/estimates", sensor=sensor["id"])["items"][-2 * len(next_readings) :]
        for sensor in service.get("/sensors")["items"]
    }
    write_json("continuation.json", {"readings": next_readings, "estimates": estimates})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        main(Path(folder), cleanup)
