"""The inference protocol, metrics, TLS and a reverse proxy, each through a client or server that is not ours."""

import json
import shutil
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import tritonclient.http as triton
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from playwright.sync_api import expect

from browser import watched_page
from softassay.api.body_limits import MAX_BYTES
from softassay.common.certificates import ensure_identity
from support import TOKEN, Running, cli, free_port, metrics_of, push_plant, pushed_rows, wait_for

SIGNED = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def service(tmp_path_factory, auto, model):
    running = Running(push_plant(tmp_path_factory.mktemp("interfaces") / "home"))
    running.deploy(auto, "R1")
    running.deploy(model, "R1")
    yield running
    running.kill()


@pytest.mark.parametrize("binary", [False, True])
def test_tritonclient_gets_what_the_library_gives(service, auto, model, past, binary):
    def tensor(name, values):
        return triton.InferInput(name, list(values.shape), "FP64").set_data_from_numpy(values, binary)

    table = np.column_stack([past[0].time_h, past[0].values])
    with triton.InferenceServerClient(service.url.removeprefix("http://")) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.get_server_metadata(SIGNED)["name"] == "softassay"
        assert client.is_model_ready("sensor", "2", SIGNED) and not client.is_model_ready("sensor", "3", SIGNED)
        about = client.get_model_metadata("sensor", headers={**SIGNED})
        assert about["versions"] == ["1", "2"]
        columns = [tensor(each["name"], column) for each, column in zip(about["inputs"], table.T, strict=True)]
        answer = client.infer("sensor", columns[::-1], request_id="r", headers={**SIGNED})
        np.testing.assert_allclose(answer.as_numpy("biomass.upper"), auto.predict(past[0]).upper[:, 1], 1e-9)
        assert (answer.get_response()["id"], answer.as_numpy("biomass.quality")[0]) == ("r", "good")
        wanted = [triton.InferRequestedOutput("glucose")]
        answer = client.infer("sensor", [tensor("rows", table[:3])], "2", wanted, headers={**SIGNED})
        np.testing.assert_allclose(answer.as_numpy("glucose"), model.predict(past[0]).value[:3, 2], 1e-9)
        for inputs, headers, message in (
            (columns[1:], {**SIGNED}, "give time_h, aeration"),
            (columns, {}, "valid token"),
        ):
            with pytest.raises(triton.InferenceServerException, match=message):
                client.infer("sensor", inputs, headers=headers)


@pytest.mark.parametrize("binary", [False, True])
def test_a_bad_estimate_is_nan_in_its_tensors(service, past, binary):
    table = np.column_stack([past[0].time_h, past[0].values])[:40]
    table[10:, 1:] = np.nan
    rows = triton.InferInput("rows", list(table.shape), "FP64").set_data_from_numpy(table, binary)
    names = ["biomass", "biomass.lower", "biomass.upper"]
    wanted = [triton.InferRequestedOutput(name, binary) for name in (*names, "biomass.quality")]
    with triton.InferenceServerClient(service.url.removeprefix("http://")) as client:
        answer = client.infer("sensor", [rows], outputs=wanted, headers={**SIGNED})
    is_bad = answer.as_numpy("biomass.quality") == "bad"
    assert is_bad[-1] and not is_bad[0]
    for name in names:
        assert answer.get_output(name)["data"][-1] == "NaN"
        assert answer.as_numpy(name).dtype == np.float64
        np.testing.assert_array_equal(np.isnan(answer.as_numpy(name)), is_bad)


@pytest.mark.parametrize("given", [{}, {"id": ""}, {"id": "7"}])
def test_a_request_id_is_echoed_as_it_was_given(service, past, given):
    row = [0.0, *past[0].values[0].tolist()]
    inputs = [{"name": "rows", "shape": [1, len(row)], "datatype": "FP64", "data": row}]
    answer = service.post(f"{service.url}/v2/models/sensor/infer", {"inputs": inputs, **given})
    assert {key: value for key, value in answer.items() if key == "id"} == given


@pytest.mark.parametrize(
    ("method", "path", "options", "status"),
    [
        ("GET", "/v2/nothing", {}, 404),
        ("POST", "/v2/repository/index", {"headers": {"Idempotency-Key": "k"}}, 404),
        ("GET", "/v2/models/nothing", {}, 404),
        ("POST", "/v2", {}, 405),
        ("GET", "/v2/models/sensor/infer", {}, 405),
        ("GET", "/v2/models/sensor", {"headers": {"Authorization": "Bearer wrong"}}, 401),
        ("POST", "/v2/models/sensor/infer", {"json": {"inputs": []}}, 400),
        ("POST", "/v2/models/sensor/infer", {"content": b"{"}, 400),
        ("POST", "/v2/models/sensor/infer", {"content": MAX_BYTES + 1}, 413),
    ],
)
def test_every_error_of_the_inference_protocol_has_the_key_error(service, method, path, options, status):
    if status == 413:
        options = {"content": bytes(options["content"])}
    response = service.http.request(method, service.url + path, **options)
    assert (response.status_code, list(response.json())) == (status, ["error"])
    assert ("allow" in response.headers) == (status == 405)


def test_an_unknown_route_elsewhere_has_the_key_detail(service):
    assert service.http.get("/nothing").json() == {"detail": "Not Found"}


@pytest.mark.parametrize("rows", [2, 200])
def test_callers_at_once_each_get_their_own_answer(service, auto, past, rows, full):
    def ask(number):
        batch = past[number % len(past)]
        table = np.column_stack([batch.time_h, batch.values])[:rows].tolist()
        answer = service.post(
            "/models/sensor/predict", {"rows": [dict(zip(auto.columns, row, strict=True)) for row in table]}
        )
        np.testing.assert_allclose(
            [each["value"] for each in answer["estimates"]], expected[number % len(past)], 1e-9, 1e-12
        )

    expected = [auto.predict(batch).value[:rows].ravel() for batch in past]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(ask, range(600 if full else 96)))


def test_metrics_show_lag_quality_and_the_error_against_assays(service, past):
    service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(100))})
    service.post("/assays", {"batch": "live", "time_h": 90, "analyte": "biomass", "value": 9})
    (pair,) = [each for each in service.get("/batches/live/comparison")["items"] if each["live"]]
    found = wait_for(lambda: ("softassay_estimate_bias", "biomass", "R1") in (now := metrics_of(service)) and now)
    assert found["softassay_estimate_bias", "biomass", "R1"] == pytest.approx(pair["error"])
    assert (found["softassay_estimate_quality", "biomass", "R1"], found["softassay_source_up", "push"]) == (2, 0)
    assert found["softassay_frame_lag_seconds", "R1"] > 86_400 and found["softassay_buffer_frames",] == 0
    assert all({"time", "level", "message"} <= json.loads(line).keys() for line in service.log.read_text().splitlines())


def test_help_imports_no_numeric_library():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "softassay", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "scipy", "polars", "sklearn", "sqlalchemy", "joblib"}


def test_tls_and_its_cookie(tmp_path, serve, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "localhost")
    identity, pem, home = ensure_identity(tmp_path / "pki", "web"), tmp_path / "web.pem", push_plant(tmp_path / "home")
    assert "must be PEM" in cli("serve", "--home", home, "--port", 0, "--tls-certificate", identity.certificate).err
    pem.write_bytes(x509.load_der_x509_certificate(identity.certificate.read_bytes()).public_bytes(Encoding.PEM))
    service = serve(home, "serve", "--tls-certificate", pem, "--tls-key", identity.key)
    url, trusting = service.url.replace("127.0.0.1", "localhost"), ssl.create_default_context(cafile=pem)
    with httpx.Client(base_url=f"{url}/api/v1", verify=trusting, headers=SIGNED, trust_env=False) as client:
        secret = client.post("/users", json={"name": "someone", "role": "viewer"}).json()["link"].split("/")[-1]
        assert (
            "Secure"
            in client.post("/session/link", json={"secret": secret, "password": "long enough"}).headers["set-cookie"]
        )


NGINX = """daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{
  access_log off; client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{ listen 127.0.0.1:{port}; location /soft/ {{ proxy_pass {upstream}; }} }}
}}"""


@pytest.mark.parametrize("stripping", ["", "/"])
def test_the_console_works_behind_nginx_under_a_prefix(tmp_path, serve, browser, stripping):
    if not (nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        pytest.skip("nginx is not installed")
    service, port = serve(home := push_plant(tmp_path / "home"), "serve", "--prefix", "soft/"), free_port()
    (config := tmp_path / "nginx.conf").write_text(
        NGINX.format(folder=tmp_path, port=port, upstream=service.url + stripping)
    )
    page = watched_page(browser, url := f"http://127.0.0.1:{port}/soft")
    with subprocess.Popen([nginx, "-c", config]) as proxy:
        try:
            wait_for((tmp_path / "pid").exists)
            page.goto(cli("user", "add", "someone", "--address", url, "--home", home).out.strip())
            for label in ("New password", "Repeat the password"):
                page.get_by_label(label).fill("long enough")
            page.keyboard.press("Enter")
            expect(page.get_by_role("article", name="R2")).to_contain_text("No batch is running")
            assert [cookie["path"] for cookie in page.context.cookies()] == ["/soft/"]
            page.get_by_role("link", name="API").click()
            expect(page.get_by_role("link", name="/api/v1/audit", exact=True)).to_be_visible()
            assert page.faults == []
        finally:
            page.context.close()
            proxy.kill()
