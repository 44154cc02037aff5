"""A write that is sent again with its key happens once."""

import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select, update

from released_homes import rows_of
from softassay.store.keyed_requests import KEPT_FOR
from softassay.store.tables import keyed_requests
from support import T0, Databases, Running, cli, connected, push_plant, refusal


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend):
    shared = ["--shared"] if backend == "postgresql" else []
    running = Running(push_plant(tmp_path_factory.mktemp("keys") / "home"), "serve", *shared)
    running.post("/batches", {"name": "B1", "vessel": "R1", "start": T0.isoformat()})
    yield running
    running.kill()


@pytest.fixture
def key():
    return {"Idempotency-Key": str(uuid.uuid4())}


def note(service, text, headers):
    return service.http.post("/batches/B1/notes", json={"text": text}, headers=headers)


def count(service, text):
    return [each["text"] for each in service.get("/batches/B1/notes")["items"]].count(text)


def test_the_same_request_gets_the_first_answer_and_another_is_refused(service, key):
    first = note(service, "once", key)
    note(service, "in between", {})
    again = note(service, "once", {"Idempotency-Key": f'"{key["Idempotency-Key"]}"'})
    assert (again.status_code, again.json()) == (201, first.json())
    assert again.headers["Idempotent-Replayed"] == "true" and "Idempotent-Replayed" not in first.headers
    assert "different request" in refusal(note(service, "other", key), 422)
    assert "different request" in refusal(service.http.post("/batches/B1/end", headers=key), 422)
    assert (count(service, "once"), count(service, "other")) == (1, 0)
    assert "1 to 255" in refusal(note(service, "long", {"Idempotency-Key": "k" * 256}), 422)


def test_a_request_that_stores_nothing_does_not_use_up_its_key(service, key):
    assert service.http.post("/batches/none/notes", json={"text": "lost"}, headers=key).status_code == 404
    assert note(service, "found", key).status_code == 201


def test_requests_at_the_same_time_store_once(service, key):
    with ThreadPoolExecutor(6) as pool:
        statuses = {each.status_code for each in pool.map(lambda _: note(service, "raced", key), range(6))}
    assert {201} <= statuses <= {201, 409} and count(service, "raced") == 1


def test_a_file_is_known_again_under_a_new_boundary(service, key):
    files = {"file": ("lab.csv", "batch,time_h,biomass\nB1,5,1.5\n")}
    assert [service.post("/assays/uploads", files=files, headers=key)["added"] for _ in range(2)] == [1, 1]


def test_each_caller_has_keys_of_its_own(service, key):
    token = cli("token", "create", "other", "--role", "operator", "--home", service.home).out.strip()
    note(service, "shared", key), note(service, "shared", key | {"Authorization": f"Bearer {token}"})
    assert count(service, "shared") == 2


def test_a_new_token_is_given_again_but_not_stored_in_clear(service, key):
    first, again = (service.post("/tokens", {"name": "new", "role": "operator"}, headers=key) for _ in range(2))
    assert first == again and first["token"] not in repr(rows_of(service.home))


def test_a_write_whose_answer_was_not_kept_is_not_repeated(service, key):
    note(service, "crashed", key)
    with connected(service.home, writing=True) as db:
        db.execute(update(keyed_requests).values(answer=None))
    assert "already stored" in refusal(note(service, "crashed", key), 409)
    assert count(service, "crashed") == 1


def test_keys_expire_and_writes_without_one_leave_no_record(service, key):
    note(service, "daily", key)
    with connected(service.home, writing=True) as db:
        db.execute(update(keyed_requests).values(created_at=keyed_requests.c.created_at - KEPT_FOR))
    note(service, "daily", key), note(service, "daily", {})
    with connected(service.home) as db:
        assert db.scalar(select(func.count()).select_from(keyed_requests)) == 1
    assert count(service, "daily") == 3


def test_openapi_names_the_header_on_every_write(service):
    paths = service.get(f"{service.url}/openapi.json")["paths"]
    without = {
        path.removeprefix("/api/v1")
        for path, operations in paths.items()
        for method, operation in operations.items()
        if method != "get" and path.startswith("/api/v1")
        if [each["name"] for each in operation.get("parameters", [])].count("Idempotency-Key") != 1
    }
    assert without == {"/session", "/session/link", "/models/{name}/predict"}


def test_the_key_holds_in_another_process(service, serve, key, backend, tmp_path):
    """On PostgreSQL that is a second instance, and on SQLite the service after a crash. This test comes last."""
    first = note(service, "moved", key)
    if backend == "sqlite":
        service.stop(signal.SIGKILL)
        other = serve(service.home)
    else:
        Databases.urls[tmp_path / "second"] = Databases.urls[service.home]
        other = serve(push_plant(tmp_path / "second"), "serve", "--shared")
    assert note(other, "moved", key).json() == first.json() and count(other, "moved") == 1
