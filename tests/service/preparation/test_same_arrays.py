"""The same batch gives the same arrays from files, from the store and from a live source."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from softassay.config.loading import load_plant
from softassay.importer.datasets import Dataset
from softassay.lab.uploads import entry as uploads
from softassay.retraining.order import Order
from softassay.retraining.planning import make_plan
from softassay.retraining.training_set import load_batch
from softassay_models.data.card import Variable
from support import cli, connected, new_home

PLANT = """
step = "1h"
[analytes]
lactic_acid = { unit = "g/L", molar_mass = 90 }
biomass = { unit = "g/L" }
[sources.push]
kind = "push"
[vessels.R1]
source = "push"
[vessels.R1.tags]
broth_temp = { unit = "degC" }
base_total = { unit = "mL", kind = "total" }
feed_total = { unit = "mL", kind = "total", rollover = 500 }
"""
INPUTS = [Variable("broth_temp", "degC", False), Variable("base_total", "mL", True), Variable("feed_total", "mL", True)]
ANALYTES = [Variable("lactic_acid", "g/L"), Variable("biomass", "g/L")]
HOURS = 40


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def spelling(rng, name):
    return pick(rng, [name, name.upper(), name.replace("_", " ").title(), name.replace("_", "-")])


def lactic_acid_column(rng, grams_per_litre):
    unit, factor = pick(rng, [("g/L", 1), ("mg/L", 1000), ("mmol/L", 1000 / 90)])
    return {f"{spelling(rng, 'lactic_acid')} [{unit}]": np.array(grams_per_litre) * factor}


def write_online(rng, folder):
    """Write readings as a controller would, and return what a model should see of them."""
    temp, base, feed = rng.normal(30, 1, HOURS), *rng.uniform(1, 20, (2, HOURS)).cumsum(axis=1)
    base_count, feed_count = base + rng.uniform(100, 5000), (feed + rng.uniform(0, 500)) % 500
    reset = rng.integers(5, HOURS - 5)
    base_count[reset:] -= base_count[reset - 1]
    expected = np.column_stack([temp, base - base[0], feed - feed[0]])
    base_count[reset + 2] = expected[reset + 2, 1] = np.nan
    temp_unit, temp_offset = pick(rng, [("degC", 0), ("K", 273.15)])
    volume_unit, per_ml = pick(rng, [("mL", 1), ("L", 0.001)])
    columns = {
        "batch": "B",
        "time_h": np.arange(HOURS),
        f"{spelling(rng, 'feed_total')} [{volume_unit}]": feed_count * per_ml,
        f"{spelling(rng, 'broth_temp')} [{temp_unit}]": temp + temp_offset,
        f"{spelling(rng, 'base_total')} [{volume_unit}]": base_count * per_ml,
    }
    pl.DataFrame(columns, nan_to_null=True).sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "online.csv")
    return expected


def write_assays(rng, folder):
    """Write each sample twice, and return the ages and means. One sample's lactic acid replicates disagree."""
    ages, means = np.sort(rng.choice(HOURS, 5, replace=False)), rng.uniform(1, 10, (5, 2))
    replicates = np.vstack([0.98 * means, 1.02 * means])
    wrong = rng.integers(5)
    replicates[wrong, 0] *= 10
    means[wrong, 0] = np.nan
    columns = {"batch": "B", "time_h": np.tile(ages, 2), "Biomass [g/L]": replicates[:, 1]}
    pl.DataFrame(columns | lactic_acid_column(rng, replicates[:, 0])).write_csv(folder / "assays.csv")
    return ages, means


def write_additions(rng, folder):
    """Write two feeds, and return the age, share and concentrations of each."""
    ages, litres, strengths = [10, 20], rng.uniform(0.1, 0.5, 2), rng.uniform(10, 100, 2)
    columns = {"batch": "B", "time_h": ages, "Volume [mL]": 1000 * litres, "broth_volume": [2.0, None]}
    pl.DataFrame(columns | lactic_acid_column(rng, strengths)).write_csv(folder / "additions.csv")
    return np.column_stack([ages, litres / (2 + litres.cumsum()), strengths, [0, 0]])


def home_in(folder):
    (new_home(folder) / "plant.toml").write_text(PLANT)
    return folder


def run(*arguments):
    ran = cli(*arguments)
    assert ran.code == 0, ran.err
    return ran.err


def as_retraining_loads_it(home):
    order = Order("sensor", analytes=[each.name for each in ANALYTES], inputs=[each.name for each in INPUTS])
    with connected(home) as db:
        plan = make_plan(db, load_plant(home / "plant.toml"), order)
        assert [each.totaliser for each in plan.inputs] == [each.totaliser for each in INPUTS]
        return load_batch(db, replace(plan, inputs=INPUTS), plan.chosen[0])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.usual_seeds(2)
def test_files_store_and_live_give_the_same_arrays(seed, tmp_path):
    rng = np.random.default_rng(seed)
    values = write_online(rng, tmp_path)
    sample_ages, results = write_assays(rng, tmp_path)
    feeds = write_additions(rng, tmp_path)
    online, assays, additions = (tmp_path / f"{name}.csv" for name in ("online", "assays", "additions"))
    imported, live = home_in(tmp_path / "imported"), home_in(tmp_path / "live")
    plant = load_plant(live / "plant.toml")
    dataset = Dataset.read([online], [assays], [additions], plant.mapping())

    files = "--online", online, "--assays", assays, "--additions", additions
    assert "Imported 1 batches" in run("import", *files, "--home", imported)
    assert "Imported 0 batches (1 known) and 0 assays" in run("import", *files, "--home", imported)

    run("replay", online, "--vessel", "R1", "--home", live)
    with connected(live, writing=True) as db:
        uploads.enter_additions(db, plant, dataset.additions, "analyst")
        uploads.enter_assays(db, plant, dataset.lab_tables, plant.mapping(), "analyst").check()

    (from_files,) = dataset.batches(INPUTS, ANALYTES)
    for batch in (from_files, as_retraining_loads_it(imported), as_retraining_loads_it(live)):
        np.testing.assert_array_equal(batch.time_h, np.arange(HOURS))
        np.testing.assert_allclose(batch.values, values, atol=1e-9)
        np.testing.assert_array_equal(batch.assay_time_h, sample_ages)
        np.testing.assert_allclose(batch.assays, results)
        np.testing.assert_allclose([(each.time_h, each.share, *each.concentrations) for each in batch.additions], feeds)


def test_importing_again_changes_nothing_even_if_a_tag_is_now_a_totaliser(tmp_path):
    write_online(np.random.default_rng(0), tmp_path)
    home = home_in(tmp_path / "home")
    (tmp_path / "levels.toml").write_text('kinds = { base_total = "level", feed_total = "level" }')
    files = "--online", tmp_path / "online.csv", "--home", home
    assert "Imported 1 batches" in run("import", *files, "--mapping", tmp_path / "levels.toml")
    assert "Imported 0 batches (1 known)" in run("import", *files)
