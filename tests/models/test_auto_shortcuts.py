"""What makes `auto` fast and small must not change its estimates."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from softassay_models.features.rates import RateFeatures
from softassay_models.methods.auto.forest import DEPTH, FEATURE_SHARES, RUN_ROWS, fit_forest
from softassay_models.methods.auto.shortlist import MAX_FEATURES, shortlisted
from softassay_models.methods.auto.smooth import STRIP_ROWS, _Covariance
from softassay_models.modelfile.forest_schema import FOREST
from softassay_models.solvers.lssvr import SMALL_TRIANGLE, cholesky_factor, inverse_from_factor
from softassay_models.threads import on_several_cores


@pytest.fixture(scope="module")
def grown():
    """A forest of two groups, and the same trees in scikit-learn."""
    Z = np.random.default_rng(0).normal(size=(400, 5))
    targets = [np.sin(Z[:, 0]) + Z[:, 1], Z[:, 2] * Z[:, 3]]
    peers = [
        ExtraTreesRegressor(6, max_depth=DEPTH, max_features=share, random_state=1).fit(Z, y)
        for y, share in zip(targets, FEATURE_SHARES, strict=True)
    ]
    return fit_forest(Z, targets, np.arange(5), 6, seed=1), peers


@pytest.mark.parametrize("rows", [1, RUN_ROWS - 1, RUN_ROWS, 1000])
@pytest.mark.parametrize("step", [0, 0.003, 1])
def test_steady_drifting_and_jumping_rows_reach_the_leaves_of_scikit_learn(grown, rows, step):
    forest, peers = grown
    Z = np.random.default_rng(1).normal(0, step, (rows, 5)).cumsum(axis=0).astype(np.float32).astype(float)
    expected = np.column_stack([peer.predict(Z) for peer in peers])
    np.testing.assert_allclose(forest.predict(Z), expected, atol=1e-12)


def test_several_cores_give_the_same_estimates(auto, batch):
    age = np.linspace(0, batch.time_h[-1], 1500)
    long = replace(batch, time_h=age, values=batch.values[batch.frame_at(age)], doubtful=None)
    with on_several_cores():
        shared_out = auto.predict(long, age)
    alone = auto.predict(long)
    np.testing.assert_allclose([shared_out.value, shared_out.upper], [alone.value, alone.upper], 0, 1e-11)
    np.testing.assert_array_equal(shared_out.reason, alone.reason)


def test_a_stored_forest_is_small_and_gives_the_same_estimates(grown):
    forest, tensors = grown[0], {}
    loaded = FOREST.decode(FOREST.encode(forest, tensors), tensors)
    Z = np.random.default_rng(2).normal(size=(500, 5))
    np.testing.assert_array_equal(loaded.predict(Z), forest.predict(Z))
    assert sum(each.nbytes for each in tensors.values()) < 12 * len(forest.value)


def test_the_inverse_by_halves_needs_only_one_triangle():
    root = np.random.default_rng(0).normal(size=(3 * SMALL_TRIANGLE + 1, 400))
    A = root @ root.T
    np.testing.assert_allclose(inverse_from_factor(cholesky_factor(np.triu(A))), np.triu(np.linalg.inv(A)), atol=1e-14)


def test_the_covariance_in_strips_has_the_gradient_of_finite_differences():
    rng, rows, labels = np.random.default_rng(0), 2 * STRIP_ROWS + 5, np.arange(3)
    covariance = _Covariance(rng.normal(size=(rows, 3)), np.arange(rows) // 20, rng.random(rows), labels, labels)
    u, T = rng.normal(0, 0.3, covariance.size), np.triu(rng.normal(size=(rows, rows)))
    steps = 1e-5 * np.eye(len(u))
    expected = [(np.vdot(T, covariance(u + step)[0]) - np.vdot(T, covariance(u - step)[0])) / 2e-5 for step in steps]
    np.testing.assert_allclose(covariance(u)[1](T), expected, atol=1e-6)


def test_summed_rates_equal_the_weighted_rate_features():
    rng = np.random.default_rng(0)
    features, elapsed_h = rng.normal(size=(2, 40, 6)), rng.random((2, 40))
    rates = RateFeatures.draw(features[0], np.arange(6), True, 20.0, seed=0)
    weights = rng.normal(size=(3, rates.columns))
    expected = rates.advance(np.full((2, rates.state_size), np.nan), elapsed_h, features) @ weights.T
    summed, own_weights = rates.summed(weights)
    state = np.full((2, summed.state_size), np.nan)
    parts = [summed.advance(state, elapsed_h[:, part], features[:, part]) for part in np.split(np.arange(40), [1, 9])]
    np.testing.assert_allclose(np.concatenate(parts, axis=1) @ own_weights.T, expected, atol=1e-12)
    assert summed.state_size == 9


def test_the_shortlist_keeps_what_tells_more_than_age_and_leaves_few_features_alone():
    rng = np.random.default_rng(0)
    age, telling = rng.random(300), rng.normal(size=(300, 2))
    Z = np.column_stack([age[:, None] + 0.01 * rng.normal(size=(300, 1000)), telling])
    targets = [10 * age + telling[:, 0], 0.001 * telling[:, 1]]
    kept = shortlisted(Z, np.ones(1002, bool), targets, age)
    assert kept.sum() == MAX_FEATURES
    assert kept[-2:].all()
    few = np.arange(1002) < MAX_FEATURES
    np.testing.assert_array_equal(shortlisted(Z, few, targets, age), few)
