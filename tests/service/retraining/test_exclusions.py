"""A batch that is left out of training stays left out, on every way in, until that is undone."""

from datetime import timedelta

import pytest

from stored_batches import ORDER, home_with_batches
from support import T0, Running, cli, refusal


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend):
    running = Running(home_with_batches(tmp_path_factory.mktemp("exclusions")))
    yield running
    running.kill()


def left_out(service):
    return service.post("/trainings/preview", ORDER)["left_out"]


def standing(service, batch):
    return [each["reason"] for each in service.get("/exclusions", batch=batch, status="valid")["items"]]


def audited(service, search):
    return [(each["action"], each["reason"]) for each in service.get("/audit", search=search)["items"]]


def test_it_is_entered_undone_and_entered_again_and_repeats_change_nothing(service):
    new = {"batch": "b2", "reason": "contaminated"}
    first, again = (service.http.post("/exclusions", json=new) for _ in "12")
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    exclusion = first.json()
    assert (exclusion["batch"], exclusion["kind"]) == ("B2", "batch")
    assert exclusion["entered"]
    assert exclusion["entered_by"]
    assert left_out(service)["B2"] == "contaminated"
    assert "B2: contaminated" in refusal(service.http.post("/trainings", json=ORDER | {"batches": ["B2"]}), 409)

    undone, again = (service.post(f"/exclusions/{exclusion['id']}/void", {"reason": why}) for why in ("sound", "again"))
    assert (undone["status"], undone["void_reason"], again) == ("void", "sound", undone)
    assert "B2" not in left_out(service)
    assert service.post("/exclusions", new)["id"] != exclusion["id"]
    entered = "batch left out of training", "contaminated"
    assert audited(service, "B2 contaminated") == [entered, ("exclusion voided", "sound"), entered]
    refusal(service.http.post("/exclusions", json={"batch": "B9", "reason": "x"}), 404)
    refusal(service.http.post("/exclusions", json={"batch": "B3", "reason": " "}), 422)


@pytest.mark.usual_backend("postgresql")
def test_what_one_order_leaves_out_the_next_leaves_out_too(service):
    home, order = ("--home", service.home), ORDER | {"leave_out": {"B3": "foamed over"}}
    service.post("/trainings/preview", order)
    refusal(service.http.post("/trainings", json=order | {"method": "magic"}), 422)
    assert standing(service, "B3") == []
    service.post(f"/trainings/{service.post('/trainings', order)['id']}/cancel")
    retrain = "model", "retrain", "tiny", "--target", "biomass", "--method", "kta-lssvr", *home
    assert "Left out B3: foamed over" in cli(*retrain, "--leave-out", "B4=phage").err
    assert not {"B3", "B4"} & set(service.get("/models/tiny/versions/1")["card"]["batches"])
    assert left_out(service)["B4"] == "phage"

    assert "B4 is now left out" in cli("model", "exclude", "B4", "--reason", "no air", *home).err
    assert "give a reason" in cli("model", "exclude", "B4", "--reason", " ", *home).err
    assert left_out(service)["B4"] == "phage; no air"
    assert "no air" in cli("model", "exclusions", *home).out
    for said in ("B4 is no longer left out", "B4 was not left out"):
        assert said in cli("model", "include", "B4", "--reason", "a mix-up", *home).err
    assert "B4" not in left_out(service)
    assert "'tiny' is in use" in refusal(
        service.http.post("/trainings", json=ORDER | {"name": "TINY", "new": True}), 409
    )


def test_it_follows_a_rename_a_split_a_merge_and_a_discard(service):
    def at(hours):
        return (T0 + timedelta(hours=hours)).isoformat()

    service.post("/batches", {"name": "L", "vessel": "R1", "start": at(0), "end": at(40)})
    service.post("/exclusions", {"batch": "L", "reason": "mould"})
    service.http.patch("/batches/L", json={"name": "M", "reason": "a typo"}).raise_for_status()
    assert left_out(service)["M"] == "mould"

    split = {"end": at(10), "start": at(20), "name": "N", "reason": "two runs"}
    assert "Both M and N are left out" in " ".join(service.post("/batches/M/split", split)["notices"])
    assert standing(service, "M") == standing(service, "N") == ["mould"]
    service.post("/exclusions", {"batch": "N", "reason": "no air"})
    service.post("/batches/N/merge", {"into": "M", "reason": "one run"})
    assert standing(service, "M") == ["mould", "no air"]

    for name, reasons in (("M", ["mould", "no air"]), ("B1", [])):
        discarded = service.post(f"/batches/{name}/discard", {"reason": "a mistake"})
        preview = service.post("/trainings/preview", ORDER)
        assert not {name, discarded["name"]} & {*preview["batches"], *preview["left_out"]}
        service.post(f"/batches/{discarded['id']}/restore", {"reason": "no mistake"})
        assert standing(service, name) == reasons
    assert "B1" in service.post("/trainings/preview", ORDER)["batches"]


def test_a_batch_whose_addition_has_lost_its_broth_volume_does_not_stop_the_training(service):
    service.post("/batches/B5/conditions", {"conditions": {"start_volume": "10 L"}})
    service.post("/batches/B5/additions", {"time_h": 5, "volume": 1})
    assert "B5" not in left_out(service)
    service.post("/batches/B5/conditions", {"conditions": {"start_volume": None}, "reason": "not known"})
    assert "no usable broth volume" in left_out(service)["B5"]
