"""Choosing inputs by grey relational analysis."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.folds import thin_rows
from softassay_models.solvers.kernels import RBF
from softassay_models.solvers.lssvr import LowRankSolver
from softassay_models.solvers.predictors import Projection
from softassay_models.solvers.tuning import try_fit

# The distinguishing coefficient ρ of grey relational analysis.
RESOLUTION = 0.5
MAX_CUTS = 7
# With fewer inputs, the model could not survive the loss of one probe.
MIN_INPUTS = 3
PROBE_ROWS, PROBE_RANK, PROBE_FOLDS = 1500, 80, 5
# A simpler choice is kept unless another's error is lower by this share.
MARGIN = 0.02
CUT_MARGIN = 0.1


def _unit_range(X: Floats) -> Floats:
    span = np.ptp(X, axis=0)
    scaled: Floats = (X - X.min(axis=0)) / np.where(span > 0, span, 1)
    return scaled


def grey_grades(X: Floats, y: Floats) -> Floats:
    """Return each column's grey relational grade with y, rising or falling, whichever is higher.

    With both series scaled to the range 0 to 1 and Δ their absolute difference, the grade is the mean over the rows of
    (min Δ + ρ max Δ) / (Δ + ρ max Δ). A constant column has a grade of 0.
    """
    series, target = _unit_range(X), _unit_range(y)[:, None]
    differences = np.abs(np.stack([series - target, 1 - series - target]))
    slack = RESOLUTION * differences.max() + 1e-300
    grades = ((differences.min() + slack) / (differences + slack)).mean(axis=1).max(axis=0)
    return np.where(np.ptp(X, axis=0) > 0, grades, 0)


def probe_error(X: Floats, y: Floats, folds: Ints) -> float:
    """Measure how well these inputs can do: the left-out RMSE of a quick LSSVR, divided by y's standard deviation."""
    rows = thin_rows(folds, PROBE_ROWS)
    X, y = X[rows], y[rows]
    solver = LowRankSolver(Projection.standardising(X)(X), y, folds[rows] % PROBE_FOLDS, PROBE_RANK)
    settings = product(np.sqrt(X.shape[1]) * np.array([0.8, 2.5]), (10.0, 300.0))
    fits = (try_fit(solver, RBF(sigma), C) for sigma, C in settings)
    return min((fit.error for fit in fits if fit), default=np.inf) / (float(y.std()) or 1.0)


def first_near_best(errors: Sequence[float]) -> int:
    """Return the index of the first error that is close to the lowest. List the simplest choice first."""
    return int(np.argmax(np.array(errors) <= (1 + MARGIN) * min(errors)))


def select_inputs(problems: Sequence[tuple[Floats, Floats, Ints]], always: int = 0) -> tuple[Floats, Ints]:
    """Grade the columns after the first `always`, and return the grades and the indices of those to keep.

    Grades are averaged over the `problems`, each an (X, y, folds). Noise alone gets a grade of 0.6 to 0.7, so no fixed
    cut works, and validation sets it.
    """
    grades = np.mean([grey_grades(X[:, always:], y) for X, y, _ in problems], axis=0)
    ranking = np.argsort(-grades, kind="stable")
    varying = max(1, int(np.count_nonzero(grades)))
    cuts = np.unique(np.linspace(min(MIN_INPUTS, varying), varying, MAX_CUTS).round().astype(int))

    def error_with(cut: int) -> float:
        columns = np.r_[:always, always + ranking[:cut]]
        return float(np.mean([probe_error(X[:, columns], y, folds) for X, y, folds in problems]))

    errors = [error_with(cut) for cut in cuts]
    # The lowest of several noisy errors is too optimistic, so inputs are dropped only where that clearly helps.
    widest = np.flatnonzero(np.array(errors) <= (1 + CUT_MARGIN) * min(errors))[-1]
    return grades, np.sort(ranking[: cuts[widest]])
