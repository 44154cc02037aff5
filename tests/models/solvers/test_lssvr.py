import numpy as np
import pytest
from scipy.linalg import LinAlgError
from sklearn.metrics import pairwise

from softassay_models.regressors.kta_lssvr import alignment
from softassay_models.solvers.kernels import RBF, Mixed, Pairs, Polynomial, RationalQuadratic, Sigmoid
from softassay_models.solvers.lssvr import ExactSolver, LowRankSolver

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
y = np.sin(X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 60)
folds = rng.integers(4, size=60)
KERNELS = [
    RBF(1.5),
    RationalQuadratic(1.0),
    Polynomial(),
    Mixed(0.7, Sigmoid(2.0), RBF(1.0)),
    Mixed(0.3, Polynomial(), RationalQuadratic(2)),
]


def bordered(kernel, C, rows):
    """The textbook system, solved directly on `rows`; gives its prediction for all of X."""
    K, n = kernel(Pairs(X, X[rows])), len(rows)
    system = np.block([[np.zeros((1, 1)), np.ones((1, n))], [np.ones((n, 1)), K[rows] + np.eye(n) / C]])
    bias, *alpha = np.linalg.solve(system, np.r_[0, y[rows]])
    return K @ alpha + bias


def test_kernels_agree_with_scikit_learn_s():
    pairs = Pairs(X, X[:7])
    np.testing.assert_allclose(RBF(2)(pairs), pairwise.rbf_kernel(X, X[:7], gamma=1 / 8))
    np.testing.assert_allclose(Polynomial()(pairs), pairwise.polynomial_kernel(X, X[:7], degree=2))
    np.testing.assert_allclose(Sigmoid(0.6)(pairs), pairwise.sigmoid_kernel(X, X[:7], gamma=0.2, coef0=0))
    np.testing.assert_allclose(
        RationalQuadratic(2)(pairs), 1 / (1 + pairwise.euclidean_distances(X, X[:7], squared=True) / 8)
    )


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("low_rank", [False, True])
def test_the_solution_and_its_left_out_residuals_equal_direct_refits(kernel, low_rank):
    solver = LowRankSolver(X, y, folds, rank=200) if low_rank else ExactSolver(X, y, folds)
    solution = solver.solve(kernel, 20.0)
    fitted = kernel(Pairs(X, solution.centres)) @ solution.alpha + solution.bias
    np.testing.assert_allclose(fitted, bordered(kernel, 20.0, np.arange(60)), atol=1e-5)
    for fold in range(4):
        refit = bordered(kernel, 20.0, np.flatnonzero(folds != fold))
        np.testing.assert_allclose(solution.left_out[folds == fold], (y - refit)[folds == fold], atol=1e-5)


def test_a_near_singular_indefinite_system_is_refused():
    lowest = np.linalg.eigvalsh(Sigmoid(2.0)(Pairs(X, X)))[0]
    assert lowest < -1
    with pytest.raises(LinAlgError):
        ExactSolver(X, y, folds).solve(Sigmoid(2.0), -1 / lowest)


def test_alignment_equals_its_matrix_definition():
    target = np.outer(y - y.mean(), y - y.mean())
    own = [np.outer(x, x) for x in (X - X.mean(axis=0)).T]
    expected = [np.sum(K * target) / np.linalg.norm(K) / np.linalg.norm(target) for K in own]
    np.testing.assert_allclose(alignment(X, y), expected)
