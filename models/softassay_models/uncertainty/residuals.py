"""A sensor's error within a batch as a Gaussian process, which gives both intervals and lab correction.

The error has an offset, a part proportional to the estimate, a drift, and a lean towards the age curve or any one
member of the model, plus assay noise. Their sizes are learnt from batches that were left out.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from softassay_models.data.arrays import Floats, Ints, evenly, rmse

COVERAGE, Z90 = 0.9, 1.6448536269514722
# The columns of a "view": all that the process needs to know about one estimate. The members' differences follow.
AGE, VALUE, CURVE_DEPARTURE, MEMBERS = 0, 1, 2, 3

# Drift: its steady, proportional and disagreement parts, how long its smooth and rough parts last, and their ratio.
# Then offset, proportional part, lean to the curve, lean to a member, and steady and proportional noise.
TYPICAL = np.array([0.3, 0.6, 0.3, 0.4, 0.5, 0.5, 0.1, 0.2, 0.2, 0.3, 0.08, 0.12])
PRIOR_SD = 0.5
FIT_BATCHES, FIT_ASSAYS = 40, 30


def _outer(a: Floats, b: Floats) -> Floats:
    return a[..., :, None] * b[..., None, :]


@dataclass(frozen=True)
class ResidualProcess:
    sizes: Floats
    units: Floats
    """What each column of a view is divided by."""
    error: float
    """The unit of residuals."""
    disagreement: float
    z_uncorrected: float = Z90
    z_corrected: float = Z90
    """Standard deviations in half an interval, before and after the first assay."""

    @cached_property
    def _static(self) -> Floats:
        """Each column's weight as a lasting part of the error."""
        weights: Floats = np.r_[0, self.sizes[7:9], np.full(len(self.units) - MEMBERS, self.sizes[9])] / self.units
        return weights

    @cached_property
    def _squares(self) -> tuple[Floats, Floats]:
        """The drift's and the noise's variances as weights on a view's squared columns."""
        drift, noise = np.zeros((2, len(self.units)))
        drift[VALUE], noise[VALUE] = (self.sizes[[1, 11]] / self.units[VALUE]) ** 2
        drift[MEMBERS:] = (self.sizes[2] / self.disagreement) ** 2 / max(len(self.units) - MEMBERS, 1)
        return drift, noise

    @cached_property
    def _total(self) -> tuple[Floats, float]:
        weights = self._squares[0] + self._squares[1] + self._static**2
        return self.error**2 * weights, float(self.error**2 * np.sum(self.sizes[[0, 6, 10]] ** 2))

    def variance(self, covariates: Floats) -> Floats:
        """Of an assay's residual, with no other assay known."""
        return (covariates * covariates) @ self._total[0] + self._total[1]

    def noise(self, covariates: Floats) -> Floats:
        noise: Floats = self.error**2 * (self.sizes[10] ** 2 + covariates**2 @ self._squares[1])
        return noise

    def covariance(self, a: Floats, b: Floats) -> Floats:
        """Between views (..., n, columns) and (..., m, columns), without noise."""
        steady, _, _, smooth, rough, ratio, offset = self.sizes[:7]
        apart = np.abs(a[..., :, None, AGE] - b[..., None, :, AGE]) / self.units[AGE]
        r = np.sqrt(3) * apart / smooth
        alike = ((1 + r) * np.exp(-r) + ratio**2 * np.exp(-apart / rough)) / (1 + ratio**2)
        drift = _outer(*(np.sqrt(steady**2 + covariates**2 @ self._squares[0]) for covariates in (a, b)))
        K: Floats = self.error**2 * (drift * alike + offset**2 + (a * self._static**2) @ b.swapaxes(-1, -2))
        return K

    @classmethod
    def fit(cls, covariates: Floats, y: Floats, run: Ints, length_h: float) -> "ResidualProcess":
        """From left-out views (rows, columns), in order of age within each `run`, and the assays that judge them."""
        residual = y - covariates[:, VALUE]
        error = max(rmse(residual), 1e-6 * rmse(y), 1e-12)
        units = np.full(covariates.shape[1], error)
        units[AGE], units[VALUE] = length_h, rmse(covariates[:, VALUE]) or 1.0
        typical = cls(
            TYPICAL,
            units,
            error,
            rmse(covariates[:, MEMBERS:]) + 1e-9 * error if covariates.shape[1] > MEMBERS else 1.0,
        )
        names = np.unique(run)
        runs = [np.flatnonzero(run == name) for name in names[evenly(len(names), FIT_BATCHES)]]
        rows = np.full((len(runs), min(FIT_ASSAYS, max(map(len, runs)))), -1)
        for padded, own in zip(rows, runs, strict=True):
            padded[: len(own)] = own[evenly(len(own), FIT_ASSAYS)]
        real = rows >= 0

        def surprises(process: ResidualProcess) -> tuple[Floats, Floats]:
            """Each assay's standardised surprise given the earlier ones, and its standard deviation."""
            K = process.covariance(covariates[rows], covariates[rows]) * (real[:, :, None] & real[:, None])
            root = np.linalg.cholesky(K + np.eye(rows.shape[1]) * process.noise(covariates[rows])[:, None])
            return np.linalg.solve(root, (residual[rows] * real)[..., None])[..., 0], np.diagonal(root, 0, 1, 2)

        def with_sizes(u: Floats) -> ResidualProcess:
            return replace(typical, sizes=TYPICAL * np.exp(PRIOR_SD * u))

        def cost(u: Floats) -> float:
            z, sd = surprises(with_sizes(u))
            return float(np.sum(np.log(sd[real] / error) + z[real] ** 2 / 2) + u @ u / 2)

        bounds = [(-3, 3)] * len(TYPICAL)
        fitted = with_sizes(
            minimize(cost, np.zeros(len(TYPICAL)), method="L-BFGS-B", bounds=bounds, options={"maxiter": 12}).x
        )
        z_uncorrected = _factor(residual / np.sqrt(fitted.variance(covariates)), run)
        later = real & (np.arange(rows.shape[1]) > 0)
        z_corrected = _factor(surprises(fitted)[0][later], later.nonzero()[0]) if later.any() else z_uncorrected
        return replace(fitted, z_uncorrected=z_uncorrected, z_corrected=z_corrected)


def _factor(z: Floats, run: Ints) -> float:
    """The multiple of sd that covers 90 %, with batches weighted equally, and widened where they are few."""
    counts = np.bincount(run)
    runs = np.count_nonzero(counts)
    found = np.quantile(np.abs(z), COVERAGE, weights=1 / counts[run], method="inverted_cdf")
    return float(max(found, (runs * found + 5 * Z90) / (runs + 5)) * (1 + 1 / runs))
