"""A plant with no past batch: a formula as its sensor, from the first reading until a trained model replaces it."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from browser import fill_in, layout_faults, watched_page
from softassay.common.errors import UserError
from softassay.formulas.catalog import Formulas
from softassay.sensors.formula_sensors.building import build_model
from softassay_models.data.card import Variable
from support import T0, Running, cli, pensim_batches, push_plant, pushed_rows, refusal

FORMULA = "a + b * integral(base) / volume"
BIOMASS = Variable("biomass", "g/L")
TAGS = Formulas({}, [Variable("base", "mL", totaliser=True), Variable("volume", "L")], {"initial_biomass": "g/L"})


@pytest.mark.parametrize(
    ("text", "terms", "weights"),
    [
        ("a + b * base / volume", ["base / volume"], [[0, 1, 0], [0, 0, 1]]),
        ("(a - base * b / 4) / volume", ["1 / volume", "base / volume"], [[0, 0, 0], [0, 1, 0], [0, 0, -0.25]]),
        ("1.5 - -k1 * (base + volume) * 2", ["base + volume"], [[1.5, 0], [0, 2]]),
        ("initial_biomass + b * base", ["initial_biomass", "base"], [[0, 0], [1, 0], [0, 1]]),
    ],
)
def test_a_formula_is_multiplied_out(text, terms, weights):
    model = build_model(text, BIOMASS, {}, TAGS)
    assert ([each.formula.text for each in model.card.inputs], model.weights.tolist()) == (terms, weights)


@pytest.mark.parametrize(
    ("text", "guesses", "message"),
    [
        ("a + b * bsae", {}, "no tag or condition 'bsae'.* base"),
        ("a * base ^ b", {}, "a and b in .* cannot be learnt"),
        ("base / a", {}, "a in base / a cannot be learnt"),
        ("a + base", {}, "does not fit"),
        ("a + b * time_h", {}, "reads no tag"),
        ("a * base / 0", {}, "zero"),
        ("a * base", {"volume": 1}, "volume has a guess, but the formula's coefficients are a"),
        ("a * base", {"a": float("nan")}, "must be a number"),
        ("a + b + c + d + e + f + g * base", {}, "the limit is 6"),
        ("a + ", {}, "ends where"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(text, guesses, message):
    with pytest.raises(UserError, match=message):
        build_model(text, BIOMASS, guesses, TAGS)


class Plant:
    """Pushes Pensim batches to the vessel R1, one after the other."""

    def __init__(self, home):
        self.service, self.batches = Running(home), pensim_batches(2, hours=120)

    def start_of(self, number):
        return T0 + timedelta(hours=130 * number)

    def push(self, number, first, last):
        rows = pushed_rows(self.batches[number], slice(first, last), f"B{number}", self.start_of(number))
        self.service.post("/vessels/R1/readings", {"rows": rows})

    def assay(self, number, index, factor=1):
        batch = self.batches[number]
        result = {"batch": f"B{number}", "analyte": "biomass", "time_h": batch.assay_time_h[index]}
        return self.service.post("/assays", result | {"value": factor * batch.assays[index, 1]})

    def restart(self):
        self.service.kill()
        self.service = Running(self.service.home)

    def now(self):
        """The last stored estimate of the live sensor."""
        batch = self.service.get("/vessels/R1")["batch"]["name"]
        return pl.read_csv(self.service.csv(f"/batches/{batch}/estimates")).row(-1, named=True)


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    settings = push_plant(tmp_path_factory.mktemp("day_one") / "home") / "plant.toml"
    settings.write_text(
        settings.read_text().replace('kind = "push"', 'kind = "push"\ntimeout = "2h"\ntrust_clock = true')
    )
    running = Plant(settings.parent)
    yield running
    running.service.kill()


def assert_predict_gives_the_stored_estimates(service, folder, names):
    files = {part: [folder / f"{name}-{part}.csv" for name in names] for part in ("frames", "assays")}
    for part, paths in files.items():
        for name, path in zip(names, paths, strict=True):
            path.write_bytes(service.csv(f"/batches/{name}/{part}"))
    (folder / "model").write_bytes(service.http.get("/models/biomass/versions/1/file").content)
    again = cli("predict", folder / "model", "--online", *files["frames"], "--assays", *files["assays"]).table
    stored = pl.concat(pl.read_csv(service.csv(f"/batches/{name}/estimates")) for name in names)
    assert stored["quality"].to_list() == again["quality"].to_list()
    for column in ("value", "lower", "upper"):
        np.testing.assert_allclose(stored[column], again[column], rtol=1e-6)


def test_from_the_empty_console_to_a_trained_model(plant, browser, tmp_path, model):
    service, home = plant.service, plant.service.home
    page = watched_page(browser, service.url)
    page.goto(cli("user", "add", "eve", "--role", "engineer", "--address", service.url, "--home", home).out)
    expect(page.get_by_label("New password")).to_be_focused()
    fill_in(page, "a long password", "a long password")
    page.get_by_role("region", name="Setup").get_by_role("button", name="Deploy a formula").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Analyte").select_option("biomass")
    dialog.get_by_label("Formula").fill(FORMULA)
    dialog.get_by_label("First guesses").fill("a = 0,1")
    dialog.get_by_label("R1").check()
    dialog.get_by_role("button", name="Deploy").click()
    expect(dialog).to_be_hidden()
    order = {"vessels": ["R2", "R1"], "analyte": "biomass", "formula": FORMULA, "guesses": {"a": 0.1}}
    assert "already runs on" in refusal(service.http.post("/sensors/formula", json=order), 409)
    (sensor,) = service.get("/sensors")["items"]
    assert (sensor["mode"], sensor["formula"], list(sensor["inputs"])) == ("live", FORMULA, ["base", "volume"])
    route = f"/sensors/{sensor['id']}"
    assert "cannot be turned off" in refusal(service.http.patch(route, json={"correction": False}), 422)

    plant.push(0, 0, 3)
    assert plant.now()["value"] is None and "no first guess of b" in plant.now()["reason"]
    for index, age_h in enumerate(plant.batches[0].assay_time_h[:9].astype(int).tolist()):
        plant.push(0, max(3, int(service.age("R1")) + 1), age_h + 5)
        result = plant.assay(0, index, factor=10 if index == 8 else 1)
    plant.push(0, age_h + 5, age_h + 7)
    (held,) = service.get("/assays", held=True)["items"]
    assert held["id"] == result["id"] and "is left out" in plant.now()["reason"]
    service.post(f"/assays/{held['id']}/void", {"reason": "a typing error"})
    plant.push(0, age_h + 7, 121)
    assert plant.now()["quality"] == "good"
    forecast = service.get("/batches/B0/forecast", analyte="biomass")["forecast"]
    assert forecast["quality"] == "bad" and "a formula" in forecast["reason"]

    page.goto(f"{service.url}/#/batch/B0")
    expect(page.get_by_text("A formula has no usual course")).to_be_visible()
    page.goto(f"{service.url}/#/models")
    page.get_by_role("button", name="Coefficients of").click()
    expect(dialog).to_contain_text("It has learnt from 8 assays")
    assert not page.faults and not layout_faults(page)
    page.close()

    plant.push(1, 0, 60)
    assert plant.now()["quality"] == "good"
    plant.assay(0, 9)
    plant.assay(1, 3)
    plant.push(1, 60, 70)
    plant.restart()
    plant.push(1, 70, 80)
    service = plant.service
    assert_predict_gives_the_stored_estimates(service, tmp_path, ["B0", "B1"])
    assert "10 assays bear it out" in cli("model", "coefficients", "--home", home).err
    assert "<td>formula</td>" in service.http.get("/batches/B0/report").text
    assert service.get(f"{route}/performance")["analytes"][0]["agreement"]["coverage"] >= 0.8

    plan = service.post("/trainings/preview", {"name": "biomass"})
    assert (plan["method"], plan["analytes"], plan["batches"]) == ("auto", ["biomass"], ["B0"]) and "co2" in plan[
        "inputs"
    ]
    assert service.deploy(model, "R1", "biomass")["mode"] == "shadow"
    assert cli("model", "promote", "biomass", "--home", home).code == 0
    assert service.get("/sensors")["items"][0]["mode"] == "shadow"
    assert cli("model", "rollback", "biomass", "--home", home).code == 0
    plant.push(1, 80, 85)
    assert (plant.now()["sensor"], plant.now()["quality"]) == (sensor["id"], "good")


def test_the_commands_deploy_a_formula_and_write_it_for_files(plant, tmp_path):
    command = (
        "model",
        "formula",
        "yield * base",
        "--target",
        "penicillin",
        "--vessel",
        "R2",
        "--home",
        plant.service.home,
    )
    assert "no tag or condition 'yield'" in cli(*command).err
    assert "penicillin version 1 on R2, live" in cli(*command, "--guess", "yield=2").err

    online, assays, file = tmp_path / "online.csv", tmp_path / "assays.csv", tmp_path / "od.model"
    online.write_text("batch,time_h,co2\n" + "".join(f"{name},{h},{1 + h % 7}\n" for name in "AB" for h in range(12)))
    assays.write_text("batch,time_h,od\n" + "".join(f"A,{h},{5 + 3 * (h % 7)}\n" for h in range(10)))
    assert cli("formula", "a + b * co2", "--target", "od", "--online", online, "--out", file).code == 0
    assert set(cli("predict", file, "--online", online).table["quality"]) == {"bad"}
    second = cli("predict", file, "--online", online, "--assays", assays, "--lab-delay", "1h").table.filter(batch="B")
    np.testing.assert_allclose(second["value"], 5 + 3 * (np.arange(12) % 7), rtol=1e-3)
    assert set(cli("forecast", file, "--online", online).table["quality"]) == {"bad"}
    assert "takes a trained model" in cli("explain", file, "--online", online).err
