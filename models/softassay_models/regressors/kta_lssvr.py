"""KTA-LSSVR (Feng, Tang and Peng, 2014)."""

from softassay_models.data.arrays import Floats, Ints, column_sd
from softassay_models.regressors.base import LSSVR
from softassay_models.search import ChaosSwarm, Search
from softassay_models.solvers.kernels import RBF
from softassay_models.solvers.predictors import Projection
from softassay_models.solvers.tuning import LOG2_WIDTH, KernelFamily


def alignment(X: Floats, y: Floats) -> Floats:
    """Return each column's kernel-target alignment, ⟨xxᵀ, yyᵀ⟩ / ‖xxᵀ‖‖yyᵀ‖.

    The columns and y are centred first, which makes it their squared correlation.
    """
    covariance = (y - y.mean()) @ (X - X.mean(axis=0)) / len(y)
    correlation: Floats = covariance / column_sd(X) / column_sd(y)
    return correlation**2


class KTALSSVR(LSSVR):
    """An RBF LSSVR whose standardised inputs are each scaled by their alignment with the target.

    `search` tunes the penalty and the kernel's width (default: the chaos swarm). With `align=False` it is a plain
    LSSVR. With `exact=True` it never changes to a low-rank solver, and keeps every row as a centre.
    """

    def __init__(
        self, search: Search | None = None, align: bool = True, exact: bool = False, random_state: int | None = 0
    ) -> None:
        self.search = search
        self.align = align
        self.exact = exact
        self.random_state = random_state

    def _fit(self, X: Floats, y: Floats, folds: Ints) -> None:
        self.alignment_ = alignment(X, y)
        strongest = self.alignment_.max()
        projection = Projection.standardising(X, self.alignment_ / strongest if self.align and strongest else 1.0)
        family = KernelFamily([LOG2_WIDTH], lambda width: RBF(2**width))
        self._tune(X, y, folds, projection, [family], self.search or ChaosSwarm())
        assert isinstance(self.kernel_, RBF)
        self.settings_["sigma"] = self.kernel_.sigma
