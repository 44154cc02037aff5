"""Learns a residual process from the errors that a model made on left-out batches."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from softassay_models.data.arrays import Bools, Floats, Ints, evenly, rmse
from softassay_models.uncertainty.residuals import (
    AGE,
    CONVERTED,
    COVERAGE,
    MEMBERS,
    VALUE,
    Z90,
    KnownStart,
    Leash,
    ResidualProcess,
)

# The prior of each size is log-normal, with this median and a standard deviation of PRIOR_SD in log units.
PRIOR_SIZES = np.array([0.3, 0.6, 0.3, 0.4, 0.5, 0.5, 0.1, 0.2, 0.2, 0.3, 0.08, 0.12])
# The same for the error in a batch's yields, and for a known start's share of the variance and of a batch's length.
PRIOR_YIELDS, PRIOR_START_SHARE, PRIOR_START_FADE = 0.3, 0.1, 0.3
PRIOR_SD = 0.5
# The prior standard deviation of the pull towards one member.
PULL_SD = 0.4
# The fit uses at most this many batches, and this many assays of each.
FIT_BATCHES, FIT_ASSAYS = 40, 30
# A correction is at most this many times the largest residual so far. What it does not keep of itself fades over this
# share of a batch's length.
LEASH_FACTOR, FADE_SHARE = 1.5, 0.1


class _Innovations(NamedTuple):
    errors: Floats
    sd: Floats
    """Both are (runs, assays)."""
    pull: Floats


def _forward_substituted(lower: Floats, right: Floats) -> Floats:
    """Return lower⁻¹ right for many small triangular matrices, which a general solver would each factorise again."""
    diagonal = np.diagonal(lower, 0, 1, 2)[..., None]
    lower, solved = lower / diagonal, right / diagonal
    for row in range(1, lower.shape[1]):
        solved[:, row, None] -= lower[:, row, None, :row] @ solved[:, :row]
    return solved


class _Runs(NamedTuple):
    """Left-out estimates and their residuals as (runs, assays, ...). A run with fewer assays is padded."""

    covariates: Floats
    residuals: Floats
    present: Bools

    @classmethod
    def of(cls, covariates: Floats, y: Floats, run: Ints) -> "_Runs":
        names = np.unique(run)
        runs = [np.flatnonzero(run == name) for name in names[evenly(len(names), FIT_BATCHES)]]
        rows = np.full((len(runs), min(FIT_ASSAYS, max(map(len, runs)))), -1)
        for padded, own in zip(rows, runs, strict=True):
            padded[: len(own)] = own[evenly(len(own), FIT_ASSAYS)]
        return cls(covariates[rows], (y - covariates[:, VALUE])[rows], rows >= 0)

    def innovations(self, process: ResidualProcess) -> _Innovations:
        """Return each assay's error given the earlier ones, with the pull that fits best.

        The pull comes from generalised least squares, in which a batch's lasting error counts only once. So it favours
        the members that follow the changes between assays. Padding comes last in a run, and so affects nothing.
        """
        noise = np.eye(self.present.shape[1]) * process.noise(self.covariates)[:, None]
        cholesky = np.linalg.cholesky(process.covariance(self.covariates, self.covariates) + noise)
        columns = np.concatenate([self.covariates[..., MEMBERS:CONVERTED], self.residuals[..., None]], axis=2)
        whitened, sd = _forward_substituted(cholesky, columns), np.diagonal(cholesky, 0, 1, 2)
        present = whitened[self.present]
        X, target = present[:, :-1], present[:, -1]
        pull = np.linalg.solve(X.T @ X + np.eye(X.shape[1]) / PULL_SD**2, X.T @ target)
        return _Innovations(whitened @ np.append(-pull, 1) * sd, sd, pull)


def prior_process(covariates: Floats, y: Floats, length_h: float, anchored: bool) -> ResidualProcess:
    """Return the process that is assumed before the errors' course within a batch is looked at."""
    error = max(rmse(y - covariates[:, VALUE]), 1e-6 * rmse(y), 1e-12)
    members = covariates[:, MEMBERS:CONVERTED]
    units = np.full(MEMBERS + members.shape[1], error)
    units[AGE], units[VALUE] = length_h, rmse(covariates[:, VALUE]) or 1.0
    disagreement = rmse(members) + 1e-9 * error if members.size else 1.0
    yield_weight = PRIOR_YIELDS / (rmse(covariates[:, CONVERTED]) or np.inf)
    start = KnownStart(PRIOR_START_SHARE, PRIOR_START_FADE * length_h) if anchored else None
    return ResidualProcess(PRIOR_SIZES, units, error, disagreement, yield_weight=yield_weight, known_start=start)


def _most_probable(prior: ResidualProcess, runs: _Runs) -> ResidualProcess:
    """Fit the sizes to the errors given the earlier assays: half by their likelihood, and half by their mean square.

    Likelihood alone attends most to the small errors early in a batch.
    """
    start = prior.known_start

    def scaled(u: Floats) -> ResidualProcess:
        sizes, (yields, *of_start) = np.split(np.exp(PRIOR_SD * u), [len(PRIOR_SIZES)])
        known_start = start and KnownStart(start.share * of_start[0], start.fade_h * of_start[1])
        yield_weight = prior.yield_weight * float(yields)
        return replace(prior, sizes=prior.sizes * sizes, yield_weight=yield_weight, known_start=known_start)

    def cost(u: Floats) -> float:
        found = runs.innovations(scaled(u))
        errors, sd = found.errors[runs.present] / prior.error, found.sd[runs.present] / prior.error
        log_prior = (u @ u + found.pull @ found.pull / PULL_SD**2) / 2
        likelihood = np.sum(np.log(sd) + (errors / sd) ** 2 / 2)
        return float(likelihood / 2 + len(errors) / 4 * np.log(np.mean(errors**2) + 1e-12) + log_prior)

    count = len(PRIOR_SIZES) + (3 if start else 1)
    return scaled(
        scipy.optimize.minimize(
            cost, np.zeros(count), method="L-BFGS-B", bounds=[(-3, 3)] * count, options={"maxiter": 12}
        ).x
    )


def fit_residuals(
    covariates: Floats, y: Floats, run: Ints, groups: int, length_h: float, anchored: bool
) -> ResidualProcess:
    """Find the sizes, the leash, and then the factors that make intervals cover 90 % of the assays.

    `covariates` (rows, columns) are of estimates made without the row's batch, and `y` (rows,) are the assays.
    `run` (rows,) numbers each row's batch; within a batch, rows are in order of age. The batches are in `groups`
    independent groups, and are `anchored` if their initial values are known.
    """
    runs = _Runs.of(covariates, y, run)
    process = _most_probable(prior_process(covariates, y, length_h, anchored), runs)
    found = runs.innovations(process)
    process = replace(process, pull=tuple(found.pull.tolist()))
    z_uncorrected = _coverage_factor((y - covariates[:, VALUE]) / np.sqrt(process.variance(covariates)), run, groups)
    later = runs.present[:, 1:]
    if not later.any():
        return replace(process, z_uncorrected=z_uncorrected, z_corrected=z_uncorrected)
    errors, sd = found.errors[:, 1:][later], found.sd[:, 1:][later]
    unexplained = runs.residuals - process.mean(runs.covariates)
    residuals, largest = unexplained[:, 1:][later], np.maximum.accumulate(np.abs(unexplained), axis=1)[:, :-1][later]
    since_h = np.diff(runs.covariates[..., AGE])[later]
    # The leash's effect is linear in the share that is lost, so least squares gives that share.
    kept, faded = (
        Leash(LEASH_FACTOR, lost, FADE_SHARE * length_h).applied(residuals - errors, largest, since_h)
        for lost in (0, 1)
    )
    lost = float(np.clip((kept - residuals) @ (kept - faded) / (np.sum((kept - faded) ** 2) + 1e-300), 0, 1))
    z_corrected = _coverage_factor((residuals - kept + lost * (kept - faded)) / sd, later.nonzero()[0], groups)
    leash = Leash(LEASH_FACTOR, lost, FADE_SHARE * length_h)
    return replace(process, z_uncorrected=z_uncorrected, z_corrected=z_corrected, leash=leash)


def _coverage_factor(z: Floats, run: Ints, groups: int) -> float:
    """Return the number of standard deviations that covers 90 % of the standardised errors `z`.

    Batches have equal weight, and the factor is larger where there are few independent groups of them.
    """
    counts = np.bincount(run)
    groups = min(groups, int(np.count_nonzero(counts)))
    quantile = np.quantile(np.abs(z), COVERAGE, weights=1 / counts[run], method="inverted_cdf")
    shrunk_to_normal = (groups * quantile + 5 * Z90) / (groups + 5)
    return float(max(quantile, shrunk_to_normal) * (1 + 0.5 / groups))
