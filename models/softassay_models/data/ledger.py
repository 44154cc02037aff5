"""The ledger of a batch: its assays, additions and conditions, each with the ages between which the sensor knew it."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.conditions import Conditions, ConditionValue

# Ages are compared to half a millisecond; stored times are whole milliseconds.
INSTANT_H = 1.4e-7


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What assays and additions have in common. All times are ages of the batch."""

    time_h: float
    """When the sample was drawn, or the addition made."""
    known_h: float = -math.inf
    """When it was reported."""
    withdrawn_h: float = math.inf
    """When it was corrected or voided."""
    key: int = 0
    """The caller's identifier for it."""

    @property
    def effective_h(self) -> float:
        """The age from which it affects estimates.

        It never affects the frame at its own time: an assay is compared with that estimate, and a feed comes after the
        sample.
        """
        return max(self.known_h - INSTANT_H, self.time_h + INSTANT_H)

    def applies_at(self, age_h: float) -> bool:
        """Return whether it has taken effect by this age, and has not been withdrawn."""
        return self.effective_h <= age_h < self.withdrawn_h - INSTANT_H


@dataclass(frozen=True, kw_only=True)
class Assay(Entry):
    """A lab result for the analyte with the index `analyte`."""

    analyte: int
    value: float
    accepted_h: float = math.inf
    """When a person confirmed it, after which it is never held as implausible."""


@dataclass(frozen=True, kw_only=True)
class Addition(Entry):
    """A volume that was added at one time, such as a bolus feed."""

    share: float
    """Its volume as a share of the broth's volume after mixing."""
    concentrations: tuple[float, ...]
    """The concentration of each analyte in what was added."""


@dataclass(frozen=True)
class ConditionEntry:
    """One value of a condition. It describes the whole batch, but affects only estimates made while it was known."""

    name: str
    value: ConditionValue
    known_h: float = -math.inf
    """The age of the first frame that it affected."""
    withdrawn_h: float = math.inf
    """The age of the first frame after it was corrected or removed."""


def condition_entries(conditions: Conditions) -> list[ConditionEntry]:
    """Return the entries of conditions that were known from the start."""
    return [ConditionEntry(name, value) for name, value in conditions.items()]


def mass_balance(additions: Sequence[Addition], age_h: Floats, analytes: int) -> tuple[Floats, Floats]:
    """Return the effect of additions at each age, as `dilution` (ages, 1) and `added` (ages, analytes).

        concentration = dilution * concentration without additions + added

    Each addition turns a concentration c into (1 - share) c + share * its own concentration.
    """
    ordered = sorted(additions, key=lambda addition: addition.time_h)
    dilution, added = np.ones((len(ordered) + 1, 1)), np.zeros((len(ordered) + 1, analytes))
    for index, addition in enumerate(ordered):
        dilution[index + 1] = dilution[index] * (1 - addition.share)
        added[index + 1] = added[index] * (1 - addition.share) + addition.share * np.array(addition.concentrations)
    additions_by_then = np.searchsorted([addition.time_h + INSTANT_H for addition in ordered], age_h, side="right")
    return dilution[additions_by_then], added[additions_by_then]


@dataclass(frozen=True)
class EarlierBatch:
    """What a formula learns from a batch before the present one."""

    ledger: "Ledger"
    parts: Mapping[float, tuple[float, ...]]
    """The formula's parts at each sampling time."""
    lead_h: float = 1e5
    """How long before the present batch it was inoculated. By default, so long that all its results have come."""


@dataclass(frozen=True)
class Ledger:
    """The assays, additions and conditions of one batch."""

    assays: Sequence[Assay] = field(default=())
    additions: Sequence[Addition] = field(default=())
    conditions: Sequence[ConditionEntry] = field(default=())
    earlier: Sequence[EarlierBatch] = field(default=())
    """Oldest first. Only a formula takes them."""

    @property
    def corrects(self) -> bool:
        """Whether it holds an assay or an addition."""
        return bool(self.assays or self.additions)

    @property
    def standing_conditions(self) -> Conditions:
        """The conditions that have not been withdrawn."""
        return {
            entry.name: entry.value
            for entry in self.conditions
            if entry.withdrawn_h == math.inf and entry.known_h < math.inf
        }

    def conditions_at(self, age_h: float) -> Conditions:
        """Return the conditions as they were known at an age."""
        known = (entry for entry in self.conditions if entry.known_h <= age_h + INSTANT_H < entry.withdrawn_h)
        return {entry.name: entry.value for entry in known}

    @cached_property
    def condition_changes_h(self) -> Floats:
        """The ages, in order, at which the known conditions change."""
        ages = np.unique([age for entry in self.conditions for age in (entry.known_h, entry.withdrawn_h)])
        finite: Floats = ages[np.isfinite(ages)]
        return finite

    @cached_property
    def change_times_h(self) -> Floats:
        """The ages, in order, at which an entry takes effect, is withdrawn or is accepted."""
        return np.unique(self._changes[0])

    @cached_property
    def _changes(self) -> Floats:
        """Each change's age, in order, over the first sampling time that it bears on. An addition bears on all."""
        changes = [(assay.accepted_h - INSTANT_H, assay.time_h) for assay in self.assays]
        for entry in (*self.assays, *self.additions):
            sampled_h = entry.time_h if isinstance(entry, Assay) else -math.inf
            changes += [(entry.effective_h, sampled_h), (entry.withdrawn_h - INSTANT_H, sampled_h)]
        return np.array(sorted(changes)).reshape(-1, 2).T.copy()

    def first_sample_changed_h(self, one_age_h: float, other_age_h: float) -> float:
        """Return the sampling time before which the assays count alike at both ages."""
        ages, sampled_h = self._changes
        first, last = np.searchsorted(ages, sorted([one_age_h, other_age_h]), side="right")
        return float(sampled_h[first:last].min(initial=math.inf))

    def assays_between(self, first_h: float, last_h: float) -> list[Assay]:
        """Return the assays that were sampled in a span of ages, in the order of sampling."""
        ordered, sampled_h = self._ordered_assays, attrgetter("time_h")
        return ordered[bisect_left(ordered, first_h, key=sampled_h) : bisect_right(ordered, last_h, key=sampled_h)]

    @cached_property
    def _ordered_assays(self) -> list[Assay]:
        return sorted(self.assays, key=attrgetter("time_h", "value"))

    @cached_property
    def sampled_h(self) -> Floats:
        """The distinct sampling times, in order."""
        return np.unique([assay.time_h for assay in self.assays])
