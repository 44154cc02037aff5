"""The smooth member: a Gaussian process, linear plus Matérn, with a scale for each feature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from softassay_models.data.arrays import Bools, Floats, Ints, evenly, in_row_blocks
from softassay_models.methods.auto.evidence import dual_weights, maximise_evidence
from softassay_models.solvers.kernels import Centres, augmented_rows

TUNING_ROWS, EVALUATIONS = 700, 25
# The prior standard deviations of a feature's log scale: by its tag, by its kind of feature, and of its own.
TAG_SD, KIND_SD, OWN_SD = 1.0, 0.5, 1.2
# Beyond this, rounding in the distances would leave the kernel matrix indefinite.
LARGEST_LOG_SCALE = 3.0
# The standard deviations of the signal and of a batch's own residual, the share of a batch's length that this residual
# lasts, and the standard deviation of assay noise.
PRIOR_SIZES = np.array([0.7, 0.15, 0.3, 0.05])
# The kernel stays level beyond this. Products of smaller values are subnormal, which slows arithmetic.
FARTHEST = 80.0
# A covariance is worked out in strips of this many rows, each from the diagonal on, so that they stay in the cache.
STRIP_ROWS = 48


def _matern_factors(r: Floats) -> tuple[Floats, Floats]:
    """Return the factors 1 + r and exp(-r) of the Matérn 3/2 kernel, given r², which it overwrites.

    r is √3 times the distance. The kernel's derivative by the squared distance is -1.5 exp(-r).
    """
    np.sqrt(r.clip(0, FARTHEST**2, out=r), out=r)
    decay = np.negative(r)
    r += 1
    return r, np.exp(decay, out=decay)


@dataclass(frozen=True)
class SmoothRegression:
    """The mean of the fitted process: f(z) = Σ alphaᵢ matern(z * scales, centresᵢ) + z · slopes + bias."""

    scales: Floats
    centres: Floats
    alpha: Floats
    slopes: Floats
    bias: float

    @cached_property
    def _used(self) -> Ints:
        return np.flatnonzero(self.scales)

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.centres[:, self._used])

    def widened(self, used: Bools) -> "SmoothRegression":
        """Return the same regression for an input with more columns, of which it takes those marked `used`."""

        def widen(array: Floats) -> Floats:
            wide = np.zeros((*array.shape[:-1], len(used)))
            wide[..., used] = array
            return wide

        scales, centres, slopes = map(widen, (self.scales, self.centres, self.slopes))
        return SmoothRegression(scales, centres, self.alpha, slopes, self.bias)

    def predict(self, Z: Floats) -> Floats:
        def matern(part: Floats) -> Floats:
            kernel, decay = _matern_factors(part @ self._centres.augmented)
            kernel *= decay
            return kernel @ self.alpha

        scaled = Z.take(self._used, axis=1) * self.scales[self._used]
        return in_row_blocks(matern, 3 * augmented_rows(scaled), 2 * len(self.alpha)) + Z @ self.slopes + self.bias


def _indicators(labels: Ints) -> "scipy.sparse.csr_array":
    """Return a matrix with a 1 in each row, in the column of that row's label. A dense one would fill the memory."""
    matrix: scipy.sparse.csr_array = scipy.sparse.coo_array(
        (np.ones(len(labels)), (np.arange(len(labels)), labels))
    ).tocsr()
    return matrix


class _Covariance:
    """The covariance of the training rows, as a function of the settings u.

    With A and B the features times their Matérn scales and their linear scales:

        K = signal² matern(A, A) + B Bᵀ + 1 + same batch · batch_sd² exp(-lag / batch_time) + noise² I

    The rows of one batch share a slowly changing residual. Without that term they would count as independent.
    """

    def __init__(self, Z: Floats, batch: Ints, relative_age: Floats, tags: Ints, kinds: Ints) -> None:
        self.Z, columns = Z, Z.shape[1]
        self.K = np.zeros((len(Z), len(Z)))
        self.strips = [(slice(start, start + STRIP_ROWS), slice(start, None)) for start in range(0, len(Z), STRIP_ROWS)]
        self.same_batch = np.nonzero(np.triu(batch[:, None] == batch))
        self.lag = np.abs(relative_age[self.same_batch[0]] - relative_age[self.same_batch[1]])
        by_tag, by_kind = (_indicators(labels) for labels in (tags, kinds))
        # (columns, factors): a log scale is the sum of a common factor and one each for its tag, kind and column.
        common, own = _indicators(np.zeros(columns, np.intp)), _indicators(np.arange(columns))
        self.loadings = scipy.sparse.hstack([common, TAG_SD * by_tag, KIND_SD * by_kind, OWN_SD * own], format="csr")
        self.loadings_by_factor = self.loadings.T
        # Age, the one feature of kind 0, starts with a larger scale.
        self.log_scale_mean = np.where(kinds == 0, 0.3, -0.7) - np.log(columns) / 2
        self.size = 2 * self.loadings.shape[1] + len(PRIOR_SIZES)

    def settings(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        """Turn u into the Matérn scales (columns,), the linear scales (columns,) and the four sizes."""
        log_deviations = (self.loadings @ u[: -len(PRIOR_SIZES)].reshape(2, -1).T).T
        matern_scales, linear_scales = np.exp(np.minimum(self.log_scale_mean + log_deviations, LARGEST_LOG_SCALE))
        return matern_scales, linear_scales, PRIOR_SIZES * np.exp(u[-len(PRIOR_SIZES) :])

    def __call__(self, u: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        matern_scales, linear_scales, (signal, batch_sd, batch_time, noise) = self.settings(u)
        A, B = self.Z * matern_scales, self.Z * linear_scales
        from_rows, to_rows = 3 * augmented_rows(A), Centres(A).augmented
        with_bias = np.column_stack([B, np.ones(len(B))])
        K, kernels = self.K, []
        for rows, rest in self.strips:
            matern, decay = _matern_factors(from_rows[rows] @ to_rows[:, rest])
            matern *= decay
            matern *= signal**2
            np.add(with_bias[rows] @ with_bias[rest].T, matern, out=K[rows, rest])
            kernels.append((matern, decay))
        batch_covariance = batch_sd**2 * np.exp(-self.lag / batch_time)
        K[self.same_batch] += batch_covariance
        K.flat[:: len(K) + 1] += noise**2

        def gradient(T: Floats) -> Floats:
            # With V = T ∘ exp(-r), a Matérn scale's term is Σ Vᵢⱼ (aᵢ - aⱼ)², and a linear one's is Σ Tᵢⱼ bᵢ bⱼ.
            VA, TB, V_sums, by_signal = np.empty(A.shape), np.empty(B.shape), np.zeros(len(T)), 0.0
            for (rows, rest), (matern, decay) in zip(self.strips, kernels, strict=True):
                strip = T[rows, rest].copy()
                TB[rows] = strip @ B[rest]
                by_signal += np.vdot(strip, matern)
                strip *= decay
                VA[rows] = strip @ A[rest]
                V_sums[rows] += strip.sum(axis=1)
                V_sums[rest] += strip.sum(axis=0)
            within = T[self.same_batch] * batch_covariance
            by_matern_scale = -3 * signal**2 * (V_sums @ A**2 - 2 * (A * VA).sum(axis=0))
            by_linear_scale = 2 * (B * TB).sum(axis=0)
            by_size = [2 * by_signal, 2 * within.sum(), within @ self.lag / batch_time, 2 * noise**2 * T.trace()]
            return np.concatenate(
                [self.loadings_by_factor @ by_matern_scale, self.loadings_by_factor @ by_linear_scale, by_size]
            )

        return K, gradient


def fit_smooth(Z: Floats, y: Floats, batch: Ints, relative_age: Floats, tags: Ints, kinds: Ints) -> SmoothRegression:
    """Tune the process on some of the rows of Z (rows, columns), and then fit it to all of them.

    `relative_age` is each row's age as a share of a batch's length. `tags` and `kinds` label the columns.
    """
    tuning_rows = evenly(len(y), TUNING_ROWS)
    tuning_prior = _Covariance(Z[tuning_rows], batch[tuning_rows], relative_age[tuning_rows], tags, kinds)
    u = maximise_evidence(tuning_prior, y[tuning_rows], tuning_prior.size, EVALUATIONS)
    prior = tuning_prior if len(tuning_rows) == len(y) else _Covariance(Z, batch, relative_age, tags, kinds)
    alpha = dual_weights(prior(u)[0], y)
    matern_scales, linear_scales, (signal, *_) = tuning_prior.settings(u)
    return SmoothRegression(
        matern_scales, Z * matern_scales, signal**2 * alpha, linear_scales**2 * (alpha @ Z), float(alpha.sum())
    )
