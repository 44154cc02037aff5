"""Impossible readings count as missing, live and in training, and pump pulses count in full."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models.analysis.influence import contributions
from softassay_models.data.estimates import Quality
from softassay_models.features.impossible import ReadingLimits, without_impossible_readings
from softassay_models.training import train
from support import ANALYTES, INPUTS

FEED, DO = 2, 4
TEN_SECONDS_H = 1 / 360


def with_readings(batch, frames, tag, value):
    values = batch.values.copy()
    values[frames, tag] = value
    return replace(batch, values=values)


@pytest.mark.parametrize("value", [-9999, 9999, 32767, 65535, 1e30, -1e300, np.inf, -200])
def test_one_impossible_reading_of_any_tag_is_a_missing_one(auto, batch, value):
    short = replace(batch, time_h=batch.time_h[:120], values=batch.values[:120])
    for tag, name in enumerate(auto.card.input_names):
        made, missing = (auto.predict(with_readings(short, 100, tag, each)) for each in (value, np.nan))
        np.testing.assert_array_equal([made.value, made.upper], [missing.value, missing.upper])
        assert f"{name} reads an impossible value" in made.reason[100, 0]
        assert made.quality[[100, 119], 0].tolist() == [Quality.UNCERTAIN, Quality.GOOD]


@pytest.mark.parametrize(
    ("low", "high", "possible", "impossible"),
    [
        (0, 0.045, [0, -0.001, 3.2], [-1, 9999, 32767, 100]),
        (297.99, 298.02, [0, 310], [-273.15, 9999, 1000]),
        (0, 1500, [999, 1800], [-999, 9999, float(np.float32(9999.9)), 32767, 65535]),
        (0, 20_000, [9999, 30_000], [-9999, 32767, 65535]),
        (-4000, 0, [-6000, 10], [-9999, -32768, 1e30]),
        (1e5, 3e10, [0, 5e10], [1e30, -2e10]),
        (0, 0, [5, -5], [-9999, 1e30]),
    ],
)
def test_the_limits_suit_tags_of_any_scale(low, high, possible, impossible):
    limits = ReadingLimits(np.array([[low], [high]], float), mean_h=0.2)
    found = limits.impossible(np.array([*possible, *impossible], float)[:, None], np.array(TEN_SECONDS_H))
    assert found[:, 0].tolist() == [False] * len(possible) + [True] * len(impossible)


def test_a_pump_that_runs_for_ten_seconds_in_twelve_minutes_counts_in_full(auto, batch):
    age = np.arange(80 * 360 + 1) * TEN_SECONDS_H
    steady = replace(batch, time_h=age, values=np.array([np.interp(age, batch.time_h, v) for v in batch.values.T]).T)
    pulses = np.where(np.arange(len(age)) % 72 == 36, 72 * steady.values[:, FEED], 0)
    made, expected = (auto.predict(b, age[-1:]) for b in (with_readings(steady, slice(None), FEED, pulses), steady))
    np.testing.assert_allclose(made.value[:, :2], expected.value[:, :2], rtol=0.01)
    assert (made.quality == Quality.GOOD).all()


def test_training_and_explanations_take_impossible_readings_as_missing(auto, past):
    def spoil(glitch, sentinel):
        batches = [with_readings(each, 50 + index, DO, sentinel) for index, each in enumerate(past[:3])]
        return [with_readings(batches[0], slice(200, 230), FEED, glitch), *batches[1:]]

    spoilt, missing = spoil(-7.5, -9999), spoil(np.nan, np.nan)
    made, expected = (train(each, INPUTS, ANALYTES, "kta-lssvr") for each in (spoilt, missing))
    np.testing.assert_array_equal(made.pipeline.screen.extent, expected.pipeline.screen.extent)
    np.testing.assert_array_equal(made.predict(past[3]).upper, expected.predict(past[3]).upper)
    np.testing.assert_array_equal(contributions(auto, spoilt[0]), contributions(auto, missing[0]))


@pytest.mark.parametrize("count", [1, 2, 6])
def test_sound_training_readings_are_all_kept(past, count):
    for kept, original in zip(without_impossible_readings(past[:count]), past, strict=False):
        np.testing.assert_array_equal(kept.values, original.values)
