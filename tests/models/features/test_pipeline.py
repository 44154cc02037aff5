from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from softassay_models.data.estimates import Quality
from softassay_models.features.pipeline import Pipeline
from softassay_models.features.windows import History

FULL = History(13, integrals=True, averages_h=(2.0, 30.0), lags=4, lag_h=3.0)


def features(model, age, values, cuts=()):
    pipeline = Pipeline(model.pipeline.screen, FULL)
    state = pipeline.start()
    pieces = zip(np.split(age, cuts), np.split(values, cuts), strict=True)
    return np.concatenate([pipeline.advance(state, a[None], v[None]).features[0] for a, v in pieces])


@given(seed=st.integers(0, 1000), cuts=st.sets(st.integers(1, 59), max_size=30))
def test_features_do_not_depend_on_how_frames_are_cut_into_calls(model, past, seed, cuts):
    rng = np.random.default_rng(seed)
    age = np.cumsum(rng.exponential(rng.choice([0.1, 3, 20]), 60))
    values = np.where(rng.random((60, 13)) < 0.2, np.nan, past[0].values[:60])
    np.testing.assert_allclose(
        features(model, age, values, sorted(cuts)), features(model, age, values), rtol=1e-9, atol=1e-9
    )


def test_windows_are_in_hours_whatever_the_step():
    history = History(1, integrals=True, averages_h=(2.0,), lags=2, lag_h=1.0)
    for step in (0.25, 0.01):
        age = np.arange(0, 40 + step / 2, step)[None]
        state, before = np.full((1, history.state_size), np.nan), np.append(np.nan, age[0, :-1])[None]
        last = history.advance(state, age, before, age[..., None], age[..., None])[0, -1]
        np.testing.assert_allclose(last, [40, 40, 800, 38, 39.5, 38.5], atol=0.01)


def test_a_lost_probe_is_named_and_a_blind_model_gives_no_value(model, past):
    values = past[0].values.copy()
    values[100:, 4] = np.nan
    values[300:] = np.nan
    made = model.predict(replace(past[0], values=values))
    assert made.quality[[99, 150, 350], 0].tolist() == [Quality.GOOD, Quality.UNCERTAIN, Quality.BAD]
    assert "do has no value since 99.0 h" in made.reason[150, 0]
    assert np.isfinite(made.value[:300]).all()
    assert np.isnan(made.value[300:]).all()
