"""A sensor's error within a batch as a Gaussian process, which gives both the intervals and the lab correction.

The residual of an assay is the assay minus the estimate. For two estimates with covariates a and b, it has

    cov(a, b) = error² (d(a) d(b) ρ(lag) + offset² + Σⱼ wⱼ² aⱼ bⱼ), plus assay noise where a is b

The first term is a drift. Its size d has a constant part, a part proportional to the estimate, and a part that grows as
the model's members disagree. Its correlation ρ mixes a smooth (Matérn 3/2) and a rough (exponential) kernel of the lag
in age. The other terms last for the whole batch: an offset, an error proportional to the estimate, an error in the
batch's yields, and a pull towards the age curve or towards one member. `residual_fitting` learns all sizes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats

COVERAGE, Z90 = 0.9, 1.6448536269514722
# The columns of the covariates, which are all that the process needs to know about one estimate: the batch's age, the
# estimate, and its departure from the age curve. From MEMBERS on, each member's departure from the estimate follows.
AGE, VALUE, CURVE_DEPARTURE, MEMBERS = 0, 1, 2, 3
# Three columns from the mass balance come next: what the yields have converted, the dilution, and the feed's signal.
# The last is the standard deviation that an unusual or missing spectrum adds to the estimate's error.
CONVERTED, DILUTION, FEED, ADDED_SD = -4, -3, -2, -1
# The shares of that added variance that last for the whole batch, that drift, and that pass with each spectrum.
ADDED_LASTING, ADDED_DRIFTING, ADDED_PASSING = 0.5, 0.47, 0.03

# The positions in `ResidualProcess.sizes`. Model files hold that array, so the order must not change.
DRIFT_CONSTANT, DRIFT_PROPORTIONAL, DRIFT_DISAGREEMENT = 0, 1, 2
SMOOTH_TIME, ROUGH_TIME, ROUGH_RATIO = 3, 4, 5
OFFSET, PROPORTIONAL, TOWARDS_CURVE, TOWARDS_MEMBER = 6, 7, 8, 9
NOISE_CONSTANT, NOISE_PROPORTIONAL = 10, 11


@dataclass(frozen=True)
class Leash:
    """Limits a correction, which could otherwise carry a small error, many times enlarged, far ahead of its assay."""

    factor: float
    """A correction is at most this many times the largest residual that an assay has shown."""
    lost: float
    """The share of a correction that is lost in the end, as left-out batches have shown it."""
    fade_h: float

    def applied(self, correction: Floats, largest: Floats | float, since_h: Floats) -> Floats:
        """Return the corrections, given the largest residual and the time since the last assay."""
        limited = np.minimum(np.maximum(correction, -self.factor * largest), self.factor * largest)
        return limited * (1 + self.lost * np.expm1(-np.maximum(since_h, 0) / self.fade_h))


@dataclass(frozen=True)
class KnownStart:
    """Makes the residuals small early in a batch whose initial value is known."""

    share: float
    """The share of the variance that is left at inoculation."""
    fade_h: float

    def variance_share(self, age_h: Floats) -> Floats:
        share: Floats = 1 - (1 - self.share) * np.exp(-age_h / self.fade_h)
        return share


@dataclass(frozen=True)
class ResidualProcess:
    """The prior of one analyte's residuals in a new batch."""

    sizes: Floats
    """(12,): standard deviations in units of `error`, and times in units of a batch's length."""
    units: Floats
    """What each covariate is divided by, up to those of the mass balance."""
    error: float
    """The validation RMSE, which is the unit of residuals."""
    disagreement: float
    """The root mean square of the members' departures from the estimate."""
    z_uncorrected: float = Z90
    """The half-width of a 90 % interval in standard deviations, before the batch's first assay."""
    z_corrected: float = Z90
    """The same after the first assay."""
    yield_weight: float = 0.0
    """The standard deviation of a batch's yields, as a share of the usual ones, divided by `error`."""
    leash: Leash | None = None
    pull: tuple[float, ...] = ()
    """For each member, the share of its departure that is expected in the residual. It counts after an assay."""
    known_start: KnownStart | None = None

    @property
    def columns(self) -> int:
        """The number of covariates."""
        return len(self.units) - CONVERTED

    @cached_property
    def _lasting_weights(self) -> Floats:
        """(columns,): the weights w of the errors that last for the whole batch."""
        members = np.full(len(self.units) - MEMBERS, self.sizes[TOWARDS_MEMBER])
        weights: Floats = np.concatenate([[0], self.sizes[[PROPORTIONAL, TOWARDS_CURVE]], members]) / self.units
        return np.concatenate([weights, [self.yield_weight, 0, 0, np.sqrt(ADDED_LASTING) / self.error]])

    @cached_property
    def _variance_weights(self) -> tuple[Floats, Floats]:
        """The variances of the drift and of the noise, each as weights (columns,) on the squared covariates."""
        drift, noise = np.zeros((2, self.columns))
        drift[VALUE], noise[VALUE] = (self.sizes[[DRIFT_PROPORTIONAL, NOISE_PROPORTIONAL]] / self.units[VALUE]) ** 2
        members = max(len(self.units) - MEMBERS, 1)
        drift[MEMBERS:CONVERTED] = (self.sizes[DRIFT_DISAGREEMENT] / self.disagreement) ** 2 / members
        drift[ADDED_SD], noise[ADDED_SD] = ADDED_DRIFTING / self.error**2, ADDED_PASSING / self.error**2
        return drift, noise

    @cached_property
    def _total_variance(self) -> tuple[Floats, float]:
        """The whole variance, as weights on the squared covariates and a constant."""
        weights = self._variance_weights[0] + self._variance_weights[1] + self._lasting_weights**2
        constant = np.sum(self.sizes[[DRIFT_CONSTANT, OFFSET, NOISE_CONSTANT]] ** 2)
        return self.error**2 * weights, float(self.error**2 * constant)

    @cached_property
    def _mean_weights(self) -> Floats:
        weights = np.zeros(self.columns)
        weights[MEMBERS : MEMBERS + len(self.pull)] = self.pull
        return weights

    def mean(self, covariates: Floats) -> Floats:
        """Return the expected residual at covariates (..., columns)."""
        return covariates @ self._mean_weights

    def variance(self, covariates: Floats) -> Floats:
        """Return the variance of an assay's residual at covariates (..., columns), when no other assay is known."""
        weights, constant = self._total_variance
        variance: Floats = (covariates * covariates).dot(weights) + constant
        if self.known_start is None:
            return variance
        noise = self.noise(covariates)
        return noise + (variance - noise) * self.known_start.variance_share(covariates[..., AGE])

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
        if self.known_start:
            share_a, share_b = (self.known_start.variance_share(each[..., AGE]) for each in (a, b))
            K *= np.sqrt(share_a[..., :, None] * share_b[..., None, :])
        return K
