"""A model's output: estimates with their intervals and quality."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softassay_models.data.arrays import Floats, Ints, filled

Texts = NDArray[np.object_]


class Quality(IntEnum):
    """How far an estimate can be trusted. A higher number is worse."""

    GOOD = 0
    UNCERTAIN = 1
    BAD = 2


QUALITY_NAMES = tuple(quality.name.lower() for quality in Quality)


@dataclass
class Estimates:
    """Estimates as arrays of one shape, with analytes on the last axis. The numbers of a bad estimate are NaN."""

    value: Floats
    lower: Floats
    upper: Floats
    """`lower` and `upper` are the ends of a 90 % interval."""
    uncorrected: Floats
    """The value without lab correction."""
    quality: Ints
    reason: Texts
    """Why the quality is not good; empty where it is."""

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Estimates":
        """Return good estimates whose numbers are NaN, to be filled in."""
        return cls.good(np.full(shape, np.nan))

    @classmethod
    def good(cls, value: Floats) -> "Estimates":
        """Return good, uncorrected estimates with intervals of no width."""
        value, quality = value.copy(), np.zeros(value.shape, np.int8)
        return cls(value, value.copy(), value.copy(), value.copy(), quality, filled(value.shape, "", object))

    @classmethod
    def joined(cls, parts: list["Estimates"], axis: int = 0) -> "Estimates":
        """Concatenate estimates along an axis."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts], axis) for field in fields(cls)))

    def __getitem__(self, index: Any) -> "Estimates":
        return Estimates(*(array[index] for array in vars(self).values()))

    def __setitem__(self, index: Any, estimates: "Estimates") -> None:
        for array, new in zip(vars(self).values(), vars(estimates).values(), strict=True):
            array[index] = new

    def lower_quality(self, where: Any, quality: Quality, reason: str | Texts) -> None:
        """Lower the quality at index `where` to `quality`, unless it is worse already, and append `reason`."""
        existing = self.reason[where]
        self.reason[where] = np.where(existing == "", existing, existing + "; ") + reason
        self.quality[where] = np.maximum(self.quality[where], quality)
        if quality is Quality.BAD:
            for numbers in (self.value, self.lower, self.upper, self.uncorrected):
                numbers[where] = np.nan
