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
# Variances: each block's weights, then a batch's own drift and offset, and assay noise.
TYPICAL = np.array([*[20.0] * BLOCKS, 0.1, 0.01, 0.005])


def fit_kinetic(R: Floats, y: Floats, batch: Ints, progress: Floats) -> tuple[Floats, float]:
    """Weights and bias for the features R that `RateFeatures` adds. A batch's residual is a random walk."""
    blocks, same_batch = np.split(R, BLOCKS, axis=1), batch[:, None] == batch
    parts = np.array(
        [
            *(block @ block.T for block in blocks),
            same_batch * np.minimum.outer(progress, progress),
            same_batch,
            np.eye(len(y)),
        ]
    )

    def covariance(u: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        sizes = TYPICAL * np.exp(2 * u)
        return np.tensordot(sizes, parts, 1) + 1, lambda W: sizes * np.tensordot(parts, W, 2)

    u = maximise_evidence(covariance, y, len(TYPICAL), EVALUATIONS)
    alpha, sizes = dual_weights(covariance(u)[0], y), TYPICAL * np.exp(2 * u)
    return np.concatenate([size * (alpha @ block) for size, block in zip(sizes, blocks, strict=False)]), float(
        alpha.sum()
    )
