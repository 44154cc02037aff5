"""What a batch's key figures are computed from. Files and the store both supply it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from softassay.config.analytes import AnalyteRole
from softassay.preparation.conditions import ConditionRecord
from softassay.reports.figures.course import Course
from softassay_models.data.estimates import Quality

Basis = Literal["assay", "estimate", "uncertain estimate"]
"""What a value rests on, from the firmest to the weakest."""
ROLES: tuple[AnalyteRole, ...] = "product", "biomass", "substrate"
# A value that is at most this share of the batch's length away from an age stands for that age.
NEAR = 0.05


class Unknown(Exception):
    """A figure cannot be computed. The message says why."""


class Measurement(NamedTuple):
    """An analyte's value at one age, in the analyte's unit."""

    time_h: float
    value: float
    basis: Basis = "assay"
    bound: str | None = None
    """< or >, where the value is a limit of the analyser's range."""

    @classmethod
    def of_estimate(cls, time_h: float, value: float, quality: int) -> "Measurement":
        return cls(float(time_h), float(value), "estimate" if quality == Quality.GOOD else "uncertain estimate")


@dataclass(frozen=True)
class AnalyteFacts:
    name: str
    unit: str | None
    molar_mass: float | None = None
    assays: Sequence[Measurement] = ()
    """In the order of sampling, without those that are held as implausible."""
    last_estimate: Measurement | None = None
    highest_estimate: Measurement | None = None
    """Among the good ones."""


class Added(NamedTuple):
    """An addition. Volumes are in litres, and that of a withdrawal is negative."""

    time_h: float
    volume: float
    broth_volume: float | None
    """Before it, if that was stated."""
    concentrations: Mapping[str, tuple[float, str | None]]
    note: str | None = None


@dataclass(frozen=True)
class BatchFacts:
    length_h: float
    """The age at its end or, while it runs, at its last frame."""
    running: bool = False
    analytes: Mapping[AnalyteRole, Sequence[AnalyteFacts]] = field(default_factory=dict)
    """Those that have each role, the most likely one first."""
    conditions: Sequence[ConditionRecord] = ()
    additions: Sequence[Added] = ()
    """In the order of time, from the inoculation on."""
    course: Course = field(default_factory=Course)
    gaps: Sequence[tuple[float, float]] = ()
    """The ages between which there are no frames."""

    def analyte(self, role: AnalyteRole) -> AnalyteFacts:
        """Return the most likely analyte in this role of which the batch has a value."""
        if not (candidates := self.analytes.get(role)):
            raise Unknown(f"no analyte is known as the {role}; give one that role")
        for candidate in candidates:
            if candidate.assays or candidate.last_estimate:
                return candidate
        raise Unknown(f"there is no assay or estimate of {candidates[0].name}")
