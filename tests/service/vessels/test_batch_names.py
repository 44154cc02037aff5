from pushing import at, push, trusted_plant
from support import wait_for


def names(service):
    return [each["batch"] and each["batch"]["name"] for each in service.get("/vessels")["items"]]


def test_an_id_that_is_used_again_is_shown_under_its_stored_name_on_every_instance(tmp_path, serve, on_postgres):
    home = trusted_plant(tmp_path / "home")
    owner, other = serve(home, "serve", "--shared"), serve(home, "serve", "--shared")
    for inoculated_h, batch_id, name in ((0, "X", "X"), (5, "Y", "Y"), (10, "X", "X~2")):
        push(owner, "R1", batch_id, inoculated_h, range(5), with_age=True)
        assert names(owner) == [name, None]
    push(owner, "R2", "X", 0, range(5), with_age=True)
    assert names(owner) == ["X~2", "X~3"]
    assert owner.get("/vessels/R1")["batch"]["id"] == owner.get("/batches/X~2")["id"]
    wait_for(lambda: names(other) == ["X~2", "X~3"])


def test_an_age_alone_does_not_send_a_result_to_the_ended_batch_of_an_id_that_is_in_use_again(tmp_path, serve):
    service = serve(trusted_plant(tmp_path / "home"))
    push(service, "R1", "X", 0, range(5), with_age=True)
    service.post("/samples", {"id": "S1", "batch": "X", "time_h": 3})
    for inoculated_h, batch_id in ((5, "Y"), (10, "X")):
        push(service, "R1", batch_id, inoculated_h, range(5), with_age=True)
    result = {"analyte": "biomass", "value": 0.1}

    refused = service.http.post("/assays", json=result | {"batch": "X", "time_h": 2})
    assert refused.status_code == 422
    assert "X~2 in R1" in refused.text
    places = {"batch": "X~2", "time_h": 2}, {"batch": "X", "time": at(2)}, {"batch": "X", "time_h": 3}
    assert [service.post("/assays", result | place)["batch"] for place in places] == ["X~2", "X", "X"]
