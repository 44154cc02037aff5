"""MLSSVR (Zhu, Wang and Wang)."""

from collections.abc import Sequence
from functools import partial

from softassay_models.data.arrays import Floats, Ints
from softassay_models.regressors.base import LSSVR
from softassay_models.search import Fireworks, Search
from softassay_models.solvers.kernels import RBF, Mixed, Polynomial, RationalQuadratic, Sigmoid
from softassay_models.solvers.predictors import Projection
from softassay_models.solvers.tuning import LOG2_WIDTH, KernelFamily

GLOBAL: dict[str, Polynomial | Sigmoid] = {"polynomial": Polynomial(), "sigmoid": Sigmoid()}
LOCAL: dict[str, type[RBF | RationalQuadratic]] = {"rbf": RBF, "rational quadratic": RationalQuadratic}
PAIRS = tuple((first, second) for first in GLOBAL for second in LOCAL)


def _mixed(first: str, second: str, width: float, rho: float) -> Mixed:
    return Mixed(rho, GLOBAL[first], LOCAL[second](2**width))


class MLSSVR(LSSVR):
    """An LSSVR on standardised inputs whose kernel mixes a global and a local one.

    For each of `pairs`, `search` (default: fireworks with the revival round) tunes the penalty, the local width and
    the mix; validation picks the pair.
    """

    def __init__(
        self,
        search: Search | None = None,
        pairs: Sequence[tuple[str, str]] = PAIRS,
        exact: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.search = search
        self.pairs = pairs
        self.exact = exact
        self.random_state = random_state

    def _fit(self, X: Floats, y: Floats, folds: Ints) -> None:
        if not self.pairs or not set(self.pairs) <= set(PAIRS):
            raise ValueError(f"pairs must be some of {PAIRS}")
        families = [KernelFamily([LOG2_WIDTH, (0, 1)], partial(_mixed, *pair)) for pair in self.pairs]
        self._tune(X, y, folds, Projection.standardising(X), families, self.search or Fireworks(budget=100))
        kernel = self.kernel_
        assert isinstance(kernel, Mixed)
        self.settings_ |= {
            "kernels": f"{kernel.global_part.name} + {kernel.local_part.name}",
            "sigma": kernel.local_part.sigma,
            "rho": kernel.rho,
        }
