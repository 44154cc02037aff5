"""The [rates] section of plant.toml and of a mapping."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, PlainSerializer, model_validator

from softassay.common.errors import UserError
from softassay.common.times import HOUR, SECOND
from softassay.common.units import linear
from softassay.common.units.algebra import Unit
from softassay.common.units.parsing import parse
from softassay.config.fields import Column, Duration, Section

MAX_RATES = 20
Window = Annotated[Duration, Field(ge=SECOND, le=1000 * HOUR), PlainSerializer(lambda time: f"{time / SECOND}s")]


class Measure(NamedTuple):
    """An analyte's unit, and its molar mass in g/mol."""

    unit: str | None
    molar_mass: float | None = None

    def forms(self) -> Iterator[tuple[Unit, float]]:
        """Yield the units in which its values can be given, each with the factor that turns them into it."""
        yield parse(self.unit or ""), 1.0
        for other in ("g/L", "mol/L") if self.molar_mass else ():
            with suppress(UserError):
                yield parse(other), linear(self.unit, other, self.molar_mass)[0]


def is_molar(unit: str) -> bool:
    """Say whether a rate's unit counts moles. Its dimension cannot tell, because g/g and mol/mol have none."""
    return "mol" in unit.casefold()


class Rate(Section):
    """A growth rate, a rate of production or uptake, or a yield. docs/rates.md describes each key."""

    kind: Literal["growth", "production", "uptake", "yield"]
    of: Column
    per: Column | None = None
    unit: str
    window: Window | None = None
    feed: Column | None = None
    """Of several feed tags, the one that the conditions feed_<analyte> describe."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.kind == "growth" and self.per:
            raise ValueError("a growth rate is per its own analyte; leave out per")
        if self.kind == "yield" and self.per in (None, self.of):
            raise ValueError('a yield needs the substrate that is consumed for it, as in per = "glucose"')
        parse(self.unit)
        if self.kind == "growth":
            self.scale(Measure("1"), Measure("1"))
        return self

    @property
    def analytes(self) -> list[str]:
        return [self.of, self.per] if self.per else [self.of]

    def scale(self, of: Measure, per: Measure) -> float:
        """Return the factor from its analytes' units, and hours, to `unit`. Raises UserError if there is none."""
        if self.kind == "growth":
            of = per = Measure("1")
        elif self.per is None:
            per = Measure("1")
        for name, measure in ((self.of, of), (self.per, per)):
            if not measure.unit:
                raise UserError(f"the unit of {name} is not known; give it in the mapping's [units]")
        wanted, time = parse(self.unit), parse("1" if self.kind == "yield" else "h")
        for own, own_factor in of.forms():
            for other, other_factor in per.forms():
                made = own / other / time
                fits_moles = own.dimension != other.dimension or is_molar(self.unit) == (
                    "amount" in dict(own.dimension)
                )
                if made.dimension == wanted.dimension and fits_moles:
                    return own_factor / other_factor * made.scale / wanted.scale
        divisors = [*([per.unit] if self.per else []), *([] if self.kind == "yield" else ["h"])]
        usual = "1/h" if self.kind == "growth" else " per ".join(map(str, [of.unit, *divisors]))
        hint = ". Between moles and grams it takes the analyte's molar_mass" if self.kind != "growth" else ""
        raise UserError(f"this rate is in {usual}, which cannot be converted to {self.unit}{hint}")


Rates = Annotated[dict[Column, Rate], Field(max_length=MAX_RATES)]
