"""Spectra from their import to retraining, through exports, and in the upkeep of a home."""

import io
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sqlalchemy import func, select

from softassay.batches import queries as batches
from softassay.batches.calculated_tags import calculated_tags
from softassay.batches.retention.sweeping import sweep
from softassay.batches.spectra.reading import list_spectra
from softassay.common.errors import UserError
from softassay.common.times import HOUR
from softassay.config.loading import from_toml
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.live.queries.setting_aside import move_frames
from softassay.offline.uploads.answers import ImportAnswer, ImportAnswers
from softassay.offline.uploads.reading import read_uploaded_batches
from softassay.preparation.thinning import MAX_SPECTRA, spectra_to_keep
from softassay.retraining.order import Order
from softassay.retraining.planning import make_plan
from softassay.sensors.models import queries as models
from softassay.store.database import Database
from softassay.store.home import Home
from softassay.store.tables import spectra, vessels
from softassay_models import modelfile
from spectral_home import AGES, AXIS, PEAK, home_with_spectra, intensities, plant_with_probe, pushed, run, write_files
from support import T0, Databases, Running, assert_live_equals_predict, cli, connected, refusal, wait_for

RANGE = "600:1000"


def stored(home, batch, probe="raman"):
    with connected(home) as db:
        return list_spectra(db, batches.find(db, batch), probe).read(db)


def count(home, table=spectra):
    with connected(home) as db:
        return db.scalar(select(func.count()).select_from(table))


def plan(home, name="next", **order):
    with connected(home) as db:
        return make_plan(db, Home(home).plant, Order(name, analytes=["biomass"], **order))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = home_with_spectra(tmp_path_factory.mktemp("spectra"))
    run("model", "retrain", "m", "--target", "biomass", "--method", "pls", "--range", RANGE, "--home", home)
    return home


@pytest.fixture(scope="module")
def model(home):
    with connected(home) as db:
        return modelfile.loads(models.content_of(db, models.find(db, "m", None).id))


@pytest.fixture(scope="module")
def service(home):
    """Its batch `live` has no spectrum after 18 h."""
    running = Running(home)
    running.post("/sensors", {"model": "m", "vessel": "R1"})
    running.post("/vessels/R1/readings", {"rows": pushed("live", 7, spectra_until_h=18)})
    wait_for(lambda: len(running.get("/batches/live/frames")["items"]) >= 47)
    yield running
    running.kill()


def test_an_import_stores_the_spectra_exactly_and_only_once(home):
    found = stored(home, "B2")
    np.testing.assert_array_equal(found.intensities, intensities(2, AGES[:-1] + 0.25))
    np.testing.assert_array_equal(found.known_h, AGES[1:])
    before, files = count(home), write_files(home.parent / "again", [2])
    for options in ([*files["online"], *files["spectra"]], files["online"]):
        assert "0 batches (1 known)" in run("import", *options, "--home", home).err
    table = pl.read_csv(files["spectra"][1])
    table.with_columns(pl.col("800") + 1).write_csv(files["spectra"][1])
    assert "without these spectra" in cli("import", *files["online"], *files["spectra"], "--home", home).err
    assert count(home) == before


def test_a_refused_import_leaves_no_spectrum(home):
    before, files = (count(home), count(home, vessels)), write_files(home.parent / "wrong", [8])
    pl.read_csv(files["assays"][1]).with_columns(pl.lit(-50.0).alias("biomass [g/L]")).write_csv(files["assays"][1])
    assert cli("import", *files["spectra"], *files["assays"], "--home", home).code
    assert (count(home), count(home, vessels)) == before


def test_a_next_version_keeps_the_probe_and_the_range_unless_told_otherwise(home, model):
    assert (model.card.spectra.lowest, model.card.spectra.highest, model.card.input_names) == (600, 1000, ["temp"])
    assert (plan(home, "m").probe.name, plan(home, "m").probe.range) == ("raman", (600, 1000))
    assert plan(home, "m", spectral_range=[]).probe.range is None
    assert plan(home, "m", use_spectra=False).probe is None
    assert plan(home, inputs=[]).inputs == [] and list(plan(home).offered_inputs) == ["temp"]
    with pytest.raises(UserError, match="no batch has spectra of nir; choose from raman"):
        plan(home, probe="nir")
    with pytest.raises(UserError, match="its spectra cover 400 to 1180, and not 600 to 1500"):
        plan(home, spectral_range=[1500, 600])


def test_training_keeps_the_spectra_at_the_assays_of_a_long_batch():
    ages, assays = np.linspace(0, 300, 50_000), np.array([0.0, 17.123, 299.999])
    kept = spectra_to_keep(ages, assays)
    assert len(kept) <= MAX_SPECTRA and np.diff(ages[kept]).max() < 0.4
    assert set(np.searchsorted(ages, assays, "right") - 1) <= set(kept)


@pytest.mark.parametrize("name", ["runs.zip", "parquet.zip", "runs.xlsx"])
def test_an_export_gives_the_estimates_of_a_backtest(home, model, tmp_path, name):
    run("export", "B1", "--out", tmp_path / name, *["--format", "parquet"] * ("parquet" in name), "--home", home)
    (tmp_path / "model").write_bytes(modelfile.dumps(model))
    again = cli("predict", tmp_path / "model", "--online", tmp_path / name).table
    backtest = cli("model", "backtest", "m", "B1", "--estimates", "--home", home).table
    np.testing.assert_allclose(again["value"], backtest["value"], rtol=1e-12)
    truth = pl.read_csv(home.parent / "past" / "assays.csv").join(again, on=["batch", "time_h"])
    assert (truth["biomass [g/L]"] - truth["value"]).abs().max() < 0.3


def test_an_export_trains_the_model_that_the_store_does(home, model, tmp_path):
    run("export", "B1", "B2", "B3", "B4", "--out", tmp_path / "runs.zip", "--home", home)
    options = "--target", "biomass", "--method", "pls", "--range", RANGE
    run("train", "--online", tmp_path / "runs.zip", *options, "--out", tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == modelfile.dumps(model)


def test_a_live_batchs_exports_give_its_estimates(service, model, tmp_path):
    (tmp_path / "spectra.csv").write_bytes(service.csv("/batches/live/spectra"))
    assert_live_equals_predict(service, "live", model, tmp_path, "--spectra", tmp_path / "spectra.csv", sensor=1)


@pytest.mark.parametrize("batch", ["B1", "live"])
def test_a_calculated_tag_reads_its_own_tag_beside_a_probe(home, service, batch):
    settings = (home / "plant.toml").read_bytes() + b'[formulas]\nover = "temp - 25 degC"\n'
    plant = from_toml(Plant, "plant.toml", settings)
    temp = [frame["values"]["temp"] for frame in service.get(f"/batches/{batch}/frames")["items"]]
    with connected(home) as db:
        found = calculated_tags(db, plant, batches.find(db, batch))
    assert found.results.values[: len(temp), 0] == pytest.approx(np.array(temp) - 25)


def test_a_plot_gets_some_spectra_the_bands_and_word_of_a_silent_probe(service):
    found = service.get("/batches/live/spectra", count=3, points=10)
    assert found["count"] == 73 and [each["time_h"] for each in found["spectra"]] == [0, 9, 18]
    newest = found["spectra"][-1]
    assert len(newest["axis"]) == 10 and newest["fault"] is None
    assert max(newest["intensities"]) == pytest.approx(max(pushed("live", 7)[72]["raman"]))
    assert found["problem"].startswith("no new one came between 18.0 and 2")
    bands = service.get("/models/m/versions/1/bands")
    assert abs(bands["axis"][np.argmax(bands["bands"]["biomass"])] - PEAK) <= 60
    assert service.get("/batches/live/spectra")["models"] == [bands]
    assert service.get("/batches/B1/spectra")["problem"] is None
    assert "it has raman" in refusal(service.http.get("/batches/live/spectra?probe=nir"), 404)
    report = service.http.get("/batches/live/report").text
    assert "Bands of biomass" in report and "The last spectrum is not current" in report


@pytest.mark.parametrize("batch", ["live", "B1"])
def test_a_probes_number_is_no_process_value(service, batch):
    assert list(service.get(f"/batches/{batch}/trend")["tags"]) == ["temp"]
    assert list(service.get(f"/batches/{batch}/frames")["units"]) == ["temp"]


def test_the_spectra_follow_a_split_a_merge_and_a_discarding(service):
    def ages(batch):
        return pl.read_csv(io.BytesIO(service.csv(f"/batches/{batch}/spectra")))["time_h"].to_list()

    whole, (end, start) = ages("live"), ((T0 + timedelta(hours=hours)).isoformat() for hours in (8, 10))
    service.post("/batches/live/split", {"end": end, "start": start, "name": "second", "reason": "two runs"})
    assert ages("live") == whole[:33] and ages("second") == whole[:33]
    service.post("/batches/second/merge", {"into": "live", "reason": "one run"})
    kept_as = service.post("/batches/live/discard", {"reason": "a trial"})["id"]
    assert ages(kept_as) == whole
    service.post(f"/batches/{kept_as}/restore", {"reason": "no trial"})


def test_uploaded_spectra_need_no_readings_and_are_known_by_their_columns(service, tmp_path):
    write_files(tmp_path, [9])
    files = {"file": ("a.csv", (tmp_path / "spectra.csv").read_bytes())}
    found = service.post("/batches/uploads", files=files)
    assert (found["files"][0]["role"], found["probe"], found["batches"][0]["spectra"]) == ("spectra", "raman", 48)
    trend = service.get("/batches/B9/trend")
    assert trend["tags"] == {} and service.get("/batches/B9/spectra")["count"] == 48
    assert "There are no tags." in service.http.get("/batches/B9/report").text


def test_an_upload_asks_which_of_several_probes_its_spectra_are_from(home, tmp_path):
    text = (home / "plant.toml").read_text().replace("raman =", "nir =", 1)
    plant, contents = (
        from_toml(Plant, "plant.toml", text.encode()),
        write_files(tmp_path, [1])["spectra"][1].read_bytes(),
    )

    def read(folder, answers):
        (tmp_path / folder).mkdir()
        answers = ImportAnswers([ImportAnswer(**each) for each in answers], asking=True)
        return read_uploaded_batches(tmp_path / folder, {"a.csv": contents}, plant, Mapping(), answers, [])

    (question,) = read("asked", []).questions
    assert [read(str(index), [each.answer]).prepared.probe for index, each in enumerate(question.choices)] == [
        "nir",
        "raman",
    ]


def test_a_batch_without_tags_goes_through_exports_reviews_and_reports(service, home, tmp_path):
    files = write_files(tmp_path, [10, 11, 12])
    run("import", *files["spectra"], *files["assays"], "--recipe", "bare", "--home", home)
    order = {"name": "bare", "analytes": ["biomass"], "recipe": "bare"}
    review = service.post("/trainings/review", order)
    assert [each["name"] for each in review["batches"]] == ["B10", "B11", "B12"]
    assert "needs their spectra" in refusal(service.http.post("/trainings", json=order | {"use_spectra": False}), 422)

    run("export", "--recipe", "bare", "--out", tmp_path / "bare.zip", "--home", home)
    run("train", "--online", tmp_path / "bare.zip", "--target", "biomass", "--method", "pls", "--out", tmp_path / "b")
    run("model", "add", tmp_path / "b", "--home", home)
    for part in ("frames", "spectra"):
        (tmp_path / f"{part}.csv").write_bytes(service.csv(f"/batches/B10/{part}"))
    exported = "--online", tmp_path / "frames.csv", "--spectra", tmp_path / "spectra.csv"
    backtest = cli("model", "backtest", "b", "B10", "--estimates", "--home", home).table
    np.testing.assert_allclose(cli("predict", tmp_path / "b", *exported).table["value"], backtest["value"], rtol=1e-12)
    assert "Bands of biomass" in run("report", "B10", *exported[2:], "--model", tmp_path / "b").out


@pytest.mark.parametrize("on", ["sqlite", "postgresql"])
def test_spectra_survive_the_upkeep_of_a_home(tmp_path, request, on):
    """They are replayed, renamed, backed up, restored and moved; then some are set aside, and the others expire."""
    first, files = plant_with_probe(tmp_path / "first"), write_files(tmp_path / "files", [1, 2])
    run("replay", files["online"][1], *files["spectra"], "--vessel", "R1", "--start", "2024-03-01", "--home", first)
    run("backup", tmp_path / "backup.zip", "--home", first)
    run("restore", tmp_path / "backup.zip", "--home", home := tmp_path / "home")
    if on == "postgresql":
        Databases.urls[home] = request.getfixturevalue("postgres").new_database()
        run("move", "--home", home)
    for kind, old, new in (("tag", "raman", "probe"), ("vessel", "R1", "R7")):
        (home / "plant.toml").write_text((home / "plant.toml").read_text().replace(old, new))
        run("plant", "rename", kind, old, new, "--home", home)
    for number in (1, 2):
        found = stored(home, f"B{number}", "probe")
        np.testing.assert_array_equal(found.intensities, intensities(number, AGES[:-1] + 0.25))
        np.testing.assert_array_equal([found.axis[0], *found.known_h], [AXIS[0], *AGES[1:]])

    with connected(home, writing=True) as db:
        second = batches.find(db, "B2")
        move_frames(db, second.vessel_id, second.first + 12 * HOUR, second.last + HOUR)
    assert [len(stored(home, name, "probe").time_h) for name in ("B2", "B2~aside")] == [24, 24]
    with connected(home) as db:
        database = Database.at(db.engine.url)
    list(sweep(database, keep=20 * HOUR))
    database.close()
    assert count(home) == 48 and len(stored(home, "B2", "probe").time_h) == 24
