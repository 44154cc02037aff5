"""A running sensor through spoilt readings, and through a restart with other units and kinds in plant.toml."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from softassay.importer.datasets import Dataset
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.training import train
from support import T0, cli, new_home

HOURS, RESTART = 140, 120
OLD_TAGS = """base = { unit = "mL", kind = "total" }
feed = { unit = "L/h", kind = "rate" }
temp = { unit = "degC", range = [0, 50] }
"""
NEW_TAGS = """base = { unit = "L", kind = "total" }
feed = { unit = "mL/h", kind = "rate" }
temp = { unit = "K" }
"""


def recorded(seed):
    rng, ages = np.random.default_rng(seed), np.arange(float(HOURS))
    base = (rng.uniform(1, 2, HOURS) * rng.uniform(1, 2)).cumsum()
    values = np.column_stack([base - base[0], rng.normal(1, 0.1, HOURS), rng.normal(30, 0.2, HOURS)])
    return Batch(f"B{seed}", ages, values, ages[::10], values[::10, :1] / 10)


def configure(home, changed_tags):
    vessels = {"same": OLD_TAGS, "changed": changed_tags}
    (home / "plant.toml").write_text(
        'step = "1h"\n[analytes]\ntiter = { unit = "g/L" }\n[sources.push]\nkind = "push"\ntrust_clock = true\n'
        + "".join(f'[vessels.{name}]\nsource = "push"\n[vessels.{name}.tags]\n{tags}' for name, tags in vessels.items())
    )


def push(service, vessel, values, hours):
    rows = [
        {"time": (T0 + timedelta(hours=hour)).isoformat(), "batch": vessel, "time_h": hour}
        | dict(zip(["base", "feed", "temp"], values[hour].tolist(), strict=True))
        for hour in hours
    ]
    service.post(f"/vessels/{vessel}/readings", {"rows": rows})


def test_estimates_after_a_change_of_units_are_those_of_an_unchanged_plant(tmp_path, serve):
    inputs = [Variable("base", "mL", True), Variable("feed", "L/h", False), Variable("temp", "degC", False)]
    model = train([recorded(seed) for seed in range(6)], inputs, [Variable("titer", "g/L")], "kta-lssvr")
    true = recorded(6).values
    readings = true + np.array([5000, 0, 0])
    readings[60:, 0] -= readings[59, 0]
    readings[20, 0], readings[30, 0], readings[RESTART - 2, 2] = 0, np.finfo(np.float32).max, 99
    configure(home := new_home(tmp_path / "home"), OLD_TAGS)
    service = serve(home)
    for vessel in ("same", "changed"):
        service.deploy(model, vessel, name=vessel)
        push(service, vessel, readings, range(RESTART))
    tags = service.get("/sources/push/tags", search="same temp")["items"]
    assert tags[0]["problem"] == "it has no value, or one outside its range of 0 to 50"
    service.stop()

    configure(home, OLD_TAGS.replace('"total"', '"level"'))
    refused = cli("plant", "check", "--home", home)
    assert refused.code == 1 and 'Put kind = "total" back until batch changed has ended' in refused.out + refused.err

    configure(home, NEW_TAGS)
    service = serve(home)
    push(service, "same", readings, range(RESTART, HOURS))
    push(service, "changed", readings * [0.001, 1000, 1] + [0, 0, 273.15], range(RESTART, HOURS))
    same, changed = (pl.read_csv(service.csv(f"/batches/{name}/estimates")) for name in ("same", "changed"))
    assert len(same) == HOURS - 1 and same["value"][-1] == pytest.approx(true[-2, 0] / 10, rel=0.1)
    np.testing.assert_allclose(changed["value"], same["value"], atol=1e-6)
    assert changed["quality"].to_list() == same["quality"].to_list()
    assert pl.read_csv(service.csv("/batches/same/frames"))["base [mL]"][-1] == pytest.approx(true[-2, 0])


def test_the_largest_float_in_a_file_is_a_missing_reading(tmp_path):
    (tmp_path / "online.csv").write_text("batch,time_h,temp\nA,0,30\nA,1,3.4028235e38\nA,2,31\n")
    dataset = Dataset.read([tmp_path / "online.csv"])
    np.testing.assert_array_equal(dataset.batches(dataset.inputs(None, {}))[0].values[:, 0], [30, np.nan, 31])
