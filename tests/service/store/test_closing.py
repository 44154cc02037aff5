"""After a clean stop, softassay.db holds everything without its -wal file."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import support
from released_homes import RELEASES
from softassay.store.database import Database
from softassay.store.home import Home
from softassay_models import modelfile
from support import ANALYTES_TOML, Running, cli, push_plant, pushed_rows


def count_in_copy(home, table):
    copy = shutil.copy(home / "softassay.db", home.parent / "copy.db")
    with closing(sqlite3.connect(copy)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_the_file_is_whole_after_the_service_stops(tmp_path, serve, past):
    service = serve(home := push_plant(tmp_path / "home"))
    service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(21))})
    assert service.stop() == 0
    assert count_in_copy(home, "frames") == 20
    assert not (home / "softassay.db-wal").exists()


def test_the_file_is_whole_though_another_program_has_it_open(tmp_path, serve, past):
    service = serve(home := push_plant(tmp_path / "home"))
    with closing(sqlite3.connect(home / "softassay.db")) as other:
        other.execute("SELECT * FROM vessels").fetchall()
        service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(21))})
        assert service.stop() == 0
        assert count_in_copy(home, "frames") == 20


def test_the_file_is_whole_after_each_command_that_writes(tmp_path, model):
    home = push_plant(tmp_path / "home")
    (tmp_path / "sensor").write_bytes(modelfile.dumps(model))
    assert cli("simulate", "--out", tmp_path, "--batches", 1, "--step", "4h").code == 0
    (tmp_path / "later.csv").write_text((tmp_path / "online.csv").read_text().replace("B001", "B002"))
    for table, *command in (
        ("tokens", "token", "create", "script"),
        ("models", "model", "add", tmp_path / "sensor"),
        ("sensors", "model", "deploy", "sensor", "--vessel", "R1"),
        ("assays", "import", "--online", tmp_path / "online.csv", "--assays", tmp_path / "assays.csv"),
        ("estimates", "replay", tmp_path / "later.csv", "--vessel", "R1"),
    ):
        ran = cli(*command, "--home", home)
        assert ran.code == 0, ran.err
        assert not (home / "softassay.db-wal").exists()
        assert count_in_copy(home, table) > 0


def test_a_restore_whose_file_is_not_whole_fails(tmp_path, monkeypatch):
    # A database that is not closed keeps its -wal file, as one on a full disk does.
    unclosed = []
    monkeypatch.setattr(Database, "close", lambda database: unclosed.append(database))
    ran = cli("restore", RELEASES[0] / "backup.zip", "--home", tmp_path)
    assert ran.code == 1 and "could not be written in full" in ran.err
    assert not (tmp_path / "plant.toml").exists()
    unclosed[0].engine.dispose()


def test_closing_a_home_that_was_never_opened_makes_no_database(tmp_path):
    (tmp_path / "plant.toml").write_text(ANALYTES_TOML)
    Home(tmp_path).close()
    assert [path.name for path in tmp_path.iterdir()] == ["plant.toml"]


def test_a_test_service_that_does_not_start_in_time_is_ended(tmp_path, monkeypatch):
    launch, processes = Running.launch, []

    def launch_and_note(*arguments):
        processes.append(launch(*arguments))
        return processes[-1]

    monkeypatch.setattr(Running, "launch", launch_and_note)
    monkeypatch.setattr(support, "START_S", 0)
    with pytest.raises(AssertionError, match="timed out"):
        Running(push_plant(tmp_path / "home"))
    assert processes[0].poll() is not None
