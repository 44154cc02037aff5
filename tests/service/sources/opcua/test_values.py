"""Statuses, types, timestamps and history, against node-opcua."""

import signal
import time
from datetime import datetime

import numpy as np

from plantrig import NODE
from support import wait_for


def lag_s(frame):
    """How much older than its frame the value of `a` is. It carries the seconds at which it was set."""
    return (datetime.fromisoformat(frame["time"]).timestamp() - (frame["values"]["a"] - 10) * 100 + 30) % 60 - 30


def test_each_tag_has_its_own_state_and_only_sensors_that_need_it_suffer(rig):
    names = "late", "flag", "text", "array"
    plant = rig(tags="\n".join(f'{name} = {{ node = "{NODE}F1.{name}" }}' for name in names))
    for name, kind, value in (("flag", "Boolean", True), ("text", "String", "on"), ("array", "Double", [1, 2])):
        plant.peer("add", f"F1.{name}", kind, value)
    plant.start()
    plant.flows()
    tags = plant.tags()
    assert (tags["steady"]["value"], tags["flag"]["value"]) == (30, 1)
    assert [tags[name]["problem"] for name in ("late", "text", "array")] == [
        "the server has no such node",
        "its value 'on' is not a finite number",
        "its value is an array; choose an element by putting element=0; before the node id, "
        'or read it whole with kind = "spectrum"',
    ]
    plant.peer("add", "F1.late", "Int16", 7)
    plant.peer("set", "F1.steady", 31, "BadSensorFailure")
    plant.peer("stop", "b")
    plant.peer("set", "F1.b", 20.3, "UncertainLastUsableValue")
    wait_for(lambda: plant.tags()["late"]["value"] == 7)
    tags = plant.tags()
    assert (tags["steady"]["value"], tags["steady"]["problem"]) == (None, "its status is BadSensorFailure")
    assert plant.frames()[-1]["uncertain"] == ["b"]
    (estimate,) = plant.now()["estimates"]
    assert (
        estimate["quality"] == "uncertain" and "b" in estimate["reason"].split() and "steady" not in estimate["reason"]
    )


def test_frames_close_when_the_server_splits_its_messages(rig):
    plant = rig(peer={"perMessage": 1}, quick="", head='step = "1s"')
    plant.start()
    plant.flows()
    plant.passes(3)
    assert max(abs(lag_s(frame)) for frame in plant.frames()[1:]) < 3


def test_a_full_queue_is_counted(rig):
    plant = rig(quick='sampling = "50ms"\nqueue = 2', head='step = "1s"')
    service = plant.start()
    plant.flows()
    service.process.send_signal(signal.SIGSTOP)
    time.sleep(2)
    service.process.send_signal(signal.SIGCONT)
    wait_for(lambda: service.get("/sources")["items"][0]["overflows"])


def test_wrong_clocks_and_useless_timestamps_do_not_misplace_values(rig):
    plant = rig(peer={"skew": -7_200_000})
    service = plant.start()
    plant.flows()
    assert abs(service.get("/sources")["items"][0]["skew_s"] + 7200) < 1
    changes = [("stamping", each) for each in ("frozen", "1601", "future", "now")] + [("skew", 3_600_000), ("skew", 0)]
    for change in changes:
        plant.peer(*change)
        plant.passes(6)
    frames = [frame for frame in plant.frames() if frame["values"]["a"]]
    assert abs(datetime.fromisoformat(frames[-1]["time"]).timestamp() - time.time()) < 10
    assert len(frames) >= 24 and np.abs([lag_s(frame) for frame in frames]).max() < 3


def test_joining_and_outages_are_filled_from_history_and_the_rest_stays_a_gap(rig):
    now = round(time.time()) * 1000
    recorded = [[now - 1_800_000, now - 1_000_000], [now - 900_000, now + 500]]
    peer = {"history": recorded, "hours": 0.5, "since": now, "limit": 2}
    plant = rig(peer=peer, source='history = "30s"', head='step = "1s"')
    plant.start().stop()
    service = plant.start()
    plant.flows()
    first = wait_for(lambda: not (frames := plant.frames())[-1]["filled"] and frames)
    past = [frame for frame in first if frame["time_h"] < 0.5]
    assert 1695 <= len(past) <= 1701 and all(frame["filled"] for frame in past)
    assert np.abs([lag_s(frame) for frame in past]).max() < 0.6 and {frame["values"]["steady"] for frame in past} == {
        30
    }
    np.testing.assert_allclose(np.array(service.get("/batches/B1/trend")["gaps"][0]) * 3600, [800, 900], atol=2)

    plant.cable.cut = True
    wait_for(lambda: plant.now()["problem"])
    plant.cable.cut = False
    plant.flows()
    plant.passes(2)
    later = plant.frames()[len(first) - 1 :]
    assert plant.frames()[: len(first)] == first
    np.testing.assert_allclose(np.diff([frame["time_h"] for frame in later]) * 3600, 1)
    assert {frame["values"]["steady"] for frame in later} == {30}
    assert sum(frame["filled"] for frame in later) >= 5 and np.abs([lag_s(frame) for frame in later]).max() < 3
    estimates = service.get("/batches/B1/estimates", limit=10_000)["items"]
    assert [each["filled"] for each in estimates][-len(later) :].count(True) >= 5


def test_filling_stops_when_its_time_is_up(rig):
    now = round(time.time()) * 1000
    peer = {"history": [[now - 36_000_000, now + 500]], "hours": 10, "since": now}
    plant = rig(peer=peer, source='history = "300ms"', head='step = "1s"')
    plant.start()
    plant.flows()
    assert plant.frames()[0]["time_h"] > 1
