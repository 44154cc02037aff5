"""The [analytes] section of plant.toml."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.config.fields import Section

AnalyteRole = Literal["product", "biomass", "substrate", "other"]


@dataclass(frozen=True)
class Conversion:
    """The conversion of an analyte's values into `unit`."""

    unit: str | None
    scale: float = 1.0
    offset: float = 0.0

    @classmethod
    def between(cls, source: str | None, target: str | None, molar_mass: float | None = None) -> "Conversion | None":
        """Return the conversion from `source` to `target`, or None if these units do not fit."""
        try:
            return cls(target, *linear(source, target, molar_mass))
        except UserError:
            return None

    def __call__(self, value: float) -> float:
        return value * self.scale + self.offset

    def optional(self, value: float | None) -> float | None:
        """Convert a value that may be missing, as those of a bad estimate are."""
        return None if value is None else self(value)


class Analyte(Section):
    """A quantity that the lab measures and sensors estimate."""

    unit: str
    aliases: list[str] = Field(default_factory=list)
    """Its names in files."""
    molar_mass: Annotated[float, Field(gt=0)] | None = None
    """In g/mol."""
    range: tuple[float, float] | None = None
    """The lowest and highest result that is possible, in `unit`. By default the unit decides."""
    role: AnalyteRole | None = None
    """What it is in the process. By default its name decides."""

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must be [lowest, highest], with the lowest value first")
        return self

    def conversion_from(self, unit: str | None) -> Conversion | None:
        """Return the conversion into this analyte's unit, or None if `unit` does not fit it."""
        return Conversion.between(unit, self.unit, self.molar_mass)

    def needs_molar_mass_for(self, unit: str | None) -> bool:
        """Say whether a molar mass is all that is missing to convert from `unit`."""
        return not self.conversion_from(unit) and Conversion.between(unit, self.unit, molar_mass=1.0) is not None
