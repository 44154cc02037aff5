"""An analyte's unit changes while its assays, additions and estimates are stored in the old one."""

from dataclasses import replace

import polars as pl
import pytest

from changed_plants import IN_GRAMS, IN_MOLES, MMOL_PER_GRAM, ChangedPlant
from softassay.batches import queries as batches
from softassay.common.errors import Conflict, UserError
from softassay.common.times import HOUR
from softassay.lab.assays.decisions import void
from softassay.lab.exports import additions_csv, assays_csv
from softassay.retraining.order import Order
from softassay.retraining.planning import make_plan
from softassay.retraining.training_set import load_batch
from softassay.sensors import performance
from softassay.sensors.estimates.forecasts import EstimateWithModel
from softassay.sensors.models.cache import ModelCache
from support import pensim_batches

BATCH = pensim_batches(1, seed=9)[0]


def story(folder, model, in_moles_from):
    """The same results reach one sensor. plant.toml has mmol/L from the start (0), from later (1), or never."""
    plant, per_gram = ChangedPlant(folder, BATCH), 1
    for stage, (frames, time_h, grams) in enumerate([(slice(90), 80, 0.4), (slice(90, 110), 100, 0.6)]):
        if stage == in_moles_from:
            plant.edit(IN_GRAMS, IN_MOLES)
            per_gram = MMOL_PER_GRAM
        if stage == 0:
            plant.sensor = plant.deploy(model)
        plant.run(frames)
        plant.assay(time_h, grams * per_gram)
        plant.addition(time_h + 2, 1, penicillin=5 * per_gram)
    plant.estimate = plant.run(slice(110, 120))["penicillin"]
    return plant


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory, model):
    return story(tmp_path_factory.mktemp("grams"), model, None)


@pytest.fixture(scope="module", params=[0, 1], ids=["deployed on mmol/L", "changed under the sensor"])
def changed(request, tmp_path_factory, model):
    return story(tmp_path_factory.mktemp("moles"), model, request.param)


def test_the_sensor_is_corrected_as_if_nothing_had_changed(unchanged, changed):
    assert changed.estimate.sensor.analytes["penicillin"] == "g/L"
    assert changed.estimate[2:] == pytest.approx(unchanged.estimate[2:])


def test_the_comparison_performance_and_forecast_are_in_the_new_unit(unchanged, changed):
    def figures(plant):
        with plant.writing() as (db, config):
            (judged,), _ = performance.assess(db, config, plant.sensor)
            found = EstimateWithModel.find(db, config, ModelCache(), batches.find(db, "B"), "penicillin", None, None)
        compared = [
            number for pair in plant.pairs() for number in (pair.value, pair.estimate.value, pair.estimate.upper)
        ]
        numbers = [*compared, judged.agreement.rmse, judged.expected_rmse, found.forecast().upper[-1]]
        return numbers, {found.unit, judged.agreement.unit, *(pair.unit for pair in plant.pairs())}

    in_grams, _ = figures(unchanged)
    assert figures(changed) == (pytest.approx([each * MMOL_PER_GRAM for each in in_grams]), {"mmol/L"})


def test_exports_are_in_the_new_unit(changed):
    with changed.writing() as (db, plant):
        for export, grams in ((assays_csv, [0.4, 0.6]), (additions_csv, [5, 5])):
            table = pl.read_csv(export(db, plant, batches.find(db, "B")).encode())
            assert (table["penicillin [mmol/L]"] / MMOL_PER_GRAM).to_list() == pytest.approx(grams)


def test_an_old_entry_is_recognised_in_the_new_unit(changed):
    assert changed.assay(80, 0.4, unit="g/L")[2] == "unchanged"
    assert changed.addition(82, 1, penicillin=5 * MMOL_PER_GRAM) == "unchanged"
    with pytest.raises(Conflict, match=r"is already 1\.19617 mmol/L"):
        changed.assay(80, 2)


def test_the_old_plant_toml_works_again_and_retraining_has_every_assay(tmp_path, model):
    plant = story(tmp_path, model, 1)
    plant.edit(IN_MOLES, IN_GRAMS)
    assert plant.command("plant", "check").code == 0
    assert plant.run(slice(120, 121))["penicillin"].value == pytest.approx(
        story(tmp_path / "grams", model, None).run(slice(120, 121))["penicillin"].value
    )
    assert [pair.value for pair in plant.pairs()] == pytest.approx([0.4, 0.6])
    with plant.writing() as (db, config):
        batch = batches.find(db, "B")
        batches.save(db, replace(batch, ended_at=batch.started_at + 119 * HOUR))
        plan = make_plan(db, config, Order("sensor"))
        column = [each.name for each in plan.analytes].index("penicillin")
        assert load_batch(db, plan, plan.chosen[0]).assays[:, column] == pytest.approx([0.4, 0.6])


def test_a_deployment_without_the_molar_mass_names_it(tmp_path, model):
    plant = ChangedPlant(tmp_path, BATCH)
    plant.edit(IN_GRAMS, 'penicillin = { unit = "mmol/L" }')
    with pytest.raises(UserError, match="give penicillin its molar_mass"):
        plant.deploy(model)


def test_a_wrong_unit_can_be_put_right_once_its_assays_are_voided(tmp_path):
    plant = ChangedPlant(tmp_path, BATCH)
    plant.edit(IN_GRAMS, 'penicillin = { unit = "OD" }')
    plant.run(slice(10))
    wrong = plant.assay(5, 0.3)[1]
    with plant.writing() as (db, _):
        void(db, wrong.id, "test", "wrong unit")
    plant.edit('penicillin = { unit = "OD" }', IN_GRAMS)
    assert plant.command("plant", "check").code == 0
    assert plant.assay(5, 0.3)[2] == "added"
    with plant.writing() as (db, config):
        assert pl.read_csv(assays_csv(db, config, batches.find(db, "B")).encode())["penicillin [g/L]"].to_list() == [
            0.3
        ]
