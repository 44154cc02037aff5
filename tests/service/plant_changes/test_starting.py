"""A changed plant.toml at the start of the service, and in the commands that store something."""

import pytest

from changed_plants import IN_GRAMS, IN_MOLES, MMOL_PER_GRAM, ChangedPlant
from softassay.alarms.conditions import findings
from softassay.alarms.limits.queries import list_limits
from support import cli, metrics_of, pensim_batches, pushed_rows

BATCH = pensim_batches(1, seed=9)[0]


@pytest.fixture
def plant(tmp_path, model):
    plant = ChangedPlant(tmp_path / "home", BATCH)
    plant.deploy(model)
    plant.estimate = plant.run(slice(100))["penicillin"]
    return plant


def test_commands_that_store_are_refused_and_a_backup_is_not(plant, tmp_path):
    (online := tmp_path / "online.csv").write_text("batch,time_h,temp\nX,0,30\nX,1,31\n")
    plant.edit("penicillin", "titer")
    for command in (
        ["import", "--online", online],
        ["replay", online, "--vessel", "R2"],
        ["model", "deploy", "sensor", "--vessel", "R2", "--bind", "penicillin=titer"],
        ["model", "retrain", "sensor"],
    ):
        refused = plant.command(*command)
        assert refused.code == 1 and "softassay plant rename analyte penicillin titer" in refused.err
    plant.edit("[analytes]", "[analytes")
    assert plant.command("backup", tmp_path).code == 0
    assert cli("restore", *tmp_path.glob("*.zip"), "--home", tmp_path / "restored").code == 0


def test_the_service_names_the_cure_instead_of_splitting_a_batch(plant, serve):
    plant.edit("R1", "F1")
    with pytest.raises(AssertionError, match="softassay plant rename vessel R1"):
        serve(plant.folder)


def test_everything_is_shown_in_an_analyte_s_new_unit(plant, serve):
    plant.assay(90, 0.5)
    plant.addition(92, 1, penicillin=5)
    plant.limit(2)
    plant.edit(IN_GRAMS, IN_MOLES)
    plant.edit('kind = "push"', 'kind = "push"\ntrust_clock = true')
    service = serve(plant.folder)
    service.post("/assays", {"batch": "B", "time_h": 80, "analyte": "penicillin", "value": 0.4 * MMOL_PER_GRAM})
    service.post("/vessels/R1/readings", {"rows": pushed_rows(BATCH, slice(100, 103), "B")})

    stored = service.get("/batches/B/estimates", analyte="penicillin")["items"]
    assert {each["unit"] for each in stored} == {"mmol/L"}
    assert stored[98]["value"] == pytest.approx(plant.estimate.value * MMOL_PER_GRAM)
    vessel = service.get("/vessels/R1")
    (live,) = [each for each in vessel["estimates"] if each["analyte"] == "penicillin"]
    assert (live["unit"], live["upper"]) == ("mmol/L", pytest.approx(stored[-1]["upper"]))
    assert metrics_of(service)["softassay_estimate_value", "penicillin", "R1"] == pytest.approx(live["value"])
    trend = service.get("/batches/B/trend")["estimates"]["penicillin"]
    assert (trend["unit"], trend["value"][-1]) == ("mmol/L", pytest.approx(live["value"], 1e-4))
    (assay,), (limit,) = vessel["assays"], service.get("/alarms/limits")["items"]
    (addition,) = service.get("/batches/B/additions")["items"]
    assert {assay["unit"], limit["unit"], addition["units"]["penicillin"]} == {"mmol/L"}
    shown = [assay["value"], limit["high"], addition["concentrations"]["penicillin"]]
    assert shown == pytest.approx([grams * MMOL_PER_GRAM for grams in (0.5, 2, 5)])


@pytest.mark.parametrize(("share_of_estimate", "alarms"), [(0.8, 1), (1.2, 0)])
def test_a_limit_in_the_new_unit_applies_to_the_old_sensor(plant, share_of_estimate, alarms):
    plant.edit(IN_GRAMS, IN_MOLES)
    plant.limit(share_of_estimate * plant.estimate.value * MMOL_PER_GRAM)
    plant.run(slice(100, 101))
    with plant.writing() as (db, config):
        found = findings(config, plant.status, list_limits(db), 0)
        assert sum(each.key.kind == "high" for each in found) == alarms
