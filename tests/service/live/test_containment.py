"""A failure stays with its sensor or vessel, is shown, is logged once, and ends with its cause."""

import asyncio
import logging
from contextlib import closing

import pytest
from sqlalchemy import insert, text, update

from enginerig import EngineRig, rows_of, trusted_plant
from softassay.alarms.conditions import findings
from softassay.common import supervision
from softassay.health.jobs import ENGINE, keep_running
from softassay.health.readiness import problems
from softassay.live import current_faults
from softassay.live.lifecycle import Lifecycle
from softassay.live.sensor import SensorRun
from softassay.live.updater import Updater
from softassay.sensors.catalog import StoredSensors
from softassay.store import events, tables
from support import connected, metrics_of, pushed_rows, wait_for

REFUSE_FRAMES = "CREATE TRIGGER t BEFORE INSERT ON frames WHEN new.vessel_id = 1 BEGIN SELECT RAISE(ABORT, 'no'); END"


@pytest.fixture
def plant(tmp_path, monkeypatch, model, past):
    monkeypatch.setattr(current_faults, "FIRST_RETRY_S", 0)
    with closing(EngineRig(trusted_plant(tmp_path))) as rig:
        rig.deploy(model, "R1", "R2")
        push_both(rig, past, range(5))
        yield rig


def push_both(plant, past, hours):
    for vessel in ("R1", "R2"):
        plant.journal(rows_of(past[0], hours, vessel), vessel)
    plant.catch_up()


def raising(patch, owner, name, is_ours):
    original = getattr(owner, name)

    def fragile(*arguments, **options):
        if is_ours(*arguments):
            raise ZeroDivisionError("spoilt")
        return original(*arguments, **options)

    patch.setattr(owner, name, fragile)


def touch(plant):
    plant.write(lambda db: events.record(db, 1, "batch", "any", "test"))


def spoil_ledger(plant, patch):
    raising(patch, StoredSensors, "ledger", lambda *call: call[-1].id == 1)
    touch(plant)


def spoil_inputs(plant, patch):
    raising(patch, SensorRun, "take", lambda run, *_: run.sensor.id == 1)


def spoil_stored_frame(plant, patch):
    first = plant.table("frames")[0]
    own = update(tables.frames).where(tables.frames.c.vessel_id == 1, tables.frames.c.time == first.time)
    plant.write(lambda db: db.execute(own.values(readings=b"x")))
    touch(plant)
    return own.values(readings=first.readings)


def spoil_rebuild(plant, patch):
    raising(patch, StoredSensors, "load_sensors", lambda catalog, db, vessel_id, layout: vessel_id == 1)
    touch(plant)


def spoil_memory(plant, patch):
    own, memory = update(tables.vessels).where(tables.vessels.c.id == 1), plant.table("vessels")[0].memory
    plant.write(lambda db: db.execute(own.values(memory=b"{")))
    plant.restart()
    return own.values(memory=memory)


def spoil_journal(plant, patch):
    plant.write(lambda db: db.execute(insert(tables.journal).values(id=999, vessel_id=1, newest=1, readings=b"\xc1")))
    return text("DELETE FROM journal WHERE id = 999")


def spoil_advance(plant, patch):
    raising(patch, Lifecycle, "observe", lambda lifecycle, *_: lifecycle.vessel == "R1")


def spoil_storing(plant, patch):
    plant.write(lambda db: db.execute(text(REFUSE_FRAMES)))
    return text("DROP TRIGGER t")


@pytest.mark.parametrize(
    ("spoil", "cause", "stops_vessel"),
    [
        (spoil_ledger, "assays and additions cannot be used: ZeroDivisionError: spoilt", False),
        (spoil_inputs, "ZeroDivisionError: spoilt", False),
        (spoil_stored_frame, "stored frames cannot be read", False),
        (spoil_rebuild, "cannot be made from the store: ZeroDivisionError: spoilt", True),
        (spoil_memory, "cannot be made from the store", True),
        (spoil_journal, "journal entry 999 cannot be read", True),
        (spoil_advance, "frames cannot be made: ZeroDivisionError: spoilt", True),
        (spoil_storing, "frames cannot be stored: IntegrityError: no", True),
    ],
)
def test_a_failure_stays_where_it_is_and_ends_with_its_cause(plant, past, caplog, spoil, cause, stops_vessel):
    with pytest.MonkeyPatch.context() as patch:
        cure = spoil(plant, patch)
        for hour in range(5, 9):
            push_both(plant, past, [hour])
        assert len([record for record in caplog.records if record.levelno >= logging.WARNING]) == 1
        for _ in ("running", "restarted"):
            quality, reason = plant.shown("R1")
            assert quality == "bad" and cause in reason
            assert bool(plant.status("R1").link_problem) == stops_vessel
            expected = "the engine has stopped 1 vessel: R1" if stops_vessel else "1 sensor cannot run on R1"
            assert plant.problems() == [expected] and not plant.runtime.writer.fault.problem
            alarms = [each.key for each in findings(plant.home.plant, plant.runtime.status, {}, 0) if each.is_certain]
            raised = {(key.kind, key.vessel) for key in alarms if key.kind != "sample"}
            assert raised == {("source" if stops_vessel else "quality", "R1")}
            assert plant.shown("R2") == ("good", "")
            plant.restart()
            push_both(plant, past, [hour := hour + 1])
    if cure is not None:
        plant.write(lambda db: db.execute(cure))
    push_both(plant, past, [11, 12])
    assert plant.shown("R1") == ("good", "") and plant.problems() == []
    assert plant.hours("R1") == plant.hours("R2") == list(range(12))
    assert plant.estimates(1)[11].value == pytest.approx(plant.estimates(2)[11].value)


def test_a_failing_sensor_turns_bad_without_a_frame_and_leaves_its_neighbour_alone(plant, past, model, monkeypatch):
    plant.deploy(model, "R1", name="second", mode="shadow")
    spoil_ledger(plant, monkeypatch)
    plant.catch_up()
    assert plant.shown("R1")[0] == "bad"
    push_both(plant, past, [5])
    assert (plant.estimates(1)[4].quality, plant.estimates(3)[4].quality) == (2, 0)


def test_a_job_that_keeps_failing_is_shown_until_it_recovers_and_fails_no_request(plant, monkeypatch):
    monkeypatch.setattr(supervision, "RESTART_DELAY_S", 0)
    monkeypatch.setattr(supervision, "RECOVERED_AFTER_S", 0.2)
    runtime = plant.runtime

    async def until(condition):
        async with asyncio.timeout(30):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    async def run():
        with pytest.MonkeyPatch.context() as patch:
            raising(patch, Updater, "_read_news", lambda *_: True)
            job = asyncio.create_task(keep_running(runtime.status, ENGINE, runtime.updater.run))
            await runtime.updater.settle([])
            await until(plant.problems)
            assert problems(runtime) == [("the engine fails", "the engine: spoilt", True)]
        await until(lambda: not plant.problems())
        job.cancel()

    plant.runner.run(run())


def test_the_service_starts_with_a_damaged_vessel_and_says_so(tmp_path, serve, model, past):
    with closing(EngineRig(home := trusted_plant(tmp_path / "home"))) as plant:
        plant.deploy(model, "R1", "R2")
        push_both(plant, past, range(5))
        cure = spoil_memory(plant, None)
    service = serve(home)
    for vessel in ("R1", "R2"):
        service.post(f"/vessels/{vessel}/readings", {"rows": pushed_rows(past[0], slice(5, 9), vessel)})
    damaged, sound = service.get("/vessels")["items"]
    assert damaged["problem"].startswith("R1 has stopped") and sound["problem"] is None
    assert [{each["quality"] for each in vessel["estimates"]} for vessel in (damaged, sound)] == [{"bad"}, {"good"}]
    ready = service.http.get(f"{service.url}/readyz").json()
    assert (ready["status"], ready["problems"]) == ("degraded", ["the engine has stopped 1 vessel"])
    assert [metrics_of(service)["softassay_vessel_stopped", vessel] for vessel in ("R1", "R2")] == [1, 0]
    with connected(home, writing=True) as db:
        db.execute(cure)
    wait_for(lambda: service.http.get(f"{service.url}/readyz").json()["status"] == "ready")
    assert service.age("R1") == service.age("R2") == 7


def test_a_subscribed_vessel_comes_back_with_its_steady_tags(rig):
    plant = rig(head='step = "500ms"\nalarms.source_delay = "0s"')
    service = plant.start()
    plant.flows()
    with connected(plant.home, writing=True) as db:
        db.execute(text(REFUSE_FRAMES))
    wait_for(lambda: "frames cannot be stored" in (plant.now()["problem"] or ""))
    wait_for(lambda: "source" in [alarm["kind"] for alarm in service.get("/alarms")["items"]])
    with connected(plant.home, writing=True) as db:
        db.execute(text("DROP TRIGGER t"))
    plant.flows()
    assert plant.frames()[-1]["values"]["steady"] is not None
    assert service.log.read_text().count("frames cannot be stored") == 1
