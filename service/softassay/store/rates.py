"""The rates that the applied plant.toml declares, and those that earlier ones did."""

from dataclasses import dataclass, field

from sqlalchemy import Connection, insert, select, update

from softassay.config.plant import Plant
from softassay.config.rates import Rate
from softassay.store.tables import rates


@dataclass(frozen=True)
class DeclaredRate:
    """A rate as sensors compute it. Its settings have the unit in which its estimates are stored."""

    name: str
    settings: Rate
    roles: dict[str, str] = field(default_factory=dict)
    """The roles that plant.toml gives to tags."""


def declared(db: Connection) -> list[DeclaredRate]:
    """Return the rates of the applied plant.toml."""
    return [
        DeclaredRate(name, Rate.model_validate(settings["rate"] | {"unit": unit}), settings["roles"])
        for name, unit, settings in db.execute(select(rates).order_by(rates.c.name))
        if settings
    ]


def stored_units(db: Connection) -> dict[str, str]:
    """Return the unit of the stored estimates of each rate that was ever declared. It is the first that it had."""
    return {name: unit for name, unit, _ in db.execute(select(rates).order_by(rates.c.name))}


def record(db: Connection, plant: Plant) -> None:
    """Make the plant's rates the declared ones."""
    known = stored_units(db)
    db.execute(update(rates).values(settings={}))
    roles = plant.mapping().roles if plant.rates else {}
    for name, rate in plant.rates.items():
        settings = {"rate": rate.model_dump(mode="json"), "roles": roles}
        if name in known:
            db.execute(update(rates).where(rates.c.name == name).values(settings=settings))
        else:
            db.execute(insert(rates).values(name=name, unit=rate.unit, settings=settings))
