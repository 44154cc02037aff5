"""Counting totalisers, and recognising them in files."""

import numpy as np
import polars as pl
import pytest

from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.datasets import Dataset
from softassay.preparation.detection import Behaviour, behaviour_of
from softassay.preparation.totalisers import BatchTotals, Totaliser
from softassay_models.data.card import Variable

RISE = np.arange(60.0)
NOISE = np.random.default_rng(0).normal(0, 0.05, 60)
STAIRS = RISE // 5 * 5


@pytest.mark.parametrize("seed", range(10))
def test_reading_by_reading_and_in_parts_give_the_same_totals(seed):
    rng = np.random.default_rng(seed)
    counts = (rng.uniform(0, 100) + rng.uniform(0, 4, 200).cumsum()) % 100
    counts[rng.random(200) < 0.1] = np.nan
    single = Totaliser(100)
    expected = np.array([single.close_frame(single.unwrap(count))[0] for count in counts])
    parts, saved = [], BatchTotals({0: 100}).save()
    for part in np.split(counts[:, None], np.sort(rng.integers(0, 200, 4))):
        totals = BatchTotals({0: 100})
        totals.load(saved)
        parts.append(totals.count(part))
        saved = totals.save()
    np.testing.assert_array_equal(np.concatenate(parts)[:, 0], expected - expected[~np.isnan(expected)][0])


@pytest.mark.parametrize(
    ("name", "batches", "expected"),
    [
        ("x", [RISE, 2 * RISE], "TOTALISER"),
        ("x", [5000 + RISE, 5059 + RISE, 5118 + RISE], "TOTALISER"),
        ("x", [900 + STAIRS + NOISE, 4000 + STAIRS + NOISE], "TOTALISER"),
        ("x", [(30 + RISE) % 70, (31 + RISE) % 70], "TOTALISER"),
        ("base_total", [5000 + RISE, 5000 + RISE], "TOTALISER"),
        ("x", [np.where(RISE == 30, 0, RISE), np.where(RISE == 9, 700, RISE)], "TOTALISER"),
        ("base_total", [np.where(RISE // 8 == 3, 0, 5000 + RISE), 5000 + RISE], "TOTALISER"),
        ("base_total", [np.where(RISE == 8, 0, 500 + RISE)[:14]], "TOTALISER"),
        ("volume", [100 + RISE, 103 + RISE, 98 + RISE], "RISING_LEVEL"),
        ("weight", [start + RISE / 60 for start in np.linspace(97, 103, 40)], "RISING_LEVEL"),
        ("cooling", [STAIRS + NOISE, STAIRS - NOISE], "OTHER"),
        ("pump", [RISE % 2, RISE % 3], "OTHER"),
        ("feed that ends", [np.where(RISE < 50, RISE, 0)] * 2, "OTHER"),
        ("feed that pauses", [np.where(RISE // 5 == 8, 0, RISE)] * 2, "OTHER"),
        ("set point", [RISE // 30, RISE // 40], "OTHER"),
        ("total_pressure", [np.sin(RISE / 9) + 3] * 2, "OTHER"),
        ("constant", [0 * RISE, np.nan * RISE], "OTHER"),
    ],
)
def test_only_plain_counting_makes_a_totaliser(name, batches, expected):
    assert behaviour_of(name, batches) is Behaviour[expected]


@pytest.fixture
def counters(tmp_path):
    path = tmp_path / "online.csv"
    rows = {"batch": np.repeat(["A", "B"], 60), "time_h": np.tile(RISE, 2), "Base [L]": 5000 + np.arange(120.0)}
    pl.DataFrame(rows).write_csv(path)
    return path


def plant_mapping(**tag):
    vessel = {"source": "push", "tags": {"base": tag}}
    return Plant(sources={"push": {"kind": "push"}}, vessels={"R1": vessel}).mapping()


@pytest.mark.parametrize(
    ("mapping", "totaliser"),
    [
        (Mapping(), True),
        (Mapping(kinds={"BASE": "level"}), False),
        (plant_mapping(), False),
        (plant_mapping(kind="rate"), False),
        (plant_mapping(kind="total"), True),
        (Mapping(kinds={"BASE": "total"}).over(plant_mapping()), True),
    ],
)
def test_the_mapping_outranks_plant_toml_which_outranks_behaviour(counters, mapping, totaliser):
    dataset = Dataset.read([counters], mapping=mapping)
    assert dataset.inputs(None, {}) == [Variable("Base", "L", totaliser)]
    assert any('kinds = { "Base" = "level" }' in note for note in dataset.notes) == (not mapping.kinds)


@pytest.mark.parametrize(("recorded", "first"), [(True, 0), (False, 5060), (None, 5060)])
def test_a_model_s_record_decides_and_not_the_file(counters, recorded, first):
    batch = Dataset.read([counters]).batches([Variable("base", "L", recorded)])[1]
    np.testing.assert_array_equal(batch.values[:, 0], first + RISE)
