"""Chooses an LSSVR's kernel and penalty by left-out error, with the cheapest solver that is accurate enough."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models import progress
from softassay_models.data.arrays import Floats, Ints, rmse
from softassay_models.data.folds import thin_rows
from softassay_models.errors import DataError
from softassay_models.search import Search
from softassay_models.solvers.kernels import Kernel
from softassay_models.solvers.lssvr import ExactSolver, LowRankSolver, Solution

LOG2_C = (-3.0, 16.0)
LOG2_WIDTH = (-3.0, 7.0)

# The search is exact up to EXACT_SEARCH_ROWS rows. Above that it has a low rank, and uses at most SEARCH_ROWS rows.
EXACT_SEARCH_ROWS, SEARCH_RANK, SEARCH_ROWS = 300, 160, 4000
# The final fit is exact up to EXACT_FIT_ROWS rows, and has the rank FIT_RANK above that.
EXACT_FIT_ROWS, FIT_RANK = 2500, 1000

Solver = ExactSolver | LowRankSolver


@dataclass(frozen=True)
class KernelFamily:
    """The kernels to search among: `kernel` makes one from parameters that lie within `bounds`."""

    bounds: Sequence[tuple[float, float]]
    kernel: Callable[..., Kernel]


@dataclass(frozen=True)
class TunedFit:
    """A kernel and a penalty, with the solution that they give."""

    kernel: Kernel
    C: float
    solution: Solution

    @property
    def error(self) -> float:
        """The RMSE on left-out folds."""
        return rmse(self.solution.left_out)


def try_fit(solver: Solver, kernel: Kernel, C: float) -> TunedFit | None:
    """Solve for one kernel and penalty. Returns None if the system has no usable solution."""
    try:
        tuned = TunedFit(kernel, C, solver.solve(kernel, C))
    except np.linalg.LinAlgError:
        return None
    return tuned if np.isfinite(tuned.error) else None


def _solver(X: Floats, y: Floats, folds: Ints, exact_rows: int, rank: int) -> Solver:
    return ExactSolver(X, y, folds) if len(y) <= exact_rows else LowRankSolver(X, y, folds, rank)


def tune(
    X: Floats,
    y: Floats,
    folds: Ints,
    families: Sequence[KernelFamily],
    search: Search,
    seed: int | None,
    exact: bool = False,
) -> TunedFit:
    """Return the best fit that `search` finds in any family. `exact` rules out low-rank solvers, whatever the cost."""
    rows = thin_rows(folds, len(y) if exact else SEARCH_ROWS)
    search_solver = _solver(X[rows], y[rows], folds[rows], len(y) if exact else EXACT_SEARCH_ROWS, SEARCH_RANK)

    def explore(family: KernelFamily) -> list[tuple[float, Kernel, float]]:
        def error(point: Floats) -> float:
            tuned = try_fit(search_solver, family.kernel(*point[1:]), 2 ** point[0])
            return tuned.error if tuned else np.inf

        lower, upper = zip(LOG2_C, *family.bounds, strict=True)
        trials = search.minimize(error, lower, upper, seed)
        return [
            (score, family.kernel(*point[1:].tolist()), float(2 ** point[0]))
            for point, score in zip(trials.points, trials.scores, strict=True)
        ]

    ranked = sorted((trial for trials in progress.each(explore, families) for trial in trials), key=lambda t: t[0])
    solver = search_solver if isinstance(search_solver, ExactSolver) else _solver(X, y, folds, EXACT_FIT_ROWS, FIT_RANK)
    for _, kernel, C in ranked:
        # C weighs a sum over rows, so the same smoothing of more rows takes a smaller one.
        if best := try_fit(solver, kernel, C * len(rows) / len(y)):
            return best if solver is search_solver else _refine_penalty(solver, best)
    raise DataError("no setting gives a solvable system; check the inputs for extreme values")


def _refine_penalty(solver: Solver, best: TunedFit) -> TunedFit:
    """Lower C while that helps. A low rank smooths by itself, so the search may have left C too high."""
    for _ in range(4):
        lower = try_fit(solver, best.kernel, best.C / 3)
        if lower is None or lower.error >= best.error:
            break
        best = lower
    return best
