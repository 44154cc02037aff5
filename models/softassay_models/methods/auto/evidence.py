"""Fitting a Gaussian process's settings by marginal likelihood."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from softassay_models.data.arrays import Floats
from softassay_models.solvers.lssvr import invert_definite

Covariance = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]
"""Gives, for settings u, the matrix K and a function from a symmetric W to ½ Σ W ∘ ∂K/∂u."""

REACH = 4.0


def _inverted(K: Floats) -> tuple[Floats, float]:
    K.flat[:: len(K) + 1] += 1e-8 * K.diagonal().max()
    return invert_definite(K)


def maximise_evidence(covariance: Covariance, y: Floats, settings: int, evaluations: int) -> Floats:
    """The settings, each standard normal beforehand, under which `y` is most probable."""

    def surprise(u: Floats) -> tuple[float, Floats]:
        K, slope = covariance(u)
        inverse, half_log_determinant = _inverted(K)
        alpha = inverse @ y
        return float(y @ alpha / 2 + half_log_determinant + u @ u / 2), slope(inverse - np.outer(alpha, alpha)) + u

    options = {"maxfun": evaluations, "maxiter": evaluations}
    found = minimize(
        surprise, np.zeros(settings), jac=True, method="L-BFGS-B", bounds=[(-REACH, REACH)] * settings, options=options
    )  # type: ignore[call-overload]
    return np.asarray(found.x)


def dual_weights(K: Floats, y: Floats) -> Floats:
    return _inverted(K)[0] @ y
