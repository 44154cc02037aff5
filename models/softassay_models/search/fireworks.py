"""The fireworks search, with the revival round of Zhu, Wang and Wang."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from softassay_models.data.arrays import Floats
from softassay_models.search.base import Scorer, Search

TINY = float(np.finfo(float).eps)
# By the formula, the best firework's amplitude is zero, and it would search nothing.
LEAST_AMPLITUDE = 0.01
REVIVAL_SHARE = 0.1


def _fold_in(points: Floats) -> Floats:
    """Mirror points that left the unit box back into it."""
    return 1 - np.abs(1 - points % 2)


def _sparks(origin: Floats, amplitude: float, count: int, rng: np.random.Generator) -> Floats:
    """Each spark moves along a random, non-empty set of dimensions."""
    draws = rng.random((count, len(origin)))
    moved = (draws < 0.5) | (draws == draws.min(axis=1, keepdims=True))
    return _fold_in(origin + moved * rng.uniform(-amplitude, amplitude, draws.shape))


@dataclass(frozen=True)
class Fireworks(Search):
    """Good fireworks throw many sparks close by, and poor ones a few far off."""

    revival: bool = True
    fireworks: int = 4
    sparks: int = 16
    gaussian_sparks: int = 3
    amplitude: float = 0.6

    def explore(self, score: Scorer, dimensions: int, rng: np.random.Generator) -> None:
        points = rng.random((self.fireworks, dimensions))
        scores = score(points)
        while True:
            counts, amplitudes = self._shares(scores)
            best = scores.argmin()
            chosen = points[rng.integers(len(points), size=self.gaussian_sparks)]
            # Gaussian sparks lie along the line to the best firework: scaling positions would favour the origin.
            gaussian = _fold_in(chosen + (points[best] - chosen + LEAST_AMPLITUDE) * rng.normal(1, 1, chosen.shape))
            thrown = np.vstack(
                [*(_sparks(*each, rng) for each in zip(points, amplitudes, counts, strict=True)), gaussian]
            )
            points, scores = np.vstack([points, thrown]), np.concatenate([scores, score(thrown)])
            ranking = np.argsort(scores, kind="stable")
            crowding = cdist(points[ranking[1:]], points).sum(axis=1) + TINY
            drawn = rng.choice(ranking[1:], self.fireworks - 1, replace=False, p=crowding / crowding.sum())
            survivors = [(points[index], scores[index]) for index in (ranking[0], *drawn)]
            if self.revival:
                count = max(1, round(REVIVAL_SHARE * counts[best]))
                amplitude = max(REVIVAL_SHARE * amplitudes[best], LEAST_AMPLITUDE)
                for index in np.setdiff1d(ranking[1 : int(np.ceil(REVIVAL_SHARE * len(points)))], drawn):
                    if np.mean(score(_sparks(points[index], amplitude, count, rng)) < scores[index]) > 0.5:
                        survivors.append((points[index], scores[index]))
            points, scores = (np.array(column) for column in zip(*survivors, strict=True))

    def _shares(self, scores: Floats) -> tuple[list[int], list[float]]:
        """Each firework's number of sparks and amplitude."""
        finite = np.isfinite(scores)
        scores = np.where(finite, scores, scores[finite].max() if finite.any() else 0)
        better, worse = scores.max() - scores + TINY, scores - scores.min() + TINY
        counts = np.clip(self.sparks * better / better.sum(), 1, 0.6 * self.sparks).round().astype(int)
        return counts.tolist(), np.maximum(self.amplitude * worse / worse.sum(), LEAST_AMPLITUDE).tolist()
