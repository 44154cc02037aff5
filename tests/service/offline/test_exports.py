"""Exporting many batches, reading the export back, and running a model over past batches."""

import io
import shutil
import zipfile

import fastexcel
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

from browser import fill_in, layout_faults, watched_page
from past_plant import NAMES, home_with_past
from softassay.importer.exports import format as export_format
from softassay.offline.exports import contents
from softassay_models import modelfile
from support import T0, Running, cli, push_plant, refusal, wait_for

FILES = {"csv": "csv.zip", "parquet": "parquet.zip", "xlsx": "all.xlsx"}
TRAIN = "--target", "biomass", "--method", "kta-lssvr"


def run(*arguments):
    ran = cli(*arguments)
    assert ran.code == 0, ran.err
    return ran


def table_in(archive, name):
    with zipfile.ZipFile(archive) as opened:
        return pl.read_csv(opened.read(f"{name}.csv"), infer_schema_length=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


@pytest.fixture(scope="module")
def service(folder):
    """Past batches, a running one, a model that was trained on the store, and an export in each format."""
    service = Running(home_with_past(folder))
    try:
        rows = [
            {"time": T0.replace(hour=hour).isoformat(), "time_h": hour, "temp": 30, "base": hour} for hour in range(9)
        ]
        service.post("/vessels/R1/readings", {"rows": [row | {"batch": "running"} for row in rows]})
        service.post("/assays", {"batch": "running", "time_h": 2, "analyte": "biomass", "value": 1.5})
        service.post("/assays/9/void", {"reason": '=HYPERLINK("x")'})
        for exclusion in (
            {"batch": "spoilt"},
            {"batch": "B6", "analyte": "biomass", "time_h": 10},
            {"batch": "long", "tag": "temp", "from_h": 3, "to_h": 5},
            {"batch": "=1+1", "from_h": 21},
        ):
            service.post("/exclusions", exclusion | {"reason": "@wrong,\nsee the log"})
        run("model", "retrain", "tiny", *TRAIN, "--home", service.home)
        (folder / "stored.model").write_bytes(service.http.get("/models/tiny/versions/1/file").content)
        for format, name in FILES.items():
            (folder / name).write_bytes(service.csv("/export", format=format))
        yield service
    finally:
        service.kill()


def assert_same_model(path, folder):
    model, stored = (modelfile.loads(each.read_bytes()) for each in (path, folder / "stored.model"))
    assert model.card == stored.card
    assert modelfile.dumps(model) == modelfile.dumps(stored)


@pytest.mark.parametrize("name", FILES.values())
def test_training_on_an_export_gives_the_model_of_the_store(service, folder, name):
    ran = run("train", "--online", folder / name, *TRAIN, "--out", folder / "again.model")
    assert_same_model(folder / "again.model", folder)
    card = modelfile.loads((folder / "again.model").read_bytes()).card
    assert set(card.batches) == set(NAMES) - {"spoilt"} and len(card.exclusions) == 4
    assert {each.name: each.totaliser for each in card.inputs} == {"temp": False, "base": True, "per_litre": False}
    assert card.inputs[2].formula.text == "base / start_volume"
    assert "running: it has not run to its end" in ran.err and "2 assays" in ran.err


def test_unpacked_tables_are_still_an_export_and_the_plants_ranges_do_not_cut_its_totals(service, folder):
    shutil.unpack_archive(folder / "csv.zip", unpacked := folder / "unpacked")
    (mapping := folder / "ranges.toml").write_text("ranges = { base = [0, 100] }\nrollovers = { base = 100 }")
    tables = "--online", unpacked / "online.csv", "--assays", unpacked / "assays.csv"
    run("train", *tables, *TRAIN, "--mapping", mapping, "--out", folder / "again.model")
    assert_same_model(folder / "again.model", folder)

    ran = cli("train", *tables[:2], "--assays", folder / "assays.csv", *TRAIN, "--out", folder / "no.model")
    assert "cannot be joined with" in ran.err
    (unpacked / "assays.csv").write_text((unpacked / "assays.csv").read_text().replace(",2.0,", ",two,", 1))
    ran = cli("train", *tables, *TRAIN, "--out", folder / "no.model")
    assert ran.code == 1 and "line 2 of column time_h is not a number" in ran.err


def test_a_parquet_table_alone_is_read_as_any_other_file(service, folder):
    with zipfile.ZipFile(folder / "parquet.zip") as archive:
        (folder / "lab.parquet").write_bytes(archive.read("assays.parquet"))
    rows = run("convert", folder / "lab.parquet").table.filter(batch="B2")
    assert rows.row(0, named=True).items() >= {"name": "biomass", "unit": "g/L", "time_h": 2}.items()
    assert rows["value"][0] == 1 + 1.1 * 2 / 3
    (folder / "lab.parquet").write_bytes(b"PAR1 broken PAR1")
    assert "damaged Parquet file" in cli("convert", folder / "lab.parquet").err


def test_an_import_of_an_export_keeps_its_totals_and_exclusions(service, folder):
    other = push_plant(folder / "other")
    shutil.copy(service.home / "plant.toml", other)
    run("import", "--online", folder / "parquet.zip", "--home", other)
    assert "Imported 0 batches (7 known)" in run("import", "--online", folder / "csv.zip", "--home", other).err
    run("export", "--out", folder / "other.zip", "--home", other)
    for name in ("online", "assays", "additions"):
        first, second = (table_in(folder / each, name).sort("batch", "time_h") for each in ("csv.zip", "other.zip"))
        assert_frame_equal(first, second, check_column_order=False, check_exact=True)
    first, second = (table_in(folder / each, "exclusions") for each in ("csv.zip", "other.zip"))
    assert_frame_equal(first, second.filter(pl.col("batch") != "running"), check_row_order=False)
    assert second.filter(batch="running")["reason"].to_list() == ["it has not run to its end"]


def test_text_stays_text_and_unused_assays_are_kept_apart(service, folder):
    assert "'=1+1" in table_in(folder / "csv.zip", "online")["batch"]
    assert set(table_in(folder / "csv.zip", "conditions")["strain"]) == {"K12", "'-x", None}
    unused = table_in(folder / "csv.zip", "unused_assays")
    assert sorted(unused["why"]) == ["held for review", 'void: =HYPERLINK("x")']
    assert table_in(folder / "csv.zip", "assays").join(unused, on=["batch", "time_h"]).is_empty()
    with zipfile.ZipFile(folder / "all.xlsx") as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())
    assert "=1+1" in fastexcel.read_excel(folder / "all.xlsx").load_sheet("batches").to_polars()["batch"]


def test_an_export_that_cannot_be_made_is_refused_and_leaves_no_file(service, folder, monkeypatch):
    monkeypatch.setattr(contents, "SHEET_ROWS", 4321)
    ran = cli("export", "long", "--out", folder / "large.xlsx", "--home", service.home)
    assert "need 4,321 rows, and a sheet holds 4,320" in ran.err and "CSV or Parquet" in ran.err
    assert not list(folder.glob("*large.xlsx*"))
    assert "no batch 'B9'" in refusal(service.http.get("/export", params={"batch": ["B1", "B9"]}), 404)
    assert "name it with model" in refusal(service.http.get("/export", params={"lab_delay_h": 4}), 422)


def test_what_is_too_large_to_read_back_is_neither_written_nor_read(service, folder, monkeypatch):
    export = "export", "B1", "--out", folder / "one.zip", "--home", service.home
    run(*export)
    assert "is an export, whose tables are tidy" in cli("convert", folder / "one.zip").err
    monkeypatch.setattr(export_format, "MAX_CELLS", 40)
    assert "cells, and an export holds 40; choose fewer" in cli(*export).err
    assert "has more than 40 readings" in cli("review", "--online", folder / "one.zip", "--target", "biomass").err


@pytest.mark.parametrize("delay_h", [None, 3])
def test_a_run_over_stored_batches_gives_what_predict_gives(service, folder, delay_h):
    delay = {"lab_delay_h": delay_h} if delay_h else {}
    archive = service.csv("/export", batch=["B1", "spoilt"], model="tiny", **delay)
    (folder / "two.zip").write_bytes(archive)
    option = ["--lab-delay", f"{delay_h}h"] if delay_h else []
    predicted = run("predict", folder / "stored.model", "--online", folder / "two.zip", *option).table
    computed = table_in(io.BytesIO(archive), "estimates_computed_afterwards")
    assert_frame_equal(computed.select(predicted.columns), predicted, abs_tol=1e-9)
    assert dict(computed.select("batch", "trained_on").unique().rows()) == {"B1": True, "spoilt": False}
    assert set(computed["computed"]) == {"afterwards"}

    result = service.get("/backtest", model="tiny", batch="spoilt", **delay)
    (biomass,) = result["analytes"]
    assert biomass["value"] == pytest.approx(predicted.filter(batch="spoilt")["value"].to_list())
    assert biomass["rmse"] == pytest.approx(np.sqrt(np.mean([each["error"] ** 2 for each in biomass["pairs"]])))


def test_a_run_stores_nothing_and_follows_corrections(service):
    def biomass():
        return service.get("/backtest", model="tiny", batch="spoilt", lab_delay_h=3)["analytes"][0]

    audited, before = service.get("/audit")["items"], biomass()
    assert biomass() == before and service.get("/audit")["items"] == audited
    assert service.get("/batches/spoilt/estimates")["items"] == []
    assert service.get("/batches/spoilt/trend")["estimates"] == {}

    second = before["pairs"][1]
    service.post(f"/assays/{second['assay_id']}/correct", {"value": 1.05 * second["assay"], "reason": "typo"})
    after = biomass()
    assert after["pairs"][1]["estimate"] == second["estimate"]
    assert after["pairs"][2]["estimate"] > before["pairs"][2]["estimate"]


def test_a_run_knows_a_renamed_training_batch_and_refuses_a_running_one(service):
    assert service.http.patch("/batches/B6", json={"name": "sixth", "reason": "new scheme"}).is_success
    ran = run("model", "backtest", "tiny", "sixth", "spoilt", "running", "--home", service.home)
    assert {line.split()[0]: line.split()[-1] for line in ran.out.splitlines()[1:]} == {"sixth": "yes", "spoilt": "no"}
    assert "Computed afterwards" in ran.err and "batch running has not run to its end" in ran.err
    at_once = {"model": "tiny", "batch": "B1", "lab_delay_h": 1e-9}
    assert "its own estimate" in refusal(service.http.get("/backtest", params=at_once), 422)


def test_an_export_can_be_uploaded(service):
    workbook = service.csv("/export", batch="B2", format="xlsx")
    assert service.http.patch("/batches/B2", json={"name": "second", "reason": "to import it again"}).is_success
    answer = service.post("/batches/uploads", files={"file": ("batches.xlsx", workbook)})
    assert [(each["name"], each["rows"], each["assays"]) for each in answer["batches"]] == [("B2", 49, 5)]
    assert service.get("/batches/B2")["conditions"] == {"strain": "-x", "start_volume": 3}


def test_the_console_exports_ticked_batches_and_runs_a_model_over_them(service, browser, folder):
    page = watched_page(browser, service.url)
    page.goto(
        run("user", "add", "eve", "--role", "viewer", "--address", service.url, "--home", service.home).out.strip()
    )
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    page.get_by_role("link", name="Batches").click()
    for name in ("B1", "spoilt"):
        page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").check()
    dialog = page.get_by_role("dialog")

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        dialog.get_by_role("button", name="Export").click()
    assert sorted(table_in(download.value.path(), "batches")["batch"]) == ["B1", "spoilt"]

    page.get_by_role("button", name="Run a model").click()
    dialog.get_by_label("Correct it by the lab's results").check()
    dialog.get_by_role("button", name="Run", exact=True).click()
    expect(dialog).to_contain_text("Open a batch to see its curve")
    dialog.get_by_role("link", name="B1").click()
    panel, legend = page.get_by_role("region", name="Computed afterwards"), page.locator(".legend")
    expect(panel).to_contain_text("The model was trained on this batch")
    expect(legend).to_contain_text("Computed afterwards (a training batch)")
    expect(panel.get_by_role("row")).to_have_count(7)
    service.post("/assays/1/void", {"reason": "wrong flask"})
    expect(panel.get_by_role("row")).to_have_count(6)
    page.set_viewport_size({"width": 390, "height": 800})
    expect(legend).to_contain_text("Computed afterwards")
    # Plotly fits the chart to the new width a moment later.
    wait_for(lambda: layout_faults(page) == [])
    panel.get_by_role("button", name="Remove").click()
    expect(panel).to_be_hidden()
    expect(legend).not_to_contain_text("Computed afterwards")
    assert page.faults == []
