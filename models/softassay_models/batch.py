"""One batch as arrays: what training and evaluation take."""

from dataclasses import dataclass

import numpy as np

from softassay_models.arrays import Bools, Floats, Ints

# Ages are compared to about a millisecond, the precision of stored times.
INSTANT_H = 3e-7


@dataclass(frozen=True)
class Batch:
    name: str
    time_h: Floats
    """(frames,) ages, rising."""
    values: Floats
    """(frames, tags), NaN where a tag has no value."""
    assay_time_h: Floats
    """(samples,) ages at sampling, in order."""
    assays: Floats
    """(samples, analytes), NaN where not measured."""
    recipe: str | None = None
    doubtful: Bools | None = None
    """(frames, tags), true where the source marked a value as uncertain."""

    def frame_at(self, time_h: Floats) -> Ints:
        """The last frame at or before each age; -1 where there is none."""
        return np.searchsorted(self.time_h, time_h + INSTANT_H, side="right") - 1
