"""Partial least squares (PLS) for every number of components at once, from one fit by scikit-learn."""

import warnings
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Floats, Ints, column_sd, part_of
from softassay_models.data.folds import rows_by_fold
from softassay_models.solvers.predictors import Linear

MAX_COMPONENTS = 15
ALWAYS_TRAINED = -1
# A batch's rows share an error, of the probe or of the lab. So this share of their mean is taken off before the fit.
LEVEL_SHARE = 0.5


class PLSPath(NamedTuple):
    """X @ slopes + intercepts gives the estimates with 1 to MAX_COMPONENTS components."""

    slopes: Floats
    """(inputs, MAX_COMPONENTS). Where the data hold fewer components, the last column repeats."""
    intercepts: Floats

    @classmethod
    def fit(cls, X: Floats, y: Floats, batch: Ints | None = None) -> "PLSPath":
        """Fit to rows, which may be in batches. Changes within a batch then count for more than its level."""
        from sklearn.cross_decomposition import PLSRegression

        parts = np.zeros((X.shape[1], MAX_COMPONENTS))
        centred, target = X - X.mean(axis=0), y - y.mean()
        for rows in rows_by_fold(batch) if batch is not None else ():
            centred[rows] -= LEVEL_SHARE * centred[rows].mean(axis=0)
            target[rows] -= LEVEL_SHARE * target[rows].mean()
        products = centred @ centred.T if len(X) < X.shape[1] else centred.T @ centred
        components = min(MAX_COMPONENTS, int(np.linalg.matrix_rank(products, hermitian=True)))
        if components and np.ptp(y):
            # scikit-learn compares residuals with a fixed epsilon, so it gets numbers near 1.
            x_size, y_size = centred.std(), y.std()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "y residual is constant")
                fitted = PLSRegression(components, scale=False).fit(centred / x_size, target / y_size)
            parts[:, :components] = fitted.x_rotations_ * fitted.y_loadings_ * (y_size / x_size)
        slopes = np.cumsum(parts, axis=1)
        return cls(slopes, y.mean() - X.mean(axis=0) @ slopes)


def left_out_estimates(X: Floats, y: Floats, folds: Ints, batch: Ints | None = None) -> Floats:
    """Return (rows, MAX_COMPONENTS): each row's estimates without its fold. They are NaN for ALWAYS_TRAINED."""
    estimates = np.full((len(y), MAX_COMPONENTS), np.nan)
    for fold in np.unique(folds[folds != ALWAYS_TRAINED]).tolist():
        left_out = folds == fold
        slopes, intercepts = PLSPath.fit(X[~left_out], y[~left_out], part_of(batch, ~left_out))
        estimates[left_out] = X[left_out] @ slopes + intercepts
    return estimates


def tuned_pls(X: Floats, y: Floats, folds: Ints) -> tuple[Linear, Floats, int]:
    """Fit PLS to standardised inputs. Return it, its left-out estimates, and the number of components that did best."""
    spread = column_sd(X)
    Z = X / spread
    left_out = left_out_estimates(Z, y, folds)
    best = int(np.argmin(np.mean((left_out - y[:, None]) ** 2, axis=0)))
    slopes, intercepts = PLSPath.fit(Z, y)
    return Linear(slopes[:, best] / spread, float(intercepts[best])), left_out[:, best], best + 1
