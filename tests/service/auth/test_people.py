import re
import socket

import httpx
import pytest
from sqlalchemy import delete, select, update
from sqlalchemy.exc import DBAPIError

from signing_in import PASSWORD, cookie_client, signed_in
from softassay.auth.roles import Role
from softassay.store import tables
from support import T0, Running, cli, connected, push_plant, refusal, wait_for

OPEN = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/api/v1/session", "/api/v1/session/link"}

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend):
    running = Running(push_plant(tmp_path_factory.mktemp("people") / "home"))
    yield running
    running.kill()


def routes(service):
    paths = service.get(f"{service.url}/openapi.json")["paths"]
    return [
        (method.upper(), path, service.url + re.sub(r"{\w+}", "1", path)) for path in paths for method in paths[path]
    ]


def test_no_route_is_open_but_sign_in_static_files_and_health(service):
    with cookie_client(service) as stranger:
        assert {
            path for method, path, url in routes(service) if stranger.request(method, url).status_code != 401
        } == OPEN
        unlisted = (
            "/",
            "/static/main.js",
            "/docs",
            "/openapi.json",
            "/docs/oauth2-redirect",
            "/static/%2e%2e/pages.py",
            "/x",
        )
        assert [stranger.get(service.url + path).status_code for path in unlisted] == [
            200,
            200,
            307,
            401,
            401,
            404,
            401,
        ]


def test_a_stranger_is_refused_before_sending_the_body(service):
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), timeout=5) as line:
        line.sendall(b"POST /api/v1/assays/uploads HTTP/1.1\r\nHost: x\r\nContent-Length: 60000000\r\n\r\n")
        assert line.recv(12) == b"HTTP/1.1 401"


def test_each_role_may_change_only_its_own_things(service):
    may = {}
    for role in (Role.VIEWER, Role.OPERATOR, Role.ANALYST, Role.ENGINEER):
        client = signed_in(service, f"some {role}", role)
        changes = [each for each in routes(service) if each[0] != "GET" and each[1] not in OPEN]
        allowed = [path for method, path, url in changes if client.request(method, url).status_code != 403]
        may[role] = {"predict" if path.endswith(("predict", "infer")) else path.split("/")[3] for path in allowed}
        assert client.get("/users").status_code == client.get("/tokens").status_code == 403
    assert may[Role.VIEWER] == {"predict"}
    assert may[Role.OPERATOR] == {"predict", "vessels", "batches", "additions", "alarms"}
    assert may[Role.ANALYST] == {"predict", "assays", "samples", "profiles"}
    assert may[Role.ENGINEER] == may[Role.OPERATOR] | may[Role.ANALYST] | {
        "models",
        "sensors",
        "trainings",
        "exclusions",
        "frames",
    }


def test_the_first_link_works_once_and_the_last_administrator_stays(service):
    secret = wait_for(lambda: re.search(r"#/welcome/(\S+)", service.log.read_text()))[1]
    client, first = cookie_client(service), {"secret": secret, "name": "first", "password": PASSWORD}
    assert "at least 10" in refusal(client.post("/session/link", json=first | {"password": "short"}), 422)
    cookie = client.post("/session/link", json=first).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert "has been used" in refusal(
        cookie_client(service).post("/session/link", json=first | {"name": "second"}), 404
    )
    assert "only administrator" in refusal(client.patch("/users/first", json={"role": "viewer"}), 409)

    token = client.post("/tokens", json={"name": "lims", "role": "viewer"}).json()["token"]
    with connected(service.home) as db:
        stored = str([db.execute(select(table)).all() for table in tables.metadata.sorted_tables])
    assert "$argon2id$" in stored
    assert not [each for each in (PASSWORD, token, secret, client.cookies["softassay"]) if each in stored]
    client.delete("/tokens/lims")
    assert service.http.get("/vessels", headers={"Authorization": f"Bearer {token}"}).status_code == 401


def test_another_site_cannot_use_the_cookie(service):
    client, batch = signed_in(service, "visitor", "operator"), {"name": "forged", "vessel": "R2"}
    assert client.post("/batches", json=batch, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    del client.headers["X-Requested-With"]
    assert client.post("/batches", json=batch).status_code == 403
    assert client.post("/session", json={"name": "visitor", "password": PASSWORD}).status_code == 403
    asked = client.options("/batches", headers={"Origin": "http://other.test", "Access-Control-Request-Method": "POST"})
    assert "access-control-allow-origin" not in asked.headers
    assert service.http.get("/batches/forged").status_code == 404


def test_guessing_is_slowed_and_a_new_password_ends_other_sign_ins(service):
    old, new = signed_in(service, "careful", "viewer"), cookie_client(service)
    assert new.post(
        "/session", json={"name": "Careful", "password": PASSWORD, "new_password": "other words"}
    ).is_success
    assert (old.get("/vessels").status_code, new.get("/vessels").status_code) == (401, 200)
    kept = dict(new.cookies)
    new.delete("/session")
    assert httpx.get(f"{service.url}/api/v1/vessels", cookies=kept, trust_env=False).status_code == 401
    tries = [new.post("/session", json={"name": "careful", "password": each}) for each in [*"abcde", "other words"]]
    assert [each.status_code for each in tries] == [401] * 5 + [429]


def test_the_audit_trail_holds_old_and_new_values_and_cannot_be_changed(service):
    service.post("/batches", {"name": "=B1", "vessel": "R1", "start": T0.isoformat()})
    assay, analyst = {"batch": "=B1", "time_h": 2, "analyte": "biomass"}, signed_in(service, "in the lab", "analyst")
    analyst.post("/assays", json=assay | {"value": 12})
    analyst.post("/assays", json=assay | {"value": 1.2, "reason": "=slipped digit"})
    (entry,) = service.get("/audit", search="SLIPPED lab")["items"]
    assert (entry["who"], entry["subject"]) == ("in the lab", "biomass at 2.00 h of batch =B1")
    assert (entry["old"]["value"], entry["new"]["value"]) == ("12 g/L", "1.2 g/L")
    cli("token", "create", "script", "--home", service.home)
    everything = service.get("/audit")["items"]
    assert everything[0]["who"].endswith("(command line)")
    exported = service.csv("/audit", limit=2).decode()
    assert len(exported.splitlines()) == len(everything) + 1 and ",'=slipped digit" in exported
    for statement in (delete(tables.audit), update(tables.audit).values(who="nobody")):
        with pytest.raises(DBAPIError, match="cannot be changed"), connected(service.home, writing=True) as db:
            db.execute(statement)
