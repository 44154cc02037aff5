"""Two processes on one PostgreSQL."""

import signal
import time
from contextlib import closing

import numpy as np
import psycopg
from sqlalchemy import text

from plantrig import WRITE, Cable
from softassay.cluster.ownership import UNCONFIRMED_S
from softassay.store.database import LOCK_CLASS, WRITER_LOCK
from support import Databases, cli, connected, metrics_of, push_plant, pushed_rows, wait_for


def owned(service):
    return {key[1] for key, value in metrics_of(service).items() if key[0] == "softassay_source_owned" and value}


def test_a_standby_shows_the_owners_work_and_takes_over_when_it_is_killed(on_postgres, rig, serve, within):
    plant = rig(head='step = "1s"', quick="")
    owner = plant.start("--shared")
    plant.flows()
    standby = plant.service = serve(plant.home, "serve", "--shared")
    plant.flows()
    assert (owned(owner), owned(standby)) == ({"dcs"}, set())
    assert plant.tags()["steady"]["value"] == 30
    standby.post("/assays", {"batch": "B1", "analyte": "titer", "time": plant.now()["time"], "value": 10.4})
    wait_for(lambda: (made := standby.get("/batches/B1/estimates")["items"][-1])["value"] != made["uncorrected"])
    assert "start each with --shared" in cli("serve", "--home", plant.home, "--port", 0).err

    owner.stop(signal.SIGKILL)
    within(15, "estimates resume after", lambda: owned(standby) and plant.estimating())
    frames = plant.frames()
    assert len(standby.get("/batches")["items"]) == len(standby.get("/batches/B1/trend")["gaps"]) == 1
    stamps = [each["time"] for each in standby.get("/batches/B1/estimates")["items"]]
    since_deployment = [frame for frame in frames if frame["time"] >= stamps[0]]
    assert len(set(stamps)) == len(stamps) >= len(since_deployment) - 2


def test_an_owner_cut_off_from_the_database_stops_writing_before_the_next_begins(on_postgres, rig, serve, full):
    plant, cable = rig(vessel=WRITE, source="write_back = true"), Cable(on_postgres.port)
    through_cable = Databases.urls[plant.home].replace(str(on_postgres.port), str(cable.port), 1)
    try:
        old = plant.start("--shared", SOFTASSAY_DATABASE_URL=through_cable)
        plant.flows()
        new = plant.service = serve(plant.home, "serve", "--shared")
        plant.peer("writes")
        cable.cut, cut_at = True, time.time()
        wait_for(lambda: owned(new) and plant.estimating())
        plant.passes(4)
        written = np.array([each["at"] / 1000 - cut_at for each in plant.peer("writes")])
        pause = np.diff(written).argmax()
        # These are times of arrival at the server, which is slow to take them on a busy machine.
        assert 1 < written[pause] < UNCONFIRMED_S + (0.1 if full else 2) and written[pause + 1] > 2 * UNCONFIRMED_S

        cable.cut = False
        cable.reset()
        wait_for(lambda: metrics_of(old)["softassay_refused_frames_total",] > 0 and not owned(old), 60)
        assert len(new.get("/batches/B1/trend")["gaps"]) == 1 and plant.frames()
        plant.service = old
        plant.flows()
    finally:
        cable.close()


def test_a_writer_that_is_cut_off_within_a_pipeline_does_not_hold_up_the_others(on_postgres, tmp_path, serve):
    service = serve(home := push_plant(tmp_path / "home"), "serve", "--shared")
    with closing(psycopg.connect(Databases.urls[home])) as stalled:
        stalled.execute(f"SELECT pg_advisory_xact_lock({LOCK_CLASS}, {WRITER_LOCK})")
        stalled.pgconn.enter_pipeline_mode()
        stalled.pgconn.send_query_params(b"SELECT 1", None)
        stalled.pgconn.send_flush_request()
        stalled.pgconn.flush()
        wait_for(lambda: service.http.post("/batches", json={"name": "B", "vessel": "R1"}).is_success)


def test_a_frozen_owner_loses_its_lock(on_postgres, rig, serve):
    plant = rig()
    frozen = plant.start("--shared")
    plant.flows()
    other = plant.service = serve(plant.home, "serve", "--shared")
    frozen.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: owned(other) and plant.estimating())
    frozen.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not owned(frozen))
    plant.frames()


def test_sources_spread_over_instances_and_any_takes_pushes(on_postgres, tmp_path, serve, model, past):
    home = push_plant(tmp_path / "home")
    toml = (home / "plant.toml").read_text().replace('R2]\nsource = "push"', 'R2]\nsource = "second"')
    (home / "plant.toml").write_text(f'{toml}[sources.second]\nkind = "push"\n')
    first, second = serve(home, "serve", "--shared"), serve(home, "serve", "--shared")
    wait_for(lambda: [len(owned(each)) for each in (first, second)] == [1, 1])
    for vessel in ("R1", "R2"):
        first.deploy(model, vessel)
        for number, service in enumerate((first, second) * 2):
            service.post(
                f"/vessels/{vessel}/readings", {"rows": pushed_rows(past[0], slice(9 * number, 9 * number + 9), vessel)}
            )
    wait_for(lambda: {each.age(vessel) for each in (first, second) for vessel in ("R1", "R2")} == {34})
    assert first.get("/vessels/R1")["batch"] == second.get("/vessels/R1")["batch"]

    # Losing every connection changes no owner.
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    with connected(home) as db:
        db.execute(text(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"))
    wait_for(lambda: all('"recovery"' in each.log.read_text() for each in (first, second)))
    assert "taken it over" not in first.log.read_text() + second.log.read_text()
    assert second.stop() == 0
    wait_for(lambda: len(owned(first)) == 2)
    for vessel in ("R1", "R2"):
        assert len(first.get(f"/batches/{vessel}/frames")["items"]) == 35
