"""Which writers wait for each other, and what a long check may rely on."""

import threading
from contextlib import closing

import pytest
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from enginerig import EngineRig, rows_of, trusted_plant
from softassay.audit import queries as audit
from softassay.batches import editing
from softassay.batches import queries as batches
from softassay.common.errors import UserError
from softassay.importer.uploads import read_lab_file
from softassay.lab.bulk_entry import basis_of_checks
from softassay.lab.uploads.lab_files import LabFile
from softassay.sensors.catalog import StoredSensors
from softassay.store import database as databases
from softassay.store import events, tables
from softassay.store.database import LAB

CONTENT = b"batch,time_h,biomass [g/L]\nA,1,0.2\nA,2,0.3\n"
STORED_TABLES = "uploads", "assays", "events", "audit"


@pytest.fixture
def plant(tmp_path, backend, past, monkeypatch):
    """Batch A runs in R1 and batch B in R2. A writer that has to wait fails soon."""
    monkeypatch.setattr(databases, "BUSY_TIMEOUT_S", 1)
    with closing(EngineRig(trusted_plant(tmp_path))) as rig:
        rig.push(rows_of(past[0], range(5)))
        rig.push(rows_of(past[0], range(5), "B"), "R2")
        yield rig


def upload(plant, meanwhile=lambda: None, content=CONTENT, preview=False):
    """Upload a file. `meanwhile` is called each time that the file has been checked."""
    file = LabFile("lab.csv", content, plant.home.plant)
    reading = read_lab_file(file.name, content, file.mapping, {})

    def enter(db):
        receipt = file.enter(db, reading, "analyst", None, preview)
        meanwhile()
        return receipt

    return plant.home.database.write_after_checks(enter, basis_of_checks, only=[LAB])


def test_readings_and_frames_are_stored_while_a_file_is_checked(plant, past):
    late = []
    upload(plant, lambda: late.append(plant.push(rows_of(past[0], range(5, 9), "B"), "R2")))
    assert late == [0] and len(plant.frames("R2")) == 8
    (file,), assays = plant.table("uploads"), plant.table("assays")
    assert [(each.value, each.upload_id, each.held) for each in assays] == [
        (0.2, file.id, False),
        (0.3, file.id, False),
    ]
    assert [int(each.subject) for each in plant.table("events")] == [each.id for each in assays]
    entries = [each for each in plant.table("audit") if each.action == "assay entered"]
    assert [each.assay_id for each in entries] == [each.id for each in assays]
    assert all("biomass" in each.search_text for each in entries)


def test_a_file_is_checked_again_after_a_change_that_came_in_between(plant):
    others = [CONTENT.replace(b"A,2,0.3\n", b"")]
    receipt = upload(plant, lambda: others and upload(plant, content=others.pop()))
    assert receipt.outcomes == {"unchanged": 1, "added": 1}
    assert [each.value for each in plant.table("assays")] == [0.2, 0.3]


def test_a_file_is_refused_if_signals_ended_its_batch_during_the_check(plant, past):
    next_batch = [rows_of(past[0], range(5, 9), "C")]
    with pytest.raises(UserError, match="outside batch A"):
        upload(plant, lambda: next_batch and plant.push(next_batch.pop()), CONTENT + b"A,30,0.9\n")
    assert plant.table("assays") == plant.table("uploads") == []


def test_a_file_that_is_overtaken_again_and_again_is_stored_under_the_lock(plant):
    changes = list(range(databases.TRIES_WITHOUT_LOCK))
    upload(plant, lambda: changes and plant.write(lambda db: audit.record(db, "other", "change", str(changes.pop()))))
    assert not changes and len(plant.table("assays")) == 2


def test_a_preview_stores_nothing(plant):
    before = [plant.table(name) for name in STORED_TABLES]
    assert upload(plant, preview=True).outcomes == {"added": 2}
    assert [plant.table(name) for name in STORED_TABLES] == before


def test_on_postgresql_only_writers_of_the_same_part_take_turns(plant, past, backend):
    database = plant.home.database

    def must_wait(**part):
        try:
            with database.writing(**part):
                return False
        except OperationalError:
            return True

    with database.writing(only=[LAB, "readings of R1"]):
        assert must_wait(only=["readings of R2"]) == (backend == "sqlite")
        if backend == "postgresql":
            plant.runner.run(plant.runtime.writer.flush(probe=True))
            assert must_wait(only=["readings of R1"]) and must_wait()


def test_a_long_rebuild_holds_up_only_the_readings_of_its_own_vessel(plant, past, model, monkeypatch):
    plant.deploy(model, "R1")
    may_end, ledger, updater = threading.Event(), StoredSensors.ledger, plant.runtime.updater
    monkeypatch.setattr(StoredSensors, "ledger", lambda *call: may_end.wait(30) and ledger(*call))
    upload(plant)
    for vessel, name in (("R1", "A"), ("R2", "B")):
        plant.journal(rows_of(past[0], range(5, 9), name), vessel)
    plant.runner.run(updater.catch_up(["R2"]))
    assert (len(plant.frames("R1")), len(plant.frames("R2"))) == (4, 8)

    with plant.home.database.writing() as db:
        known_event = events.newest(db)
        editing.end_now(db, plant.home.plant, batches.find(db, "B"), "operator")
    plant.runner.run(updater.catch_up(events_after=known_event))
    assert plant.status("R2").batch.ended_at and len(plant.frames("R1")) == 4

    may_end.set()
    plant.catch_up()
    with plant.home.database.reading() as db:
        first_frames = db.scalars(select(tables.events.c.first_frame).where(tables.events.c.kind == "assay")).all()
    assert first_frames == [plant.frames("R1").time[4]] * 2
