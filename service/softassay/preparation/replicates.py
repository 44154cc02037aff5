"""Combining several measurements of one sample into one result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from softassay.common.units import converted

# Replicates agree if their range is within this share of their mean.
AGREEMENT = 0.15


@dataclass(frozen=True)
class Replicate:
    """One measurement of a sample."""

    value: float
    unit: str | None = None
    flag: str | None = None
    """< or > for a bound; anything else marks how it was measured, such as its dilution."""


@dataclass(frozen=True)
class Combined:
    """The result that some replicates give together."""

    value: float
    bound: str | None
    decided: bool
    """False if the replicates disagree or were measured in different ways. A person must then choose the value."""


def in_unit(replicates: Sequence[Replicate], unit: str | None, molar_mass: float | None = None) -> list[Replicate]:
    """The replicates converted to `unit`. One without a unit is taken to be in it already."""
    return [
        each
        if each.unit == unit
        else replace(each, value=converted(each.value, each.unit, unit, molar_mass), unit=unit)
        for each in replicates
    ]


def combine(replicates: Sequence[Replicate]) -> Combined:
    """The mean of replicates that are all in one unit, and whether they agree."""
    values, flags = [each.value for each in replicates], {each.flag for each in replicates}
    mean = values[0] if len(set(values)) == 1 else fmean(values)
    bound = replicates[0].flag if flags in ({"<"}, {">"}) else None
    return Combined(mean, bound, len(flags) == 1 and max(values) - min(values) <= AGREEMENT * abs(mean))
