"""Finds one analyte's yields: an average of small regressions, each weighted by its error on left-out batches.

A few batches cannot tell which signals matter. So no one set of signals is chosen; the result is the weighted mean of
many, as in Bayesian model averaging (Hoeting and others, 1999).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.folds import rows_by_fold

MAX_TERMS = 4
# The search adds one term at a time to this many of the best sets.
BEAM = 25
# Each term lowers a regression's log weight by this much.
TERM_COST = 1.0
# The left-out errors count as this many independent values, times the square root of the number of batches.
EVIDENCE, MAX_EVIDENCE = 3.0, 30.0
# The variance of a batch's own random walk over its length, in units of the assay noise. Both are tried.
WALKS = (0.0, 10.0)
# The first columns are a constant, the initial value and what was fed. Their coefficients are corrections, and these
# ridge penalties hold them near 0. The constant is free where there is no initial value.
FIXED = 3
CONSTANT_PENALTY, INITIAL_PENALTY, FED_PENALTY, YIELD_PENALTY = 5.0, 5.0, 0.3, 0.03
# An analyte is exhausted where it is below this share of its highest value so far.
EXHAUSTED_SHARE = 0.02


@dataclass(frozen=True)
class BalanceRows:
    """One analyte's assays, in order of batch and age, with the terms of their balance."""

    y: Floats
    batch: Ints
    fold: Ints
    relative_age: Floats
    signals: Floats
    """(rows, terms)"""
    initial: Floats
    fed: Floats
    dilution: Floats
    """`fed` and `dilution` are (rows, volume models)."""
    floor: float


@dataclass(frozen=True)
class Yields:
    """One analyte's balance: Σ (constant, initial, fed, signals) · coefficients / dilution, over the volume models."""

    coefficients: Floats
    """(volume models, FIXED + terms)"""
    shares: Floats
    """(volume models,): the weight of each."""
    error: float
    """The mean square error on left-out batches."""


def exhausted(y: Floats, batch: Ints) -> Bools:
    """Return which assays show that the analyte has run out."""
    peak = np.empty(len(y))
    for rows in rows_by_fold(batch):
        peak[rows] = np.maximum.accumulate(y[rows])
    return y < EXHAUSTED_SHARE * peak


class _Regressions:
    """The regressions on all sets of terms, for one volume model and one model of the errors."""

    def __init__(self, rows: BalanceRows, volume_model: int, fitted: Bools, walk: float, scales: Floats) -> None:
        self.rows, self.volume_model = rows, volume_model
        dilution, fed = rows.dilution[:, volume_model], rows.fed[:, volume_model]
        columns = np.column_stack([np.ones(len(fed)), rows.initial, fed, rows.signals])
        self.X, self.put_in = columns * scales / dilution[:, None], (rows.initial + fed) / dilution
        self.folds = rows_by_fold(rows.fold)
        gram = np.zeros((len(self.folds), len(scales), len(scales)))
        moment = np.zeros((len(self.folds), len(scales)))
        for fold, members in enumerate(self.folds):
            used = members[fitted[members]]
            for batch in rows_by_fold(rows.batch[used]):
                age, X = rows.relative_age[used[batch]], self.X[used[batch]]
                weighted = np.linalg.solve(np.eye(len(age)) + walk * np.minimum.outer(age, age), X)
                gram[fold] += X.T @ weighted
                moment[fold] += (rows.y - self.put_in)[used[batch]] @ weighted
        fixed = [CONSTANT_PENALTY if rows.initial.any() else 1e-6, INITIAL_PENALTY, FED_PENALTY]
        penalty = np.diag(np.r_[fixed, np.full(len(scales) - FIXED, YIELD_PENALTY)])
        # One system without each fold, and a last one with all.
        self.gram = gram.sum(axis=0) - np.concatenate([gram, np.zeros_like(gram[:1])]) + penalty
        self.moment = moment.sum(axis=0) - np.concatenate([moment, np.zeros_like(moment[:1])])

    def solve(self, sets: Ints) -> tuple[Floats, Floats]:
        """Return the coefficients (sets, columns) and the left-out mean square error of sets (sets, size) of terms."""
        columns = np.hstack([np.tile(np.arange(FIXED), (len(sets), 1)), FIXED + sets])
        gram = self.gram[:, columns[:, :, None], columns[:, None]]
        coefficients = np.zeros((len(self.gram), len(sets), self.X.shape[1]))
        solved = np.linalg.solve(gram, self.moment[:, columns, None])[..., 0]
        np.put_along_axis(coefficients, np.broadcast_to(columns, solved.shape), solved, axis=2)
        squares = np.zeros(len(sets))
        for without_fold, members in zip(coefficients, self.folds, strict=False):
            estimates = without_fold @ self.X[members].T
            estimates += self.put_in[members]
            np.maximum(estimates, self.rows.floor, out=estimates)
            estimates -= self.rows.y[members]
            squares += np.square(estimates, out=estimates).sum(axis=1)
        return coefficients[-1], squares / len(self.rows.y)


def _extended(sets: Ints, terms: int) -> Ints:
    """Return the distinct sets that have one more term than one of `sets`."""
    longer = np.sort(np.column_stack([sets.repeat(terms, axis=0), np.tile(np.arange(terms), len(sets))]), axis=1)
    longer = longer[np.diff(longer, axis=1).all(axis=1)]
    codes = np.ravel_multi_index(tuple(longer.T), (terms,) * longer.shape[1])
    return longer[np.unique(codes, return_index=True)[1]]


def fit_yields(rows: BalanceRows, priors: Floats) -> Yields:
    """Average the regressions over sets of terms, volume models and models of the errors.

    Once a substrate has run out, a signal such as age no longer tells how much is consumed, while one such as oxygen
    uptake still does. So the regressions are fitted both with and without those assays, and all are judged on all.
    """
    size = float(np.abs(rows.y).max()) or 1.0
    everything = np.ones(len(rows.y), bool)
    present = everything if np.isinf(rows.floor) else ~exhausted(rows.y, rows.batch)
    spread = np.sqrt(np.mean(rows.signals[present] ** 2, axis=0)) + 1e-3 * np.abs(rows.signals).max(axis=0)
    scales = np.r_[1, 1 / size, 1 / size, np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0)]
    evidence = min(EVIDENCE * np.sqrt(len(np.unique(rows.batch))), MAX_EVIDENCE)
    volume_models = rows.dilution.shape[1]
    found = []
    for model, fitted, walk in product(range(volume_models), [present, everything][present.all().item() :], WALKS):
        regressions = _Regressions(rows, model, fitted, walk, scales)
        sets: Ints = np.empty((1, 0), np.intp)
        for count in range(min(MAX_TERMS, len(priors)) + 1):
            sets = _extended(sets, len(priors)) if count else sets
            coefficients, errors = regressions.solve(sets)
            fit = -evidence / 2 * np.log(errors + (1e-6 * size) ** 2)
            log_weights = fit + np.log(priors)[sets].sum(axis=1) - TERM_COST * count
            found.append((np.full(len(sets), model), coefficients, errors, log_weights))
            sets = sets[np.argsort(-log_weights, kind="stable")[:BEAM]]
    models, coefficients, errors, log_weights = (np.concatenate(column) for column in zip(*found, strict=True))
    weights = np.exp(log_weights - log_weights.max())
    by_model = (models == np.arange(volume_models)[:, None]) * weights / weights.sum()
    shares, mean = by_model.sum(axis=1), by_model @ coefficients * scales
    mean[:, 1:FIXED] += shares[:, None]
    return Yields(mean, shares, float(by_model.sum(axis=0) @ errors))
