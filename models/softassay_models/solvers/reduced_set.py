"""Gives a fitted LSSVR fewer centres. Each centre costs time in every prediction."""

from dataclasses import replace

import numpy as np
import scipy

from softassay_models.data.arrays import rmse
from softassay_models.solvers.kernels import Kernel, Pairs
from softassay_models.solvers.lssvr import Solution

# No value at a centre moves by more than this share of the RMSE on left-out folds.
MAX_CHANGE = 1e-3
# Fewer centres need larger weights, whose terms cancel. Beyond this many times the size of the values, rounding would
# make a row's estimate depend on the rows that it is calculated with.
MAX_WEIGHTS = 1e5


def with_fewer_centres(solution: Solution, kernel: Kernel) -> Solution:
    """Return the solution on as few of its centres as give nearly the same values, or unchanged if no fewer do.

    The pivoted Cholesky factor K = UᵀU orders the centres by how much each adds to those before it. The function's
    values at the centres are Uᵀc, with c = Uα. Its projection onto the first m centres keeps the first m terms of that
    sum, and has the weights U[:m, :m]⁻¹ c[:m].
    """
    if not kernel.definite:
        return solution
    K = kernel(Pairs(solution.centres, solution.centres))
    factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(K)
    U, order = np.triu(factor[:rank]), pivots - 1
    c = U @ solution.alpha[order]
    values = (K @ solution.alpha)[order]
    changes = np.abs(np.cumsum(c[:, None] * U, axis=0) - values).max(axis=1)
    enough = np.flatnonzero(changes <= MAX_CHANGE * rmse(solution.left_out))
    if not len(enough) or (count := int(enough[0]) + 1) == len(order):
        return solution
    weights = scipy.linalg.solve_triangular(U[:count, :count], c[:count])
    if np.linalg.norm(weights) > MAX_WEIGHTS * rmse(values + solution.bias):
        return solution
    return replace(solution, centres=solution.centres[order[:count]], alpha=weights)
