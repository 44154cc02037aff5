"""A training's process may starve, die or outlive the service, and the plant must not notice."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from support import TRAINING_S, cli, connected, push_plant, wait_for

pytestmark = [
    pytest.mark.usefixtures("backend"),
    pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the job's process through /proc"),
]
ORDER = {"name": "m", "method": "kta-lssvr", "analytes": ["biomass"]}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    cli("simulate", "--out", folder := tmp_path_factory.mktemp("past"), "--batches", 3, "--step", "2h")
    return "--online", folder / "online.csv", "--assays", folder / "assays.csv"


@pytest.fixture
def service(tmp_path, serve, files):
    cli("import", *files, "--home", home := push_plant(tmp_path / "home"))
    return serve(home)


def process_of_training(service):
    """By its command, since another child comes and goes as it is started."""
    pid = service.process.pid

    def found():
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with suppress(FileNotFoundError, ProcessLookupError):
                if "softassay.retraining" in Path(f"/proc/{child}/cmdline").read_text():
                    return int(child)

    return wait_for(found)


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.usual_backend("sqlite")
def test_a_training_that_dies_is_marked_and_the_next_one_runs(service):
    first, second = (service.post("/trainings", ORDER) for _ in "12")
    os.kill(process_of_training(service), signal.SIGKILL)
    assert service.trained(second)["status"] == "done"
    assert "ended with status -9" in service.trained(first)["message"]
    assert len(service.get("/models")["items"]) == 1


@pytest.mark.usual_backend("sqlite")
def test_cancelling_ends_the_process_even_if_it_hangs(service):
    job = service.post("/trainings", ORDER)
    os.kill(pid := process_of_training(service), signal.SIGSTOP)
    service.post(f"/trainings/{job['id']}/cancel")
    wait_for(lambda: has_ended(pid))
    assert service.trained(job)["message"].startswith("it was cancelled by")


@pytest.mark.usual_backend("sqlite")
def test_a_training_never_takes_the_writers_turn_and_its_model_waits_for_the_database(service):
    """At its low priority it could keep that turn for many seconds, while pushes were refused."""
    job = service.post("/trainings", ORDER)
    pid = process_of_training(service)
    with connected(service.home, writing=True) as db:
        # PostgreSQL would end a writer that stays idle, so it keeps asking.
        wait_for(lambda: db.exec_driver_sql("SELECT 1").scalar() and has_ended(pid), TRAINING_S)
    assert (service.trained(job)["status"], service.trained(job)["version"]) == ("done", 1)


@pytest.mark.usual_backend("sqlite")
def test_a_training_stores_nothing_once_its_service_is_killed(service, serve):
    job = service.post("/trainings", ORDER)
    pid = process_of_training(service)
    service.kill()
    wait_for(lambda: has_ended(pid), TRAINING_S)
    again = serve(service.home)
    assert again.trained(job)["message"] == "the service was restarted; order the training again"
    assert again.get("/models")["items"] == []
