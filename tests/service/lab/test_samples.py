"""Samples and results are put right over REST, and the live sensors follow."""

import pytest

from pushing import at, push, trusted_plant
from support import Running, assert_live_equals_predict, refusal

WHY = {"reason": "a reason"}


@pytest.fixture(scope="module")
def service(tmp_path_factory, model):
    """Batches A and B run with a sensor each. Their ages are the same."""
    running = Running(trusted_plant(tmp_path_factory.mktemp("samples") / "home"))
    for vessel, batch in (("R1", "A"), ("R2", "B")):
        running.deploy(model, vessel, name=f"sensor{batch}")
        push(running, vessel, batch, 0, range(100), with_age=True)
    yield running
    running.kill()


def correct_sample(service, sample, **change):
    return service.http.patch(f"/samples/{sample['number']}", json=WHY | change)


def test_the_sensors_of_both_batches_follow_a_sample_that_is_moved_and_voided(service, model, tmp_path):
    def corrected_batches(hour):
        for vessel, batch in (("R1", "A"), ("R2", "B")):
            push(service, vessel, batch, 0, range(hour, hour + 1), with_age=True)
        latest = {batch: service.get(f"/batches/{batch}/estimates", analyte="biomass")["items"][-1] for batch in "AB"}
        return [batch for batch, estimate in latest.items() if estimate["value"] != estimate["uncorrected"]]

    estimate = service.get("/batches/A/estimates", analyte="biomass")["items"][-5]
    sample = service.post("/samples", {"id": "moved", "vessel": "R1", "time": estimate["time"]})
    service.post("/assays", {"sample": " MOV ed", "analyte": "biomass", "value": estimate["upper"]})
    assert corrected_batches(100) == ["A"]
    for _ in range(2):
        moved = correct_sample(service, sample, vessel="R2").json()
        assert (moved["batch"], moved["time"], moved["results"]) == ("B", sample["time"], 1)
    assert len(service.get("/audit", search="sample corrected")["items"]) == 1
    assert corrected_batches(101) == ["B"]
    correct_sample(service, sample, batch="A")
    assert corrected_batches(102) == ["A"]
    assert service.post(f"/samples/{sample['number']}/void", WHY)["results"] == 0
    assert corrected_batches(103) == []
    assert "already void" in refusal(correct_sample(service, sample, batch="B"), 409)
    for batch in "AB":
        (tmp_path / "assays.csv").write_bytes(service.csv(f"/batches/{batch}/assays"))
        assert_live_equals_predict(service, batch, model, tmp_path, "--assays", tmp_path / "assays.csv")


def test_a_result_is_held_at_once_though_no_frame_comes(service):
    service.post("/samples", {"id": "now", "vessel": "R1"})
    held = service.post("/assays", {"sample": "now", "analyte": "penicillin", "value": 55})
    assert held["held"]
    assert not service.post(f"/assays/{held['id']}/accept")["held"]
    again = service.post(f"/assays/{held['id']}/correct", WHY | {"value": 55})
    assert (again["held"], again["accepted"]) == (True, False)
    assert "already replaced" in refusal(service.http.post(f"/assays/{held['id']}/correct", json={"value": 1}), 409)
    assert service.post(f"/assays/{again['id']}/void", WHY)["void_reason"] == "a reason"


def test_a_result_stays_with_its_sample_after_a_feed(service):
    sample = service.post("/samples", {"id": "fed", "batch": "B", "time_h": 40})
    result = {"sample": "fed", "analyte": "glucose", "value": 1}
    assert "correct the sample" in refusal(service.http.post("/assays", json=result | {"after_feed": True}), 409)
    service.post("/assays", result)
    assert correct_sample(service, sample, after_feed=True).json()["time_h"] == pytest.approx(40 + 5 / 3600)
    stored = service.http.post("/assays", json=result | {"after_feed": True})
    assert (stored.status_code, stored.json()["time_h"]) == (200, pytest.approx(40 + 5 / 3600))
    before = service.post("/assays", {"batch": "B", "time_h": 40, "analyte": "glucose", "value": 0.5})
    assert (before["sample"], before["time_h"]) == (None, 40)
    assert "void one of the two" in refusal(correct_sample(service, sample, after_feed=False), 409)


def test_two_tubes_of_one_moment_keep_their_own_results(service):
    tubes = [service.post("/samples", {"id": name, "batch": "A", "time": at(30)}) for name in ("left", "right")]
    for tube, value in zip(tubes, (1, 2), strict=True):
        service.post("/assays", {"sample_number": tube["number"], "analyte": "glucose", "value": value})
    correct_sample(service, tubes[1], batch="B")
    found = [each for each in service.get("/assays", status="valid")["items"] if each["time_h"] == 30]
    assert [(each["sample"], each["batch"], each["value"]) for each in found] == [("left", "A", 1), ("right", "B", 2)]


@pytest.mark.parametrize("shown", [{"time_h": 50.3}, {"time_h": 50.32}, {"time": "2024-03-03T03:19"}])
def test_an_age_or_time_as_it_is_shown_means_the_result_that_is_there(service, shown):
    result = {"batch": "B", "analyte": "glucose", "value": 1}
    service.post("/assays", result | {"time": "2024-03-03T03:19:23"})
    assert "is already 1 g/L" in refusal(service.http.post("/assays", json=result | shown | {"value": 2}), 409)


def test_requests_that_do_not_tell_which_sample_are_refused(service):
    result = {"sample": "7", "analyte": "glucose", "value": 1}
    assert "log it first" in refusal(service.http.post("/assays", json=result), 404)
    first = service.post("/samples", {"id": "7", "batch": "A", "time_h": 60.01})
    assert service.post("/samples", {"id": " 7", "batch": "A", "time_h": 60.01}) == first
    assert "already logged" in refusal(
        service.http.post("/samples", json={"id": "7", "batch": "A", "time_h": 60.2}), 409
    )
    assert "move it first" in refusal(service.http.post("/assays", json=result | {"batch": "B"}), 409)
    service.post("/samples", {"id": "7", "batch": "B", "time_h": 60})
    assert "give sample_number" in refusal(service.http.post("/assays", json=result), 409)
    assert service.post("/assays", result | {"vessel": "R2"})["batch"] == "B"
    service.post("/samples", {"id": "8", "batch": "A", "time_h": 60.04})
    by_age = {"batch": "A", "time_h": 60, "analyte": "glucose", "value": 1}
    assert "has samples at 60.010 h and 60.040 h" in refusal(service.http.post("/assays", json=by_age), 422)
    assert refusal(service.http.post("/assays", json=result | {"value": None}), 422).startswith("value: ")


def test_an_addition_given_by_age_keeps_its_age_and_can_be_typed_again_after_a_void(tmp_path, serve):
    service = serve(trusted_plant(tmp_path / "home"))
    service.post("/batches", {"name": "C", "vessel": "R1", "start": at(0)})
    by_age, by_time = ({"volume": 1, "broth_volume": 100} | when for when in ({"time_h": 10}, {"time": at(20)}))
    for start_h in (0, 2):
        service.http.patch("/batches/C", json=WHY | {"start": at(start_h)}).raise_for_status()
        service.post("/batches/C/additions", by_age)
        additions = service.post("/batches/C/additions", by_time)["items"]
    assert [each["time_h"] for each in additions] == [10, 18]
    service.post(f"/batches/C/additions/{additions[0]['id']}/void", WHY)
    assert [each["status"] for each in service.post("/batches/C/additions", by_age)["items"]] == [
        "void",
        "valid",
        "valid",
    ]
