"""Assays, additions, ageing and replacement on a running service."""

import signal
from dataclasses import replace

import polars as pl
import pytest

from softassay_models.training import train
from support import ANALYTES, INPUTS, assert_live_equals_predict, cli, pensim_batches, push_plant, pushed_rows

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture(scope="module")
def unseen():
    return pensim_batches(1, seed=9)[0]


def pusher(batch, *vessels):
    """Pushes the batch's rows up to an age. It runs under each vessel's name."""
    done = 0

    def push(service, until_h):
        nonlocal done
        for vessel in vessels:
            service.post(f"/vessels/{vessel}/readings", {"rows": pushed_rows(batch, slice(done, until_h + 2), vessel)})
        done = until_h + 2

    return push


def last(service, batch="R1", analyte="penicillin"):
    return service.get(f"/batches/{batch}/estimates", analyte=analyte)["items"][-1]


@pytest.mark.usual_backend("sqlite")
def test_what_people_enter_moves_the_estimate_and_replays_exactly(tmp_path, serve, auto, unseen):
    service, push = serve(push_plant(tmp_path / "home")), pusher(unseen, "R1", "R2")
    service.deploy(auto, "R1")
    service.post("/sensors", {"model": "sensor", "vessel": "R2", "correction": False})
    alone = auto.predict(unseen).value

    def enter(time_h, factor, batch="R1", **more):
        return service.post(
            "/assays",
            {"batch": batch, "time_h": time_h, "analyte": "penicillin", "value": factor * alone[time_h, 0], **more},
        )

    push(service, 104)
    enter(100, 1.04), enter(100, 1.04, "R2")
    push(service, 110)
    assert last(service)["value"] > last(service)["uncorrected"] == pytest.approx(alone[110, 0])
    assert last(service, "R2")["value"] == pytest.approx(alone[110, 0])

    slipped = enter(108, 10)
    push(service, 115)
    assert "implausible" in last(service)["reason"]
    assert [each["id"] for each in service.get("/assays", held=True)["items"]] == [slipped["id"]]
    enter(108, 1.02, reason="slipped decimal point")
    feed = {"time_h": 118, "volume": 1, "broth_volume": 99, "concentrations": {"glucose": 500}}
    (addition,) = service.post("/batches/R1/additions", feed)["items"]
    assert len(service.post("/batches/R1/additions", feed)["items"]) == 1
    push(service, 119)
    assert last(service)["quality"] == "good"
    assert service.get("/assays", held=True)["items"] == []
    assert last(service, analyte="glucose")["value"] == pytest.approx(0.99 * alone[119, 2] + 5)

    service.post(f"/batches/R1/additions/{addition['id']}/void", {"reason": "wrong vessel"})
    sheet = "batch,time_h,volume [mL],broth_volume,glucose\nR1,125,500,100,100\n"
    assert service.post("/additions/uploads", files={"file": ("feeds.csv", sheet)})["added"] == 1
    crash = enter(130, 0.3)
    push(service, 140)
    service.post(f"/assays/{crash['id']}/accept")
    push(service, 145)
    assert last(service)["value"] < 0.9 * alone[145, 0]
    service.post(f"/assays/{crash['id']}/void", {"reason": "diluted twice"})
    push(service, 150), push(service, 260), push(service, 270)
    service.stop(signal.SIGKILL)
    service = serve(service.home)
    push(service, 300)
    for kind in ("assays", "additions"):
        (tmp_path / f"{kind}.csv").write_bytes(service.csv(f"/batches/R1/{kind}"))
    ledger = "--assays", tmp_path / "assays.csv", "--additions", tmp_path / "additions.csv"
    assert len(assert_live_equals_predict(service, "R1", auto, tmp_path, *ledger)) == 3 * 301

    ahead = service.get("/batches/R1/forecast", analyte="penicillin", time_h=100, target=0.9)
    assert ahead["forecast"]["value"][0] == pytest.approx(alone[100, 0])
    assert ahead["forecast"]["time_h"][-1] == ahead["reference"]["time_h"][-1] == 400
    assert ahead["target"]["expected_h"] == pytest.approx((alone[:, 0] > 0.9).argmax(), abs=25)
    why = service.get("/batches/R1/explanation", analyte="penicillin")
    assert why["contributions"].keys() == {each.name for each in INPUTS}
    assert why["lab_correction"] == pytest.approx(last(service)["value"] - last(service)["uncorrected"])


@pytest.fixture
def aged(tmp_path, serve, past):
    """A service with stored batches, and a live sensor that reads 40 % low."""
    home = push_plant(tmp_path / "home")
    assert cli("simulate", "--same-materials", "--out", tmp_path, "--batches", 5, "--step", "2h").code == 0
    assert (
        cli("import", "--online", tmp_path / "online.csv", "--assays", tmp_path / "assays.csv", "--home", home).code
        == 0
    )
    service = serve(home)
    old = train([replace(each, assays=0.6 * each.assays[:, :1]) for each in past], INPUTS, ANALYTES[:1], "kta-lssvr")
    return service, service.deploy(old, "R1", correction=False)


@pytest.mark.usual_backend("postgresql")
def test_drift_retraining_shadow_promotion_and_rollback(aged, unseen):
    (service, old), push = aged, pusher(unseen, "R1")
    push(service, 50)
    job = service.post("/trainings", {"name": "sensor", "leave_out": {"B002": "contaminated"}})
    assert job["left_out"] == {"B002": "contaminated", "R1": "it has not run to its end"}
    job = service.trained(job)
    assert (job["status"], job["version"], job["message"]) == ("done", 2, "in shadow on R1")
    assert service.get("/models/sensor/versions/2")["card"]["batches"] == ["B005", "B004", "B003", "B001"]
    new = service.get("/sensors")["items"][-1]

    push(service, 300)
    rows = [(t, value) for t, value in zip(unseen.assay_time_h, unseen.assays[:, 0], strict=True) if t < 300]
    sheet = pl.DataFrame(rows, ["time_h", "penicillin"], orient="row").with_columns(batch=pl.lit("R1")).write_csv()
    service.post("/assays/uploads", files={"file": ("lab.csv", sheet)})
    (standing,) = service.get(f"/sensors/{old['id']}/performance")["analytes"]
    assert "retrain" in standing["drift"]
    assert standing["agreement"]["bias"] < -0.2
    shadow = service.get(f"/sensors/{new['id']}/performance")
    (contest,) = shadow["against_live"]
    assert (contest["verdict"], shadow["analytes"][0]["drift"]) == ("better", None)
    assert contest["live"]["assays"] == contest["shadow"]["assays"] < standing["agreement"]["assays"]
    status = cli("model", "status", "--home", service.home)
    assert "better" in status.out
    assert "Drift on R1, sensor 1" in status.err

    assert "Live on R1: sensor version 2" in cli("model", "promote", "sensor", "--home", service.home).err
    push(service, 320)
    assert [each["id"] for each in service.post(f"/sensors/{new['id']}/rollback")] == [old["id"]]
    push(service, 340)
    live = service.get("/batches/R1/estimates")["items"]
    assert [each["sensor"] for each in live] == [old["id"]] * 301 + [new["id"]] * 20 + [old["id"]] * 20


@pytest.mark.usual_backend("sqlite")
def test_retraining_from_the_command_line_and_its_refusals(aged):
    service, _ = aged
    retrain = "model", "retrain", "sensor", "--home", service.home
    assert "with its reason" in cli(*retrain, "--leave-out", "B001").err
    assert "its recipe is not given" in cli(*retrain, "--recipe", "other").err
    assert "no method" in service.http.post("/trainings", json={"name": "sensor", "method": "magic"}).text
    ran = cli(*retrain, "--method", "auto", "--leave-out", "B001=foamed over")
    assert "Left out B001: foamed over\nStored sensor version 2; in shadow on R1" in ran.err
    assert "nothing to go back to" in cli("model", "rollback", "sensor", "--home", service.home).err
