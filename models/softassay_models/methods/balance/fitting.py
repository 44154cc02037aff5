"""Fits the mass balance of all analytes together: the substrates first, and then what is made from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models import parallel, progress
from softassay_models.data.arrays import Bools, Floats, Ints, evenly
from softassay_models.data.balanced import Balanced
from softassay_models.data.folds import assign_folds, rows_by_fold
from softassay_models.features.signal_choice import Signal
from softassay_models.methods.balance.mass_balance import MassBalance
from softassay_models.methods.balance.terms import ZERO, Term, Terms, TermValues, choose_terms, feed_candidates
from softassay_models.methods.balance.yields import FIXED, BalanceRows, Yields, fit_yields
from softassay_models.methods.table import Samples, floor_of

MAX_ROWS, MAX_FOLDS = 600, 8
MAX_FEED_CANDIDATES = 8
# How likely what was consumed of a substrate is to belong in another analyte's balance.
CONSUMPTION_PRIOR = 3.0


def _is_substrate(y: Floats, batch: Ints) -> bool:
    """Return whether an analyte falls below half of its first assay in most batches."""
    measured = ~np.isnan(y)
    series = [y[measured][rows] for rows in rows_by_fold(batch[measured])]
    return bool(np.mean([each[0] > max(2 * each.min(), 0) for each in series]) > 0.5)


@dataclass(frozen=True)
class BalanceProblem:
    """The training samples with the terms of their balance."""

    samples: Samples
    described: Sequence[Term]
    terms: Terms
    values: TermValues

    def _yields(self, analyte: int, rows: Ints, signals: Floats, priors: Floats) -> Yields:
        samples, values, y = self.samples, self.values, self.samples.Y[:, analyte]
        floor = floor_of(y)
        rows = rows[~np.isnan(y[rows])]
        rows = rows[evenly(len(rows), MAX_ROWS)]
        balance_rows = BalanceRows(
            y=y[rows],
            batch=samples.batch[rows],
            fold=assign_folds(samples.group[rows], len(rows), MAX_FOLDS),
            relative_age=samples.age_h[rows] / samples.length_h,
            signals=signals[rows],
            initial=values.initial[rows, analyte],
            fed=values.fed[rows, analyte, None] * self.terms.feed_gains,
            dilution=values.dilution[rows],
            floor=floor,
        )
        return fit_yields(balance_rows, priors)

    def fit(self, rows: Ints) -> tuple[MassBalance, Floats]:
        """Return the balance fitted to some samples, and each analyte's mean square error on left-out batches."""
        Y, signals = self.samples.Y, self.values.signals
        analytes, models, count = Y.shape[1], len(self.terms.feed_gains), signals.shape[1]
        priors, errors = np.array([term.prior for term in self.described]), np.ones(analytes)
        coefficients = np.zeros((FIXED + count + analytes, models, analytes))
        shares = np.full((models, analytes), 1 / models)

        def fit_each(chosen: Bools, signals: Floats, priors: Floats, places: Ints) -> None:
            for analyte in np.flatnonzero(chosen).tolist():
                found = self._yields(analyte, rows, signals, priors)
                coefficients[np.r_[: FIXED + count, places], :, analyte] = found.coefficients.T
                shares[:, analyte], errors[analyte] = found.shares, found.error

        def balance() -> MassBalance:
            fixed = coefficients[:FIXED].copy()
            fixed[2] *= self.terms.feed_gains[:, None]
            yields, on_substrates = np.split(coefficients[FIXED:].reshape(count + analytes, -1).copy(), [count])
            on_substrates = on_substrates if on_substrates.any() else on_substrates[:0]
            floors = np.array([floor_of(y) for y in Y.T])
            shown = np.flatnonzero([term.is_derived for term in self.described])
            return MassBalance(self.terms, fixed, yields, on_substrates, shares.copy(), floors, shown)

        assayed = np.count_nonzero(~np.isnan(Y[rows]), axis=0) > 1
        substrate = assayed & [any(~np.isnan(y)) and _is_substrate(y, self.samples.batch[rows]) for y in Y[rows].T]
        fit_each(substrate, signals, priors, np.empty(0, np.intp))
        known = np.flatnonzero(substrate & (self.terms.initial != ZERO))
        of_substrates = balance()
        balanced = of_substrates.apply(self.values)
        consumed = of_substrates.consumed(self.values, balanced.features[:, :analytes], balanced.dilution)[:, known]
        all_priors = np.r_[priors, np.full(len(known), CONSUMPTION_PRIOR)]
        fit_each(assayed & ~substrate, np.hstack([signals, consumed]), all_priors, FIXED + count + known)
        return balance(), errors


def pose_balance(samples: Samples, signals: Sequence[Signal], analytes: Sequence[str]) -> BalanceProblem:
    """Return the terms for the samples. Where several signals may be the feed, the best balance decides."""
    stage, conditions = samples.pipeline.signals, samples.conditions.numeric
    assert stage is not None
    features = samples.X[:, -stage.columns :]
    totals = np.median([features[rows[-1]] for rows in rows_by_fold(samples.batch)], axis=0)
    problems = []
    for feed in feed_candidates(signals, conditions, totals)[:MAX_FEED_CANDIDATES]:
        described, terms = choose_terms(signals, conditions, analytes, totals, feed, stage.volume is not None)
        problems.append(BalanceProblem(samples, described, terms, terms.values(features, samples.numbers)))
    if len(problems) == 1:
        return problems[0]
    everything = np.arange(len(samples.Y))
    return min(problems, key=lambda problem: float(np.log(problem.fit(everything)[1] + 1e-300).sum()))


def fit_balance(problem: BalanceProblem) -> tuple[MassBalance, list[Balanced]]:
    """Return the balance of all samples, and the output of one balance without each fold and then of that one."""
    folds = problem.samples.folds
    with progress.watching(None):
        balances = parallel.each(lambda fold: problem.fit(np.flatnonzero(folds != fold))[0], range(folds.max() + 2))
    return balances[-1], [each.apply(problem.values) for each in balances]
