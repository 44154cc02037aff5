"""Which unusual values are flagged, and what their reasons say."""

import re
from dataclasses import replace

import numpy as np
import pytest

from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Quality
from softassay_models.data.wording import ShownTag
from softassay_models.training import train

INPUTS = [Variable("base", "mL"), Variable("antifoam", "mL"), Variable("temp", "degC")]


def run(base, antifoam, seed=0):
    """Base tells the titer, antifoam tells nothing, and the temperature is held."""
    rng, age = np.random.default_rng(seed), np.arange(101.0)
    values = np.column_stack([base * age, antifoam * age, np.full(101, 37)]) + rng.normal(0, 0.05, (101, 3))
    return Batch(str(seed), age, values, age[::10], base * age[::10, None] + rng.normal(0, 3, (11, 1)))


@pytest.fixture(scope="module")
def sensor():
    rates = (0.8, 0.8), (0.8, 1.2), (1.2, 0.8), (1.2, 1.2), (1.0, 1.0)
    return train([run(*each, seed) for seed, each in enumerate(rates)], INPUTS, [Variable("titer")], "kta-lssvr")


@pytest.mark.parametrize(
    ("base", "antifoam", "temp", "named"),
    [(1, 1, 37, ""), (1.7, 1, 37, "base"), (1, 1.7, 37, ""), (1, 5, 37, "antifoam"), (1, 1, 37.5, "temp")],
)
def test_an_unusual_value_is_flagged_if_it_matters_is_far_off_or_leaves_a_set_point(
    sensor, base, antifoam, temp, named
):
    batch = run(base, antifoam, seed=9)
    batch.values[50:, 2] += temp - 37
    made = sensor.predict(batch)[60, 0]
    assert made.reason.partition(" ")[0] == named
    assert made.quality == (Quality.UNCERTAIN if named else Quality.GOOD)


def test_a_reason_gives_the_value_the_range_and_the_start_of_this_excursion_across_a_checkpoint(sensor):
    batch = run(1, 1, seed=9)
    batch.values[np.r_[20:30, 50:101], 2] += np.linspace(1.995, 1.996, 61) - (batch.values[70, 2] - 37)
    before, after = sensor.start_batch(), sensor.start_batch()
    sensor.advance([before], batch.time_h[None, :60], batch.values[None, :60])
    after.load(before.save())
    reason = sensor.advance([after], batch.time_h[None, 60:], batch.values[None, 60:]).reason[0, 10, 0]
    assert reason == sensor.predict(batch).reason[70, 0]
    value, low, high = map(float, re.fullmatch(r"temp (.+) degC, usually (.+) to (.+), since 50.0 h", reason).groups())
    assert value == pytest.approx(39, abs=0.02)
    assert 36.7 < low < 37 < high < 37.3


def test_only_the_three_tags_that_are_furthest_off_are_named(model, batch):
    values = batch.values.copy()
    values[200:, :6] *= [1.9, 1.9, 2.9, 1.02, 1.3, 1.9]
    named, counted = model.predict(replace(batch, values=values)).reason[210, 0].rsplit("; ", 1)
    assert named.count("usually") == 3
    assert re.fullmatch(r"[23] more tags are unusual", counted)


@pytest.mark.parametrize(
    ("tag", "numbers", "shown"),
    [
        (ShownTag("base", "mL", 1000), (0.012, 0.004, 0.008), ("12 mL", "4 to 8")),
        (ShownTag("temp", "degC", 1, -273.15), (310.5512, 309.9534, 310.3561), ("37.41 degC", "36.81 to 37.2")),
        (ShownTag("ph", "1"), (6.79999, 6.8, 7.2), ("6.79", "6.8 to 7.2")),
        (ShownTag("volume", None), (123456.7, 58000, 91234), ("124000", "58000 to 91000")),
        (ShownTag("air", "vvm"), (0, 0.55, 0.55), ("0 vvm", "0.55")),
    ],
)
def test_a_rounded_value_is_still_outside_its_rounded_range(tag, numbers, shown):
    assert tag.beside_range(*numbers) == shown
