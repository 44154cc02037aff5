"""Fitting a Gaussian process's settings by marginal likelihood."""

from collections.abc import Callable

import numpy as np
import scipy

from softassay_models.data.arrays import Floats
from softassay_models.solvers.lssvr import cholesky_factor, inverse_from_factor

Covariance = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]
"""Gives, for settings u, the matrix K and a function from T to Σ T ∘ ∂K/∂u, where T is upper triangular.

Only the upper triangle of K is read. The caller overwrites K, and the next call may use its memory again.
"""

# A setting stays within this many standard deviations of its prior mean.
MAX_SDS = 4.0


def _solved(K: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return K⁻¹ y and the Cholesky factor of K, after adding a little to its diagonal."""
    K.flat[:: len(K) + 1] += 1e-8 * K.diagonal().max()
    factor = cholesky_factor(K)
    return scipy.linalg.cho_solve((factor, True), y, check_finite=False), factor


def maximise_evidence(covariance: Covariance, y: Floats, settings: int, evaluations: int) -> Floats:
    """Return the most probable settings u (settings,), given `y` and a standard normal prior on each.

    With α = K⁻¹ y, it minimises (Rasmussen and Williams, 2006)

        cost = ½ yᵀα + ½ log |K| + ½ uᵀu        ∂cost/∂u = ½ Σ (K⁻¹ - ααᵀ) ∘ ∂K/∂u + u
    """

    def negative_log_posterior(u: Floats) -> tuple[float, Floats]:
        K, gradient = covariance(u)
        alpha, factor = _solved(K, y)
        cost = float(y @ alpha / 2 + np.log(factor.diagonal()).sum() + u @ u / 2)
        # Half the sum over a symmetric matrix is the sum over one triangle, with half of the diagonal.
        T = scipy.linalg.blas.dsyr(-1.0, alpha, lower=True, a=inverse_from_factor(factor).T, overwrite_a=True).T
        T.flat[:: len(T) + 1] /= 2
        return cost, gradient(T) + u

    options = {"maxfun": evaluations, "maxiter": evaluations}
    found = scipy.optimize.minimize(
        negative_log_posterior,
        np.zeros(settings),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-MAX_SDS, MAX_SDS)] * settings,
        options=options,
    )  # type: ignore[call-overload]
    return np.asarray(found.x)


def dual_weights(K: Floats, y: Floats) -> Floats:
    """Return α = K⁻¹ y. Overwrites K."""
    return _solved(K, y)[0]
