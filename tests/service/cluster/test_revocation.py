"""What one instance revokes stops working on another."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from signing_in import cookie_client, signed_in
from support import push_plant


@contextmanager
def streamed_roles(client):
    """The role in each event, until the stream ends. The first event has come."""
    with client.stream("GET", "/stream", timeout=30) as response:
        lines = (line for line in response.iter_lines() if line.startswith("data:"))
        # A stream that never ends fails the test after 30 s of events.
        roles = (json.loads(line[5:])["role"] for line, _ in zip(lines, range(60), strict=False))
        next(roles)
        yield roles
        assert next(lines, None) is None


def test_tokens_users_and_roles_are_revoked_on_every_instance(on_postgres, tmp_path, serve):
    home = push_plant(tmp_path / "home")
    here, there = serve(home, "serve", "--shared"), serve(home, "serve", "--shared")

    program = cookie_client(there)
    program.headers["Authorization"] = f"Bearer {here.post('/tokens', {'name': 'lims', 'role': 'analyst'})['token']}"
    with streamed_roles(program) as roles:
        assert here.http.delete("/tokens/lims").is_success
        assert set(roles) <= {"analyst"}
    assert program.get("/vessels").status_code == 401

    user = signed_in(there, "olga", "operator")
    assert user.post("/batches", json={"name": "B1", "vessel": "R1"}).is_success
    with streamed_roles(user) as roles:
        assert here.http.patch("/users/olga", json={"role": "viewer"}).is_success
        assert "viewer" in roles
        assert user.post("/batches/B1/notes", json={"text": "foam"}).status_code == 403
        assert here.http.patch("/users/olga", json={"disabled": True}).is_success
        assert set(roles) <= {"viewer"}
    assert user.get("/vessels").status_code == 401
    assert here.http.patch("/users/olga", json={"disabled": False}).is_success
    assert user.get("/vessels").status_code == 401

    signed_in(here, "ann", "administrator")
    signed_in(there, "bob", "administrator")

    def demote(service, name):
        return service.http.patch(f"/users/{name}", json={"role": "viewer"}).status_code

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(demote, [here, there], ["ann", "bob"])) == [200, 409]
