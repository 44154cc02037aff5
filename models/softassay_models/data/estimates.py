"""What a model says."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softassay_models.data.arrays import Floats, Ints

Texts = NDArray[np.object_]


class Quality(IntEnum):
    GOOD = 0
    UNCERTAIN = 1
    BAD = 2


QUALITY_NAMES = tuple(quality.name.lower() for quality in Quality)


@dataclass
class Estimates:
    """Arrays of one shape, analytes last. A bad estimate's numbers are NaN."""

    value: Floats
    lower: Floats
    upper: Floats
    """With `lower`, a 90 % interval."""
    uncorrected: Floats
    """The value from the tags alone."""
    quality: Ints
    reason: Texts

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Estimates":
        """Good estimates whose numbers are yet to be filled in."""
        return cls.good(np.full(shape, np.nan))

    @classmethod
    def good(cls, value: Floats) -> "Estimates":
        """Uncorrected, and with an interval of no width."""
        reason = np.empty(value.shape, object)
        reason.fill("")
        return cls(value.copy(), value.copy(), value.copy(), value.copy(), np.zeros(value.shape, np.int8), reason)

    @classmethod
    def joined(cls, parts: list["Estimates"]) -> "Estimates":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, index: Any) -> "Estimates":
        return Estimates(*(array[index] for array in vars(self).values()))

    def lower_quality(self, where: Any, quality: Quality, reason: str | Texts) -> None:
        """Give the estimates at index `where` at best `quality`, and add `reason` to what they have."""
        said = self.reason[where]
        self.reason[where] = np.where(said == "", said, said + "; ") + reason
        self.quality[where] = np.maximum(self.quality[where], quality)
        if quality is Quality.BAD:
            for numbers in (self.value, self.lower, self.upper, self.uncorrected):
                numbers[where] = np.nan
