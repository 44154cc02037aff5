"""Converting an analyte's stored values, each of which keeps the unit that it was stored with."""

from functools import cached_property

from sqlalchemy import Connection

from softassay.common.errors import UserError
from softassay.config.analytes import Conversion
from softassay.config.plant import Plant
from softassay.preparation.names import look_up
from softassay.store import molar_masses, rates


class AnalyteUnits:
    """Converts within one transaction. The molar masses are read only if a conversion needs one."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    @cached_property
    def _molar_masses(self) -> dict[str, float]:
        return molar_masses.recorded(self._db)

    @cached_property
    def of_rates(self) -> dict[str, str]:
        """The unit in which each rate's estimates are stored, whichever sensor made them."""
        return rates.stored_units(self._db)

    def between(self, analyte: str, source: str | None, target: str | None) -> Conversion | None:
        """Return the conversion from `source` to `target`, or None if there is none."""
        direct = Conversion.between(source, target)
        return direct or Conversion.between(source, target, look_up(analyte, self._molar_masses))

    def require(self, analyte: str, source: str | None, target: str | None) -> Conversion:
        """As `between`, but units that do not fit are an error."""
        if conversion := self.between(analyte, source, target):
            return conversion
        raise UserError(
            f"{analyte} is stored in {source}, which cannot be converted to {target}; see: softassay plant check"
        )

    def for_display(self, plant: Plant, analyte: str, source: str | None) -> Conversion:
        """Return the conversion to the unit in plant.toml. A value that has no such unit keeps its own."""
        config = plant.estimated.get(analyte)
        return (self.between(analyte, source, config.unit) if config else None) or Conversion(source)
