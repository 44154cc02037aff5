"""What all searches share: the unit box, the budget and the record of trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from softassay_models import progress
from softassay_models.data.arrays import Floats

Scorer = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Trials:
    """The result of a search: every point tried (budget, dimensions) and its score, best first."""

    points: Floats
    scores: Floats


class _BudgetSpent(Exception):
    """The budget is used up."""


@dataclass(frozen=True)
class Search(ABC):
    """A derivative-free search for a minimum. A subclass provides `explore`."""

    budget: int = 160
    """How many points are tried."""

    def minimize(
        self, objective: Callable[[Floats], float], lower: ArrayLike, upper: ArrayLike, seed: int | None = 0
    ) -> Trials:
        """Look for the lowest `objective` in the box. An objective returns infinity where it has no value."""
        if self.budget < 1:
            raise ValueError("a search needs a budget of at least 1")
        origin, size = np.asarray(lower, dtype=float), np.subtract(upper, lower)
        points: list[Floats] = []
        scores: list[float] = []

        def score(candidates: Floats) -> Floats:
            for candidate in candidates:
                if len(points) == self.budget:
                    raise _BudgetSpent
                points.append(origin + size * candidate)
                scores.append(objective(points[-1]))
                progress.report(len(points) / self.budget)
            return np.array(scores[len(scores) - len(candidates) :])

        with suppress(_BudgetSpent):
            self.explore(score, len(origin), np.random.default_rng(seed))
        order = np.argsort(scores, kind="stable")
        return Trials(np.array(points)[order], np.array(scores)[order])

    @abstractmethod
    def explore(self, score: Scorer, dimensions: int, rng: np.random.Generator) -> None:
        """Score points (count, dimensions) of the unit box; `score` ends the search when the budget is spent."""
