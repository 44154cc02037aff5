"""What people reported about a batch, and from which age the sensor knew it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats

# Ages are compared to half a millisecond; stored times are whole ones.
INSTANT_H = 1.4e-7


@dataclass(frozen=True, kw_only=True)
class Entry:
    time_h: float
    known_h: float = -math.inf
    withdrawn_h: float = math.inf
    """When it was corrected or voided."""
    key: int = 0

    @property
    def effective_h(self) -> float:
        """Nothing affects the frame at its own time: an assay judges that estimate, and a feed follows the sample."""
        return max(self.known_h - INSTANT_H, self.time_h + INSTANT_H)

    def applies_at(self, age_h: float) -> bool:
        return self.effective_h <= age_h < self.withdrawn_h - INSTANT_H


@dataclass(frozen=True, kw_only=True)
class Assay(Entry):
    analyte: int
    value: float
    accepted_h: float = math.inf
    """When a person vouched for it."""


@dataclass(frozen=True, kw_only=True)
class Addition(Entry):
    share: float
    """Its volume as a share of the broth's, once mixed in."""
    concentrations: tuple[float, ...]
    """Of each analyte in what was added."""


def mass_balance(additions: Sequence[Addition], age_h: Floats, analytes: int) -> tuple[Floats, Floats]:
    """At each age, a concentration is `kept` (ages, 1) times what it would be without additions, plus `added`."""
    ordered = sorted(additions, key=lambda addition: addition.time_h)
    kept, added = np.ones((len(ordered) + 1, 1)), np.zeros((len(ordered) + 1, analytes))
    for index, addition in enumerate(ordered):
        kept[index + 1] = kept[index] * (1 - addition.share)
        added[index + 1] = added[index] * (1 - addition.share) + addition.share * np.array(addition.concentrations)
    done = np.searchsorted([addition.time_h + INSTANT_H for addition in ordered], age_h, side="right")
    return kept[done], added[done]


@dataclass(frozen=True)
class Ledger:
    assays: Sequence[Assay] = field(default=())
    additions: Sequence[Addition] = field(default=())

    def __bool__(self) -> bool:
        return bool(self.assays or self.additions)

    @cached_property
    def change_times_h(self) -> Floats:
        """The ages at which what is known changes."""
        entries = (*self.assays, *self.additions)
        ends = [*(entry.withdrawn_h for entry in entries), *(assay.accepted_h for assay in self.assays)]
        return np.unique([*(entry.effective_h for entry in entries), *(end - INSTANT_H for end in ends)])

    @cached_property
    def sampled_h(self) -> Floats:
        return np.unique([assay.time_h for assay in self.assays])
