"""The starting values and set points of a batch, and how they differ from batch to batch."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Recipe:
    """The set points and starting values of one batch. The defaults are the paper's nominal batch."""

    aeration: float = 8.6  # L/h
    power: float = 30.0  # W
    feed: float = 0.0426  # L/h
    feed_temp: float = 296.0  # K
    ph: float = 5.0
    temp: float = 298.0  # K
    start_glucose: float = 15.0  # g/L
    start_volume: float = 100.0  # L
    start_ph: float = 5.0
    start_temp: float = 298.0  # K


def varied_recipe(rng: np.random.Generator) -> Recipe:
    """Draw a recipe uniformly from the usual operating ranges."""
    return Recipe(
        aeration=rng.uniform(8, 9),
        power=rng.uniform(29, 31),
        feed=rng.uniform(0.035, 0.045),
        start_glucose=rng.uniform(14, 18),
        start_volume=rng.uniform(100, 104),
    )
