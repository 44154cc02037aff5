"""Calculated tags from files to a running plant: one formula gives the same values everywhere."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from softassay.config.loading import load_plant
from softassay.retraining.order import Order
from softassay.retraining.planning import make_plan
from softassay.retraining.training_set import load_batch
from softassay.simulator import pensim
from softassay_models import modelfile
from support import (
    Running,
    assert_live_equals_predict,
    cli,
    connected,
    pensim_batches,
    push_plant,
    pushed_rows,
    wait_for,
)

FORMULAS = """
[formulas]
fed = { formula = "fed_mass(feed, 600 g/L) / start_volume", unit = "g/L" }
co2_rate = "rate(co2, 8 h)"
yield = "co2_rate / (fed + 1 g/L)"
"""
FEED, CO2 = (list(pensim.TAGS).index(name) for name in ("feed", "co2"))


def fed(batch, start_volume):
    feed = batch.values[:, FEED]
    return np.cumsum([0, *((feed[1:] + feed[:-1]) / 2 * np.diff(batch.time_h))]) * 600 / start_volume


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = push_plant(tmp_path_factory.mktemp("formulas") / "home")
    with (folder / "plant.toml").open("a") as file:
        file.write(FORMULAS)
    assert cli("simulate", "--out", folder.parent, "--batches", 4, "--hours", 100).code == 0
    return folder


def files(home):
    return [part for name in ("online", "assays", "conditions") for part in (f"--{name}", home.parent / f"{name}.csv")]


@pytest.fixture(scope="module")
def model(home):
    options = "--target", "penicillin", "--method", "kta-lssvr", "--inputs", "do,fed,yield", "--out", home.parent / "m"
    conditions = home.parent / "conditions.csv"
    pl.read_csv(conditions).select("batch", "start_volume").write_csv(conditions)
    ran = cli("train", *files(home), "--mapping", home / "plant.toml", *options)
    assert ran.code == 0, ran.err
    return modelfile.loads((home.parent / "m").read_bytes())


@pytest.fixture(scope="module")
def batch():
    return pensim_batches(1, seed=5, hours=100)[0]


@pytest.fixture(scope="module")
def service(home, model, batch):
    """Two vessels have run a batch through a silent probe, a restart and a corrected condition."""
    assert cli("import", *files(home), "--home", home).code == 0
    values = batch.values.copy()
    values[60:62, CO2] = np.nan
    running = Running(home)
    try:

        def push(frames):
            for vessel in ("R1", "R2"):
                rows = pushed_rows(replace(batch, values=values), frames, vessel)
                rows = [{key: None if each != each else each for key, each in row.items()} for row in rows]
                running.post(f"/vessels/{vessel}/readings", {"rows": rows})

        def enter(vessel, litres):
            running.post(f"/batches/{vessel}/conditions", {"conditions": {"start_volume": litres}, "reason": "weighed"})

        running.deploy(model, "R1", confirm_units=True)
        running.post("/sensors", {"model": "sensor", "vessel": "R2", "confirm_units": True})
        push(slice(0, 5))
        enter("R1", 90)
        enter("R2", 104)
        push(slice(5, 55))
        running.get("/batches/R1/trend")
        enter("R1", 100)
        push(slice(55, 70))
        running.stop()
        running.kill()
        running = Running(home)
        push(slice(70, 90))
        running.get("/batches/R1/trend")
        push(slice(90, None))
        yield running
    finally:
        running.kill()


def test_a_model_carries_its_formulas_and_needs_only_raw_tags(model):
    assert model.card.input_names == ["do", "fed", "yield"]
    assert model.columns == ("time_h", "do", "feed", "co2")
    assert [part.name for part in model.card.inputs[2].formula.parts] == ["co2_rate", "fed"]
    assert not model.card.conditions


@pytest.mark.parametrize("name", ["R1", "R2"])
def test_live_estimates_equal_those_of_predict_and_name_what_is_missing(service, model, name, tmp_path):
    (tmp_path / "conditions.csv").write_bytes(service.csv(f"/batches/{name}/conditions"))
    stored = assert_live_equals_predict(service, name, model, tmp_path, "--conditions", tmp_path / "conditions.csv")
    reasons = dict(stored.select("time_h", "reason").iter_rows())
    assert "fed, yield cannot be calculated, because the condition start_volume is not given" in reasons[2]
    assert "yield cannot be calculated, because co2 has no value" in reasons[60]
    assert "calculated" not in (reasons[63] or "")


def test_trends_exports_and_convert_agree_and_follow_a_corrected_condition(service, home, batch, tmp_path):
    expected = fed(batch, 100)[:100]
    frames = service.get("/batches/R1/frames", limit=1000)
    assert (frames["units"]["fed"], frames["units"]["co2_rate"]) == ("g/L", "mol/L/h")
    assert [each["values"]["fed"] for each in frames["items"]][:100] == pytest.approx(expected)
    assert [each["time_h"] for each in frames["items"] if each["values"]["yield"] is None] == [60, 61]
    first = service.get("/batches/R1/frames", limit=70)
    assert service.get("/batches/R1/frames", limit=1000, cursor=first["next"])["items"] == frames["items"][70:]

    assert service.get("/batches/R1/trend")["tags"]["fed"]["value"][:100] == pytest.approx(expected, abs=1e-3)
    thinned = service.get("/batches/R1/trend", points=10)["tags"]["co2_rate"]["value"]
    assert max(thinned) == pytest.approx(max(each["values"]["co2_rate"] or 0 for each in frames["items"]), rel=1e-4)

    online = home.parent / "online.csv"
    converted = cli("convert", online, "--mapping", home / "plant.toml", *files(home)[4:]).table
    imported = service.get("/batches/B002/frames", limit=1000)["items"]
    from_file = converted.filter(batch="B002", name="fed")["value"].to_list()
    assert [each["values"]["fed"] for each in imported] == pytest.approx(from_file)
    assert from_file[-1] > 1


@pytest.mark.parametrize("rows", [20, 101])
def test_a_request_gives_raw_tags_and_conditions(service, model, batch, rows):
    padding = " " * 12_000 * (rows > 100)
    sent = [{name: row[name] for name in model.columns} for row in pushed_rows(batch, slice(rows))]
    body = pl.DataFrame(sent).write_json()
    content = f'{{"rows": {body}, "conditions": {{"start_volume": "104000 mL"}}}}{padding}'
    answer = service.http.post("/models/sensor/predict", content=content, headers={"Content-Type": "application/json"})
    live = {each["time_h"]: each["value"] for each in service.get("/batches/R2/estimates", limit=1000)["items"]}
    estimates = answer.json()["estimates"][6:55]
    assert [each["value"] for each in estimates] == pytest.approx([live[each["time_h"]] for each in estimates])


def test_a_changed_formula_is_applied_but_never_replaces_a_models_own(service, home, batch):
    toml = home / "plant.toml"
    toml.write_text(toml.read_text().replace("600 g/L", "300 g/L"))
    applied = cli("plant", "apply", "--home", home)
    assert applied.code == 0, applied.err
    assert "calculates fed as fed_mass(feed, 600 g/L)" in " ".join((applied.out + applied.err).split())
    wait_for(lambda: "300 g/L" in service.get("/batches/R1/trend")["formulas"]["fed"]["formula"])
    assert service.get("/batches/R1/trend")["tags"]["fed"]["value"][99] == pytest.approx(fed(batch, 200)[99], rel=1e-4)
    assert any("not by the plant's formula" in each for each in service.get("/sensors")["items"][0]["warnings"])

    orders = {"sensor": {}, "new": {"analytes": ["penicillin"], "inputs": ["do", "fed"]}}
    with connected(home) as db:
        for name, strength in (("sensor", 600), ("new", 300)):
            plan = make_plan(db, load_plant(toml), Order(name, **orders[name]))
            stored = next(each for each in plan.chosen if each.name == "B002")
            total = service.get("/batches/B002/frames", limit=1000)["items"][-1]["values"]["fed"]
            assert load_batch(db, plan, stored).values[-1, 1] == pytest.approx(total * strength / 300)


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        ('a = "fed_rate * 2"', "the formula of a: there is no tag or condition 'fed_rate'"),
        ('a = "feed + volume"', "feed is in L/h, but volume is in L"),
        ('a = "b"\nb = "a"', "cycle a → b → a"),
        ('feed = "base * 2"', "feed is both a formula and a tag"),
    ],
)
def test_plant_check_refuses_a_bad_formula(tmp_path, formulas, message):
    with (push_plant(tmp_path) / "plant.toml").open("a") as file:
        file.write(f"[formulas]\n{formulas}\n")
    ran = cli("plant", "check", "--home", tmp_path)
    assert ran.code != 0
    assert message in " ".join((ran.out + ran.err).split())
