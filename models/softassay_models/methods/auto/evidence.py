"""Fitting a Gaussian process's settings by marginal likelihood."""

from collections.abc import Callable

import numpy as np
import scipy

from softassay_models.data.arrays import Floats
from softassay_models.solvers.lssvr import invert_definite

Covariance = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]
"""Gives, for settings u, the matrix K and a function from a symmetric W to ½ Σ W ∘ ∂K/∂u."""

# A setting stays within this many standard deviations of its prior mean.
MAX_SDS = 4.0


def _invert_with_jitter(K: Floats) -> tuple[Floats, float]:
    K.flat[:: len(K) + 1] += 1e-8 * K.diagonal().max()
    return invert_definite(K)


def maximise_evidence(covariance: Covariance, y: Floats, settings: int, evaluations: int) -> Floats:
    """Return the most probable settings u (settings,), given `y` and a standard normal prior on each.

    With α = K⁻¹ y, it minimises (Rasmussen and Williams, 2006)

        cost = ½ yᵀα + ½ log |K| + ½ uᵀu        ∂cost/∂u = ½ Σ (K⁻¹ - ααᵀ) ∘ ∂K/∂u + u
    """

    def negative_log_posterior(u: Floats) -> tuple[float, Floats]:
        K, gradient = covariance(u)
        inverse, half_log_determinant = _invert_with_jitter(K)
        alpha = inverse @ y
        cost = float(y @ alpha / 2 + half_log_determinant + u @ u / 2)
        return cost, gradient(inverse - np.outer(alpha, alpha)) + u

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
    return _invert_with_jitter(K)[0] @ y
