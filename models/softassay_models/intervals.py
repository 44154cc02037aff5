"""90 % intervals from the residuals of left-out batches."""

from dataclasses import dataclass

import numpy as np

from softassay_models.arrays import Floats, Ints

COVERAGE = 0.9


@dataclass(frozen=True)
class Spread:
    """An interval's half-width is `base + slope |value|`."""

    base: float
    slope: float

    @classmethod
    def fit(cls, value: Floats, residual: Floats, batch: Ints) -> "Spread":
        size, level = np.abs(residual), np.abs(value)
        slope = 0.5 * size.mean() / max(level.mean(), 1e-300)
        base = max(0.5 * size.mean(), 1e-12)
        # Batches count equally, and few batches widen the interval, as in split conformal prediction.
        counts = np.bincount(batch)
        share = min(1.0, COVERAGE * (1 + 0.25 / np.count_nonzero(counts)))
        factor = np.quantile(size / (base + slope * level), share, weights=1 / counts[batch], method="inverted_cdf")
        return cls(float(factor * base), float(factor * slope))

    def half_width(self, value: Floats) -> Floats:
        return self.base + self.slope * np.abs(value)
