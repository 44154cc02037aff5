"""Comparing the rates of a plant.toml with those that are stored."""

from collections.abc import Container, Iterator

from sqlalchemy import Connection

from softassay.config.analytes import Conversion
from softassay.config.plant import Plant
from softassay.config.rates import is_molar
from softassay.store import rates


def rate_refusals(db: Connection, plant: Plant, stored_analytes: Container[str]) -> Iterator[str]:
    """Yield a message for each name that would mix the histories of two quantities."""
    units = rates.stored_units(db)
    for name in plant.analytes.keys() & units.keys():
        yield f"The analyte {name} has the name of an earlier rate, whose estimates are stored. Give it another name."
    for name, rate in plant.rates.items():
        unit = units.get(name, rate.unit)
        if name in stored_analytes:
            yield f"The rate {name} has the name of an analyte that has stored data. Give it another name."
        elif not Conversion.between(unit, rate.unit) or is_molar(unit) != is_molar(rate.unit):
            yield (
                f"The rate {name} is stored in {unit}, which cannot be converted to {rate.unit}. "
                "Put the old unit back, or give the rate another name."
            )
