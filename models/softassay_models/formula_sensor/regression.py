"""Bayesian linear regression for the coefficients of a formula, with errors that persist within a batch.

    assay = fixed + terms · coefficients + size * s * (noise + offset of the batch + drift of the batch)

`size` is the formula's value, with a floor, so that errors are relative. The drift is an Ornstein-Uhlenbeck process
over age; a random walk in its place would take over the trend that the coefficients should explain. The scale s has a
conjugate prior, which makes each prediction a Student t. The floor, the offset and the drift take each of a few sizes,
and the results are averaged by their marginal likelihoods.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy

from softassay_models.data.arrays import Floats
from softassay_models.uncertainty.residuals import COVERAGE

# Before any assay, the noise is taken as 5 % of the value, with the weight of three assays.
PRIOR_NOISE, PRIOR_ASSAYS = 0.05, 3
# The standard deviation of a first guess, as a share of it.
GUESS_SD = 0.5
# The guesses are given up once the assays are this many times as likely without them.
GUESS_REFUTED = 20
# A term without a guess, and one whose guess was given up, may reach this many times the highest assay.
UNKNOWN_REACH, REFUTED_REACH = 1000, 3
# For each variant: the floor as a share of the highest assay; the standard deviations of a batch's offset and drift, in
# units of the noise; and the time in which the drift fades, as a share of the oldest age that was assayed.
FLOORS, OFFSETS, DRIFTS, FADES = np.array(list(product([0.05, 0.3], [1, 3], [1, 3, 9], [0.1, 0.5]))).T
_DISTINCT_FADES, _FADE_OF_VARIANT = np.unique(FADES, return_inverse=True)

Guesses = tuple[float | None, ...]


class Sample(NamedTuple):
    """An assay, and the formula's parts at its sampling time."""

    batch: int
    """Rises from one batch to the next."""
    time_h: float
    value: float
    """As it would be without additions."""
    parts: tuple[float, ...]
    """The part of the formula that has no coefficient, and then each coefficient's term."""
    accepted: bool = False


class Prediction(NamedTuple):
    """Each array is (frames,)."""

    value: Floats
    half_width: Floats
    formula: Floats
    """The formula's own value, without the present batch's offset and drift."""


def _transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def _lasting_covariance(age_h: Floats, other_h: Floats, oldest_h: float) -> Floats:
    """Return the covariance of a batch's offset and drift at two ages, in units of the noise, for each variant."""
    correlations = np.exp(-np.abs(age_h - other_h) / (_DISTINCT_FADES[:, None, None] * oldest_h))
    covariance: Floats = OFFSETS[:, None, None] ** 2 + DRIFTS[:, None, None] ** 2 * correlations[_FADE_OF_VARIANT]
    return covariance


@lru_cache(maxsize=32)
def _batch_whitening(ages_h: tuple[float, ...], oldest_h: float) -> Floats:
    """Return the inverse Cholesky factor of one batch's errors, for each variant.

    Batches are independent, and the fits that judge a formula differ in few samples, so they share most of these.
    """
    age_h = np.array(ages_h)
    roots = np.linalg.cholesky(np.eye(len(age_h)) + _lasting_covariance(age_h[:, None], age_h, oldest_h))
    return np.array([scipy.linalg.lapack.dtrtri(root, lower=True)[0] for root in roots])


class Regression:
    """The posterior given some samples, at least one of which is not zero.

    Arrays have the variants on their first axis. The coefficients are `prior_mean + prior_scale * b`, where b has
    the prior N(0, s² I).
    """

    def __init__(self, samples: Sequence[Sample], guesses: Guesses, trust_guesses: bool = True) -> None:
        self._batch, self._age, self._assays, parts = (np.array(each) for each in list(zip(*samples, strict=True))[:4])
        terms, count = parts[:, 1:], len(samples)
        self.level = float(np.abs(self._assays).max())
        self._oldest_h = max(float(self._age.max()), 1.0)
        self._prior_mean = np.array([guess or 0.0 for guess in guesses])
        self._prior_scale = self._prior_sds(terms, guesses, trust_guesses) / PRIOR_NOISE
        scaled, surprise = terms * self._prior_scale, self._assays - parts[:, 0] - terms @ self._prior_mean

        # The sizes come from a first fit, since weights that follow each assay's own error would bias the result.
        first_sizes = np.hypot(self._assays, FLOORS.mean() * self.level)
        first_design = np.vstack([scaled / first_sizes[:, None], np.eye(len(guesses))])
        first = np.linalg.lstsq(first_design, np.r_[surprise / first_sizes, np.zeros(len(guesses))])[0]
        self._first_coefficients = np.r_[1.0, self._prior_mean + self._prior_scale * first]
        self._size = self._sizes(parts)

        self._whitening = np.zeros((len(FLOORS), count, count))
        for batch in set(self._batch.tolist()):
            own = np.flatnonzero(self._batch == batch)
            self._whitening[:, own[:, None], own] = _batch_whitening(tuple(self._age[own].tolist()), self._oldest_h)
        self._design = self._whitening @ (scaled / self._size[..., None])
        target = _times(self._whitening, surprise / self._size)
        # The prior enters as further rows. QR keeps the accuracy that the normal equations would lose.
        identity = np.broadcast_to(np.eye(len(guesses)), (len(FLOORS), len(guesses), len(guesses)))
        q, r = np.linalg.qr(np.concatenate([self._design, identity], axis=1))
        self._q, self._covariance_root = q[:, :count], np.linalg.inv(r)
        self._b = _times(self._covariance_root, _times(_transposed(self._q), target))
        self._residual = target - _times(self._design, self._b)

        self._squares = PRIOR_ASSAYS * PRIOR_NOISE**2 + (self._residual**2).sum(axis=1) + (self._b**2).sum(axis=1)
        self._degrees = PRIOR_ASSAYS + max(count - len(guesses), 0)
        diagonals = np.hstack(
            [np.diagonal(each, axis1=1, axis2=2) for each in (self._whitening, self._covariance_root)]
        )
        log_volume = np.log(np.abs(diagonals)).sum(axis=1) - np.log(self._size).sum(axis=1)
        log_likelihoods = log_volume - self._degrees / 2 * np.log(self._squares)
        self.log_likelihood = float(np.logaddexp.reduce(log_likelihoods))
        """Up to a constant that depends only on the numbers of samples and coefficients."""
        self._weights: Floats = scipy.special.softmax(log_likelihoods)
        self._t = float(scipy.special.stdtrit(self._degrees, (1 + COVERAGE) / 2))

    @classmethod
    def fit(cls, samples: Sequence[Sample], guesses: Guesses) -> "Regression":
        """Fit with the first guesses, or without them if the assays refute them."""
        trusting = cls(samples, guesses)
        if not any(guesses):
            return trusting
        doubting = cls(samples, guesses, trust_guesses=False)
        return doubting if doubting.log_likelihood > trusting.log_likelihood + np.log(GUESS_REFUTED) else trusting

    def _prior_sds(self, terms: Floats, guesses: Guesses, trust_guesses: bool) -> Floats:
        sds = []
        for guess, largest in zip(guesses, np.abs(terms).max(axis=0).tolist(), strict=True):
            if not guess:
                # A term that was zero at every sample leaves its coefficient wholly unknown.
                sds.append(UNKNOWN_REACH * self.level / (largest or 1e-30))
            elif trust_guesses or not largest:
                sds.append(GUESS_SD * abs(guess))
            else:
                sds.append(abs(guess) + REFUTED_REACH * self.level / largest)
        return np.array(sds)

    def _sizes(self, parts: Floats) -> Floats:
        sizes: Floats = np.hypot(parts @ self._first_coefficients, FLOORS[:, None] * self.level)
        return sizes

    @property
    def _variant_coefficients(self) -> Floats:
        coefficients: Floats = self._prior_mean + self._prior_scale * self._b
        return coefficients

    def coefficients(self) -> tuple[Floats, Floats]:
        """Return the coefficients, and the half-widths of their intervals."""
        variances = (self._covariance_root**2).sum(axis=2) * self._prior_scale**2
        return self._averaged(self._variant_coefficients, variances)

    def _averaged(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """Return the mean and half-width of the variants' mixture. `variances` are in units of s²."""
        mean = self._weights @ means
        spread = variances * (self._squares / self._degrees)[:, None] + (means - mean) ** 2
        return mean, self._t * np.sqrt(self._weights @ spread)

    def predict(self, batch: int, age_h: Floats, parts: Floats) -> Prediction:
        """Predict the assays of a batch. `parts` is (frames, 1 + coefficients)."""
        covariance = (self._batch == batch) * _lasting_covariance(age_h[:, None], self._age, self._oldest_h)
        shared = covariance @ _transposed(self._whitening)  # (variants, frames, samples)
        size, formula = self._sizes(parts), parts[:, 0] + self._variant_coefficients @ parts[:, 1:].T
        means = formula + size * _times(shared, self._residual)
        leverage = parts[:, 1:] * self._prior_scale - size[..., None] * (shared @ self._design)
        own = (1 + OFFSETS**2 + DRIFTS**2)[:, None] - (shared**2).sum(axis=2)
        variances = ((leverage @ self._covariance_root) ** 2).sum(axis=2) + size**2 * own
        return Prediction(*self._averaged(means, variances), self._weights @ formula)

    def left_out(self) -> tuple[Floats, Floats]:
        """Return, for each sample, what all the others predict for it, and the log density that they give its value."""
        projected = _transposed(self._q) @ self._whitening
        precision = np.maximum((self._whitening**2).sum(axis=1) - (projected**2).sum(axis=1), 1e-12)
        error = _times(_transposed(self._whitening), self._residual) / precision
        squares, degrees = self._squares[:, None], self._degrees
        other_squares = np.maximum(squares - error**2 * precision, PRIOR_ASSAYS * PRIOR_NOISE**2)
        log_density = (
            scipy.special.gammaln(degrees / 2)
            - scipy.special.gammaln((degrees - 1) / 2)
            + np.log(precision / (np.pi * other_squares * self._size**2)) / 2
            - degrees / 2 * np.log(squares / other_squares)
        )
        # The variants' weights, had the sample been left out, are their weights now divided by its density.
        log_weights = np.log(np.maximum(self._weights, 1e-300))[:, None] - log_density
        predicted = self._assays - (scipy.special.softmax(log_weights, axis=0) * error * self._size).sum(axis=0)
        return predicted, -scipy.special.logsumexp(log_weights, axis=0)
