"""Relevance vector machines: one (Tipping, 2001), or GRA-KFCM-DRVM (Huang, Wu and Yu)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from softassay_models import progress
from softassay_models.data.arrays import Floats, Ints, rmse
from softassay_models.data.folds import thin_rows
from softassay_models.regressors.base import Regressor
from softassay_models.solvers.clusters import Clusters
from softassay_models.solvers.kernels import RBF
from softassay_models.solvers.local_rvms import LocalRVMs, candidate_centres
from softassay_models.solvers.predictors import Mixture, Projection
from softassay_models.solvers.selection import first_near_best, probe_error, select_inputs

# The basis widths to try, widest first, in units of the square root of the number of inputs.
WIDTHS = (4.0, 2.0, 1.0, 0.5)
# Inputs are clipped to the range that leaves out this share of the training rows at each end.
OUTLIER_SHARE = 0.002
SEARCH_ROWS, SEARCH_CANDIDATES, FOLDS = 1500, 200, 5


class _RelevanceVectorRegressor(Regressor):
    predictor_: Mixture

    def predict_variance(self, X: ArrayLike) -> Floats:
        """Return the variance of a new observation: noise, uncertain weights, and disagreement between clusters."""
        inputs = self._checked(X)
        return self.predictor_.variance(inputs)


class RVM(_RelevanceVectorRegressor):
    """A relevance vector machine with an RBF basis on standardised inputs.

    `sigma` defaults to the square root of the number of inputs. Nothing is tuned, so there is no `left_out_`.
    """

    def __init__(self, sigma: float | None = None) -> None:
        self.sigma = sigma

    def _fit(self, X: Floats, y: Floats, folds: Ints) -> None:
        projection = Projection.standardising(X)
        Z, kernel = projection(X), RBF(self.sigma or float(np.sqrt(X.shape[1])))
        one_cluster = Clusters(kernel, Z[:1])
        self.predictor_ = LocalRVMs(Z, y, 0 * folds, np.ones(len(y)), kernel, one_cluster, candidate_centres(Z)).fit(
            projection
        )
        self.settings_ = {"sigma": kernel.sigma, "vectors": len(self.predictor_.centres)}


@dataclass(frozen=True)
class Window:
    """The window of a dynamic input: a weighted mean of `length` lags that start after `delay` lags.

    Each lag weighs `decay` times as much as the one before it.
    """

    length: int
    delay: int
    decay: float

    def weights(self, taps: int) -> Floats:
        """Return the weight (taps,) of each lag. The weights sum to 1."""
        weights = np.zeros(taps)
        weights[self.delay : self.delay + self.length] = self.decay ** np.arange(self.length)
        return weights / float(weights.sum())


class GRAKFCMDRVM(_RelevanceVectorRegressor):
    """Local machines on dynamic inputs, blended by fuzzy membership.

    X holds `static` columns that are used as they are, then `taps` blocks of the other inputs: the present values,
    and ever older ones. Validation chooses the inputs (if `select`), the window, the basis width, and the number of
    clusters among `clusters`. With `robust`, rows far from every cluster count for little.
    """

    def __init__(
        self,
        taps: int = 1,
        static: int = 0,
        select: bool = True,
        clusters: Sequence[int] = (1, 2, 3, 5),
        robust: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.taps = taps
        self.static = static
        self.select = select
        self.clusters = clusters
        self.robust = robust
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, trust: ArrayLike | None = None) -> Self:
        """Fit to X (n, d) and y (n,). `trust` (n,), from 0 to 1, lowers the weight of rows whose inputs had gaps."""
        self._trust = None if trust is None else np.asarray(trust, dtype=float)
        try:
            return super().fit(X, y, groups)
        finally:
            del self._trust

    def _fit(self, X: Floats, y: Floats, folds: Ints) -> None:
        tags, spare = divmod(X.shape[1] - self.static, self.taps)
        if spare or tags < 1:
            raise ValueError(f"{X.shape[1]} columns are not {self.static} static ones and {self.taps} equal blocks")
        folds, trust = folds % FOLDS, np.ones(len(y)) if self._trust is None else self._trust
        search_rows = thin_rows(folds, SEARCH_ROWS)
        self.selected_: Ints = np.arange(tags)
        if self.select:
            self.grades_, self.selected_ = select_inputs(
                [(X[search_rows, : self.static + tags], y[search_rows], folds[search_rows])], self.static
            )
        with progress.part(0, 3):
            mixing = self._choose_window(X[search_rows], y[search_rows], folds[search_rows], tags)
        dynamic = X @ mixing
        scaling = Projection.standardising(dynamic)
        # Wide basis functions have large weights of opposite sign, which go far wrong outside the data.
        Z = scaling(dynamic)
        limits = np.quantile(Z, [OUTLIER_SHARE, 1 - OUTLIER_SHARE], axis=0)
        Z = Z.clip(*limits)

        def machines(rows: Ints | slice, candidates: Floats, width: float, count: int) -> LocalRVMs:
            clusters = Clusters.fit(Z[rows], count, trust[rows], self.random_state)
            nearness = clusters.similarity(Z[rows]).max(axis=1)
            weights = np.ones(len(nearness))
            if self.robust:
                weights = trust[rows] * np.minimum(nearness / np.quantile(nearness, 0.1), 1) ** 0.5
            kernel = RBF(float(width * np.sqrt(Z.shape[1])))
            return LocalRVMs(Z[rows], y[rows], folds[rows], weights, kernel, clusters, candidates)

        search_candidates = candidate_centres(Z[search_rows], SEARCH_CANDIDATES)
        with progress.part(1, 3):
            choices = list(product(self.clusters, WIDTHS))
            errors = progress.each(
                lambda each: rmse(machines(search_rows, search_candidates, each[1], each[0]).left_out()), choices
            )
        count, width = choices[first_near_best(errors)]
        with progress.part(2, 3):
            final = machines(slice(None), candidate_centres(Z), width, count)
            self.predictor_ = final.fit(Projection(X.mean(axis=0), mixing @ scaling.matrix, limits))
            self.left_out_ = final.left_out()
        self.settings_ = {"window": self.window_.length, "delay": self.window_.delay, "decay": self.window_.decay}
        self.settings_ |= {"clusters": count, "sigma": final.kernel.sigma, "vectors": len(self.predictor_.centres)}

    def _choose_window(self, X: Floats, y: Floats, folds: Ints, tags: int) -> Floats:
        """Choose `window_`, and return the matrix that turns X into the static and dynamic inputs."""

        def mixing(window: Window) -> Floats:
            matrix = np.zeros((X.shape[1], self.static + len(self.selected_)))
            matrix[: self.static, : self.static] = np.eye(self.static)
            matrix[self.static :, self.static :] = np.kron(
                window.weights(self.taps)[:, None], np.eye(tags)[:, self.selected_]
            )
            return matrix

        windows = [
            Window(length, delay, decay)
            for delay, length, decay in product((0, 2, 4, 8, 12), (1, 3, 6, 12, 24), (1.0, 0.8))
            if delay + length <= self.taps and (length > 3 or decay == 1)
        ]
        errors = progress.each(lambda window: probe_error(X @ mixing(window), y, folds), windows)
        self.window_ = windows[first_near_best(errors)]
        return mixing(self.window_)
