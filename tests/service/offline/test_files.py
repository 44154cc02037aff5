"""The commands that work on files."""

import json

import numpy as np
import polars as pl
import pytest

from softassay_models import modelfile
from support import assert_live_equals_predict, cli, push_plant, wait_for


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    assert cli("simulate", "--same-materials", "--out", folder, "--batches", 4, "--step", "2h").code == 0
    ran = cli("train", *files(folder), "--target", "penicillin", "biomass", "--units", "temp=K", "--out", folder / "m")
    assert ran.code == 0, ran.err
    return folder


def files(folder):
    return "--online", folder / "online.csv", "--assays", folder / "assays.csv"


def test_predict_gives_a_row_for_each_reading_and_analyte(data):
    made = cli("predict", data / "m", "--online", data / "online.csv").table
    assert made.columns == ["batch", "time_h", "analyte", "value", "lower", "upper", "quality", "reason"]
    both = made.filter(analyte="penicillin").join(pl.read_csv(data / "truth.csv"), on=["batch", "time_h"])
    assert len(made) == 2 * len(both) == 2 * 4 * 201
    assert (both["value"] - both["penicillin"]).abs().mean() < 0.03
    assert ((made["lower"] >= 0) & (made["lower"] <= made["value"]) & (made["value"] <= made["upper"])).all()


def test_predict_at_keeps_the_order_and_uses_the_last_frame_by_then(data, tmp_path):
    (tmp_path / "at.csv").write_text("batch,time_h\nB002,101.9\nB001,50\nb002,100\nother,3\n")
    made = cli("predict", data / "m", "--online", data / "online.csv", "--at", tmp_path / "at.csv").table
    made = made.filter(analyte="biomass")
    assert made["time_h"].to_list() == [101.9, 50, 100, 3]
    assert made["value"][0] == made["value"][2]
    assert (made["quality"][3], made["value"][3]) == ("bad", None)


def test_timestamps_units_and_another_dialect_give_the_same_estimates(data, tmp_path):
    online = pl.read_csv(data / "online.csv").filter(batch="B001")
    online.write_csv(tmp_path / "plain.csv")
    other = online.with_columns(
        time_h=pl.datetime(2025, 1, 1) + pl.duration(hours="time_h"), temp=pl.col("temp") - 273.15
    )
    other = other.rename({"time_h": "Time", "temp": "TEMP [degC]"}).reverse()
    other.write_csv(tmp_path / "other.csv", separator=";", include_bom=True, line_terminator="\r\n")
    plain, same = (cli("predict", data / "m", "--online", tmp_path / name).table for name in ("plain.csv", "other.csv"))
    assert same.sort("time_h", "analyte")["value"].to_list() == pytest.approx(
        plain.sort("time_h", "analyte")["value"].to_list(), abs=1e-7
    )


def test_evaluate_shows_the_age_curve_beside_the_method(data):
    ran = cli("evaluate", *files(data), "--target", "penicillin", "--method", "kta-lssvr", "--json")
    scores = {row["method"]: row for row in json.loads(ran.out)["scores"]}
    assert scores["kta-lssvr"]["assays"] == scores["age curve"]["assays"] == len(pl.read_csv(data / "assays.csv"))
    assert 0 < scores["kta-lssvr"]["rmse"] < 0.15


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("aeration", "air"), "no column 'aeration'"),
        (lambda text: text.replace("B001,2.0,", "B001,two,"), "line 3, column time_h: 'two'"),
        (lambda text: text.replace("time_h", "when"), "no time_h or time column"),
        (lambda text: text.replace("power", "FEED"), "two columns"),
        (lambda text: "", "is not a table"),
    ],
)
def test_a_wrong_file_gets_its_cause_and_no_output(data, tmp_path, change, message):
    (tmp_path / "wrong.csv").write_text(change((data / "online.csv").read_text()))
    ran = cli("predict", data / "m", "--online", tmp_path / "wrong.csv")
    assert (ran.code, ran.out) == (1, "")
    assert message in ran.err


def test_a_failed_training_leaves_no_file(data, tmp_path):
    ran = cli("train", *files(data), "--target", "titer", "--out", tmp_path / "m")
    assert "they have penicillin, biomass, glucose" in ran.err
    assert not list(tmp_path.iterdir())
    assert "not a softassay model" in cli("predict", data / "assays.csv", "--online", data / "online.csv").err


def test_import_is_whole_or_nothing_and_harmless_twice(data, tmp_path):
    home = push_plant(tmp_path / "home")
    (tmp_path / "late.csv").write_text("batch,time_h,biomass\nB001,900,1\n")
    assert "outside batch B001" in cli("import", *files(data), tmp_path / "late.csv", "--home", home).err
    assert "Imported 4 batches (0 known)" in cli("import", *files(data), "--home", home).err
    assert "Imported 0 batches (4 known) and 0 assays" in cli("import", *files(data), "--home", home).err


def test_replay_feeds_the_engine_with_or_without_a_running_service(data, tmp_path, serve):

    home = push_plant(tmp_path / "home")
    assert cli("model", "add", data / "m", "--home", home).code == 0
    assert "cannot be checked" in cli("model", "deploy", "m", "--vessel", "R1", "--home", home).err
    assert cli("model", "deploy", "m", "--vessel", "R1", "R2", "--confirm-units", "--home", home).code == 0
    assert "Replayed B001, B002" in cli("replay", data / "online.csv", "--vessel", "R1", "--home", home).err
    service = serve(home)
    (tmp_path / "one.csv").write_text(
        "".join((data / "online.csv").read_text().replace("B001", "X").splitlines(True)[:50])
    )
    assert "running service" in cli("replay", tmp_path / "one.csv", "--vessel", "R2", "--home", home).err
    wait_for(lambda: service.http.get("/batches/X").json().get("end"))
    model = modelfile.loads((data / "m").read_bytes())
    for batch, hours in (("B001", 400), ("B004", 400), ("X", 96)):
        assert len(assert_live_equals_predict(service, batch, model, tmp_path)) == 2 * (hours + 1)


def test_the_report_stands_alone_keeps_names_as_text_and_admits_defeat(tmp_path):
    # Batches that all follow one curve, with a tag that is only noise.
    rng, name = np.random.default_rng(0), "<img src=x onerror=alert(1)>"
    rows = pl.DataFrame({"batch": np.repeat([name, "b", "c"], 12), "time_h": np.tile(np.arange(12.0), 3)})
    rows.with_columns(noise=rng.normal(size=36)).write_csv(tmp_path / "online.csv")
    rows.with_columns(titer=pl.col("time_h") % 3).write_csv(tmp_path / "assays.csv")
    ran = cli("evaluate", *files(tmp_path), "--target", "titer", "--lab-delay", "1h", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "For titer, no model beats the plain baselines" in ran.err
    assert all(text in page for text in ("no model beats", "<td>auto", "<td>age curve", "<td>PLS", "<td>last assay"))
    assert "<img src=x" not in page
    assert "\\u003cimg" not in page
    assert "<script src" not in page


def test_forecast_and_explain_work_on_files(data, tmp_path):
    pl.read_csv(data / "online.csv").filter(pl.col("time_h") <= 100, batch="B001").write_csv(tmp_path / "young.csv")
    given = data / "m", "--online", tmp_path / "young.csv"
    truth = pl.read_csv(data / "truth.csv").filter(batch="B001")
    end = cli("forecast", *given).table.filter(analyte="penicillin").row(-1, named=True)
    assert end["lower"] < truth["penicillin"][-1] < end["upper"]
    arrival = cli("forecast", *given, "--reach", "penicillin=0.9").table
    assert arrival["expected_h"][0] == pytest.approx(truth.filter(pl.col("penicillin") > 0.9)["time_h"][0], abs=25)
    moved = cli("explain", *given, "--age", "50h").table
    assert (len(moved), moved["time_h"].unique().to_list()) == (2 * 13, [50])
