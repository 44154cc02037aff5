import shutil
import signal
from datetime import timedelta

import pytest

from softassay.simulator.pensim import TAGS
from softassay_models import modelfile
from softassay_models.methods.registry import METHODS
from softassay_models.training import train, with_model_inputs
from support import (
    ANALYTES,
    INPUTS,
    T0,
    Running,
    assert_live_equals_predict,
    cli,
    pensim_batches,
    push_plant,
    pushed_rows,
    refusal,
)

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture(scope="module")
def unseen():
    return pensim_batches(1, seed=9)[0]


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend, model, unseen):
    """With the batch "live" at 199 h on R1."""
    running = Running(push_plant(tmp_path_factory.mktemp("api") / "home"))
    running.deploy(model, "R1")
    running.post("/vessels/R1/readings", {"rows": pushed_rows(unseen, slice(201))})
    yield running
    running.kill()


def upload(service, text, **form):
    return service.http.post("/assays/uploads", files={"file": ("lab.csv", text)}, data=form)


def test_a_token_works_at_once_and_only_within_its_role(service):
    token = cli("token", "create", "screen", "--home", service.home).out.strip()
    headers = {"Authorization": f"Bearer {token}"}
    assert service.http.get("/vessels", headers=headers).status_code == 200
    assert "role analyst" in refusal(service.http.post("/assays", headers=headers, json={}), 403)


def test_a_backlog_is_stored_but_does_not_look_live(service):
    shown = service.get("/vessels/R1")
    assert shown["batch"]["time_h"] == 199
    assert shown["time"] == "2024-03-09T08:00:00+01:00"
    assert {(each["quality"], each["value"]) for each in shown["estimates"]} == {("bad", None)}


def test_rows_sent_again_are_late_and_not_accepted(service, unseen):
    assert service.post("/vessels/R1/readings", {"rows": pushed_rows(unseen, slice(5))}) == {"accepted": 0, "late": 5}


def test_pages_cover_a_batch_once(service):
    for what, count in (("frames", 200), ("estimates", 600)):
        page = service.get(f"/batches/live/{what}", limit=64)
        items = page["items"]
        while page["next"]:
            page = service.get(f"/batches/live/{what}", limit=64, cursor=page["next"])
            items += page["items"]
        assert items == service.get(f"/batches/live/{what}")["items"]
        assert len(items) == count == service.csv(f"/batches/live/{what}", limit=64).count(b"\n") - 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"pH2": 1}, "no tag pH2"),
        ({"ph": "high"}, "valid number"),
        ({"ph": 5, "time": "2100-01-01T00:00"}, "future"),
    ],
)
def test_a_wrong_push_is_refused_whole(service, row, message):
    rows = [{"time": "2024-01-01T00:00", "ph": 5}, {"time": "2024-01-01T05:00", "ph": 5}, row]
    assert message in refusal(service.http.post("/vessels/R2/readings", json={"rows": rows}), 422)
    assert service.get("/vessels/R2")["time"] is None


@pytest.mark.usual_backend("sqlite")
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"rows": [{"ph": 5}, {"ph": NaN}]}', "rows.1.ph.number: Input should be a finite number"),
        (b'{"rows": [{"ph": 5},\n]}', "trailing comma at line 2 column 1"),
        ('{"rows": [{"µ": 5}]}'.encode("utf-8-sig"), "no tag µ"),
        ('{"rows": [{"µ": 5}]}'.encode("utf-16"), "no tag µ"),
    ],
)
def test_a_push_is_read_as_programs_write_json(service, body, message):
    answer = service.http.post("/vessels/R2/readings", content=body, headers={"Content-Type": "application/json"})
    assert message in refusal(answer, 422)


def test_an_upload_is_whole_or_nothing_harmless_twice_and_corrected_with_a_reason(service):
    def valid():
        items = service.get("/assays", batch="live")["items"]
        return [each["value"] for each in items if (each["status"], each["analyte"]) == ("valid", "biomass")]

    sheet = "batch,time_h,Biomass [mg/L]\nlive,100.5,9000\nlive,150,11000\n"
    problem = refusal(upload(service, sheet + "live,-5,1\ngone,1,1\n"), 422)
    assert "line 4: a sample at -5.00 h is outside batch live" in problem
    assert "line 5: there is no batch 'gone'" in problem
    assert valid() == []
    assert upload(service, sheet).json()["added"] == 2
    assert upload(service, sheet).json()["unchanged"] == 2
    assert "give a reason" in refusal(upload(service, sheet.replace("9000", "9100")), 422)
    assert upload(service, sheet.replace("9000", "9100"), reason="typo").json()["corrected"] == 1
    assert upload(service, sheet).json()["unchanged"] == 2
    assert valid() == pytest.approx([9.1, 11])

    stored = {(e["time_h"], e["analyte"]): e["value"] for e in service.get("/batches/live/estimates")["items"]}
    compared = [each for each in service.get("/batches/live/comparison")["items"] if each["analyte"] == "biomass"]
    assert [each["estimate"] for each in compared] == [stored[100, "biomass"], stored[150, "biomass"]]
    service.post(f"/assays/{compared[1]['assay_id']}/void", {"reason": "wrong vessel"})
    assert valid() == pytest.approx([9.1])


def test_an_assay_finds_its_batch_by_vessel_and_the_plant_s_time(service):
    assay = {"vessel": "R1", "analyte": "glucose", "value": 1}
    assert service.post("/assays", assay | {"time": "2024-03-01T13:00"})["time_h"] == 12
    assert "no batch was running" in refusal(
        service.http.post("/assays", json=assay | {"time": "2024-02-01T00:00"}), 422
    )
    assert "clock change" in refusal(service.http.post("/assays", json=assay | {"time": "2024-10-27T02:30"}), 422)
    assert "cannot be converted" in refusal(service.http.post("/assays", json=assay | {"unit": "K"}), 422)


def test_a_damaged_model_and_a_huge_body_are_refused(service, model):
    damaged = {"file": modelfile.dumps(model)[:-9]}
    assert "cut short" in refusal(service.http.post("/models", data={"name": "x"}, files=damaged), 422)
    assert [each["name"] for each in service.get("/models")["items"]] == ["sensor"]
    assert "MiB" in refusal(service.http.post("/assays", content=b" " * 2**27), 413)


def test_a_second_service_and_a_port_in_use_are_refused(service, tmp_path):
    assert "already running" in cli("serve", "--home", service.home, "--port", 0).err
    shutil.copy(service.home / "plant.toml", tmp_path)
    assert "--port" in cli("serve", "--home", tmp_path, "--port", service.url.rpartition(":")[2]).err


def test_deployment_binds_names_converts_units_and_refuses_a_mismatch(tmp_path, serve, model, unseen):
    units = {"T": "degC"} | {tag: unit for tag, unit in TAGS.items() if tag != "temp"}
    service = serve(push_plant(tmp_path / "home", units))
    service.post("/models", data={"name": "sensor"}, files={"file": modelfile.dumps(model)})
    sensor = {"model": "sensor", "vessel": "R1"}
    assert "needs 'temp'" in refusal(service.http.post("/sensors", json=sensor), 422)
    assert "does not fit" in refusal(service.http.post("/sensors", json=sensor | {"bindings": {"temp": "volume"}}), 422)
    sensor = service.post("/sensors", sensor | {"bindings": {"temp": "T"}})
    rows = pushed_rows(unseen, slice(81))
    for row in rows:
        row["T"] = row.pop("temp") - 273.15
    service.post("/vessels/R1/readings", {"rows": rows})
    stored = assert_live_equals_predict(service, "live", model, tmp_path, sensor=sensor["id"])
    assert stored.filter(analyte="biomass")["value"].to_list() == pytest.approx(
        model.predict(unseen).value[:80, 1], abs=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usual_backend("sqlite")
def test_acknowledged_pushes_and_the_windows_survive_kill_9(tmp_path, serve, past, unseen, method):
    model = train(past[:3], INPUTS, ANALYTES, method)
    home = push_plant(tmp_path / "home")
    service = serve(home)
    service.deploy(model, "R1")
    for frames in (slice(0, 130), slice(130, 301)):
        service.post("/vessels/R1/readings", {"rows": pushed_rows(unseen, frames)})
        service.stop(signal.SIGKILL)
        service = serve(home)
    service.post("/vessels/R1/readings", {"rows": pushed_rows(unseen, slice(301, 302))})
    stored = assert_live_equals_predict(service, "live", model, tmp_path)
    assert stored.filter(analyte="biomass")["value"].to_list() == pytest.approx(
        model.predict(with_model_inputs(unseen, INPUTS, model)).value[:301, 1], abs=1e-8
    )


def test_a_batch_by_hand_and_a_corrected_start(tmp_path, serve, model, unseen):
    service = serve(push_plant(tmp_path / "home"))
    service.deploy(model, "R1")

    def push(frames):
        rows = [{key: row[key] for key in ("time", *TAGS)} for row in pushed_rows(unseen, frames)]
        service.post("/vessels/R1/readings", {"rows": rows})

    name, late = "=2024/07", (T0 + timedelta(hours=5)).isoformat()
    service.post("/batches", {"name": name, "vessel": "R1", "start": late})
    assert "end it first" in refusal(service.http.post("/batches", json={"name": "x", "vessel": "R1"}), 409)
    push(slice(51))
    before = service.get(f"/batches/{name}/estimates")["items"]
    assert [each["time_h"] for each in before[::3]] == list(range(45))
    assert "reason" in refusal(service.http.patch(f"/batches/{name}", json={"start": T0.isoformat()}), 422)
    change = {"start": T0.isoformat(), "end": (T0 + timedelta(hours=80)).isoformat(), "reason": "from the batch record"}
    assert service.http.patch(f"/batches/{name}", json=change).json()["duration_h"] == 80
    push(slice(51, 100))
    after = service.get(f"/batches/{name}/estimates")["items"]
    assert after[: len(before)] == [each | {"time_h": each["time_h"] + 5} for each in before]
    assert [each["value"] for each in after[len(before) :: 3]] == pytest.approx(
        model.predict(unseen).value[50:81, 1], abs=1e-8
    )
    assert service.get("/vessels/R1")["batch"] is None
    assert service.csv(f"/batches/{name}/frames").splitlines()[1].startswith(b"'=2024/07,")
