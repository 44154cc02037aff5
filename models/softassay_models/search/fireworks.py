"""The fireworks search, with the revival round of Zhu, Wang and Wang."""

from dataclasses import dataclass

import numpy as np
import scipy

from softassay_models.data.arrays import Floats
from softassay_models.search.base import Scorer, Search

TINY = float(np.finfo(float).eps)
# By the formula, the best firework's amplitude is zero, and it would search nothing.
MIN_AMPLITUDE = 0.01
REVIVAL_SHARE = 0.1


def _reflect(points: Floats) -> Floats:
    """Mirror points that left the unit box back into it."""
    return 1 - np.abs(1 - points % 2)


def _sparks(origin: Floats, amplitude: float, count: int, rng: np.random.Generator) -> Floats:
    """Return `count` points around `origin`, each moved along a random, non-empty set of dimensions."""
    draws = rng.random((count, len(origin)))
    moved = (draws < 0.5) | (draws == draws.min(axis=1, keepdims=True))
    return _reflect(origin + moved * rng.uniform(-amplitude, amplitude, draws.shape))


@dataclass(frozen=True)
class Fireworks(Search):
    """The fireworks search: a good point gets many new points (sparks) close by, and a poor one a few far away."""

    revival: bool = True
    fireworks: int = 4
    sparks: int = 16
    gaussian_sparks: int = 3
    amplitude: float = 0.6

    def explore(self, score: Scorer, dimensions: int, rng: np.random.Generator) -> None:
        points = rng.random((self.fireworks, dimensions))
        scores = score(points)
        while True:
            counts, amplitudes = self._counts_and_amplitudes(scores)
            best = scores.argmin()
            chosen = points[rng.integers(len(points), size=self.gaussian_sparks)]
            # Gaussian sparks lie along the line to the best firework: scaling positions would favour the origin.
            gaussian = _reflect(chosen + (points[best] - chosen + MIN_AMPLITUDE) * rng.normal(1, 1, chosen.shape))
            sparks = np.vstack(
                [*(_sparks(*each, rng) for each in zip(points, amplitudes, counts, strict=True)), gaussian]
            )
            points, scores = np.vstack([points, sparks]), np.concatenate([scores, score(sparks)])
            # The best point survives. The others are drawn, the more likely the farther they are from the rest.
            ranking = np.argsort(scores, kind="stable")
            isolation = scipy.spatial.distance.cdist(points[ranking[1:]], points).sum(axis=1) + TINY
            drawn = rng.choice(ranking[1:], self.fireworks - 1, replace=False, p=isolation / isolation.sum())
            survivors = [(points[index], scores[index]) for index in (ranking[0], *drawn)]
            # A good point that was not drawn survives too, if most of some sparks close to it are better still.
            if self.revival:
                count = max(1, round(REVIVAL_SHARE * counts[best]))
                amplitude = max(REVIVAL_SHARE * amplitudes[best], MIN_AMPLITUDE)
                for index in np.setdiff1d(ranking[1 : int(np.ceil(REVIVAL_SHARE * len(points)))], drawn):
                    if np.mean(score(_sparks(points[index], amplitude, count, rng)) < scores[index]) > 0.5:
                        survivors.append((points[index], scores[index]))
            points, scores = (np.array(column) for column in zip(*survivors, strict=True))

    def _counts_and_amplitudes(self, scores: Floats) -> tuple[list[int], list[float]]:
        """Return each firework's number of sparks, ∝ worst score - score, and its amplitude, ∝ score - best score."""
        finite = np.isfinite(scores)
        scores = np.where(finite, scores, scores[finite].max() if finite.any() else 0)
        better, worse = scores.max() - scores + TINY, scores - scores.min() + TINY
        counts = np.clip(self.sparks * better / better.sum(), 1, 0.6 * self.sparks).round().astype(int)
        return counts.tolist(), np.maximum(self.amplitude * worse / worse.sum(), MIN_AMPLITUDE).tolist()
