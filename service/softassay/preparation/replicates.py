"""Several measurements of one sample as one result."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

# Replicates agree if their range is within this share of their mean.
AGREEMENT = 0.15


@dataclass(frozen=True)
class Replicate:
    value: float
    unit: str | None = None
    flag: str | None = None
    """< or > for a bound; anything else marks how it was measured, such as its dilution."""


@dataclass(frozen=True)
class Combined:
    value: float
    bound: str | None
    decided: bool


def combine(replicates: Sequence[Replicate]) -> Combined:
    """All in one unit. A person chooses between those that disagree or were measured in different ways."""
    values, flags = [each.value for each in replicates], {each.flag for each in replicates}
    mean = values[0] if len(set(values)) == 1 else fmean(values)
    bound = replicates[0].flag if flags in ({"<"}, {">"}) else None
    return Combined(mean, bound, len(flags) == 1 and max(values) - min(values) <= AGREEMENT * abs(mean))
