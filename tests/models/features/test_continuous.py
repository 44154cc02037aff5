"""A continuous process is recognised, and is then not judged by its age."""

import re
from dataclasses import replace

import numpy as np
import pytest

from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Quality
from softassay_models.features.continuous import ever_rising, is_continuous
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.screening import Screen
from softassay_models.features.windows import History
from softassay_models.training import train

INPUTS = [Variable(name) for name in ("dilution", "cer", "do")]


def chemostat(seed, hours=600, start_up_h=1e-9):
    """The dilution rate changes every 20 hours."""
    rng, age = np.random.default_rng(seed), np.arange(float(hours))
    dilution = rng.uniform(0.7, 1.3, hours // 20).repeat(20)
    biomass = np.minimum((age + 1) / start_up_h, 1) ** 2 * (3 - dilution)
    values = np.column_stack([dilution, biomass * dilution, 4 - biomass * dilution]) + rng.normal(0, 0.02, (hours, 3))
    return Batch(str(seed), age, values, age[::8], biomass[::8, None])


@pytest.mark.parametrize("runs", [1, 4])
@pytest.mark.parametrize("start_up_h", [1e-9, 24])
def test_a_chemostat_is_continuous(runs, start_up_h):
    assert is_continuous([chemostat(seed, start_up_h=start_up_h) for seed in range(runs)])


def test_a_totaliser_does_not_make_a_chemostat_a_batch():
    run = chemostat(0)
    run = replace(run, values=np.column_stack([run.values, run.values.cumsum(axis=0)]))
    assert ever_rising([run]).tolist() == [False] * 3 + [True] * 3
    assert is_continuous([run])


def test_a_fed_batch_is_not_continuous_even_alone_or_with_a_steady_analyte(past):
    rng = np.random.default_rng(0)
    steady = [replace(batch, assays=rng.normal(5, 1, (len(batch.assays), 1))) for batch in past]
    assert not any(map(is_continuous, (past, past[:1], steady)))


def test_a_continuous_run_is_never_too_old_but_its_faults_are_flagged():
    model = train([chemostat(0)], INPUTS, [Variable("biomass")], "kta-lssvr")
    assert model.pipeline.continuous
    run = chemostat(1, hours=3000)
    run.values[2900:, 0] += 3
    made = model.predict(run)
    assert (made.quality[:2900] == Quality.GOOD).all()
    assert re.match(r"dilution [\d.]+, usually [\d.]+ to [\d.]+, since 2900.0 h", made.reason[2950, 0])


def test_a_continuous_run_forgets_a_gap_that_has_left_its_windows():
    pipeline = Pipeline(Screen.fit([chemostat(0)]), History(3, averages_h=(10.0,), age=False))
    run, kept = chemostat(1), np.r_[:100, 200:600]
    processed = pipeline.advance(pipeline.start(), run.time_h[None, kept], run.values[None, kept])
    assert processed.age[processed.gap_end_h == 200].tolist() == list(range(200, 231))
