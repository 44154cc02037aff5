"""The values that a tag can take. A reading outside its range is a missing one."""

import math
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.features.impossible import HUGE

# Controllers and historians also write exactly these numbers where they have no value.
NO_VALUE_CODES = (-9999.0, -99999.0, -999999.0)
# Without a range, every reading of less than this size is possible. Testing for that first is quick.
SMALLEST_EXCLUDED = min(map(abs, NO_VALUE_CODES))


class Range(NamedTuple):
    """The lowest and the highest reading of a tag. Without them, only what no instrument reads is excluded."""

    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    def admits(self, value: float) -> bool:
        """Whether one reading is possible."""
        return self.low <= value <= self.high and abs(value) < HUGE and value not in NO_VALUE_CODES

    def excludes(self, values: Floats) -> Bools:
        """Which readings of an array are impossible. A NaN is missing already, and is not counted."""
        excluded: Bools = (values < self.low) | (values > self.high) | (np.abs(values) >= HUGE)
        for code in NO_VALUE_CODES:
            excluded |= values == code
        return excluded

    def converted(self, scale: float, offset: float) -> "Range":
        """The range in another unit. It is widened by a rounding error, so that a reading at a limit stays inside."""
        low, high = self.low * scale + offset, self.high * scale + offset
        return Range(low - 1e-12 * (abs(low) + abs(offset)), high + 1e-12 * (abs(high) + abs(offset)))


ANY_READING = Range()
