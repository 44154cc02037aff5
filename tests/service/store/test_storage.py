"""Backup, restore, retention and the move to PostgreSQL."""

import threading
from datetime import timedelta

from sqlalchemy import select

from softassay.store.tables import metadata
from support import T0, Databases, cli, connected, new_home, push_plant, pushed_rows, wait_for

ASSAY = {"batch": "live", "time_h": 20, "analyte": "biomass", "value": 1}


def content(home):
    with connected(home) as db:
        tables = (table for table in metadata.sorted_tables if table.name not in ("duties", "instances"))
        return {table.name: sorted(map(repr, db.execute(select(table)))) for table in tables}


def test_a_backup_of_a_busy_service_restores_and_goes_on_alike(tmp_path, serve, model, past, backend):
    service, rows = serve(home := push_plant(tmp_path / "home")), pushed_rows(past[0])
    (home / "pki").mkdir()
    (home / "pki" / "client.key.pem").write_text("key")
    service.deploy(model, "R1")
    service.post("/vessels/R1/readings", {"rows": rows[:50]})
    service.post("/assays", ASSAY)
    service.post("/vessels/R1/readings", {"rows": rows[50:52]})
    busy = threading.Thread(
        target=lambda: [service.post("/vessels/R1/readings", {"rows": [row]}) for row in rows[52:150]]
    )
    busy.start()
    backup, new = tmp_path / "backup.zip", new_home(tmp_path / "new")
    assert cli("backup", backup, "--home", home).code == 0
    busy.join()
    assert backup.stat().st_mode & 0o077 == 0 and "already exists" in cli("restore", backup, "--home", home).err

    (cut := tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-500])
    assert "not a whole backup" in cli("restore", cut, "--home", new).err
    assert cli("restore", backup, "--home", new).code == 0 and (new / "pki" / "client.key.pem").read_text() == "key"
    restored = serve(new)
    restored.post("/vessels/R1/readings", {"rows": rows[52:150]})
    for path in ("/batches/live/frames", "/assays", "/audit"):
        assert restored.get(path) == service.get(path)
    made, again = (
        [round(each["value"], 9) for each in one.get("/batches/live/estimates")["items"]] for one in (service, restored)
    )
    assert made == again


def test_a_home_moves_into_postgresql_whole(tmp_path, serve, model, past, postgres, monkeypatch):
    monkeypatch.setattr(Databases, "server", None)
    service, rows = serve(home := push_plant(tmp_path / "home")), pushed_rows(past[0])
    service.deploy(model, "R1")
    service.post("/vessels/R1/readings", {"rows": rows[:300]})
    service.post("/assays/uploads", files={"file": ("lab.csv", "batch,time_h,biomass\nlive,20,2\n")})
    service.post("/assays", ASSAY | {"reason": "misread"})
    service.post("/users", {"name": "someone", "role": "viewer"})
    monkeypatch.setitem(Databases.urls, home, url := postgres.new_database())
    assert "already running" in cli("move", "--home", home).err
    service.stop()
    assert "softassay move" in cli("model", "list", "--home", home).err
    del Databases.urls[home]
    before = content(home)
    Databases.urls[home] = url
    assert cli("move", "--home", home).code == 0 and content(home) == before

    service = serve(home)
    service.post("/vessels/R1/readings", {"rows": rows[300:310]})
    assert service.post("/assays", ASSAY | {"time_h": 30})["id"] == 3 and service.age("R1") == 308
    del Databases.urls[home]
    assert "was moved to PostgreSQL" in cli("model", "list", "--home", home).err
    Databases.urls[home] = url


def test_retention_deletes_nothing_by_default_and_then_only_whole_old_batches(tmp_path, serve, model, past, backend):
    service = serve(home := push_plant(tmp_path / "home"))
    service.deploy(model, "R1")
    for name, days in (("old", 0), ("ended lately", 20), ("live", 40)):
        service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], name=name, start=T0 + timedelta(days=days))})
    service.post("/assays", ASSAY | {"batch": "old"})

    def sizes():
        return [
            len(service.get(f"/batches/{name}/{part}")["items"])
            for name in ("old", "ended lately", "live")
            for part in ("frames", "estimates")
        ]

    service.stop()
    service = serve(home)
    assert (before := sizes()) == [401, 1203, 401, 1203, 400, 1200]
    service.stop()
    with (home / "plant.toml").open("a") as toml:
        toml.write('[storage]\nkeep = "30d"\n')
    service = serve(home)
    wait_for(lambda: service.get("/audit", search="retention")["items"])
    assert sizes() == [0, 0, *before[2:]] and len(service.get("/assays")["items"]) == 1
