"""Conditions through the real service: entered, corrected and removed, imported, and trained on."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from conditioned import conditioned_model, conditioned_plant, conditions_of, past_batches
from pushing import at
from softassay_models import modelfile
from support import ANALYTES, INPUTS, assert_live_equals_predict, cli, pushed_rows, refusal


def push(service, ages, vessel="R1", name="A", **conditions):
    rows = pushed_rows(past_batches()[1], slice(ages.start, ages.stop), name)
    service.post(f"/vessels/{vessel}/readings", {"rows": [row | conditions for row in rows]})


def enter(service, batch="A", reason=None, **conditions):
    answer = service.post(f"/batches/{batch}/conditions", {"conditions": conditions, "reason": reason})
    return {each["name"]: (each["value"], each["unit"], each["origin"]) for each in answer["items"]}


def audited(service, search):
    entries = service.get("/audit", search=search)["items"][::-1]
    return [
        (each["action"], (each["old"] or {}).get("value"), each["new"]["value"], each["reason"]) for each in entries
    ]


def test_live_equals_predict_with_conditions_entered_late_corrected_and_removed(tmp_path, serve):
    service, model, batch = serve(conditioned_plant(tmp_path / "home")), conditioned_model(), past_batches()[1]
    service.deploy(model, "R1", correction=False)
    service.deploy(model, "R1", name="corrected")
    new = {"name": "A", "vessel": "R1", "start": at(0), "conditions": {"Initial Glucose": "15000 mg/L", "strain": "A"}}
    assert service.post("/batches", new)["conditions"] == {"initial_glucose": 15000, "strain": "A"}
    push(service, range(20))
    enter(service, inducer="200 umol/L")
    push(service, range(20, 125))
    result = {"time_h": float(batch.assay_time_h[6]), "value": float(batch.assays[6, 0])}
    service.post("/assays", {"batch": "A", "analyte": "penicillin", **result})
    before = service.csv("/batches/A/estimates")
    enter(service, strain="B", reason="wrong vial")
    # The checkpoint of frame 123 was made with strain A, and no frame has yet seen the correction.
    service.kill()
    service = serve(service.home)
    push(service, range(125, 135))
    service.kill()
    service = serve(service.home)
    push(service, range(135, 140))
    assert "inducer" not in enter(service, inducer=None, reason="it was not added")
    push(service, range(140, 145))
    assert enter(service, inducer="0.2 mmol/L")["inducer"] == (0.2, "mmol/L", "person")
    push(service, range(145, 150))
    enter(service, strain="A", reason="no frame has seen this")

    assert service.csv("/batches/A/estimates").startswith(before)
    for query in ({}, {"sensor": 1}):
        (tmp_path / "conditions.csv").write_bytes(service.csv("/batches/A/conditions", **query))
        stored = assert_live_equals_predict(service, "A", model, tmp_path, "--conditions", tmp_path / "conditions.csv")
    (tmp_path / "assays.csv").write_bytes(service.csv("/batches/A/assays"))
    files = "--conditions", tmp_path / "conditions.csv", "--assays", tmp_path / "assays.csv"
    corrected = assert_live_equals_predict(service, "A", model, tmp_path, *files, sensor=2)
    assert not corrected["value"].equals(stored["value"])
    values = stored.filter(analyte="penicillin")["value"].to_numpy()
    glucose = {"initial_glucose": 15}
    for ages, known in (
        (slice(0, 19), {"strain": "A"}),
        (slice(19, 124), {"strain": "A", "inducer": 0.2}),
        (slice(124, 139), {"strain": "B", "inducer": 0.2}),
        (slice(139, 144), {"strain": "B"}),
        (slice(144, 149), {"strain": "B", "inducer": 0.2}),
    ):
        expected = model.predict(replace(batch, conditions=known | glucose)).value[ages, 0]
        np.testing.assert_allclose(values[ages], expected, atol=1e-9)
    assert values[124] > 1.1 * values[123]
    assert audited(service, "inducer") == [
        ("condition entered", None, "200 umol/L", None),
        ("condition removed", "200 umol/L", None, "it was not added"),
        ("condition entered", None, "0.2 mmol/L", None),
    ]


def test_entries_are_checked_ranked_and_follow_splits_and_merges(backend, tmp_path, serve):
    service = serve(conditioned_plant(tmp_path / "home"))
    service.deploy(conditioned_model(), "R1")
    needed = {each.pop("name"): each for each in service.get("/conditions", vessel="R1", recipe="pen")["items"]}
    assert (needed["strain"]["words"], needed["strain"]["default"], needed["strain"]["from_source"]) == (
        ["A", "B"],
        "A",
        True,
    )
    assert [needed["initial_glucose"][key] for key in ("unit", "low", "high")] == ["g/L", 14, 16]

    service.post("/batches", {"name": "A", "vessel": "R1", "start": at(0), "recipe": "pen"})
    assert enter(service) == {"inducer": (0.5, "mmol/L", "recipe"), "strain": ("A", None, "recipe")}
    push(service, range(30), strain="B", initial_glucose=15_000)
    assert enter(service)["strain"] == ("B", None, "source")
    for conditions, message in (
        ({"strain": "C"}, "already has strain B; give a reason"),
        ({"strain": None}, "give a reason"),
        ({"lot": "7", "initial_biomass": "much"}, "initial_biomass must be a number"),
        ({"initial_biomass": "3 L"}, "in L does not fit g/L"),
        ({"initial_biomass": 5000}, "is impossible"),
        ({"start_volume": -1}, "more than zero"),
        ({"lot": 1, "Lot": 2}, "given twice"),
        ({f"c{number}": 1 for number in range(99)}, "the limit is 100"),
    ):
        assert message in refusal(service.http.post("/batches/A/conditions", json={"conditions": conditions}), 422)
    wrong_row = {"rows": [{"time": at(30), "feed": "much"}]}
    assert "A tag needs a valid number" in refusal(service.http.post("/vessels/R1/readings", json=wrong_row), 422)
    assert len(service.get("/batches/A/conditions")["history"]) == 4

    for _ in range(2):
        assert enter(service, strain="C", reason="by the label")["strain"] == ("C", None, "person")
    assert len(audited(service, "strain")) == 3
    changed = service.http.patch("/batches/A", json={"recipe": "other", "conditions": {"lot": "x"}, "reason": "typo"})
    assert changed.json()["conditions"] == {"strain": "C", "initial_glucose": 15_000, "lot": "x"}

    enter(service, inducer="2 L")
    push(service, range(30, 33))
    (estimate, *_) = service.get("/vessels/R1")["estimates"]
    assert estimate["quality"] == "bad" and "correct the batch's conditions" in estimate["reason"]
    before = enter(service, inducer="2 mmol/L", reason="unit")
    push(service, range(33, 36))
    assert service.get("/vessels/R1")["estimates"][0]["value"] is not None

    split = service.post("/batches/A/split", {"end": at(31), "start": at(32), "name": "B", "reason": "two runs"})
    assert split["second"]["conditions"] == {"strain": "B"} and "stay with it" in split["notices"][0]
    enter(service, "B", "by the label", strain="D", operator="night shift")
    service.post("/batches/B/merge", {"into": "A", "reason": "one after all"})
    assert enter(service) == before | {"operator": ("night shift", None, "person")}


def test_imported_conditions_and_roles_reach_a_retrained_model(tmp_path, serve):
    home, batches = conditioned_plant(tmp_path / "home"), past_batches()
    settings = home / "plant.toml"
    settings.write_text(settings.read_text().replace('feed = { unit = "L/h"', 'feed = { role = "feed", unit = "L/h"'))
    for name, variables, columns in (
        ("online", INPUTS, ("time_h", "values")),
        ("assays", ANALYTES, ("assay_time_h", "assays")),
    ):
        headings = ["time_h", *(f"{each.name} [{each.unit}]" for each in variables)]
        tables = (
            pl.DataFrame(
                np.column_stack([getattr(batch, each) for each in columns]), headings, orient="row"
            ).with_columns(batch=pl.lit(batch.name))
            for batch in batches
        )
        pl.concat(tables).write_csv(tmp_path / f"{name}.csv")
    table = pl.DataFrame([{"batch": batch.name} | conditions_of(number) for number, batch in enumerate(batches)])
    table.drop("inducer").write_csv(tmp_path / "conditions.csv")
    files = [word for name in ("online", "assays", "conditions") for word in (f"--{name}", tmp_path / f"{name}.csv")]

    assert "Stored 12 new conditions" in cli("import", *files, "--recipe", "pen", "--home", home).err
    settings.write_text(settings.read_text().replace("0.5 mmol/L", "9 mmol/L"))
    service = serve(home)
    enter(service, "B1", "by the notebook", initial_glucose="12000 mg/L")
    again = cli("import", *files, "--recipe", "pen", "--home", home).err
    assert "Stored 0 new conditions" in again and "initial_glucose of batch B1 stays as" in again
    assert enter(service, "B2") == {
        "inducer": (0.5, "mmol/L", "recipe"),
        "initial_glucose": (15, "g/L", "file"),
        "strain": ("B", None, "file"),
    }

    order = {"name": "m", "analytes": ["glucose"], "method": "kta-lssvr"}
    assert service.post("/trainings/preview", order)["conditions"] == {"inducer": 6, "initial_glucose": 6, "strain": 6}
    assert cli("model", "retrain", "m", "--target", "glucose", "--method", "kta-lssvr", "--home", home).code == 0
    card = modelfile.loads(service.http.get("/models/m/versions/1/file").content).card
    assert [(each.name, each.unit, each.words, each.low, each.high) for each in card.conditions] == [
        ("inducer", "mmol/L", (), 0.5, 0.5),
        ("initial_glucose", "g/L", (), pytest.approx(12), 16),
        ("strain", None, ("A", "B"), None, None),
    ]
    assert {each.name: each.role for each in card.inputs if each.role} == {"feed": "feed"}

    service.kill()
    (tmp_path / "late.csv").write_text((tmp_path / "online.csv").read_text().replace(",B2\n", ",late\n"))
    (tmp_path / "conditions.csv").write_text("batch,strain,lot size [kg]\nlate,B,3\n")
    replayed = cli("replay", tmp_path / "late.csv", "--batch", "late", "--vessel", "R2", *files[4:], "--home", home)
    assert replayed.code == 0, replayed.err
    assert serve(home).csv("/batches/late/conditions").decode().splitlines()[1:] == [
        "late,strain,B,,,",
        "late,lot_size,3.0,kg,,",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('strain = "B"', 'initial_biomass = "high"', "recipes.other.conditions: the condition initial_biomass must be"),
        ('unit = "mg/L"', 'unit = "rpm"', "vessels.R1.conditions: the condition initial_glucose in rpm does not fit"),
        ("strain = {}", 'strain = { node = "i=1" }', "a pushed condition takes no node"),
        ("strain = {}", "feed = {}", "feed is both a tag and a condition"),
    ],
)
def test_a_plant_toml_with_an_unusable_condition_is_refused(tmp_path, old, new, message):
    settings = conditioned_plant(tmp_path / "home") / "plant.toml"
    settings.write_text(settings.read_text().replace(old, new))
    ran = cli("plant", "check", "--home", tmp_path / "home")
    assert ran.code != 0 and message in " ".join((ran.out + ran.err).split())
