"""One relevance vector machine for each of some overlapping clusters."""

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.folds import rows_by_fold
from softassay_models.solvers.clusters import Clusters
from softassay_models.solvers.kernels import RBF, Centres, Pairs
from softassay_models.solvers.lssvr import choose_landmarks, in_chunks
from softassay_models.solvers.predictors import Mixture, Projection
from softassay_models.solvers.rvm import fit_sparse

CANDIDATES = 400


class LocalRVMs:
    """Fits the machines of all clusters, from Gram matrices that are computed once for each fold and cluster.

    Every machine is fitted to every row, weighted by the row's membership, so no cluster is short of data. `grams` is
    (folds, clusters, size, size), where the size counts the candidates, the constant and the target.
    """

    def __init__(
        self, Z: Floats, y: Floats, folds: Ints, weights: Floats, kernel: RBF, clusters: Clusters, candidates: Floats
    ) -> None:
        self.Z, self.y, self.kernel, self.clusters, self.candidates = Z, y, kernel, clusters, candidates
        self.folds, self.level = rows_by_fold(folds), float(y.mean())
        count, size, centres = len(clusters.centres), len(candidates) + 2, Centres(candidates)
        self.grams, self.rows = np.zeros((len(self.folds), count, size, size)), np.zeros((len(self.folds), count))
        for fold, rows in enumerate(self.folds):
            for chunk in in_chunks(rows):
                design = np.column_stack([kernel(Pairs(Z[chunk], centres)), np.ones(len(chunk)), y[chunk] - self.level])
                shares = clusters.shares(Z[chunk])
                shares *= weights[chunk, None] / shares.max(axis=1, keepdims=True)
                self.rows[fold] += shares.sum(axis=0)
                for cluster in range(count):
                    weighted = design * np.sqrt(shares[:, cluster, None])
                    self.grams[fold, cluster] += weighted.T @ weighted

    def fit(self, projection: Projection, without: int | None = None) -> Mixture:
        """Fit the machines on all folds, or on all but the fold `without`."""
        kept = np.arange(len(self.folds)) != without
        grams, rows = self.grams[kept].sum(axis=0), self.rows[kept].sum(axis=0)
        posteriors = [fit_sparse(gram, max(count, 1.0)) for gram, count in zip(grams, rows, strict=True)]
        # The relevance vectors of any machine, then the constant.
        used = np.unique(np.concatenate([*(each.active for each in posteriors), [len(self.candidates)]]))
        weights, covariances = np.zeros((len(used), len(grams))), np.zeros((len(grams), len(used), len(used)))
        for cluster, posterior in enumerate(posteriors):
            positions = np.searchsorted(used, posterior.active)
            weights[positions, cluster] = posterior.mean
            covariances[cluster][np.ix_(positions, positions)] = posterior.covariance
        weights[-1] += self.level
        noise = np.array([each.noise for each in posteriors])
        return Mixture(projection, self.kernel, self.candidates[used[:-1]], weights, covariances, noise, self.clusters)

    def left_out(self) -> Floats:
        """Return each row's residual when its fold is left out."""
        residuals, identity = np.empty_like(self.y), Projection(np.zeros(self.Z.shape[1]), np.eye(self.Z.shape[1]))
        for fold, rows in enumerate(self.folds):
            residuals[rows] = self.y[rows] - self.fit(identity, without=fold).predict(self.Z[rows])
        return residuals


def candidate_centres(Z: Floats, limit: int = CANDIDATES) -> Floats:
    """Return the rows that may become relevance vectors."""
    return Z if len(Z) <= limit else choose_landmarks(Z, limit)
