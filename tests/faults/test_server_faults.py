import signal

import pytest

from plantrig import WRITE
from support import wait_for


def restart_reordered(plant):
    plant.peer.kill()
    yield
    plant.peer.start(swapped=True)


def subscription_deleted(plant):
    plant.peer("deleteSubscriptions")
    yield


def link_cut(plant):
    plant.cable.cut = True
    yield
    plant.cable.cut = False


def server_frozen(plant):
    plant.peer.process.send_signal(signal.SIGSTOP)
    yield
    plant.peer.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("fault", [restart_reordered, subscription_deleted, link_cut, server_frozen])
def test_quality_turns_bad_and_data_returns_with_no_wrong_value(rig, within, fault):
    plant = rig(head='step = "1s"', quick="", vessel=WRITE, source="write_back = true")
    service = plant.start()
    plant.flows()
    next(course := fault(plant))
    within(10, "bad after", lambda: [each["quality"] for each in plant.now()["estimates"]] == ["bad"])
    next(course, None)
    within(10, "flowing after", plant.estimating)
    plant.frames()
    assert len(service.get("/batches")["items"]) == len(service.get("/batches/B1/trend")["gaps"]) == 1
    wait_for(lambda: any(each["node"] == "Out.value" for each in plant.peer("writes")))
    log = service.log.read_text()
    assert (log.count('"event": "failure"'), log.count('"event": "recovery"')) == (1, 1), log
