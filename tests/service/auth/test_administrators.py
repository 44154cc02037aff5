"""The plant cannot lock itself out, and takes no blank text."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from signing_in import PASSWORD, cookie_client, signed_in
from support import cli, push_plant, refusal


@pytest.fixture
def service(tmp_path, serve):
    return serve(push_plant(tmp_path / "home"))


def can_sign_in(service, name):
    return cookie_client(service).post("/session", json={"name": name, "password": PASSWORD}).is_success


def test_the_last_administrator_who_can_sign_in_stays(service):
    ann = signed_in(service, "ann", "administrator")
    service.post("/users", {"name": "invited", "role": "administrator"})
    for change in ({"disabled": True}, {"role": "engineer"}):
        assert "only administrator who can sign in" in refusal(ann.patch("/users/ann", json=change), 409)
    assert "only administrator" in cli("user", "change", "ann", "--disable", "--home", service.home).err
    assert ann.post("/users/ann/link").is_success
    assert ann.get("/users").is_success and can_sign_in(service, "ann")
    assert ann.patch("/users/invited", json={"disabled": True}).json()["disabled"]

    bob = signed_in(service, "bob", "administrator")
    assert bob.patch("/users/ann", json={"disabled": True, "reason": "on leave"}).is_success
    assert ann.get("/users").status_code == 401 and not can_sign_in(service, "ann")
    assert bob.patch("/users/ann", json={"disabled": False}).json()["role"] == "administrator"
    assert can_sign_in(service, "ann")
    assert service.get("/audit", search="on leave")["items"][0]["new_text"] == ["disabled: yes"]

    def disable(name):
        return service.http.patch(f"/users/{name}", json={"disabled": True}).status_code

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(disable, ["ann", "bob"])) == [200, 409]


def test_names_are_stored_as_they_read_and_blank_texts_are_refused(service):
    for name, typed in (("राम", "राम"), ("O\u2019Brien", "o'brien"), ("Zoe\u0308", "ZO\u00cb")):
        signed_in(service, name, "viewer")
        assert can_sign_in(service, typed)
        assert "already a user" in refusal(service.http.post("/users", json={"name": typed, "role": "viewer"}), 409)
    assert [each["name"] for each in service.get("/users")["items"]] == ["O\u2019Brien", "Zo\u00eb", "राम"]

    home = "--home", service.home
    for name in (" ", "\u200b", ".."):
        assert service.http.post("/tokens", json={"name": name, "role": "viewer"}).status_code == 422
        assert cli("token", "create", name, *home).code != 0
    assert service.get("/tokens")["items"] == []
    assert service.post("/tokens", {"name": " lims ", "role": "viewer"})["name"] == "lims"
    assert cli("token", "revoke", " lims ", *home).code == 0
    assert "blank" in refusal(service.http.patch("/users/राम", json={"disabled": True, "reason": " "}), 422)
    for command in (["user", "change", "राम", "--disable"], ["plant", "remove", "tag", "x"], ["upload", "lab.csv"]):
        assert "--reason: it is blank" in cli(*command, "--reason", " ", *home).err
