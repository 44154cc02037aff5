"""Fitting a Gaussian process's settings by marginal likelihood."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from softassay_models.arrays import Floats
from softassay_models.lssvr import invert

Covariance = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]
"""Gives, for settings u, the matrix K and a function from a symmetric W to ½ Σ W ∘ ∂K/∂u."""

REACH = 4.0


def most_probable(covariance: Covariance, y: Floats, settings: int, evaluations: int) -> Floats:
    """The settings, each standard normal beforehand, under which `y` is most probable."""

    def surprise(u: Floats) -> tuple[float, Floats]:
        K, slope = covariance(u)
        K.flat[:: len(K) + 1] += 1e-8 * K.diagonal().max()
        half_log_determinant = np.log(lapack.dpotrf(K)[0].diagonal()).sum()
        inverse = invert(K, definite=True)
        alpha = inverse @ y
        return float(y @ alpha / 2 + half_log_determinant + u @ u / 2), slope(inverse - np.outer(alpha, alpha)) + u

    options = {"maxfun": evaluations, "maxiter": evaluations}
    found = minimize(
        surprise, np.zeros(settings), jac=True, method="L-BFGS-B", bounds=[(-REACH, REACH)] * settings, options=options
    )  # type: ignore[call-overload]
    return np.asarray(found.x)


def weights_of(K: Floats, y: Floats) -> Floats:
    K.flat[:: len(K) + 1] += 1e-8 * K.diagonal().max()
    return invert(K, definite=True) @ y
