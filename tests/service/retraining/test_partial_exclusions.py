"""Excluded assays and stretches: alike in files and in the store, and true to their data through corrections."""

import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from softassay.cli.learn import TrainingOptions
from softassay.plant_changes import renaming
from softassay_models import modelfile
from softassay_models.data.batch import Batch
from support import T0, Running, cli, connected, pensim_batches, push_plant, pushed_rows, wait_for

MAPPING = """
kinds = { alkali = "total" }
exclude = [
  { batch = "b1", tag = "Probe", from_h = 10, to_h = 14, reason = "fouled" },
  { batch = "B2", tag = "alkali", from_h = 20, to_h = 26, reason = "loose cable" },
  { batch = "B2", analyte = "Biomass", time_h = 12.3, reason = "wrong dilution" },
  { batch = "B3", from_h = 30, reason = "contaminated" },
  { batch = "B4", from_h = 8, to_h = 13, reason = "power cut" },
  { batch = "B5", reason = "phage" },
]
"""
ON_THE_CARD = [
    "B1, probe from 10 to 14 h: fouled",
    "B2, biomass at 12.333 h: wrong dilution",
    "B2, alkali from 20 to 26 h: loose cable",
    "B3, all data from 30 h on: contaminated",
    "B4, all data from 8 to 13 h: power cut",
    "B5, the whole batch: phage",
]
METHOD = "--target", "biomass", "--method", "kta-lssvr"


def write_files(folder, spoilt):
    """Write six batches. If `spoilt`, all that the mapping excludes is wrong."""
    ages, online, assays = np.arange(49.0), [], []
    for number in range(1, 7):
        name, pace, sampled = f"B{number}", 1 + number / 10, ages[:-1:4] + 1 / 3
        rows = pl.DataFrame({"batch": name, "time_h": ages, "probe": np.sqrt(ages * pace), "alkali": ages * pace})
        online.append(rows)
        assays.append(pl.DataFrame({"batch": name, "time_h": sampled, "biomass": 1 + sampled * pace / 2}))
    online, assays = pl.concat(online), pl.concat(assays)

    def wrong(rows, column, *stretches):
        within = [(pl.col("batch") == name) & pl.col("time_h").is_between(*ends) for name, *ends in stretches]
        noise = pl.Series(np.random.default_rng(0).uniform(1, 500, len(rows)))
        return rows.with_columns(pl.when(pl.any_horizontal(within)).then(noise).otherwise(column).alias(column))

    if spoilt:
        everything = ("B3", 30, 99), ("B4", 8, 13), ("B5", 0, 99)
        online = wrong(wrong(online, "probe", ("B1", 10, 14), *everything), "alkali", ("B2", 20, 26), *everything)
        assays = wrong(assays, "biomass", ("B2", 12, 13), *everything)
    online.write_csv(folder / "online.csv")
    assays.write_csv(folder / "assays.csv")
    (folder / "mapping.toml").write_text(MAPPING)
    return "--online", folder / "online.csv", "--assays", folder / "assays.csv", "--mapping", folder / "mapping.toml"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("spoilt"), spoilt=True)


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend, files):
    home = push_plant(tmp_path_factory.mktemp("partial") / "home")
    assert "Stored 6 new exclusions" in (ran := cli("import", *files, "--home", home)).err, ran.err
    running = Running(home)
    yield running
    running.kill()


def trained(files, folder):
    ran = cli("train", *files, *METHOD, "--out", folder / "model")
    assert all(line in ran.err for line in ON_THE_CARD), ran.err
    return modelfile.loads((folder / "model").read_bytes())


def estimates(model):
    ages = np.arange(49.0)
    batch = Batch("new", ages, np.column_stack([np.sqrt(1.3 * ages), 1.3 * ages]), ages[:0], np.empty((0, 1)))
    found = model.predict(batch)
    return np.hstack([found.value, found.lower, found.upper, found.quality])


def standing(service, batch):
    return [each["description"] for each in service.get("/exclusions", batch=batch, status="valid")["items"]]


@pytest.mark.usual_backend("postgresql")
def test_files_and_the_store_give_one_model_on_which_the_excluded_values_have_no_effect(service, files, tmp_path):
    from_files = trained(files, tmp_path)
    assert estimates(from_files) == pytest.approx(estimates(trained(write_files(tmp_path, False), tmp_path)), rel=1e-5)

    ran = cli("model", "retrain", "stored", *METHOD, "--home", service.home)
    assert "B2, alkali from 20 to 26 h: loose cable" in ran.err, ran.err
    from_store = modelfile.loads(service.http.get("/models/stored/versions/1/file").content)
    assert from_store.card.exclusions == from_files.card.exclusions
    assert estimates(from_store) == pytest.approx(estimates(from_files), rel=1e-5)
    assert service.get("/models/stored/versions/1")["excluded"] == ON_THE_CARD


def test_evaluate_scores_methods_and_baselines_on_the_same_assays_and_says_so(files):
    ran = cli("evaluate", *files, *METHOD, "--json")
    assert "Excluded for methods and baselines alike" in ran.err
    result = json.loads(ran.out)
    assert (result["batches"], len(result["exclusions"])) == (5, 6)
    assert {row["assays"] for row in result["scores"]} == {5 * 12 - 1 - 4 - 2}
    assert max(row["rmse"] for row in result["scores"]) < 5


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"batch": "B9"}, "no batch 'B9'"),
        ({"tag": "prob"}, "no tag 'prob'; it has probe; alkali"),
        ({"tag": "probe", "from_h": 100}, "nothing to leave out as probe from 100 h on"),
        ({"from_h": 2.1, "to_h": 2.9}, "nothing to leave out as all data from 2.1 to 2.9 h"),
        ({"analyte": "titre", "time_h": 4}, "no assay of 'titre'; it has biomass"),
        ({"analyte": "biomass", "time_h": 5}, "no assay of biomass at 5 h; the nearest is at 4.3333 h"),
        ({"analyte": "biomass"}, "both its analyte and its age"),
        ({"from_h": 9, "to_h": 3}, "after its end"),
        ({"tags": "probe"}, "tags"),
    ],
)
def test_one_that_matches_nothing_is_refused_by_name(service, files, tmp_path, wrong, message):
    stated = {"batch": "B6", "reason": "a slip"} | wrong
    assert message in service.http.post("/exclusions", json=stated).json()["detail"]
    assert standing(service, "B6") == []
    (tmp_path / "m.toml").write_text("[[exclude]]\n" + "".join(f"{key} = {each!r}\n" for key, each in stated.items()))
    ran = cli("train", *files[:-1], tmp_path / "m.toml", *METHOD, "--out", tmp_path / "model")
    assert ran.code != 0
    assert message in ran.err


def test_it_is_undone_and_a_file_does_not_bring_it_back(service, files):
    home, before = ("--home", service.home), service.csv("/batches/B1/frames")
    [stored] = service.get("/exclusions", batch="B1")["items"]
    assert "probe from 10 to 14 h" in cli("model", "exclusions", *home).out
    assert "B1 was not left out" in cli("model", "include", "B1", "--reason", "sound", *home).err
    assert "no longer" in cli("model", "include", "B1", "--id", stored["id"], "--reason", "sound", *home).err
    again = cli("import", *files, *home).err
    assert "Stored 0 new exclusions" in again
    assert "was undone by" in again
    assert standing(service, "B1") == []
    for said in ("is now left out", "was already left out"):
        stretch = "--tag", "probe", "--from-h", 10, "--to-h", 14
        assert said in cli("model", "exclude", "B1", *stretch, "--reason", "fouled", *home).err
    actions = [each["action"] for each in service.get("/audit", search="B1 probe")["items"]]
    assert actions == ["data left out of training", "exclusion voided", "data left out of training"]
    assert service.csv("/batches/B1/frames") == before


def test_it_stays_on_its_data_through_corrections_a_split_a_merge_and_renames(service):
    def at(hours):
        return (T0 + timedelta(hours=hours)).isoformat()

    def correct(route, **values):
        service.http.patch(route, json=values | {"reason": "a slip"}).raise_for_status()

    service.post("/vessels/R1/readings", {"rows": pushed_rows(pensim_batches(1)[0], slice(300), name="L")})
    wait_for(lambda: service.http.post("/exclusions", json={"batch": "L", "from_h": 44, "reason": "x"}).is_success)
    sample = service.post("/samples", {"id": "S1", "batch": "L", "time": at(12)})
    assay = service.post("/assays", {"sample": "S1", "analyte": "biomass", "value": 2})
    for part in (
        {"tag": "ph", "from_h": 15, "to_h": 35},
        {"tag": "ph", "to_h": 5},
        {"analyte": "biomass", "time_h": 12},
    ):
        service.post("/exclusions", {"batch": "L", "reason": "x"} | part)
    service.post(f"/assays/{assay['id']}/correct", {"value": 2.1, "reason": "a slip"})
    correct(f"/samples/{sample['number']}", time=at(33))
    correct("/batches/L", start=at(2))
    assert standing(service, "L") == ["all data from 42 h on", "ph from 13 to 33 h", "ph until 3 h", "biomass at 31 h"]

    service.post("/batches/L/split", {"end": at(25), "start": at(30), "name": "N", "reason": "two runs"})
    assert standing(service, "L") == ["ph from 13 to 28 h", "ph until 3 h"]
    assert standing(service, "N") == ["all data from 14 h on", "biomass at 3 h", "ph from 0 to 5 h"]
    service.post("/exclusions", {"batch": "L", "tag": "ph", "reason": "y"})
    service.post("/exclusions", {"batch": "N", "to_h": 1, "reason": "y"})
    service.post("/batches/N/merge", {"into": "L", "reason": "one run"})
    assert standing(service, "L")[-3:] == ["ph from 28 to 33 h", "ph until 28 h", "all data from 28 to 29 h"]

    with connected(service.home, writing=True) as db:
        renaming.rename_tag(db, "ph", "acidity", "eve")
        renaming.rename_analyte(db, "biomass", "cells", "eve")
    assert standing(service, "L")[1:4] == ["acidity from 13 to 28 h", "acidity until 3 h", "cells at 31 h"]


@pytest.mark.parametrize("tag", ["probe", "doubled", "summed"])
def test_a_calculated_tag_is_left_out_with_what_it_reads_and_its_integral_stays_right(tmp_path, tag):
    def summed(spoilt):
        _, online, _, assays, _, mapping = write_files(tmp_path, spoilt)
        exclusion = f'exclude = [{{ batch = "B1", tag = "{tag}", from_h = 10, to_h = 14, reason = "fouled" }}]\n'
        formulas = '[formulas]\ndoubled = "2 * probe"\nsummed = "integral(doubled)"'
        mapping.write_text(exclusion * spoilt + formulas)
        options = TrainingOptions(["biomass"], [online], [assays], ["summed"], units=["probe=g/h"], mapping=mapping)
        return options.load().batches[0]

    excluded, sound = summed(True), summed(False)
    assert (
        np.flatnonzero(excluded.excluded).tolist()
        == np.flatnonzero(np.isnan(excluded.values)).tolist()
        == [10, 11, 12, 13, 14]
    )
    assert excluded.values[15:] == pytest.approx(sound.values[15:], rel=0.01)
    assert not excluded.doubtful.any()
