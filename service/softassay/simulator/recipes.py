"""The starting values and set points of a batch, and how they differ from batch to batch."""

from dataclasses import dataclass, replace

import numpy as np

from softassay_models.data.conditions import ConditionValue

# Each strain's specific rate of penicillin production, as a multiple of the paper's.
STRAINS = {"standard": 1.0, "improved": 1.3}
# What is known of a batch at inoculation, with its unit. A word has none.
CONDITIONS: dict[str, str | None] = {
    "strain": None,
    "initial_biomass": "g/L",
    "initial_glucose": "g/L",
    "feed_glucose": "g/L",
    "start_volume": "L",
}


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
    start_biomass: float = 0.1  # g/L
    feed_glucose: float = 600.0  # g/L
    strain: str = "standard"

    @property
    def conditions(self) -> dict[str, ConditionValue]:
        """The values of CONDITIONS, to the four digits that a batch record would have."""
        numbers = (self.start_biomass, self.start_glucose, self.feed_glucose, self.start_volume)
        return dict(zip(CONDITIONS, [self.strain, *(float(f"{number:.4g}") for number in numbers)], strict=True))


def varied_recipe(rng: np.random.Generator) -> Recipe:
    """Draw a recipe uniformly from the usual operating ranges."""
    return Recipe(
        aeration=rng.uniform(8, 9),
        power=rng.uniform(29, 31),
        feed=rng.uniform(0.035, 0.045),
        start_glucose=rng.uniform(14, 18),
        start_volume=rng.uniform(100, 104),
    )


def with_varied_materials(recipe: Recipe, rng: np.random.Generator) -> Recipe:
    """Draw the strain, the size of the inoculum and the strength of the feed, none of which a tag measures."""
    return replace(
        recipe,
        strain=list(STRAINS)[rng.integers(len(STRAINS))],
        start_biomass=rng.uniform(0.05, 0.2),
        feed_glucose=rng.uniform(520, 640),
    )
