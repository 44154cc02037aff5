"""Rates in plant.toml, in a running service and in the console."""

import tomllib

import pytest
from pydantic import ValidationError

from browser import layout_faults, watched_page
from softassay.config.plant import Plant
from softassay.config.rates import Measure, Rate
from softassay.preparation.rates import BoundRates
from softassay_models.data.card import Variable
from support import (
    ANALYTES,
    ANALYTES_TOML,
    TOKEN,
    assert_live_equals_predict,
    cli,
    push_plant,
    pushed_rows,
    refusal,
    wait_for,
)

RATES = """[rates]
growth_rate = { kind = "growth", of = "biomass", unit = "1/h" }
uptake = { kind = "uptake", of = "glucose", per = "biomass", unit = "mg/g/h", window = "12h" }
"""


@pytest.mark.parametrize(
    ("kind", "unit", "of", "per", "scale"),
    [
        ("growth", "1/d", Measure("anything"), None, 24),
        ("production", "mg/L/h", Measure("g/L"), None, 1000),
        ("uptake", "pmol/cell/d", Measure("g/L", 180), Measure("1e6 cells/mL"), 24e9 / 180 / 1e6),
        ("yield", "mol/mol", Measure("g/L", 90), Measure("g/L", 180), 2),
        ("yield", "g/g", Measure("g/L", 90), Measure("mM", 180), 1 / 0.18),
    ],
)
def test_units_are_converted(kind, unit, of, per, scale):
    assert Rate(kind=kind, of="a", per=per and "b", unit=unit).scale(of, per or of) == pytest.approx(scale)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ('r = { kind = "growth", of = "cells", unit = "1/h" }', "no analyte 'cells'"),
        ('r = { kind = "growth", of = "biomass", unit = "g/L/h" }', "is in 1/h, which cannot"),
        ('r = { kind = "yield", of = "biomass", unit = "g/g" }', "needs the substrate"),
        ('r = { kind = "yield", of = "biomass", per = "glucose", unit = "mol/mol" }', "molar_mass"),
        ('r = { kind = "uptake", of = "glucose", unit = "g/L/h", feed = "pump" }', "no vessel has the tag"),
        ('Biomass = { kind = "growth", of = "biomass", unit = "1/h" }', "has this name"),
    ],
)
def test_a_wrong_declaration_is_refused(declared, message):
    with pytest.raises(ValidationError, match=message):
        Plant.model_validate(tomllib.loads(f"{ANALYTES_TOML}[rates]\n{declared}"))


def test_feeds_are_found_by_name_and_unit_and_never_guessed_among_several(model):
    def bound(*tags):
        return BoundRates.of({"r": Rate(kind="growth", of="biomass", unit="1/h")}, model, ANALYTES, tags, {})

    rate, total = Variable("feed_rate", "mL/min"), Variable("feed_total", "g")
    found = bound(Variable("glucose_probe", "g/L"), Variable("weight", "kg"), rate)
    assert found.tags == ["feed_rate", "weight"] and found.computable[0].broth.feeds[0].litres == pytest.approx(0.06)
    assert "several tags may show the feed (feed_rate, feed_total)" in bound(rate, total).rates["r"]
    assert bound(rate, total, Variable("pump", "L", role="feed")).tags == ["pump"]


def test_rates_through_the_life_of_a_batch(tmp_path, serve, browser, model, auto, past):
    batch, toml = past[0], push_plant(tmp_path / "home") / "plant.toml"
    plain = toml.read_text().replace('kind = "push"', 'kind = "push"\ntrust_clock = true\ntimeout = "9h"')
    toml.write_text(plain + RATES)
    service = serve(toml.parent)
    service.deploy(model, "R1")
    shadow = service.deploy(auto, "R1", name="next")

    def push(first, last):
        service.post("/vessels/R1/readings", {"rows": pushed_rows(batch, slice(first, last))})
        wait_for(lambda: service.get("/batches/live/estimates", limit=1000)["items"][-1]["time_h"] == last - 2)
        return {each["analyte"]: each for each in service.get("/vessels/R1")["estimates"]}

    def apply(rates):
        toml.write_text(plain + rates)
        return cli("plant", "apply", "--home", toml.parent)

    assert "feed_glucose" in push(0, 70)["uptake"]["reason"]
    assert not [alarm for alarm in service.get("/alarms")["items"] if alarm["analyte"] == "uptake"]
    service.post("/batches/live/conditions", {"conditions": {"feed_glucose": 600}})
    assay = {"batch": "live", "analyte": "biomass", "time_h": 66, "value": 8}
    service.post("/assays", assay)
    assert "is a rate" in refusal(service.http.post("/assays", json=assay | {"analyte": "growth_rate"}), 422)
    push(70, 72)
    addition = {"time_h": 69.5, "volume": 5, "broth_volume": 100, "concentrations": {"glucose": 100}}
    service.post("/batches/live/additions", addition)
    push(72, 75)
    service.kill()
    service = serve(toml.parent)
    before = push(75, 90)
    assert before["uptake"]["unit"] == "mg/g/h" and 20 < before["uptake"]["value"] < 40

    options = ["--mapping", toml]
    for name in ("assays", "additions", "conditions"):
        (tmp_path / f"{name}.csv").write_bytes(service.csv(f"/batches/live/{name}"))
        options += [f"--{name}", tmp_path / f"{name}.csv"]
    stored = assert_live_equals_predict(service, "live", model, tmp_path, *options)
    assert {"growth_rate", "uptake"} < set(stored["analyte"])

    service.http.patch(f"/sensors/{shadow['id']}", json={"mode": "live"}).raise_for_status()
    promoted = push(90, 91)["growth_rate"]
    assert promoted["model"] == "next" and promoted["value"] == pytest.approx(before["growth_rate"]["value"], abs=0.004)

    limit = {"analyte": "growth_rate", "low": 0.05, "delay_s": 0}
    service.http.put("/alarms/limits", json=limit).raise_for_status()
    wait_for(
        lambda: "R1 growth_rate is below 0.05 1/h" in [each["message"] for each in service.get("/alarms")["items"]]
    )

    changed = RATES.replace('"1/h"', '"1/d"').replace("uptake = ", "sugar = ")
    assert apply(changed).code == 0
    wait_for(lambda: "sugar" in [each["analyte"] for each in service.get("/vessels/R1")["estimates"]])
    now = push(91, 93)
    assert "uptake" not in now and now["sugar"]["value"] == pytest.approx(before["uptake"]["value"], rel=0.2)
    assert now["growth_rate"]["unit"] == "1/d" and 0.05 < now["growth_rate"]["value"] < 0.3
    trend = service.get("/batches/live/trend")["estimates"]
    assert trend["growth_rate"]["value"][30] == pytest.approx(2.4, rel=0.3) and trend["uptake"]["is_rate"]
    another_quantity = changed.replace('per = "biomass", unit = "mg/g/h"', 'unit = "g/L/h"')
    assert "give the rate another name" in apply(another_quantity).err
    toml.write_text(plain + changed)

    page = watched_page(browser, service.url, extra_http_headers={"Authorization": f"Bearer {TOKEN}"})
    page.goto(f"{service.url}/#/batch/live")
    page.get_by_role("button", name="growth_rate", exact=True).click()
    page.locator("aside").get_by_text("1/d").first.wait_for()
    page.get_by_text("Assays beside estimates").wait_for(state="hidden")
    assert not page.faults and not layout_faults(page)
    page.wait_for_timeout(1000)
    print(layout_faults(page))
    page.goto(f"{service.url}/#/")
    page.wait_for_timeout(2500)
    page.context.close()
