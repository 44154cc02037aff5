"""What a person is asked about a batch, and what follows from each answer."""

import pytest

from pushing import at, push, push_two_runs_as_one, questions, trusted_plant
from support import assert_live_equals_predict, refusal, wait_for

SPLIT = {"end": at(110), "start": at(150), "reason": "two runs"}


@pytest.fixture
def service(tmp_path, serve, model):
    running = serve(trusted_plant(tmp_path / "home"))
    running.deploy(model, "R1")
    return running


def asks(service, *expected):
    wait_for(lambda: questions(service) == set(expected))


def shown(service):
    batch = service.get("/vessels/R1")["batch"]
    return batch["name"], batch["time_h"]


def estimate(service):
    return service.get("/vessels/R1")["estimates"][0]


def records(service, batch):
    """The ages of the batch's assays, additions, samples and notes."""
    samples = [each for each in service.get("/samples")["items"] if each["batch"] == batch]
    lists = [service.get(f"/batches/{batch}/{part}")["items"] for part in ("additions", "notes")]
    found = service.get("/assays", batch=batch)["items"], lists[0], samples, lists[1]
    return [sorted(round(each["time_h"]) for each in items) for items in found]


def test_two_runs_across_an_outage_are_split_merged_and_split_again(service, serve, model, tmp_path, backend):
    push_two_runs_as_one(service, "R1", "X")
    asks(service, ("outage", "X"))
    for hours in (50, 190):
        service.post("/assays", {"batch": "X", "time": at(hours), "analyte": "biomass", "value": 12})
        service.post("/samples", {"id": f"S{hours}", "batch": "X", "time": at(hours)})
    service.post("/batches/X/additions", {"time": at(60), "volume": 1, "broth_volume": 100})
    service.post("/batches/X/additions", {"time": at(185), "volume": 1})
    service.post("/batches/X/notes", {"text": "foam"})
    whole = records(service, "X")

    made = service.post("/batches/X/split", SPLIT | {"start": at(160), "name": "wrong"})
    assert made["moved"] == {"assays": 1, "additions": 1, "samples": 1, "notes": 1}
    assert "25.0 h of batch wrong has no usable broth volume" in made["notices"][0]
    assert shown(service) == ("wrong", 40)
    assert "no usable broth volume" in estimate(service)["reason"]
    service.post("/batches/wrong/conditions", {"conditions": {"start_volume": 100}})
    assert (estimate(service)["value"], estimate(service)["reason"]) == (None, "waiting for the next frame")
    asks(service)
    service.post("/batches/wrong/merge", {"into": "X", "reason": "wrong time"})
    assert shown(service) == ("X", 200) and records(service, "X") == whole
    asks(service, ("outage", "X"))

    service.post("/batches/X/split", SPLIT)
    service.post("/batches/X~2/conditions", {"conditions": {"start_volume": 100}})
    assert records(service, "X") == [[50], [60], [50], []]
    assert records(service, "X~2") == [[40], [35], [40], [50]]
    service.kill()
    service = serve(service.home)
    assert shown(service) == ("X~2", 50)
    push(service, "R1", "X", 150, range(52, 55))
    assert estimate(service)["time_h"] == 53 and estimate(service)["value"] is not None
    asks(service)
    listed = [(each["name"], each["duration_h"]) for each in service.get("/batches")["items"]]
    assert listed == [("X~2", None), ("X", 110)]
    trail = [(each["action"], each["reason"]) for each in service.get("/audit", search="batch X")["items"]]
    trail = [each for each in trail if each[0].startswith("batch")]
    assert trail[:3] == [("batch split", "two runs"), ("batches merged", "wrong time"), ("batch split", "two runs")]


def test_a_question_lasts_across_a_restart_until_it_is_confirmed(service, serve):
    push(service, "R1", "X", 0, range(101), with_age=True)
    push(service, "R1", "X", 0, range(110, 120))
    service.kill()
    service = serve(service.home)
    asks(service, ("outage", "X"))
    push(service, "R1", "X", 0, range(120, 122))
    made = service.get("/batches/X/estimates", analyte="biomass")["items"]
    doubted = [each for each in made if "confirm or split" in each["reason"]]
    assert [(each["time_h"], each["quality"]) for each in doubted] == [(age, "uncertain") for age in range(110, 121)]
    for _ in range(2):
        assert service.post("/batches/X/confirm")["open_outages"] == []
    asks(service)
    assert len(service.get("/audit", search="confirmed")["items"]) == 1
    push(service, "R1", "X", 0, range(122, 125))
    assert estimate(service)["quality"] == "good"
    push(service, "R1", "X", 0, range(130, 133))
    asks(service, ("outage", "X"))


def test_a_split_during_the_outage_leaves_nothing_to_ask_and_bad_splits_change_nothing(service):
    push(service, "R1", "X", 0, range(101), with_age=True)
    service.post("/assays", {"batch": "X", "time": at(99), "analyte": "biomass", "value": 12})
    for change, status, cause in (
        ({"end": at(160)}, 422, "before the first has ended"),
        ({"end": at(0)}, 422, "must end after its inoculation"),
        ({"end": at(50)}, 409, "an assay of biomass at 2024-03-05 04:00:00 CET would belong to neither"),
        ({"name": "X"}, 409, "already a batch"),
    ):
        assert cause in refusal(service.http.post("/batches/X/split", json=SPLIT | change), status)
    assert "does not directly follow" in refusal(
        service.http.post("/batches/X/merge", json={"into": "X", "reason": "slip"}), 409
    )
    assert [each["end"] for each in service.get("/batches")["items"]] == [None]

    service.post("/batches/X/split", SPLIT)
    assert "before its end" in refusal(service.http.post("/batches/X/split", json=SPLIT), 422)
    push(service, "R1", "X", 150, range(30, 52))
    assert shown(service) == ("X~2", 50)
    assert [each["open_outages"] for each in service.get("/batches")["items"]] == [[], []]


def test_a_batch_that_may_be_two_is_not_trained_on(service):
    push_two_runs_as_one(service, "R1", "X")
    service.post("/batches/X/end")
    assert "X: it may be two batches" in refusal(service.http.post("/trainings/preview", json={"name": "sensor"}), 422)
    asks(service, ("outage", "X"))


def test_a_new_id_without_an_age_asks_for_its_inoculation(service, model, tmp_path):
    push(service, "R1", "X", 0, range(101), with_age=True)
    push(service, "R1", "Y", 150, range(30, 52))
    asks(service, ("inoculation", "Y"))
    assert service.http.patch("/batches/Y", json={"start": at(150)}).is_success
    asks(service)
    assert round(service.get("/batches/X")["duration_h"]) == 150
    push(service, "R1", "Y", 150, range(52, 55))
    assert estimate(service)["time_h"] == 53
    assert_live_equals_predict(service, "Y", model, tmp_path)
