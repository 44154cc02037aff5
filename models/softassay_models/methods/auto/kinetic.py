"""The kinetic member: a concentration as the integral of a rate that depends on the state of the batch.

The rate is a weighted sum of fixed random functions of the history features. Integration is linear, so the pipeline
integrates the functions, and the weights are a Bayesian linear regression on those integrals.
"""

from collections.abc import Callable

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.features.rates import BLOCKS
from softassay_models.methods.auto.evidence import dual_weights, maximise_evidence

EVALUATIONS = 10
# The variances of each block's weights, of a batch's own random walk and offset, and of assay noise.
PRIOR_VARIANCES = np.array([*[20.0] * BLOCKS, 0.1, 0.01, 0.005])


def fit_kinetic(R: Floats, y: Floats, batch: Ints, relative_age: Floats) -> tuple[Floats, float]:
    """Return the weights and the bias of a regression of y (rows,) on the rate features R (rows, columns).

    `relative_age` is each row's age as a share of a batch's length. The variances v are fitted for the covariance

        K = Σ v[block] R[block] R[block]ᵀ + same batch (v[walk] min(age, age') + v[offset]) + v[noise] I + 1
    """
    blocks = np.split(R, BLOCKS, axis=1)
    same_batch = batch[:, None] == batch
    random_walk = same_batch * np.minimum.outer(relative_age, relative_age)
    parts = np.array([*(block @ block.T for block in blocks), random_walk, same_batch, np.eye(len(y))])

    def covariance(u: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        variances = PRIOR_VARIANCES * np.exp(2 * u)
        return np.tensordot(variances, parts, 1) + 1, lambda W: variances * np.tensordot(parts, W, 2)

    u = maximise_evidence(covariance, y, len(PRIOR_VARIANCES), EVALUATIONS)
    alpha, variances = dual_weights(covariance(u)[0], y), PRIOR_VARIANCES * np.exp(2 * u)
    weights = [variance * (alpha @ block) for variance, block in zip(variances[:BLOCKS], blocks, strict=True)]
    return np.concatenate(weights), float(alpha.sum())
