import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from softassay.simulator.pensim import TAGS
from softassay_models import modelfile
from softassay_models.data.card import Variable
from softassay_models.training import train
from support import ANALYTES, INPUTS, Running, cli, pensim_batches, push_plant, pushed_rows, refusal, wait_for


@pytest.fixture(scope="module")
def unseen():
    return pensim_batches(1, seed=9)[0]


@pytest.fixture(scope="module")
def service(tmp_path_factory, model, auto):
    """Version 1 of "sensor" is live, and version 2 runs in shadow."""
    running = Running(push_plant(tmp_path_factory.mktemp("inference") / "home"))
    running.deploy(model, "R1")
    running.deploy(auto, "R1")
    yield running
    running.kill()


def rows_of(batch, count):
    return [{key: row[key] for key in ("time_h", *TAGS)} for row in pushed_rows(batch, slice(count))]


def test_predict_gives_the_model_s_estimates(service, model, unseen):
    rows = rows_of(unseen, 50)
    rows[-1]["do"] = None
    made = service.post("/models/sensor/predict", {"rows": rows})["estimates"]
    assert [each["value"] for each in made[:-3]] == pytest.approx(model.predict(unseen).value[:49].ravel(), abs=1e-8)
    assert (made[-1]["quality"], made[-1]["unit"]) == ("uncertain", "g/L")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('"ph": 5, "pH2": 5', "unknown field `pH2`"),
        ('"do": 1', "missing required field `ph`"),
        ('"ph": NaN', "a number or null"),
        ('"ph": "5"', "got `str` - at `$.rows[0].ph`"),
    ],
)
def test_predict_names_a_wrong_row(service, row, message):
    others = ", ".join(f'"{tag}": 1' for tag in ("time_h", *TAGS) if tag != "ph")
    body = f'{{"rows": [{{{others}, {row}}}]}}'
    response = service.http.post("/models/sensor/predict", content=body, headers={"content-type": "application/json"})
    assert message in refusal(response, 422)


@pytest.mark.parametrize(("query", "version"), [("", 1), ("?version=1", 1), ("?version=2", 2)])
def test_a_query_changes_only_the_version(service, model, auto, unseen, query, version):
    path, body = f"/models/sensor/predict{query}", {"rows": rows_of(unseen, 3)}
    viewer = cli("token", "create", f"viewer{query}", "--home", service.home).out.strip()
    answer = service.post(path, body, headers={"Authorization": f"Bearer {viewer}"})
    expected = (model, auto)[version - 1].predict(unseen).value[:3].ravel()
    assert answer["version"] == version
    assert [each["value"] for each in answer["estimates"]] == pytest.approx(expected, abs=1e-8)
    assert "sign in" in refusal(service.http.post(path, json=body, headers={"Authorization": "Bearer wrong"}), 401)


def test_a_state_goes_on_with_its_own_version_only(service, auto, unseen):
    rows, path = rows_of(unseen, 21), "/models/sensor/predict?version=2"
    body = {"rows": rows[20:], "state": service.post(path, {"rows": rows[:20], "state": ""})["state"]}
    answer = service.post(path, body)
    assert [each["value"] for each in answer["estimates"]] == pytest.approx(auto.predict(unseen).value[20], abs=1e-9)
    assert service.post(path, body) == answer
    assert "another model or version" in refusal(service.http.post("/models/sensor/predict", json=body), 422)


def test_a_misspelt_version_is_refused(service, unseen):
    response = service.http.post("/models/sensor/predict?verison=2", json={"rows": rows_of(unseen, 1)})
    assert "verison" in refusal(response, 422)


@pytest.mark.parametrize(("version", "status"), [("3", 404), ("0", 422), ("-1", 422), ("one", 422), ("9" * 30, 422)])
def test_a_version_that_does_not_exist_is_refused(service, unseen, version, status):
    response = service.http.post(f"/models/sensor/predict?version={version}", json={"rows": rows_of(unseen, 1)})
    assert "version" in refusal(response, status)


def workers_of(service):
    tasks = Path(f"/proc/{service.process.pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")
def test_large_requests_outlive_their_workers_and_workers_end_with_the_service(tmp_path, serve, auto, unseen):
    service = serve(push_plant(tmp_path / "home"))
    service.deploy(auto, "R1")
    body, expected = {"rows": rows_of(unseen, 400)}, auto.predict(unseen).value[:400].ravel()

    def ask_at_once():
        with ThreadPoolExecutor(6) as callers:
            for answer in callers.map(lambda _: service.post("/models/sensor/predict", body), range(6)):
                assert [each["value"] for each in answer["estimates"]] == pytest.approx(expected, abs=1e-8)
        return workers_of(service)

    first = wait_for(ask_at_once, 120)
    for pid in first:
        os.kill(pid, signal.SIGKILL)
    second = wait_for(lambda: set(ask_at_once()) - set(first), 120)
    service.process.kill()
    wait_for(lambda: all(map(has_ended, second)))


def test_a_totaliser_is_counted_from_the_row_at_inoculation(service, past, unseen):
    def with_total(batch):
        return replace(batch, values=np.column_stack([batch.time_h * 2, batch.values[:, :2]]))

    inputs = [Variable("dosed", "mL", totaliser=True), *INPUTS[:2]]
    model, batch = train([with_total(each) for each in past], inputs, ANALYTES, "kta-lssvr"), with_total(unseen)
    service.post("/models", data={"name": "counted"}, files={"file": modelfile.dumps(model)})
    rows = [dict(zip(model.columns, row, strict=True)) for row in np.column_stack([batch.time_h, batch.values])[:60]]
    with_offset = [row | {"dosed": row["dosed"] + 5000} for row in rows]
    for sent in (with_offset, rows[-1:]):
        last = service.post("/models/counted/predict", {"rows": sent})["estimates"][-3:]
        assert [each["value"] for each in last] == pytest.approx(model.predict(batch).value[59], abs=1e-8)

    def estimates(spoilt):
        sent = [row | spoilt.get(index, {}) for index, row in enumerate(with_offset)]
        return service.post("/models/counted/predict", {"rows": sent})["estimates"]

    missing = estimates({30: {"dosed": None, INPUTS[0].name: None}})
    assert estimates({30: {"dosed": 9000, INPUTS[0].name: 3.4028235e38}}) == missing
    dropout = estimates({30: {"dosed": 0}})
    assert dropout[3 * 30]["quality"] == "uncertain" and "dosed" in dropout[3 * 30]["reason"]
    assert [each["value"] for each in dropout[-3:]] == pytest.approx(model.predict(batch).value[59], rel=0.01)
