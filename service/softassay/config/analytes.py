"""The [analytes] section of plant.toml."""

from typing import Annotated

from pydantic import Field

from softassay.config.fields import Section


class Analyte(Section):
    """A quantity that the lab measures and sensors estimate."""

    unit: str
    aliases: list[str] = Field(default_factory=list)
    """Its names in files."""
    molar_mass: Annotated[float, Field(gt=0)] | None = None
    """In g/mol."""
