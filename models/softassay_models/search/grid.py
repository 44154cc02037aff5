"""Grid search."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from softassay_models.search.base import Scorer, Search


@dataclass(frozen=True)
class Grid(Search):
    """A search of the finest regular grid that the budget allows."""

    def explore(self, score: Scorer, dimensions: int, rng: np.random.Generator) -> None:
        side = int(self.budget ** (1 / dimensions) + 1e-9)
        score(np.array(list(product(np.linspace(0, 1, side), repeat=dimensions))))
