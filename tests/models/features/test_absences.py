"""Gaps and missing values like those in training are normal, and longer ones are flagged."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models import modelfile
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.screening import Screen
from softassay_models.features.windows import History
from softassay_models.training import train
from support import ANALYTES, INPUTS

CO2 = [variable.name for variable in INPUTS].index("co2")


def rows(batch, kept):
    return replace(batch, time_h=batch.time_h[kept], values=batch.values[kept])


def without_co2(batch, frames):
    values = batch.values.copy()
    values[frames, CO2] = np.nan
    return replace(batch, values=values)


def working_hours(batch, rng):
    clock_h = batch.time_h + 9 + 24 * rng.integers(5)
    return rows(batch, (clock_h % 24 >= 8) & (clock_h % 24 < 18) & (clock_h // 24 % 7 < 5))


def irregular(batch, rng):
    return rows(batch, rng.random(len(batch.time_h)) < 0.15)


def logged_late(batch, rng):
    return rows(batch, slice(rng.integers(20, 30), None))


def slow_tag(batch, rng):
    return without_co2(batch, batch.time_h % 12 != rng.integers(12))


def late_tag(batch, rng):
    return without_co2(batch, slice(rng.integers(40, 60)))


def tag_switched_off(batch, rng):
    return without_co2(batch, slice(rng.integers(300, 305), None))


def process(screen, batch):
    pipeline = Pipeline(screen, History(len(INPUTS), integrals=True))
    return pipeline.advance(pipeline.start(), batch.time_h[None], batch.values[None])[0]


@pytest.mark.parametrize("logged", [working_hours, irregular, logged_late, slow_tag, late_tag, tag_switched_off])
def test_logging_like_that_in_training_is_no_fault(past, unseen, logged):
    rng = np.random.default_rng(0)
    trained_on = [logged(batch, rng) for batch in past]
    screen = Screen.fit(trained_on)
    for batch in [*trained_on, *(logged(batch, rng) for batch in unseen[:3])]:
        processed = process(screen, batch)
        assert np.isnan(processed.gap_end_h).all()
        assert not (processed.screened.missing | processed.screened.frozen).any()
        assert (screen.known_share(batch, np.arange(len(batch.time_h))) == 1).all()


def test_a_longer_outage_than_in_training_is_a_gap(past, batch):
    rng = np.random.default_rng(0)
    screen = Screen.fit([working_hours(each, rng) for each in past])
    assert process(screen, rows(batch, np.r_[:100, 220:401])).gap_end_h[-1] == 220


def test_one_outage_in_training_does_not_make_outages_usual(past):
    interrupted = without_co2(rows(past[0], np.r_[:100, 150:401]), slice(200, 250))
    processed = process(Screen.fit([interrupted, *past[1:]]), interrupted)
    assert processed.gap_end_h[-1] == 150
    assert processed.screened.missing[200:250, CO2].all()


def test_a_slow_tag_is_held_until_it_is_overdue_in_a_stored_model_and_frame_by_frame(past, batch):
    rng = np.random.default_rng(0)
    model = modelfile.loads(modelfile.dumps(train([slow_tag(each, rng) for each in past], INPUTS, ANALYTES, "mlssvr")))
    failing = rows(without_co2(batch, (batch.time_h % 12 > 0) | (batch.time_h > 120)), slice(150))
    assert (process(model.pipeline.screen, failing).screened.values[108:120, CO2] == batch.values[108, CO2]).all()

    made = model.predict(failing)
    assert (made.quality[:133] == Quality.GOOD).all()
    assert made.reason[140, 0] == "co2 has no value since 120.0 h"
    state = model.start_batch()
    one_by_one = Estimates.joined(
        [model.advance([state], failing.time_h[None, [i]], failing.values[None, [i]])[0] for i in range(150)]
    )
    np.testing.assert_allclose(one_by_one.upper, made.upper, atol=1e-8)
    np.testing.assert_array_equal(one_by_one.reason, made.reason)
