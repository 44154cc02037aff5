"""The base classes that give all regressors scikit-learn's conventions."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.folds import assign_folds
from softassay_models.parallel import one_thread
from softassay_models.search import Search
from softassay_models.solvers.predictors import KernelExpansion, Mixture, Projection
from softassay_models.solvers.reduced_set import with_fewer_centres
from softassay_models.solvers.tuning import KernelFamily, tune


class Regressor(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A scikit-learn regressor that validates on whole batches.

    After `fit`, `predictor_` is the fitted regression, and `left_out_` is each row's residual when its fold is left
    out.
    """

    predictor_: KernelExpansion | Mixture
    left_out_: Floats
    settings_: dict[str, float | str]
    """What fitting chose, for people to read."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to X (n, d) and y (n,). Without `groups`, the rows are one run and folds are contiguous blocks."""
        inputs, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        with one_thread():
            self._fit(inputs, target.astype(np.float64), assign_folds(groups, len(target)))
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return the estimates (n,) for X (n, d)."""
        inputs = self._checked(X)
        return self.predictor_.predict(inputs)

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        inputs: Floats = validate_data(self, X, dtype=np.float64, reset=False)
        return inputs

    @abstractmethod
    def _fit(self, X: Floats, y: Floats, folds: Ints) -> None: ...


class LSSVR(Regressor):
    """The base class of the least-squares support vector regressors."""

    exact: bool
    random_state: int | None

    def _tune(
        self, X: Floats, y: Floats, folds: Ints, projection: Projection, families: list[KernelFamily], search: Search
    ) -> None:
        tuned = tune(projection(X), y, folds, families, search, self.random_state, self.exact)
        solution = tuned.solution if self.exact else with_fewer_centres(tuned.solution, tuned.kernel)
        self.C_, self.kernel_, self.left_out_ = tuned.C, tuned.kernel, solution.left_out
        self.predictor_ = KernelExpansion(projection, tuned.kernel, solution.centres, solution.alpha, solution.bias)
        self.settings_ = {"C": tuned.C}
