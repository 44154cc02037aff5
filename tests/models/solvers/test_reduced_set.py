from dataclasses import replace

import numpy as np
import pytest

from softassay_models.data.arrays import rmse
from softassay_models.solvers.kernels import RBF, Mixed, Pairs, Polynomial, RationalQuadratic, Sigmoid
from softassay_models.solvers.lssvr import ExactSolver
from softassay_models.solvers.reduced_set import MAX_CHANGE, with_fewer_centres

rng = np.random.default_rng(0)
X, UNSEEN = rng.normal(size=(2, 400, 2))
y = np.sin(X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 400)
solver = ExactSolver(X, y, np.arange(400) % 4)


def values(solution, kernel, rows):
    return kernel(Pairs(rows, solution.centres)) @ solution.alpha + solution.bias


@pytest.mark.parametrize("kernel", [RBF(1.5), Mixed(0.3, Polynomial(), RationalQuadratic(2))])
def test_far_fewer_centres_give_the_same_values_even_beyond_the_training_rows(kernel):
    whole = solver.solve(kernel, 100)
    fewer, error = with_fewer_centres(whole, kernel), rmse(whole.left_out)
    assert len(fewer.alpha) < 100
    for rows, share in ((X, MAX_CHANGE), (UNSEEN, 0.05), (2 * UNSEEN, 0.2)):
        np.testing.assert_allclose(values(fewer, kernel, rows), values(whole, kernel, rows), 0, share * error)


@pytest.mark.parametrize(
    ("kernel", "C"),
    [(Mixed(0.7, Sigmoid(2.0), RBF(1.0)), 10), (RBF(0.001), 10), (RBF(8), 1e9)],
    ids=["indefinite", "every centre matters", "weights that cancel"],
)
def test_a_solution_that_fewer_centres_would_harm_is_kept(kernel, C):
    whole = solver.solve(kernel, C)
    assert with_fewer_centres(whole, kernel) is whole


def test_a_fit_without_any_error_is_kept():
    whole = replace(solver.solve(RBF(1.5), 100), left_out=np.zeros(400))
    assert with_fewer_centres(whole, RBF(1.5)) is whole
