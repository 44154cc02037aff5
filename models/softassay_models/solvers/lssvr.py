"""The least-squares support vector solver (Suykens and Vandewalle, 1999), exact and low-rank.

With kernel matrix K and penalty C, solve [0 1ᵀ; 1 K + I/C] [b; α] = [0; y]; then f(x) = Σ αᵢ k(x, xᵢ) + b.
Both forms also give each row's residual when its fold is left out, at little more than the cost of one fit.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from softassay_models.data.arrays import Floats, Ints, evenly
from softassay_models.data.folds import rows_by_fold
from softassay_models.solvers.kernels import Kernel, Pairs, squared_norms

# Below this reciprocal condition number, an indefinite system's solution is mostly rounding error.
NEAR_SINGULAR = 1e-11
RANK_TOLERANCE = 1e-9
CHUNK_ROWS = 4096
SMALL_TRIANGLE = 80


@dataclass(frozen=True)
class Solution:
    """A solved LSSVR: its centres (m, inputs), their weights α (m,), and the bias."""

    centres: Floats
    alpha: Floats
    bias: float
    left_out: Floats
    """y - f(x) for each row, where f was fitted without the row's fold."""


def _solve(A: Floats, b: Floats, definite: bool) -> Floats:
    """Return A⁻¹b for a symmetric A, of which only the upper triangle is read."""
    if definite:
        _, x, info = scipy.linalg.lapack.dposv(A, b)
    else:
        factor, pivots, x, info = scipy.linalg.lapack.dsysv(A, b, lwork=32 * len(A))
        norm = np.abs(np.triu(A)).sum(axis=0).max()
        info = info or scipy.linalg.lapack.dsycon(factor, pivots, norm)[0] < NEAR_SINGULAR
    if info:
        raise np.linalg.LinAlgError("the system is singular or nearly so")
    return np.asarray(x)


def _inverted_triangle(L: Floats) -> Floats:
    """Return L⁻¹ for a lower triangular L. By halves, most of the work is products, which are faster than `dtrtri`."""
    if len(L) <= SMALL_TRIANGLE:
        return np.asarray(scipy.linalg.lapack.dtrtri(L, lower=True)[0])
    half, multiply = len(L) // 2, scipy.linalg.blas.dtrmm
    first, second = _inverted_triangle(L[:half, :half]), _inverted_triangle(L[half:, half:])
    below = multiply(1.0, first, L[half:, :half], side=1, lower=True)
    L[half:, :half] = multiply(-1.0, second, below, lower=True, overwrite_b=True)
    L[:half, :half], L[half:, half:] = first, second
    return L


def cholesky_factor(A: Floats) -> Floats:
    """Return the lower triangular L with L Lᵀ = A. Reads only the upper triangle of A, and overwrites A."""
    factor, info = scipy.linalg.lapack.dpotrf(A.T, lower=True, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("the system is singular or nearly so")
    return np.asarray(factor)


def inverse_from_factor(L: Floats) -> Floats:
    """Return the upper triangle of (L Lᵀ)⁻¹, with zeros below it. Overwrites L."""
    return np.asarray(scipy.linalg.lapack.dlauum(_inverted_triangle(L), lower=True, overwrite_c=True)[0].T)


def in_chunks(rows: Ints) -> list[Ints]:
    """Split row indices into chunks of at most CHUNK_ROWS."""
    return np.array_split(rows, math.ceil(len(rows) / CHUNK_ROWS))


class ExactSolver:
    """Solves the full system, in O(n³) time.

    With H = K + I/C, the bias is 1ᵀH⁻¹y / 1ᵀH⁻¹1 and α = H⁻¹(y - bias). With A = H⁻¹ - H⁻¹11ᵀH⁻¹ / 1ᵀH⁻¹1, the left-out
    residuals of fold g are A[g,g]⁻¹ α[g].
    """

    def __init__(self, X: Floats, y: Floats, folds: Ints) -> None:
        self.X, self.y, self.folds = X, y, rows_by_fold(folds)
        self.pairs = Pairs(X, X)

    def solve(self, kernel: Kernel, C: float) -> Solution:
        """Solve for one kernel and penalty. Raises LinAlgError if the system is singular or nearly so."""
        H = kernel(self.pairs)
        H.flat[:: len(H) + 1] += 1 / C
        if kernel.definite:
            upper = inverse_from_factor(cholesky_factor(H))
            inverse: Floats = upper + np.triu(upper, 1).T
        else:
            inverse = _solve(H, np.eye(len(H)), definite=False)
        ones = inverse.sum(axis=1)  # H⁻¹1
        bias = ones @ self.y / ones.sum()
        alpha = inverse @ (self.y - bias)
        left_out = np.empty_like(self.y)
        for rows in self.folds:
            block = inverse[np.ix_(rows, rows)] - np.outer(ones[rows], ones[rows] / ones.sum())
            left_out[rows] = _solve(block, alpha[rows], kernel.definite)
        return Solution(self.X, alpha, float(bias), left_out)


def choose_landmarks(X: Floats, count: int) -> Floats:
    """Choose rows that cover X: half are evenly spread, and each of the rest is the farthest from those before it."""
    pool = X[evenly(len(X), 8 * count)]
    chosen = list(evenly(len(pool), count // 2))
    distance2 = Pairs(pool, pool[chosen]).distance2.min(axis=1)
    norms = squared_norms(pool)
    while len(chosen) < count and distance2.max() > 1e-12:
        chosen.append(farthest := distance2.argmax())
        distance2 = np.minimum(distance2, norms + norms[farthest] - 2 * pool @ pool[farthest])
    return pool[chosen]


def _whitening(K: Floats, definite: bool) -> tuple[Floats, Floats]:
    """Return W and signs s with Wᵀ K W = diag(s), over the directions in which K is not numerically zero."""
    if definite:
        factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(K, tol=RANK_TOLERANCE * K.diagonal().max())
        W = np.zeros((len(K), rank))
        W[pivots[:rank] - 1] = scipy.linalg.lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
        return W, np.ones(rank)
    values, vectors = scipy.linalg.eigh(K, driver="evd", check_finite=False)
    keep = np.abs(values) > RANK_TOLERANCE * np.abs(values).max()
    return vectors[:, keep] / np.sqrt(np.abs(values[keep])), np.sign(values[keep])


class LowRankSolver:
    """Solves the Nyström approximation K ≈ Φ diag(s) Φᵀ, in O(n rank²) time.

    Φ (rows, rank) is the kernel between the rows and some landmarks, whitened. The problem is then a ridge regression
    on Φ, and a fold is left out by subtracting its Gram matrix from the total.
    """

    def __init__(self, X: Floats, y: Floats, folds: Ints, rank: int) -> None:
        self.X, self.y = X, y
        self.landmarks = choose_landmarks(X, rank)
        self.landmark_pairs = Pairs(self.landmarks, self.landmarks)
        self.folds = [in_chunks(rows) for rows in rows_by_fold(folds)]
        self.cache: dict[int, Pairs] = {}

    def _pairs(self, rows: Ints) -> Pairs:
        pairs = self.cache.get(rows[0]) or Pairs(self.X[rows], self.landmarks)
        if len(self.X) <= CHUNK_ROWS:
            self.cache[rows[0]] = pairs
        return pairs

    def solve(self, kernel: Kernel, C: float) -> Solution:
        """Solve for one kernel and penalty. Raises LinAlgError if the system is singular or nearly so."""
        W, signs = _whitening(kernel(self.landmark_pairs), kernel.definite)
        size = len(signs) + 1
        # Gram matrices of [Φ 1 y]: the last column is the right-hand side.
        grams = np.zeros((len(self.folds), size + 1, size + 1))
        kernel_blocks: dict[int, Floats] = {}
        for gram, chunks in zip(grams, self.folds, strict=True):
            for rows in chunks:
                K = kernel(self._pairs(rows))
                if self.cache:
                    kernel_blocks[rows[0]] = K
                gram += scipy.linalg.blas.dsyrk(1.0, np.column_stack([K @ W, np.ones(len(rows)), self.y[rows]]).T)
        total = grams.sum(axis=0)
        total[np.diag_indices(size - 1)] += signs / C

        def fit(gram: Floats) -> tuple[Floats, float]:
            weights = _solve(gram[:size, :size], gram[:size, size], kernel.definite)
            return W @ weights[:-1], float(weights[-1])

        left_out = np.empty_like(self.y)
        for gram, chunks in zip(grams, self.folds, strict=True):
            alpha, bias = fit(total - gram)
            for rows in chunks:
                K = kernel_blocks[rows[0]] if kernel_blocks else kernel(self._pairs(rows))
                left_out[rows] = self.y[rows] - K @ alpha - bias
        return Solution(self.landmarks, *fit(total), left_out)
