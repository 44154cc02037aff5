"""However a training is ended, its record says so, and it stores no model."""

import asyncio
import signal
from functools import partial

import pytest

from launching import Forked
from softassay.retraining import foreground, jobs, queries
from softassay.retraining.order import Order
from softassay.retraining.supervisor import fail_abandoned_jobs
from softassay.store.home import Home
from stored_batches import ORDER, home_with_batches
from support import START_S, Running, refusal, wait_for


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    running = Running(home_with_batches(tmp_path_factory.mktemp("stopping")))
    yield running
    running.kill()


@pytest.fixture
def command(service, tmp_path):
    """A `model retrain` that has begun to train. Its `job` gives the training as it is now."""
    arguments = ["model", "retrain", tmp_path.name, "--target", "biomass", "--home", service.home]
    process = Forked(arguments, {}, log := tmp_path / "log")
    home = Home(service.home)

    def reporting():
        assert process.poll() is None, log.read_text()
        with home.database.reading() as db:
            return [job for job in queries.unfinished(db) if job.order.name == tmp_path.name and job.heartbeat_at]

    try:
        (job,) = wait_for(reporting, START_S, every=0.01)
        process.job, process.log = lambda: service.get(f"/trainings/{job.id}"), log
        yield process
    finally:
        process.kill()
        process.wait()
        home.close()
    assert service.get("/models")["items"] == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_command_that_is_interrupted_says_so_itself(command, number):
    command.send_signal(number)
    assert command.wait(30) != 0
    assert (command.job()["status"], command.job()["message"]) == ("failed", "it was stopped by hand")


def test_a_command_that_is_killed_is_noticed_by_its_silence_and_a_slow_one_is_not(service, command):
    async def watch_until_failed():
        watching = asyncio.create_task(fail_abandoned_jobs(home, max_silence_s=2))
        await asyncio.to_thread(wait_for, lambda: command.job()["status"] == "failed", 15)
        watching.cancel()

    home = Home(service.home)
    with home.database.writing() as db:
        slow = queries.add(db, Order("slow"), "foreground", {}, "someone")
    command.kill()
    command.wait()
    with foreground.heartbeat(partial(jobs.record_progress, home, slow.id), lambda: False, every_s=0.1):
        asyncio.run(watch_until_failed())
    assert "its command ended without a result" in command.job()["message"]
    assert service.get(f"/trainings/{slow.id}")["status"] == "foreground"
    jobs.finish(home, slow.id, "the test is over")
    home.close()


def test_a_command_can_be_cancelled_over_rest(service, command):
    service.post(f"/trainings/{command.job()['id']}/cancel")
    assert command.wait(60) == 1
    assert "the training was cancelled" in command.log.read_text()
    assert command.job()["message"] == f"it was cancelled by {command.job()['cancelled_by']}"


def test_a_running_and_a_queued_training_are_cancelled_and_the_next_one_runs(service):
    running, queued, last = (service.post("/trainings", ORDER | {"name": name}) for name in "abc")
    wait_for(lambda: service.get(f"/trainings/{running['id']}")["status"] == "running")
    for job in (queued, running, running):
        assert service.post(f"/trainings/{job['id']}/cancel")["status"] == "failed"
    assert service.trained(last)["status"] == "done"
    assert [each["name"] for each in service.get("/models")["items"]] == ["c"]
    assert "already ended" in refusal(service.http.post(f"/trainings/{last['id']}/cancel"), 409)
    entries = service.get("/audit", search="cancelled")["items"]
    assert [each["subject"] for each in entries[:2]] == ["a", "b"]
