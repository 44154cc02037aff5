import numpy as np
import pytest
from scipy.stats import multivariate_normal

from softassay_models.data.arrays import rmse
from softassay_models.regressors import GRAKFCMDRVM, RVM
from softassay_models.solvers.clusters import Clusters
from softassay_models.solvers.kernels import RBF, Pairs
from softassay_models.solvers.rvm import MIN_GAIN, fit_sparse
from softassay_models.solvers.selection import grey_grades

x = np.linspace(-10, 10, 100)[:, None]
sinc = np.sinc(x[:, 0] / np.pi)
noisy = sinc + np.random.default_rng(0).normal(0, 0.1, 100)


def gram_of(basis, y):
    design = np.column_stack([basis, y])
    return design.T @ design


def test_the_result_is_a_maximum_of_the_marginal_likelihood():
    basis = RBF(2.0)(Pairs(x, x))
    found = fit_sparse(gram_of(basis, noisy), 100)
    variances = np.zeros(100)
    variances[found.active] = 1 / found.alpha

    def evidence(variances, noise=found.noise):
        return multivariate_normal.logpdf(noisy, cov=noise * np.eye(100) + basis * variances @ basis.T)

    assert found.log_evidence == pytest.approx(evidence(variances))
    assert max(evidence(variances, found.noise * factor) for factor in (0.9, 1.1)) < found.log_evidence
    for index in range(0, 100, 3):
        for variance in (0, 1e-3, 0.1, 2 * variances[index]):
            assert evidence(np.where(np.arange(100) == index, variance, variances)) < found.log_evidence + 2 * MIN_GAIN
    used = basis[:, found.active]
    covariance = np.linalg.inv(np.diag(found.alpha) + used.T @ used / found.noise)
    np.testing.assert_allclose(found.mean, covariance @ used.T @ noisy / found.noise, rtol=1e-6)


def test_tipping_s_sinc_takes_few_vectors_and_finds_the_noise():
    machine = RVM(sigma=2.1 / x.std()).fit(x, noisy)
    assert len(machine.predictor_.centres) <= 9
    assert rmse(machine.predict(x) - sinc) < 0.045
    assert np.sqrt(machine.predict_variance(x)) == pytest.approx(0.1, abs=0.02)


def test_a_machine_without_relevance_vectors_gives_the_mean():
    machine = RVM().fit(x, np.full(100, 3.0))
    assert len(machine.predictor_.centres) == 0
    assert machine.predict(x[:2]) == pytest.approx(3)


def test_clusters_are_found_past_outliers():
    rng = np.random.default_rng(1)
    points = np.vstack([rng.normal(-3, 0.3, (100, 2)), rng.normal(3, 0.3, (100, 2)), rng.normal(200, 1, (6, 2))])
    clusters = Clusters.fit(points, 2, np.ones(206), seed=0)
    np.testing.assert_allclose(np.sort(clusters.centres, axis=0), [[-3, -3], [3, 3]], atol=0.15)
    np.testing.assert_allclose(clusters.memberships(points).sum(axis=1), 1)


def test_grades_follow_the_formula_in_both_directions():
    y = np.array([0.0, 1, 2])
    # The third column's gaps are 0, 0.5, 0 and the largest of all is 1, so its coefficients are 1, 0.5, 1.
    np.testing.assert_allclose(grey_grades(np.column_stack([y, -y, [0, 0, 5], [4, 4, 4]]), y), [1, 1, 2.5 / 3, 0])


def test_the_dead_time_is_found_and_noise_inputs_are_dropped():
    rng = np.random.default_rng(2)
    series = rng.normal(size=(310, 2))
    X = np.hstack([series[10 - tap : 310 - tap] for tap in range(6)])
    delayed = GRAKFCMDRVM(taps=6, select=False, clusters=(1,)).fit(X, X[:, 8])
    assert (delayed.window_.delay, delayed.window_.length) == (4, 1)
    kept = GRAKFCMDRVM(clusters=(1,)).fit(X, -X[:, 3] + rng.normal(0, 0.05, 300)).selected_
    assert 3 in kept
    assert len(kept) == 3


def test_the_mixture_s_variance_covers_new_points():
    rng = np.random.default_rng(3)
    X = rng.uniform(-3, 3, (1400, 1))
    y = np.abs(X[:, 0]) + rng.normal(0, 0.1, 1400)
    mixture = GRAKFCMDRVM(clusters=(3,)).fit(X[:400], y[:400])
    inside = np.abs(mixture.predict(X[400:]) - y[400:]) < 1.645 * np.sqrt(mixture.predict_variance(X[400:]))
    assert 0.85 < inside.mean() < 0.97
