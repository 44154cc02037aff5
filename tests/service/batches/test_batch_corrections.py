"""Correcting batches over REST, with and without a control system's signals."""

from itertools import count

import polars as pl
import pytest

from pushing import at, push, trusted_plant
from support import Running, refusal, wait_for

WHY = {"reason": "a slip"}
VESSELS = [f"V{number}" for number in range(12)]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    home = trusted_plant(tmp_path_factory.mktemp("batches") / "home")
    settings = (home / "plant.toml").read_text()
    first_vessel = settings[settings.index("[vessels.R1]") : settings.index("[vessels.R2]")]
    more = "".join(first_vessel.replace("vessels.R1", f"vessels.{name}") for name in VESSELS)
    (home / "plant.toml").write_text(settings + more)
    running = Running(home)
    running.unused = count()
    yield running
    running.kill()


@pytest.fixture
def vessel(service):
    return VESSELS[next(service.unused)]


def correct(service, batch, **values):
    answer = service.http.patch(f"/batches/{batch}", json=values | WHY)
    assert answer.is_success, answer.text
    return answer.json()


def shown(service, vessel):
    return (service.get(f"/vessels/{vessel}")["batch"] or {}).get("name")


def listed(service, **filters):
    return [each["name"] for each in service.get("/batches", **filters)["items"]]


def ages(service, batch, part):
    return sorted(set(pl.read_csv(service.csv(f"/batches/{batch}/{part}"))["time_h"]))


def test_a_reopened_batch_has_the_frames_that_came_meanwhile_and_is_estimated_again(service, vessel, model):
    service.deploy(model, vessel)
    push(service, vessel, "A", 0, range(6), with_age=True)
    service.post("/batches/A/end")
    push(service, vessel, "A", 0, range(6, 10), with_age=True)
    assert (shown(service, vessel), ages(service, "A", "frames")) == (None, list(range(5)))
    assert "give a reason" in refusal(service.http.patch("/batches/A", json={"end": None}), 422)

    assert service.post("/batches/A/reopen", WHY)["end"] is None
    assert "has not ended" in refusal(service.http.post("/batches/A/reopen", json=WHY), 409)
    assert (shown(service, vessel), ages(service, "A", "frames")) == ("A", list(range(9)))
    push(service, vessel, "A", 0, range(10, 12), with_age=True)
    assert ages(service, "A", "estimates") == [0, 1, 2, 3, 4, 9, 10]


def test_a_person_outranks_the_signals_until_they_change(service, vessel):
    def send(hours, **signals):
        service.post(f"/vessels/{vessel}/readings", {"rows": [{"time": at(hour)} | signals for hour in hours]})

    send(range(3), batch="B", recipe="fast")
    correct(service, "B", start=at(0), recipe=None)
    send(range(3, 6), batch="", recipe="fast")
    assert service.get("/batches/B")["end"] is not None
    correct(service, "B", end=None)
    send(range(6, 9), batch="", recipe="fast")
    assert [service.get("/batches/B")[key] for key in ("end", "recipe")] == [None, None]
    send(range(9, 12), batch="B2", recipe="fast")
    assert listed(service, vessel=vessel) == ["B2", "B"]
    assert "discard it" in refusal(service.http.post("/batches/B/reopen", json=WHY), 409)


def test_a_discarded_batch_keeps_its_data_takes_no_results_and_is_in_nobodys_way(service, vessel):
    push(service, vessel, "C", 0, range(6), with_age=True)
    result = {"analyte": "biomass", "value": 0.1}
    service.post("/samples", {"id": "tube", "batch": "C", "time_h": 1})
    assay = service.post("/assays", result | {"batch": "C", "time_h": 2})
    kept = service.post("/batches/C/discard", WHY)
    assert (kept["name"], kept["discarded"]) == ("C~discarded", {"name": "C"} | WHY)
    push(service, vessel, "C", 0, range(6, 9), with_age=True)
    assert (shown(service, vessel), listed(service, vessel=vessel)) == (None, [])
    assert listed(service, vessel=vessel, discarded=True) == ["C~discarded"]
    assert ages(service, "C~discarded", "frames") == list(range(5))
    for place, said in (
        ({"batch": "C", "time_h": 3}, "kept as 'C~discarded'"),
        ({"batch": "C~discarded", "time_h": 3}, "restore it first"),
        ({"vessel": vessel, "time": at(3)}, "no batch was running"),
        ({"sample": "tube"}, ""),
    ):
        answer = service.http.post("/assays", json=result | place)
        assert answer.is_client_error
        assert said in answer.text

    service.post("/batches", {"name": "c", "vessel": vessel, "start": at(1)})
    assert "choose another name" in refusal(service.http.post("/batches/C~discarded/restore", json=WHY), 409)
    assert service.post("/batches/c/discard", WHY)["name"] == "c~discarded~2"
    assert service.post("/batches/C~discarded/restore", WHY)["discarded"] is None
    assert (shown(service, vessel), ages(service, "C", "frames")) == ("C", list(range(8)))
    assert [each["id"] for each in service.get("/assays", batch="C")["items"]] == [assay["id"]]


def test_discarding_a_batch_that_was_entered_by_hand_does_not_bring_back_the_one_before(service, vessel):
    push(service, vessel, "K", 0, range(8), with_age=True)
    correct(service, "K", end=at(3))
    service.post("/batches", {"name": "trial", "vessel": vessel, "start": at(5)})
    service.post("/batches/trial/discard", WHY)
    push(service, vessel, "K", 0, range(8, 11), with_age=True)
    assert (shown(service, vessel), listed(service, vessel=vessel)) == (None, ["K"])


def test_a_backlog_does_not_bring_back_a_discarded_batch(service, vessel):
    for hours in (range(4), range(10, 14)):
        push(service, vessel, "L", 0, hours, with_age=True)
    service.post("/batches/L/discard", WHY)
    push(service, vessel, "L", 0, range(4, 10), with_age=True)
    assert (listed(service, vessel=vessel), ages(service, "L~discarded", "frames")) == ([], list(range(13)))


def test_a_renamed_batch_is_shown_so_at_once_and_keeps_following_its_id(service, vessel):
    push(service, vessel, "D", 0, range(4), with_age=True)
    assert shown(service, vessel) == "D"
    batch = correct(service, "D", name=" Run  7 ")
    assert shown(service, vessel) == service.get(f"/batches/{batch['id']}")["name"] == "Run 7"
    push(service, vessel, "D", 0, range(4, 8), with_age=True)
    assert listed(service, vessel=vessel) == ["Run 7"]
    for key in ("name", "vessel", "start"):
        assert "cannot be emptied" in refusal(service.http.patch("/batches/run 7", json={key: None} | WHY), 422)


def test_after_a_corrected_start_every_export_has_the_new_age_and_the_old_start_is_free(service, vessel, model):
    service.deploy(model, vessel)
    push(service, vessel, "E", 0, range(12), with_age=True)
    service.post("/assays", {"batch": "E", "time": at(8), "analyte": "biomass", "value": 0.3})
    correct(service, "E", start=at(5))
    push(service, vessel, "E", 0, range(12, 15), with_age=True)
    assert ages(service, "E", "estimates") == ages(service, "E", "frames") == list(range(9))
    assert service.get("/batches/E/trend")["time_h"] == list(range(9))
    assert ages(service, "E", "comparison") == [3]
    service.post("/batches", {"name": "before E", "vessel": vessel, "start": at(0), "end": at(4)})
    assert (listed(service, vessel=vessel), shown(service, vessel)) == (["E", "before E"], "E")


def test_the_wait_for_an_inoculation_gives_way_to_the_batch_before(service, vessel):
    push(service, vessel, "F", 0, range(10))
    correct(service, "F", start=at(6))
    service.post("/batches", {"name": "before F", "vessel": vessel, "start": at(-5), "end": at(3)})
    push(service, vessel, "F", 0, range(10, 13))
    assert (listed(service, vessel=vessel), service.age(vessel)) == (["F", "before F"], 5)


def test_an_id_in_another_spelling_is_the_same_batch(service, vessel):
    for name, hours in (("G1", range(3)), ("G1 ", range(3, 6)), ("g1", range(6, 9))):
        push(service, vessel, name, 0, hours, with_age=True)
    assert listed(service, vessel=vessel) == ["G1"]
    assert "'G1'" in refusal(service.http.post("/batches", json={"name": " g1", "vessel": "R1"}), 409)


@pytest.mark.parametrize(("name", "stored"), [("..", "_.."), ("x/notes", "x_notes")])
def test_a_name_without_an_address_is_refused_of_a_person_and_adapted_for_a_control_system(
    service, vessel, name, stored
):
    assert "web address" in refusal(service.http.post("/batches", json={"name": name, "vessel": vessel}), 422)
    push(service, vessel, name, 0, range(4), with_age=True)
    assert shown(service, vessel) == service.get(f"/batches/{stored}")["name"] == stored
    assert service.post("/assays", {"batch": name, "time_h": 1, "analyte": "biomass", "value": 0.1})["batch"] == stored


def test_batches_are_found_by_any_part_of_name_vessel_or_recipe(service):
    service.post("/batches", {"name": "Öl 100%", "vessel": "R1", "recipe": "Süß"})
    service.post("/batches", {"name": "öl 1000", "vessel": "R2", "recipe": "Süß 2"})
    assert listed(service, search="ÖL") == listed(service, search="SÜ") == ["öl 1000", "Öl 100%"]
    assert listed(service, search="0%") == listed(service, recipe="süß") == ["Öl 100%"]
    assert listed(service, search="r2") == listed(service, search="öl", vessel="R2") == ["öl 1000"]
    assert listed(service, recipe="zzz") == listed(service, search="zzz") == []


def test_start_and_end_count_at_once_on_a_silent_vessel_on_every_instance(tmp_path, serve, on_postgres, model):
    home = trusted_plant(tmp_path / "home")
    settings = (home / "plant.toml").read_text().replace("trust_clock = true", 'timeout = "1s"')
    (home / "plant.toml").write_text(settings + '[alarms]\nsource_delay = "0s"\n')
    owner, other = serve(home, "serve", "--shared"), serve(home, "serve", "--shared")

    def wait_until_both_show(name):
        for instance in (owner, other):
            wait_for(lambda each=instance: shown(each, "R1") == name)
        wait_for(lambda: any(not each["cleared"] for each in other.get("/alarms")["items"]) == bool(name))

    owner.deploy(model, "R1")
    push(owner, "R1", "A", 0, range(4), with_age=True)
    wait_until_both_show("A")
    other.post("/batches/A/end")
    wait_until_both_show(None)
    other.post("/batches", {"name": "B", "vessel": "R1"})
    wait_until_both_show("B")
    for instance in (owner, other):
        assert {each["quality"] for each in instance.get("/vessels/R1")["estimates"]} == {"bad"}
