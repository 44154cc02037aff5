"""A sensor's error within a batch as a Gaussian process, which gives both the intervals and the lab correction.

The residual of an assay is the assay minus the estimate. For two estimates with covariates a and b, it has

    cov(a, b) = error² (d(a) d(b) ρ(lag) + offset² + Σⱼ wⱼ² aⱼ bⱼ), plus assay noise where a is b

The first term is a drift. Its size d has a constant part, a part proportional to the estimate, and a part that grows as
the model's members disagree. Its correlation ρ mixes a smooth (Matérn 3/2) and a rough (exponential) kernel of the lag
in age. The other terms last for the whole batch: an offset, an error proportional to the estimate, and a pull towards
the age curve or towards one member. All sizes are learnt from batches that were left out of training.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from softassay_models.data.arrays import Floats, Ints, evenly, rmse

COVERAGE, Z90 = 0.9, 1.6448536269514722
# The columns of the covariates, which are all that the process needs to know about one estimate: the batch's age, the
# estimate, and its departure from the age curve. From MEMBERS on, each member's departure from the estimate follows.
AGE, VALUE, CURVE_DEPARTURE, MEMBERS = 0, 1, 2, 3

# The positions in `ResidualProcess.sizes`. Model files hold that array, so the order must not change.
DRIFT_CONSTANT, DRIFT_PROPORTIONAL, DRIFT_DISAGREEMENT = 0, 1, 2
SMOOTH_TIME, ROUGH_TIME, ROUGH_RATIO = 3, 4, 5
OFFSET, PROPORTIONAL, TOWARDS_CURVE, TOWARDS_MEMBER = 6, 7, 8, 9
NOISE_CONSTANT, NOISE_PROPORTIONAL = 10, 11
# The prior of each size is log-normal, with this median and a standard deviation of PRIOR_SD in log units.
PRIOR_SIZES = np.array([0.3, 0.6, 0.3, 0.4, 0.5, 0.5, 0.1, 0.2, 0.2, 0.3, 0.08, 0.12])
PRIOR_SD = 0.5
# The fit uses at most this many batches, and this many assays of each.
FIT_BATCHES, FIT_ASSAYS = 40, 30


@dataclass(frozen=True)
class ResidualProcess:
    """The prior of one analyte's residuals in a new batch."""

    sizes: Floats
    """(12,): standard deviations in units of `error`, and times in units of a batch's length."""
    units: Floats
    """(columns,): what each covariate is divided by."""
    error: float
    """The validation RMSE, which is the unit of residuals."""
    disagreement: float
    """The root mean square of the members' departures from the estimate."""
    z_uncorrected: float = Z90
    """The half-width of a 90 % interval in standard deviations, before the batch's first assay."""
    z_corrected: float = Z90
    """The same after the first assay."""

    @cached_property
    def _lasting_weights(self) -> Floats:
        """(columns,): the weights w of the errors that last for the whole batch."""
        members = np.full(len(self.units) - MEMBERS, self.sizes[TOWARDS_MEMBER])
        weights: Floats = np.r_[0, self.sizes[[PROPORTIONAL, TOWARDS_CURVE]], members] / self.units
        return weights

    @cached_property
    def _variance_weights(self) -> tuple[Floats, Floats]:
        """The variances of the drift and of the noise, each as weights (columns,) on the squared covariates."""
        drift, noise = np.zeros((2, len(self.units)))
        drift[VALUE], noise[VALUE] = (self.sizes[[DRIFT_PROPORTIONAL, NOISE_PROPORTIONAL]] / self.units[VALUE]) ** 2
        drift[MEMBERS:] = (self.sizes[DRIFT_DISAGREEMENT] / self.disagreement) ** 2 / max(len(self.units) - MEMBERS, 1)
        return drift, noise

    @cached_property
    def _total_variance(self) -> tuple[Floats, float]:
        """The whole variance, as weights on the squared covariates and a constant."""
        weights = self._variance_weights[0] + self._variance_weights[1] + self._lasting_weights**2
        constant = np.sum(self.sizes[[DRIFT_CONSTANT, OFFSET, NOISE_CONSTANT]] ** 2)
        return self.error**2 * weights, float(self.error**2 * constant)

    def variance(self, covariates: Floats) -> Floats:
        """Return the variance of an assay's residual at covariates (..., columns), when no other assay is known."""
        return (covariates * covariates) @ self._total_variance[0] + self._total_variance[1]

    def noise(self, covariates: Floats) -> Floats:
        """Return the variance of the assay's own noise at covariates (..., columns)."""
        noise: Floats = self.error**2 * (self.sizes[NOISE_CONSTANT] ** 2 + covariates**2 @ self._variance_weights[1])
        return noise

    def covariance(self, a: Floats, b: Floats) -> Floats:
        """Return the covariance (..., n, m), without noise, of covariates (..., n, columns) and (..., m, columns)."""
        constant, _, _, smooth_time, rough_time, ratio, offset = self.sizes[: OFFSET + 1]
        lag = np.abs(a[..., :, None, AGE] - b[..., None, :, AGE]) / self.units[AGE]
        r = np.sqrt(3) * lag / smooth_time
        correlation = ((1 + r) * np.exp(-r) + ratio**2 * np.exp(-lag / rough_time)) / (1 + ratio**2)
        drift_sd_a = np.sqrt(constant**2 + a**2 @ self._variance_weights[0])
        drift_sd_b = np.sqrt(constant**2 + b**2 @ self._variance_weights[0])
        drift = drift_sd_a[..., :, None] * drift_sd_b[..., None, :] * correlation
        lasting = (a * self._lasting_weights**2) @ b.swapaxes(-1, -2)
        K: Floats = self.error**2 * (drift + offset**2 + lasting)
        return K

    @classmethod
    def fit(cls, covariates: Floats, y: Floats, run: Ints, length_h: float) -> "ResidualProcess":
        """Find the most probable sizes, and then the factors that make intervals cover 90 % of the assays.

        `covariates` (rows, columns) are of estimates made without the row's batch, and `y` (rows,) are the assays.
        `run` (rows,) numbers each row's batch; within a batch, rows are in order of age.
        """
        residual = y - covariates[:, VALUE]
        error = max(rmse(residual), 1e-6 * rmse(y), 1e-12)
        units = np.full(covariates.shape[1], error)
        units[AGE], units[VALUE] = length_h, rmse(covariates[:, VALUE]) or 1.0
        has_members = covariates.shape[1] > MEMBERS
        disagreement = rmse(covariates[:, MEMBERS:]) + 1e-9 * error if has_members else 1.0
        prior = cls(PRIOR_SIZES, units, error, disagreement)
        rows = _padded_rows(run)
        present = rows >= 0

        def innovations(process: ResidualProcess) -> tuple[Floats, Floats]:
            """Return each assay's standardised error given the earlier assays, and its standard deviation."""
            padded = covariates[rows]  # (runs, assays, columns)
            K = process.covariance(padded, padded) * (present[:, :, None] & present[:, None])
            cholesky = np.linalg.cholesky(K + np.eye(rows.shape[1]) * process.noise(padded)[:, None])
            standardised = np.linalg.solve(cholesky, (residual[rows] * present)[..., None])[..., 0]
            return standardised, np.diagonal(cholesky, 0, 1, 2)

        def with_sizes(u: Floats) -> ResidualProcess:
            return replace(prior, sizes=PRIOR_SIZES * np.exp(PRIOR_SD * u))

        def negative_log_posterior(u: Floats) -> float:
            z, sd = innovations(with_sizes(u))
            return float(np.sum(np.log(sd[present] / error) + z[present] ** 2 / 2) + u @ u / 2)

        bounds = [(-3, 3)] * len(PRIOR_SIZES)
        start = np.zeros(len(PRIOR_SIZES))
        best = minimize(negative_log_posterior, start, method="L-BFGS-B", bounds=bounds, options={"maxiter": 12})
        fitted = with_sizes(best.x)
        z_uncorrected = _coverage_factor(residual / np.sqrt(fitted.variance(covariates)), run)
        later = present & (np.arange(rows.shape[1]) > 0)
        z_corrected = (
            _coverage_factor(innovations(fitted)[0][later], later.nonzero()[0]) if later.any() else z_uncorrected
        )
        return replace(fitted, z_uncorrected=z_uncorrected, z_corrected=z_corrected)


def _padded_rows(run: Ints) -> Ints:
    """Return the rows (runs, assays) that the fit uses. A run with fewer assays is padded with -1."""
    names = np.unique(run)
    runs = [np.flatnonzero(run == name) for name in names[evenly(len(names), FIT_BATCHES)]]
    rows = np.full((len(runs), min(FIT_ASSAYS, max(map(len, runs)))), -1)
    for padded, own in zip(rows, runs, strict=True):
        padded[: len(own)] = own[evenly(len(own), FIT_ASSAYS)]
    return rows


def _coverage_factor(z: Floats, run: Ints) -> float:
    """Return the number of standard deviations that covers 90 % of the standardised errors `z`.

    Batches have equal weight, and the factor is larger where they are few.
    """
    counts = np.bincount(run)
    runs = np.count_nonzero(counts)
    quantile = np.quantile(np.abs(z), COVERAGE, weights=1 / counts[run], method="inverted_cdf")
    shrunk_to_normal = (runs * quantile + 5 * Z90) / (runs + 5)
    return float(max(quantile, shrunk_to_normal) * (1 + 1 / runs))
