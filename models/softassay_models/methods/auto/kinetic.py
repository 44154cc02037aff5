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
# The variances of each block's weights, of the weight on the mass balance, of a batch's own random walk and offset, and
# of assay noise.
PRIOR_VARIANCES = np.array([*[20.0] * BLOCKS, 0.8, 0.1, 0.01, 0.005])


def fit_kinetic(
    R: Floats, balance: Floats, y: Floats, batch: Ints, relative_age: Floats, accumulates: bool
) -> tuple[Floats, float, float]:
    """Regress y (rows,) on the rate features R and the mass balance. Returns their weights, and the bias.

    `relative_age` is each row's age as a share of a batch's length. Unless the process `accumulates`, the block without
    loss is not used, because it grows without end. The variances v are fitted for the covariance

        K = Σ v[block] R[block] R[block]ᵀ + same batch (v[walk] min(age, age') + v[offset]) + v[noise] I + 1

    in which the balance is one more block.
    """
    blocks = [*np.split(R, BLOCKS, axis=1), balance[:, None] - balance.mean()]
    blocks[0] = blocks[0] * accumulates
    of_blocks = np.empty((len(blocks), len(y), len(y)))
    for block, product in zip(blocks, of_blocks, strict=True):
        np.matmul(block, block.T, out=product)
    same_batch = first, second = np.nonzero(np.triu(batch[:, None] == batch))
    of_batch = np.array([np.minimum(relative_age[first], relative_age[second]), np.ones(len(first)), first == second])

    def covariance(u: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        variances = PRIOR_VARIANCES * np.exp(2 * u)
        K = np.tensordot(variances[: len(blocks)], of_blocks, 1)
        K += 1
        K[same_batch] += variances[len(blocks) :] @ of_batch
        return K, lambda T: 2 * variances * np.append(np.tensordot(of_blocks, T, 2), of_batch @ T[same_batch])

    u = maximise_evidence(covariance, y, len(PRIOR_VARIANCES), EVALUATIONS)
    alpha, variances = dual_weights(covariance(u)[0], y), PRIOR_VARIANCES * np.exp(2 * u)
    weights = np.concatenate([variance * (alpha @ block) for variance, block in zip(variances, blocks, strict=False)])
    return weights[:-1], float(weights[-1]), float(alpha.sum() - weights[-1] * balance.mean())
