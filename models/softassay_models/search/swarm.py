"""Chaos particle swarm optimisation (Feng, Tang and Peng, 2014)."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.search.base import Scorer, Search

ACCELERATION = 2.0
INERTIA = (0.9, 0.4)
MAX_SPEED = 0.2


def _off_fixed_points(chaos: Floats, rng: np.random.Generator) -> Floats:
    """Draw anew any value that is a multiple of 0.25, from which the logistic map would reach a fixed point."""
    stuck = np.abs(4 * chaos - np.round(4 * chaos)) < 1e-6
    return np.where(stuck, rng.uniform(0.01, 0.99, chaos.shape), chaos)


@dataclass(frozen=True)
class ChaosSwarm(Search):
    """A swarm whose particles each also try a point of the logistic map, which keeps it from settling early.

    A particle's best is the best of its moved point, its chaotic point and its former best.
    """

    particles: int = 8

    def explore(self, score: Scorer, dimensions: int, rng: np.random.Generator) -> None:
        shape = (self.particles, dimensions)
        position = rng.random(shape)
        velocity = rng.uniform(-MAX_SPEED, MAX_SPEED, shape)
        chaos: Floats = position
        best, best_score = position.copy(), score(position)
        for generation in count():
            inertia = np.interp(2 * self.particles * generation / self.budget, (0, 1), INERTIA)
            own, swarm = ACCELERATION * rng.random((2, *shape))
            velocity = inertia * velocity + own * (best - position) + swarm * (best[best_score.argmin()] - position)
            velocity = velocity.clip(-MAX_SPEED, MAX_SPEED)
            position = (position + velocity).clip(0, 1)
            chaos = _off_fixed_points(chaos, rng)
            chaos = 4 * chaos * (1 - chaos)
            for points in (position, chaos):
                scores = score(points)
                better = scores < best_score
                best[better], best_score[better] = points[better], scores[better]
