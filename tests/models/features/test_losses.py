"""Failed tags are weighed by what the model learns from them."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Quality
from softassay_models.training import train, with_model_inputs

NAMES = ["probe", "twin", *(f"noise{index}" for index in range(5)), "setpoint", "unused"]
INPUTS = [Variable(name) for name in NAMES]


def run(rng):
    """Two probes follow the titer, five tags are noise, and two never change."""
    age = np.arange(101.0)
    titer = rng.uniform(0.5, 1.5) * age / 10
    probes = titer[:, None] + rng.normal(0, 0.05, (101, 2))
    values = np.column_stack([probes, rng.normal(size=(101, 5)), np.full(101, 37), np.zeros(101)])
    return Batch(str(rng.random()), age, values, age[::10], titer[::10, None] + rng.normal(0, 0.02, (11, 1)))


@pytest.fixture(scope="module")
def sensor():
    rng = np.random.default_rng(0)
    return train([run(rng) for _ in range(8)], INPUTS, [Variable("titer")])


def without(sensor, tags, frames=slice(30, None)):
    batch = with_model_inputs(run(np.random.default_rng(1)), INPUTS, sensor)
    batch.values[frames, tags] = np.nan
    return sensor.predict(batch)[:, 0]


def test_constant_tags_are_dropped(sensor):
    assert sensor.card.input_names == NAMES[:-2]


def test_an_estimate_is_bad_when_its_information_is_lost_not_when_most_tags_are(sensor):
    assert (without(sensor, [0, 1]).quality[30:] == Quality.BAD).all()
    one_probe_left = without(sensor, [0, 2, 3, 4, 5, 6])
    assert (one_probe_left.quality[30:] == Quality.UNCERTAIN).all()
    np.testing.assert_allclose(one_probe_left.value[30:], without(sensor, []).value[30:], rtol=0.05)


def test_a_long_loss_is_remembered_but_a_short_or_harmless_one_is_not(sensor):
    remembered = without(sensor, [0, 1], slice(10, 60))
    assert (remembered.quality[60:] == Quality.UNCERTAIN).all()
    assert "was missing or out of range earlier" in remembered.reason[90]
    assert without(sensor, [0, 1], slice(10, 11)).quality[90] == Quality.GOOD
    assert without(sensor, [3], slice(10, 60)).quality[90] == Quality.GOOD


def test_a_tag_that_was_wrong_for_long_keeps_the_estimate_uncertain(auto, batch):
    values = batch.values.copy()
    tag = auto.analyte_models[1].tag_loss_sd.argmax()
    values[100:140, tag] *= 3
    made = auto.predict(replace(batch, values=values))[:, 1]
    assert (made.quality[101:] == Quality.UNCERTAIN).all()
    name = auto.card.input_names[tag]
    assert made.reason[200] == f"{name} was missing or out of range earlier, which still affects the estimate"
